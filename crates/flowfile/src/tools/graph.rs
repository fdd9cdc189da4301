//! Graphs of workflows and of their steps, as data and for Mermaid.

use std::collections::BTreeMap;
use std::fmt::Write;

use flowstate_api::pb::{self, GraphEdgeKind as Link, GraphNodeKind as Sort, node, wait};

use crate::diagram::{diagram, is_agent};

const MAX_NODES: usize = 1000;
const MAX_EDGES: usize = 4000;
/// How much of a step's summary a Mermaid box shows.
const MAX_DETAIL_CHARS: usize = 60;

/// The lists of steps directly inside `step`, apart from a callee's.
pub(crate) fn bodies(step: &pb::Node) -> Vec<&[pb::Node]> {
    match &step.kind {
        Some(node::Kind::ForEach(each)) => vec![&each.body],
        Some(node::Kind::Loop(repeat)) => vec![&repeat.body],
        Some(node::Kind::Parallel(block)) => block.branches.iter().map(|branch| &branch.steps[..]).collect(),
        Some(node::Kind::Switch(switch)) => {
            switch.cases.iter().map(|case| &case.steps[..]).chain([&switch.default.steps[..]]).collect()
        }
        _ => Vec::new(),
    }
}

/// Which of `workflows` and their callees call which, wait for which signals, and use which tasks.
pub fn call_graph(workflows: &[pb::Workflow]) -> pb::Graph {
    let mut nodes = BTreeMap::new();
    let mut edges = BTreeMap::<_, (Link, u32)>::new();
    let mut pending = Vec::from_iter(workflows);
    let mut seen = Vec::new();
    let mut node = |kind: Sort, prefix: &str, label: &str| {
        let id = format!("{prefix}:{label}");
        nodes.insert(
            id.clone(),
            pb::GraphNode { id: id.clone(), kind: kind.into(), label: label.into(), ..Default::default() },
        );
        id
    };
    while let Some(workflow) = pending.pop() {
        // A callee may also be among `workflows`, or be called twice.
        if seen.contains(&workflow) {
            continue;
        }
        seen.push(workflow);
        let from = node(Sort::GRAPH_NODE_KIND_WORKFLOW, "workflow", &workflow.name);
        let mut steps = Vec::from_iter(&workflow.steps);
        while let Some(step) = steps.pop() {
            steps.extend(bodies(step).into_iter().flatten());
            let mut tasks = Vec::from_iter(step.undo.as_option().map(|undo| undo.task.name.as_str()));
            let mut targets = Vec::new();
            match &step.kind {
                Some(node::Kind::Task(task)) => tasks.push(&task.name),
                Some(node::Kind::Call(call)) if is_agent(call) => tasks.push("agent"),
                Some(node::Kind::Call(call)) => {
                    pending.push(&call.workflow);
                    targets.push((
                        node(Sort::GRAPH_NODE_KIND_WORKFLOW, "workflow", &call.workflow.name),
                        Link::GRAPH_EDGE_KIND_CALL,
                    ));
                }
                Some(node::Kind::Wait(wait)) => {
                    let signal = match &wait.kind {
                        Some(wait::Kind::Signal(gate)) => &gate.name,
                        Some(wait::Kind::SignalBatch(gate)) => &gate.name,
                        _ => continue,
                    };
                    targets.push((node(Sort::GRAPH_NODE_KIND_SIGNAL, "signal", signal), Link::GRAPH_EDGE_KIND_WAITS));
                }
                _ => {}
            }
            targets.extend(
                tasks
                    .into_iter()
                    .map(|task| (node(Sort::GRAPH_NODE_KIND_TASK, "task", task), Link::GRAPH_EDGE_KIND_USES)),
            );
            targets.into_iter().for_each(|(to, kind)| edges.entry((from.clone(), to)).or_insert((kind, 0)).1 += 1);
        }
    }
    let edges =
        edges.into_iter().map(|((from, to), (kind, count))| pb::GraphEdge { from, to, kind: kind.into(), count });
    within_limits(nodes.into_values().collect(), edges.collect())
}

/// The steps of `workflow` and of its callees, in written order. An edge leads to each from what holds it.
pub fn step_graph(workflow: &pb::Workflow) -> pb::Graph {
    let name = &workflow.name;
    let root = pb::GraphNode {
        id: format!("workflow:{name}"),
        kind: Sort::GRAPH_NODE_KIND_WORKFLOW.into(),
        label: name.clone(),
        ..Default::default()
    };
    let (mut nodes, mut edges) = (vec![root], Vec::new());
    // The nodes that hold the next step.
    let mut holders = vec![0];
    for step in diagram(workflow) {
        holders.truncate(step.depth as usize + 1);
        let holder = &nodes[holders[holders.len() - 1]];
        let address =
            Vec::from_iter([&holder.address, &step.id].into_iter().filter(|part| !part.is_empty()).map(String::as_str))
                .join("/");
        let (kind, label, mut detail) = match step.id.is_empty() {
            true => (Sort::GRAPH_NODE_KIND_BRANCH, step.summary, String::new()),
            false => (Sort::GRAPH_NODE_KIND_STEP, step.id, format!("{}: {}", step.kind, step.summary)),
        };
        for (word, text) in
            [("if", step.condition), ("undo", step.undo)].into_iter().filter(|(_, text)| !text.is_empty())
        {
            _ = write!(detail, "; {word} {text}");
        }
        let id = format!("step:{name}:{}", nodes.len());
        edges.push(pb::GraphEdge {
            from: holder.id.clone(),
            to: id.clone(),
            kind: Link::GRAPH_EDGE_KIND_CONTAINS.into(),
            count: 1,
        });
        holders.push(nodes.len());
        nodes.push(pb::GraphNode { id, kind: kind.into(), label, detail, address });
    }
    within_limits(nodes, edges)
}

