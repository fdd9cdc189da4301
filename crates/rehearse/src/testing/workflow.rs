//! The workflow that cases run, compiled once for all of them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, OnceLock};

use flowstate_api::Refusal;
use flowstate_api::pb;
use flowstate_cel::{Map, Value};
use flowstate_engine::{Catalog, Plan, StepIndex, StepKind, TaskSchema};
use flowstate_flowfile::SwitchOutline;

use super::call_stubs::{self, Callees};
use super::outline::Outline;
use super::script::{Place, Script};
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
    pub(super) message: pb::Workflow,
    pub(super) stubbed_callees: Callees,
    /// Stubbing a call renumbers the steps after it. This has the number of each in the file's own plan.
    pub(super) written_steps: BTreeMap<StepIndex, StepIndex>,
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

    /// The same file, as if it had compiled to `workflow`.
    pub(super) fn changed_to(&self, workflow: pb::Workflow) -> Result<Self, Refusal> {
        let plan = Plan::new(&workflow, &self.catalog)?;
        Ok(Self { catalog: self.catalog.clone(), ..Self::prepared(workflow, plan, self.source.clone()) })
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
    fn new(workflow: pb::Workflow, plan: Arc<Plan>, arm_places: Vec<Place>) -> Self {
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
            message: workflow,
            stubbed_callees: Callees::new(),
            written_steps: BTreeMap::new(),
        }
    }

    /// The workflow as `script` runs it, with the calls that it stubs replaced.
    pub(super) fn for_case(self: &Arc<Self>, script: &Script, catalog: &Catalog) -> Result<Arc<Self>, Refusal> {
        fn own(plan: &Plan) -> impl Iterator<Item = StepIndex> {
            plan.steps().filter(|(_, step)| !step.in_callee()).map(|(index, _)| index)
        }
        let is_stubbed = |step| matches!(self.plan.kind(step), StepKind::Call(callee) if call_stubs::is_stubbed(script, self.plan[step].id(), callee));
        if !self.outline.has_call || !own(&self.plan).any(is_stubbed) {
            return Ok(self.clone());
        }
        let mut workflow = self.message.clone();
        let stubbed_callees = call_stubs::replace(&mut workflow, script)?;
        let plan = Plan::new(&workflow, catalog)?;
        let written_steps = own(&plan).zip(own(&self.plan)).collect();
        Ok(Arc::new(Self { stubbed_callees, written_steps, ..Self::new(workflow, plan, Vec::new()) }))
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

/// Visits each of a workflow's own steps, a parent before its children.
pub(super) fn each_step(nodes: &mut [pb::Node], visit: &mut impl FnMut(&mut pb::Node)) {
    use pb::node::Kind;
    for node in nodes {
        visit(node);
        match &mut node.kind {
            Some(Kind::ForEach(each)) => each_step(&mut each.body, visit),
            Some(Kind::Loop(looping)) => each_step(&mut looping.body, visit),
            Some(Kind::Parallel(block)) => {
                block.branches.iter_mut().for_each(|branch| each_step(&mut branch.steps, visit))
            }
            Some(Kind::Switch(switch)) => {
                switch.cases.iter_mut().for_each(|case| each_step(&mut case.steps, visit));
                switch.default.as_option_mut().into_iter().for_each(|default| each_step(&mut default.steps, visit));
            }
            _ => {}
        }
    }
}
