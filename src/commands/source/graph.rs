//! `flow graph`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use clap::{Args, ValueEnum, ValueHint};
use flowstate_api::pb::{self, GraphEdgeKind as Link};
use flowstate_api::{WorkflowService, json};
use flowstate_engine::Catalog;
use flowstate_flowfile::outline;
use flowstate_flowfile::tools::{call_graph, mermaid, step_graph};

use crate::deployment::{Deployment, TargetFlags};
use crate::failure::{Failure, Outcome};
use crate::files::{Disk, FLOWFILE, File, Search, is_test_file};
use crate::flags::Format;
use crate::terminal::{self, Safe};

const MAX_FILES: usize = 1000;
const MAX_RUNS: usize = 10_000;
const MAX_NOTES: usize = 100;

/// Show which workflows call which, wait for which signals and use which tasks
#[derive(Args)]
#[command(after_help = "\
Examples:
  flow graph workflows/
  flow graph workflows/ --workflow deploy -o mermaid")]
pub(crate) struct Graph {
    /// Flowfiles, and directories to search
    #[arg(required_unless_present = "live", value_name = "PATH", value_hint = ValueHint::AnyPath)]
    paths: Vec<PathBuf>,

    /// Show the steps of the workflow with this name
    #[arg(long, value_name = "NAME", conflicts_with = "live")]
    workflow: Option<String>,

    /// Count each workflow's runs too
    #[arg(long)]
    live: bool,

    /// Count only the runs for which this CEL condition holds, as in `flow list`
    #[arg(long, value_name = "CEL", requires = "live")]
    filter: Option<String>,

    /// The form of the answer
    #[arg(short, long, value_enum, default_value_t = Form::Text)]
    output: Form,

    #[command(flatten)]
    target: TargetFlags,
}

#[derive(Clone, Copy, ValueEnum)]
enum Form {
    /// For people
    Text,
    /// One indented JSON document
    Json,
    /// The same on one line
    Jsonl,
    /// A Mermaid flowchart, for a pull request
    Mermaid,
}

impl Graph {
    pub(crate) fn run(self, verbose: bool) -> Outcome {
        let (workflows, notes) = self.read(verbose)?;
        let mut graph = match &self.workflow {
            Some(name) => step_graph(
                named(&workflows, name)
                    .map_err(|failure| notes.iter().fold(failure, |failure, note| failure.and(note)))?,
            ),
            None => call_graph(&workflows),
        };
        graph.notes.extend(notes);
        if self.live {
            Deployment::visit(&self.target, async |deployment| self.count_runs(deployment, &mut graph).await)?;
        }
        graph.partial = !graph.notes.is_empty();
        graph.notes.truncate(MAX_NOTES);
        match self.output {
            Form::Json => return Format::Json.print(&json::Document::of(&graph)),
            Form::Jsonl => return Format::Jsonl.print(&json::Document::of(&graph)),
            Form::Mermaid => terminal::answer(mermaid(&graph).trim_end())?,
            Form::Text => {
                let lines = if self.workflow.is_some() { step_lines(&graph) } else { workflow_lines(&graph) };
                lines.iter().try_for_each(|line| terminal::answer(Safe(line)))?;
            }
        }
        graph.notes.iter().for_each(|note| terminal::note(note));
        Ok(())
    }

    /// The workflows, and a note on each file that is left out.
    fn read(&self, verbose: bool) -> Outcome<(Vec<pb::Workflow>, Vec<String>)> {
        let mut paths = if self.paths.is_empty() { Vec::new() } else { Search::files(&self.paths, verbose)? };
        paths.retain(|path| !is_test_file(path));
        let mut notes = Vec::from_iter(
            (paths.len() > MAX_FILES).then(|| format!("only the first {MAX_FILES} files were read; name fewer")),
        );
        let mut workflows = Vec::new();
        for path in paths.iter().take(MAX_FILES) {
            let file = File::read(path, FLOWFILE)?;
            match outline(&file.name, &file.bytes, &Catalog::builtin(), &Disk) {
                Ok(outline) => workflows.extend(Some(outline.workflow).filter(|workflow| !workflow.steps.is_empty())),
                Err(_) => {
                    notes.push(format!("left out {}, which does not compile; `flow validate` says why", file.name))
                }
            }
        }
        Ok((workflows, notes))
    }