fn within_limits(mut nodes: Vec<pb::GraphNode>, mut edges: Vec<pb::GraphEdge>) -> pb::Graph {
    let partial = nodes.len() > MAX_NODES || edges.len() > MAX_EDGES;
    nodes.truncate(MAX_NODES);
    let kept = std::collections::BTreeSet::from_iter(nodes.iter().map(|node| &node.id));
    edges.retain(|edge| kept.contains(&edge.from) && kept.contains(&edge.to));
    edges.truncate(MAX_EDGES);
    let notes = Vec::from_iter(
        partial.then(|| format!("the graph is cut at {MAX_NODES} nodes and {MAX_EDGES} edges; name fewer files")),
    );
    pb::Graph { nodes, edges, partial, notes, ..Default::default() }
}

/// A flowchart. In a graph of steps, each that holds others is a box around them, and arrows give the order.
pub fn mermaid(graph: &pb::Graph) -> String {
    let numbers = BTreeMap::from_iter(graph.nodes.iter().enumerate().map(|(number, node)| (&node.id, number)));
    let mut inside = vec![Vec::new(); graph.nodes.len()];
    let mut arrows = String::new();
    for edge in &graph.edges {
        let (from, to) = (numbers[&edge.from], numbers[&edge.to]);
        let verb = match edge.kind.as_known() {
            Some(Link::GRAPH_EDGE_KIND_CALL) => "calls",
            Some(Link::GRAPH_EDGE_KIND_WAITS) => "waits",
            Some(Link::GRAPH_EDGE_KIND_USES) => "uses",
            _ => {
                inside[from].push(to);
                continue;
            }
        };
        let times = if edge.count > 1 { format!(" x{}", edge.count) } else { String::new() };
        _ = writeln!(arrows, "  n{from} -->|{verb}{times}| n{to}");
    }
    let has_steps = inside.iter().any(|steps| !steps.is_empty());
    let mut chart = format!("flowchart {}\n", if has_steps { "TD" } else { "LR" });
    let tops = if has_steps { 1 } else { graph.nodes.len() };
    (0..tops).for_each(|number| draw(graph, &inside, number, 1, &mut chart));
    chart + &arrows
}

fn draw(graph: &pb::Graph, inside: &[Vec<usize>], number: usize, depth: usize, chart: &mut String) {
    let node = &graph.nodes[number];
    let indent = "  ".repeat(depth);
    let cut = node.detail.char_indices().nth(MAX_DETAIL_CHARS).map(|(end, _)| format!("{}...", &node.detail[..end]));
    let detail = escaped(cut.as_ref().unwrap_or(&node.detail));
    let label = escaped(&node.label);
    let text = |between: &str| if detail.is_empty() { label.clone() } else { format!("{label}{between}{detail}") };
    if inside[number].is_empty() {
        let (open, close) = match node.kind.as_known() {
            Some(Sort::GRAPH_NODE_KIND_TASK) => ("([", "])"),
            _ if node.kind == Sort::GRAPH_NODE_KIND_SIGNAL || node.detail.starts_with("gate:") => ("{{", "}}"),
            _ => ("[", "]"),
        };
        _ = writeln!(chart, "{indent}n{number}{open}\"{}\"{close}", text("<br>"));
        return;
    }
    _ = writeln!(chart, "{indent}subgraph n{number} [\"{}\"]", text(" - "));
    inside[number].iter().for_each(|&inner| draw(graph, inside, inner, depth + 1, chart));
    for pair in inside[number].windows(2).filter(|pair| graph.nodes[pair[0]].kind == Sort::GRAPH_NODE_KIND_STEP) {
        _ = writeln!(chart, "{indent}  n{} --> n{}", pair[0], pair[1]);
    }
    _ = writeln!(chart, "{indent}end");
}

/// A label can hold HTML, Markdown and mathematics, so all but the plainest characters are written by number.
fn escaped(text: &str) -> String {
    let escape = |letter: char| match letter {
        _ if letter.is_alphanumeric() || " ,.-/:=()?!".contains(letter) => letter.to_string(),
        _ => format!("#{};", u32::from(letter)),
    };
    text.chars().map(escape).collect()
}
