//! Turning a `Workflow` message into a plan, or saying why it cannot run.

use std::collections::BTreeMap;
use std::fmt::Display;

use flowstate_api::Refusal;
use flowstate_api::buffa::Message;
use flowstate_api::pb;
use flowstate_cel::{PROFILE, Type, Value};

use super::{
    List, ListIndex, Name, Named, OnDemand, Operand, Output, Plan, PolicyTemplate, Reads, ResultsRead, Settings, Step,
    StepIndex, Tolerance, Work, Workflow, WorkflowIndex, answers, failures,
};
use crate::Catalog;
use crate::address::PUNCTUATION;
use crate::inputs::{Declaration, Must, Records};

const MAX_STEPS: usize = 100_000;
/// How deep steps may nest, counting through calls.
const MAX_NESTING: u32 = 256;

pub(super) struct Builder<'a> {
    pub(super) plan: Plan,
    pub(super) catalog: &'a Catalog,
}

/// Where a list of steps stands.
#[derive(Clone, Copy)]
pub(super) struct Place {
    pub(super) owner: Option<StepIndex>,
    pub(super) workflow: WorkflowIndex,
    pub(super) nesting: u32,
}

pub(super) fn plan(workflow: &pb::Workflow, catalog: &Catalog) -> Result<Plan, Refusal> {
    let mut builder = Builder { plan: Plan::default(), catalog };
    builder.workflow(workflow, Place { owner: None, workflow: WorkflowIndex::ROOT, nesting: 0 })?;
    let mut plan = builder.plan;
    plan.settings = Settings::new(workflow)?;
    let mut has_question = false;
    for (index, step) in (0..).map(StepIndex).zip(&plan.steps) {
        if let Work::Gate(gate) = &step.work {
            plan.gates.entry(gate.signal.clone()).or_default().push(index);
            has_question |= gate.is_question();
        }
    }
    if has_question {
        plan.answer_reads = answers::find(workflow);
    }
    super::outputs_read::mark(&mut plan, workflow);
    plan.encoded_bytes = workflow.try_encoded_len().map_or(u64::MAX, u64::from);
    let mut shape = crc32fast::Hasher::new();
    for step in &plan.steps {
        shape.update(step.label.as_bytes());
        shape.update(&step.list.0.to_le_bytes());
    }
    plan.shape = shape.finalize();
    Ok(plan)
}

impl Builder<'_> {
    /// Adds the workflow that is run, or one that the step `caller.owner` calls.
    pub(super) fn workflow(&mut self, written: &pb::Workflow, caller: Place) -> Result<WorkflowIndex, Refusal> {
        if !written.profile.is_empty() && written.profile != PROFILE {
            return Err(Refusal(format!(
                "the workflow was compiled for the CEL profile {:?}, and this release knows {PROFILE}; compile it again",
                written.profile
            )));
        }
        failures::check_declared(written)?;
        let index = WorkflowIndex(self.plan.workflows.len() as u32);
        let first_step = self.plan.steps.len();
        let plugins = written.resolved_plugins.iter();
        self.plan.plugins.extend(plugins.map(|plugin| (plugin.name.clone(), plugin.clone().into())));
        let mut reads = Reads::default();
        let records = Records::new(&written.declared_types)?;
        let inputs = written.declared_inputs.iter().map(|input| {
            Declaration::new(input, &records).map_err(|fault| Refusal(format!("input {:?}: {fault}", input.name)))
        });
        self.plan.workflows.push(Workflow {
            name: written.name.clone(),
            call_depth: caller.owner.map_or(0, |_| self.plan[caller.workflow].call_depth + 1),
            inputs: inputs.collect::<Result<_, _>>()?,
            vars: named(&written.vars, "var", &mut Reads::default())?,
            steps: ListIndex(self.plan.lists.len() as u32),
            outputs: written
                .declared_outputs
                .iter()
                .map(|written| output(written, &records, &mut reads))
                .collect::<Result<_, _>>()?,
            policies: policies(written, index)?,
            errors: written.declared_errors.iter().map(|error| error.name.clone()).collect(),
            records,
        });
        self.list(&written.steps, Place { workflow: index, ..caller }, &mut reads)?;
        self.mark_results_read(index, first_step, &reads);
        self.plan.on_demand.extend(reads.on_demand);
        self.plan.on_demand.extend((!written.declared_errors.is_empty()).then_some(OnDemand::Failure));
        Ok(index)
    }

    /// Adds a list of steps, and the steps that they read to `reads`.
    pub(super) fn list(&mut self, nodes: &[pb::Node], place: Place, reads: &mut Reads) -> Result<ListIndex, Refusal> {
        if place.nesting > MAX_NESTING {
            return Err(Refusal(format!("steps are nested more than {MAX_NESTING} deep")));
        }
        let list = ListIndex(self.plan.lists.len() as u32);
        self.plan.lists.push(List { owner: place.owner, steps: Vec::with_capacity(nodes.len()) });
        let mut uses = BTreeMap::<&str, u32>::new();
        let mut follows_async = false;
        for node in nodes {
            let nth = *uses.entry(&node.id).and_modify(|count| *count += 1).or_insert(1);
            let mut mentions = Reads::default();
            let step = self.step(node, label(&node.id, nth), list, place, &mut mentions);
            let step = step.map_err(within(format_args!("step {:?}", node.id)))?;
            reads.absorb(&mentions);
            if follows_async {
                self.plan.steps[step.0 as usize].mentions = mentions;
            }
            follows_async |= node.r#async;
            self.plan.lists[list.0 as usize].steps.push(step);
        }
        Ok(list)
    }

    fn step(
        &mut self,
        node: &pb::Node,
        label: Name,
        list: ListIndex,
        place: Place,
        reads: &mut Reads,
    ) -> Result<StepIndex, Refusal> {
        let index = self.plan.steps.len();
        if index == MAX_STEPS {
            return Err(Refusal(format!("the workflow and its callees have more than {MAX_STEPS} steps")));
        }
        self.plan.steps.push(Step {
            id: node.id.as_str().into(),
            label,
            description: node.description.clone().unwrap_or_default(),
            workflow: place.workflow,
            list,
            condition: optional(node.condition.as_option(), "if", reads)?,
            vars: named(&node.vars, "var", reads)?,
            tolerates: Tolerance::new(&node.policy)?,
            is_async: node.r#async,
            mentions: Reads::default(),
            results_read: ResultsRead::All,
            // A step is numbered before its children, so its work is filled in after them.
            work: Work::Value(Operand::Literal(Value::Null)),
        });
        self.plan.on_demand.extend((!node.policy.tolerated_kinds.is_empty()).then_some(OnDemand::Failure));
        let step = StepIndex(index as u32);
        let inside = Place { owner: Some(step), nesting: place.nesting + 1, ..place };
        self.plan.steps[index].work = self.work(node, inside, reads)?;
        Ok(step)
    }

    /// `results` can be read by name, or as part of the `results` of the step whose body this one is in.
    fn mark_results_read(&mut self, workflow: WorkflowIndex, first_step: usize, reads: &Reads) {
        let has_results = |step: &Step| matches!(step.work, Work::ForEach(_) | Work::Loop(_));
        for index in first_step..self.plan.steps.len() {
            let step = &self.plan.steps[index];
            if step.workflow == workflow && has_results(step) {
                let parent = self.plan[step.list].owner.map(|owner| &self.plan[owner]);
                let is_in_read_results =
                    parent.is_some_and(|parent| has_results(parent) && parent.results_read != ResultsRead::Nothing);
                self.plan.steps[index].results_read =
                    if is_in_read_results { ResultsRead::All } else { reads.results_of(&step.id) };
            }
        }
    }
}

