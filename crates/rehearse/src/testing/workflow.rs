//! The workflow that cases run, compiled once for all of them.

use std::collections::BTreeSet;
use std::sync::{Arc, OnceLock};

use flowstate_api::Refusal;
use flowstate_api::pb;
use flowstate_cel::{Map, Value};
use flowstate_engine::{Catalog, Plan, TaskSchema};
use flowstate_flowfile::SwitchOutline;

use super::outline::Outline;
use super::script::Place;
use super::source::Source;

/// A Flowfile, and the tasks that it is to be compiled against.
pub(super) struct Workflow {
    name: String,
    source: Arc<dyn Source>,
    catalog: Catalog,
    compiled: OnceLock<Result<Arc<Compiled>, Refusal>>,
    first: FirstCompiled,
}

/// A file that compiles gives the same workflow whichever other tasks are stubbed, so only the first is kept.
pub(super) type FirstCompiled = Arc<OnceLock<Arc<Compiled>>>;

pub(super) struct Compiled {
    pub(super) plan: Arc<Plan>,
    pub(super) outline: Outline,
    /// Where each of the outline's arms is written. Empty for submitted text.
    pub(super) arm_places: Vec<Place>,
    pub(super) webhooks: Vec<pb::WebhookTrigger>,
    pub(super) sensitive_input_names: BTreeSet<String>,
    pub(super) sensitive_output_names: BTreeSet<String>,
}

impl Workflow {
    pub(super) fn new(
        name: String,
        source: Arc<dyn Source>,
        catalog: Catalog,
        stubbed: &BTreeSet<String>,
        first: FirstCompiled,
    ) -> Self {
        let catalog = stubbed.iter().fold(catalog, |catalog, task| catalog.with(TaskSchema::unchecked(task)));
        Self { name, source, catalog, compiled: OnceLock::new(), first }
    }

    /// One that is compiled already.
    pub(super) fn prepared(workflow: pb::Workflow, plan: Arc<Plan>, source: Arc<dyn Source>) -> Self {
        let name = workflow.name.clone();
        let catalog = Catalog::builtin().clone();
        let compiled = Ok(Arc::new(Compiled::new(workflow, plan, Vec::new()))).into();
        Self { name, source, catalog, compiled, first: FirstCompiled::default() }
    }

    pub(super) fn name(&self) -> &str {
        &self.name
    }

    pub(super) fn catalog(&self) -> &Catalog {
        &self.catalog
    }

    pub(super) fn source(&self) -> &dyn Source {
        &*self.source
    }

    /// The error is that of every case that runs it.
    pub(super) fn compiled(&self) -> Result<&Arc<Compiled>, &str> {
        let shared = |own| self.first.get_or_init(|| Arc::new(own)).clone();
        self.compiled.get_or_init(|| self.compile().map(shared)).as_ref().map_err(|refusal| refusal.0.as_str())
    }

    pub(super) fn if_compiled(&self) -> Option<&Compiled> {
        self.compiled.get()?.as_deref().ok()
    }

    fn compile(&self) -> Result<Compiled, Refusal> {
        let Self { name, source, catalog, .. } = self;
        let text = match source.only_workflow() {
            Some(text) => text.to_vec(),
            None => source.read(name).map_err(|fault| format!("cannot read the workflow {name}: {fault}"))?,
        };
        let flowstate_flowfile::Outline { workflow, switches } =
            flowstate_flowfile::outline(name, &text, catalog, &**source)
                .map_err(|faults| format!("the workflow does not compile:\n{}", faults.lines(name).trim_end()))?;
        let plan =
            Plan::new(&workflow, catalog).map_err(|refusal| format!("the workflow {name} cannot run: {refusal}"))?;
        let arm_places = if source.only_workflow().is_some() { Vec::new() } else { arm_places(&switches) };
        Ok(Compiled::new(workflow, plan, arm_places))
    }
}

impl Compiled {
    fn new(mut workflow: pb::Workflow, plan: Arc<Plan>, arm_places: Vec<Place>) -> Self {
        let inputs = workflow.declared_inputs.iter();
        let outputs = workflow.declared_outputs.iter();
        Self {
            outline: Outline::new(&workflow, &plan),
            plan,
            arm_places,
            sensitive_input_names: inputs.filter(|input| input.sensitive).map(|input| input.name.clone()).collect(),
            sensitive_output_names: outputs
                .filter(|output| output.sensitive)
                .map(|output| output.name.clone())
                .collect(),
            webhooks: workflow.triggers.take().map(|triggers| triggers.webhooks).unwrap_or_default(),
        }
    }

    pub(super) fn sensitive_inputs<'a>(&'a self, inputs: &'a Map) -> impl Iterator<Item = &'a Value> {
        self.sensitive_input_names.iter().filter_map(|name| inputs.field(name))
    }

    pub(super) fn sensitive_outputs<'a>(&'a self, outputs: &'a Map) -> impl Iterator<Item = &'a Value> {
        self.sensitive_output_names.iter().filter_map(|name| outputs.field(name))
    }
}

fn arm_places(switches: &[SwitchOutline]) -> Vec<Place> {
    let positions = switches.iter().flat_map(|switch| switch.cases.iter().flatten().chain(&switch.default));
    positions.map(|at| Place { line: at.line as u32, column: at.column as u32 }).collect()
}