    async fn count_runs(&self, deployment: &Deployment<'_>, graph: &mut pb::Graph) -> Outcome {
        let mut overlays = BTreeMap::<String, pb::GraphOverlay>::new();
        let mut request =
            pb::ListRequest { page_size: 1000, filter: self.filter.clone().unwrap_or_default(), ..Default::default() };
        let mut counted = 0;
        loop {
            let page = deployment.service.list(request.clone()).await?;
            for run in page.runs.iter().take(MAX_RUNS - counted) {
                let status = run.status.to_string().replace("STATUS_", "");
                *overlays.entry(run.name.clone()).or_default().runs.entry(status).or_default() += 1;
                counted += 1;
            }
            request.page_token = page.next_page_token;
            if request.page_token.is_empty() {
                break;
            }
            if counted == MAX_RUNS {
                graph.notes.push(format!("only the newest {MAX_RUNS} runs were counted; narrow them with --filter"));
                break;
            }
        }
        for (label, overlay) in overlays {
            let id = format!("workflow:{label}");
            if let Err(at) = graph.nodes.binary_search_by(|node| node.id.cmp(&id)) {
                let kind = pb::GraphNodeKind::GRAPH_NODE_KIND_WORKFLOW.into();
                graph.nodes.insert(at, pb::GraphNode { id: id.clone(), kind, label, ..Default::default() });
            }
            graph.overlays.push(pb::GraphOverlay { node: id, ..overlay });
        }
        Ok(())
    }
}

fn named<'a>(workflows: &'a [pb::Workflow], name: &str) -> Outcome<&'a pb::Workflow> {
    match Vec::from_iter(workflows.iter().filter(|workflow| workflow.name == name))[..] {
        [workflow] => Ok(workflow),
        [] => Err(Failure::new(format!("no file declares a workflow {name:?}; leave out --workflow to see the names"))),
        _ => Err(Failure::new(format!("several files declare a workflow {name:?}; name only one of them"))),
    }
}

fn workflow_lines(graph: &pb::Graph) -> Vec<String> {
    let verbs = [
        (Link::GRAPH_EDGE_KIND_CALL, "calls"),
        (Link::GRAPH_EDGE_KIND_WAITS, "waits"),
        (Link::GRAPH_EDGE_KIND_USES, "uses "),
    ];
    let mut lines = Vec::new();
    for node in graph.nodes.iter().filter(|node| node.kind == pb::GraphNodeKind::GRAPH_NODE_KIND_WORKFLOW) {
        lines.push(node.label.clone());
        for overlay in graph.overlays.iter().filter(|overlay| overlay.node == node.id) {
            let counts =
                BTreeMap::from_iter(&overlay.runs).into_iter().map(|(status, count)| format!("{count} {status}"));
            lines.push(format!("  runs  {}", Vec::from_iter(counts).join(", ")));
        }
        for (kind, verb) in verbs {
            for edge in graph.edges.iter().filter(|edge| edge.kind == kind && edge.from == node.id) {
                let times = if edge.count > 1 { format!(" x{}", edge.count) } else { String::new() };
                lines.push(format!("  {verb} {}{times}", edge.to.split_once(':').unwrap_or_default().1));
            }
        }
    }
    lines
}

/// Each node after the first has one edge, from the node that holds it.
fn step_lines(graph: &pb::Graph) -> Vec<String> {
    let mut depths = BTreeMap::new();
    let mut lines = vec![graph.nodes[0].label.clone(), "  steps".into()];
    for (node, edge) in graph.nodes[1..].iter().zip(&graph.edges) {
        let depth = depths.get(&edge.from).unwrap_or(&1) + 1;
        depths.insert(&node.id, depth);
        let is_inner = node.kind == pb::GraphNodeKind::GRAPH_NODE_KIND_STEP && node.address != node.label;
        let address = if is_inner { format!("  @ {}", node.address) } else { String::new() };
        lines.push(format!("{}{}  {}{address}", "  ".repeat(depth), node.label, node.detail).trim_end().into());
    }
    lines
}