/// The part of an address that stands for the `nth` step of its list with this id.
fn label(id: &str, nth: u32) -> Name {
    let mut label = String::with_capacity(id.len());
    for character in id.chars() {
        if character == '%' || PUNCTUATION.contains(&character) {
            label += &format!("%{:X}", u32::from(character));
        } else {
            label.push(character);
        }
    }
    if nth > 1 { format!("{label}~{nth}").into() } else { label.into() }
}

fn output(written: &pb::OutputDeclaration, records: &Records, reads: &mut Reads) -> Result<Output, Refusal> {
    let place = format!("output {:?}", written.name);
    let declared = Declaration::of_output(written, records).map_err(within(&place))?;
    let must =
        written.must.as_deref().filter(|_| declared.is_none()).map(|text| Must::new(text, Type::Dyn)).transpose();
    Ok(Output {
        name: written.name.as_str().into(),
        value: operand(&written.value, &place, reads)?,
        must: must.map_err(within(&place))?,
        declared,
        sensitive: written.sensitive,
    })
}

/// Prepares the `signals:` policies. An invalid one is an error in the top workflow, and admits nobody in a callee.
/// Submission refuses both, but a stored workflow may still have an invalid policy in a callee.
fn policies(written: &pb::Workflow, index: WorkflowIndex) -> Result<BTreeMap<String, PolicyTemplate>, Refusal> {
    let policies = written.signals.iter().map(|(name, policy)| match PolicyTemplate::new(policy, written) {
        Err(refusal) if index == WorkflowIndex::ROOT => Err(within(format_args!("signal {name:?}"))(refusal)),
        template => Ok((name.clone(), template.unwrap_or_default())),
    });
    policies.collect()
}

pub(super) fn operand(written: &pb::Value, place: &str, reads: &mut Reads) -> Result<Operand, Refusal> {
    Operand::new(written, reads).map_err(within(place))
}

pub(super) fn optional(
    written: Option<&pb::Value>,
    place: &str,
    reads: &mut Reads,
) -> Result<Option<Operand>, Refusal> {
    written.map(|written| operand(written, place, reads)).transpose()
}

pub(super) fn named(written: &BTreeMap<String, pb::Value>, what: &str, reads: &mut Reads) -> Result<Named, Refusal> {
    let entries = written.iter().map(|(name, value)| {
        Ok((name.as_str().into(), Operand::new(value, reads).map_err(within(format_args!("{what} {name:?}")))?))
    });
    entries.collect()
}

pub(super) fn within(place: impl Display) -> impl FnOnce(Refusal) -> Refusal {
    move |refusal| Refusal(format!("{place}: {refusal}"))
}
