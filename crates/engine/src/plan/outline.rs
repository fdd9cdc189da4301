//! Each step as it is written, in a form that can be compared with the same step of an edited workflow.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{Debug, Write};

use flowstate_cel::Reference;

use super::{Delay, Gate, ListIndex, Named, Operand, Plan, StepIndex, TaskCall, TaskInput, Work, WorkflowIndex};
use crate::{Address, Input};

/// The steps of one plan.
pub(crate) struct Outline<'a> {
    pub(crate) plan: &'a Plan,
    steps: Vec<Written>,
    by_path: BTreeMap<String, StepIndex>,
}

/// One step. Equal texts mean the same, however the YAML and the CEL were laid out.
#[derive(Default)]
pub(crate) struct Written {
    /// Its address without the iterations: `each[]/fetch`.
    pub(crate) path: String,
    /// Its `if` and its `vars`.
    pub(crate) entry: String,
    /// What it does, without the steps inside it. For a gate, who may answer it and how.
    pub(crate) work: String,
    /// A gate's `prompt` and `timeout`.
    pub(crate) question: String,
    /// The `outputs` of a gate or of a callee.
    pub(crate) outputs: String,
    pub(crate) undo: String,
    reads: BTreeSet<StepIndex>,
    reads_every_step: bool,
}

impl<'a> Outline<'a> {
    pub(crate) fn of(plan: &'a Plan) -> Self {
        let mut steps: Vec<Written> = Vec::with_capacity(plan.steps.len());
        for (index, step) in plan.steps() {
            let around = plan.parent(index).map(|owner| (owner, &steps[owner.0 as usize].path));
            let prefix = around.map(|(owner, path)| format!("{path}{}/", place_within(plan, owner, step.list)));
            let path = format!("{}{}", prefix.unwrap_or_default(), step.label);
            steps.push(Writer::new(plan, step.workflow).step(index, path));
        }
        let by_path = steps.iter().map(|step| step.path.clone()).zip((0..).map(StepIndex)).collect();
        Self { plan, steps, by_path }
    }

    pub(crate) fn get(&self, step: StepIndex) -> &Written {
        &self.steps[step.0 as usize]
    }

    /// The step that has occurrences at `address`.
    pub(crate) fn find(&self, address: &Address) -> Option<StepIndex> {
        self.by_path.get(&address.without_iterations()).copied()
    }

    /// The step here that has the path of the step `step` of `other`.
    pub(crate) fn counterpart(&self, other: &Outline, step: StepIndex) -> Option<StepIndex> {
        self.by_path.get(&other.get(step).path).copied()
    }

    /// The steps that may do something else than in `old`, if those in `rerun` also get other results.
    pub(crate) fn changed_since(&self, old: &Outline, rerun: &BTreeSet<StepIndex>) -> BTreeSet<StepIndex> {
        let mut changed = rerun.clone();
        let mut other_results = BTreeSet::new();
        for (step, _) in self.plan.steps() {
            let new = self.get(step);
            match old.counterpart(self, step).map(|step| old.get(step)) {
                Some(old) if (&old.entry, &old.work, &old.undo) == (&new.entry, &new.work, &new.undo) => {
                    other_results.extend((old.outputs != new.outputs).then_some(step));
                }
                _ => drop(changed.insert(step)),
            }
        }
        let removed = old.plan.steps().filter(|(step, _)| self.counterpart(old, *step).is_none());
        other_results.extend(removed.filter_map(|(step, _)| self.counterpart(old, old.plan.parent(step)?)));
        other_results.extend(&changed);
        self.spread(changed, other_results)
    }

    /// The steps that may do something else if those in `sources` get other results.
    pub(crate) fn depending_on(&self, sources: BTreeSet<StepIndex>) -> BTreeSet<StepIndex> {
        self.spread(BTreeSet::new(), sources)
    }

    fn spread(&self, mut affected: BTreeSet<StepIndex>, sources: BTreeSet<StepIndex>) -> BTreeSet<StepIndex> {
        let mut differing = BTreeSet::from_iter(sources.into_iter().flat_map(|step| self.plan.and_ancestors(step)));
        // A loop reads the steps inside it, which come after it, so one pass is not enough.
        loop {
            let known = affected.len();
            for (step, _) in self.plan.steps() {
                let Written { reads, reads_every_step, .. } = self.get(step);
                let is_affected = self.plan.parent(step).is_some_and(|parent| affected.contains(&parent))
                    || *reads_every_step && !differing.is_empty()
                    || reads.iter().any(|read| *read != step && differing.contains(read));
                if is_affected && affected.insert(step) {
                    differing.extend(self.plan.and_ancestors(step));
                }
            }
            if affected.len() == known {
                return affected;
            }
        }
    }
}

/// What an address has after the id of `owner`, for a step of `list`.
fn place_within(plan: &Plan, owner: StepIndex, list: ListIndex) -> String {
    match &plan[owner].work {
        Work::Parallel(branches) => format!("#{}", branches.partition_point(|&branch| branch < list)),
        Work::Switch(switch) => match switch.cases.iter().position(|(_, arm)| *arm == list) {
            Some(case) => format!("?{case}"),
            None => "?default".into(),
        },
        Work::Call(call) => format!("({})", plan[call.workflow].name),
        _ => "[]".into(),
    }
}

/// Writes the parts of one step, and gathers the steps that they read.
struct Writer<'a> {
    plan: &'a Plan,
    workflow: WorkflowIndex,
    text: String,
    written: Written,
}

impl<'a> Writer<'a> {
    fn new(plan: &'a Plan, workflow: WorkflowIndex) -> Self {
        Self { plan, workflow, text: String::new(), written: Written::default() }
    }

    fn step(mut self, index: StepIndex, path: String) -> Written {
        let plan = self.plan;
        let step = &plan[index];
        self.optional(step.condition.as_ref());
        self.named(&step.vars);
        self.written.entry = self.take();
        self.fixed(plan.kind(index));
        match &step.work {
            Work::Task(task) => self.call(&task.call),
            Work::Value(operand) | Work::WaitUntil(operand) => self.operand(operand),
            Work::Fail(fail) => self.fixed(&fail.kind),
            Work::Switch(switch) => {
                self.operand(&switch.value);
                switch.cases.iter().for_each(|(literals, _)| self.fixed(literals));
            }
            Work::ForEach(each) => {
                self.fixed(&each.binding);
                self.operand(&each.items);
            }
            Work::Loop(looping) => {
                self.fixed((looping.max_iterations, looping.state.as_ref().map(|state| &state.binding)));
                self.operand(&looping.until);
                looping.state.iter().flat_map(|state| [&state.init, &state.update]).for_each(|it| self.operand(it));
            }
            Work::Parallel(_) => {}
            Work::Call(call) => {
                self.named(&call.arguments);
                plan[call.workflow].inputs.iter().for_each(|input| self.fixed((input.name(), input.or_default(None))));
            }
            Work::Sleep(delay) => self.delay(delay),
            Work::Gate(gate) => self.terms(index, gate),
        }
        self.written.work = self.take();
        match &step.work {
            Work::Task(task) => {
                task.undo.iter().for_each(|undo| self.call(undo));
                self.written.undo = self.take();
            }
            Work::Gate(gate) => {
                self.optional(gate.prompt.as_ref());
                gate.timeout.iter().for_each(|timeout| self.delay(timeout));
                self.written.question = self.take();
                self.named(&gate.outputs);
                self.written.outputs = self.take();
            }
            Work::Call(call) => {
                let mut callee = Self::new(plan, call.workflow);
                for output in &plan[call.workflow].outputs {
                    callee.fixed(&output.name);
                    callee.operand(&output.value);
                }
                self.written.outputs = callee.text;
            }
            _ => {}
        }
        Written { path, ..self.written }
    }

    fn terms(&mut self, step: StepIndex, gate: &Gate) {
        self.fixed((&gate.form, gate.prompt.is_some(), gate.batch.as_ref().map(|batch| batch.max)));
        if let Some(quorum) = gate.quorum() {
            self.fixed((quorum.approve, quorum.distinct));
            self.optional(quorum.veto.as_ref());
            quorum.exclude.iter().for_each(|who| self.operand(who));
        }
        let plan = self.plan;
        let workflows = BTreeSet::from_iter(plan.and_ancestors(step).map(|step| plan[step].workflow));
        for workflow in workflows {
            self.fixed(plan[workflow].policies.get(&gate.signal).map(ToString::to_string));
        }
    }

    fn call(&mut self, call: &TaskCall) {
        self.fixed(&call.name);
        for (name, input) in &call.inputs {
            self.fixed(name);
            match input {
                TaskInput::Fixed(written) | TaskInput::BesideSecrets { written, .. } => self.input(written),
                TaskInput::Computed(operand) => self.operand(operand),
                TaskInput::Url(template) => self.operand(template.whole()),
            }
        }
        call.handling.shape.iter().for_each(|shape| self.input(shape));
    }

    fn input(&mut self, input: &Input) {
        match input {
            Input::Value(value) => self.fixed(value),
            Input::Secret(secret) => self.fixed(secret),
            Input::Deferred(expression) => self.operand(&Operand::Expression(expression.clone())),
            Input::List(items) => {
                self.fixed(items.len());
                items.iter().for_each(|item| self.input(item));
            }
            Input::Map(entries) => {
                self.fixed(Vec::from_iter(entries.iter().map(|(name, _)| name)));
                entries.iter().for_each(|(_, entry)| self.input(entry));
            }
        }
    }

    fn delay(&mut self, delay: &Delay) {
        match delay {
            Delay::Fixed(length) => self.fixed(length),
            Delay::Computed(operand) => self.operand(operand),
        }
    }

    fn named(&mut self, named: &Named) {
        for (name, operand) in named {
            self.fixed(name);
            self.operand(operand);
        }
    }

    fn optional(&mut self, operand: Option<&Operand>) {
        self.fixed(operand.is_some());
        operand.into_iter().for_each(|operand| self.operand(operand));
    }

    /// Writes the operand, and what the names in it stand for.
    fn operand(&mut self, operand: &Operand) {
        let plan = self.plan;
        self.fixed(operand.to_string());
        for Reference { name, path, .. } in operand.references() {
            match (name.as_str(), path.first()) {
                ("vars", read) => {
                    let vars = plan[self.workflow].vars.iter();
                    for (name, var) in vars.filter(|(name, _)| read.is_none_or(|read| **read == **name)) {
                        self.fixed((name, var.to_string()));
                    }
                }
                ("steps", Some(id)) => {
                    let steps = plan.steps_with_id(id).iter().filter(|&&step| plan[step].workflow == self.workflow);
                    let steps = Vec::from_iter(steps.copied());
                    self.fixed(steps.len());
                    self.written.reads.extend(steps);
                }
                ("steps", None) => {
                    self.fixed(plan.shape);
                    self.written.reads_every_step = true;
                }
                _ => {}
            }
        }
    }

    fn fixed(&mut self, part: impl Debug) {
        let _infallible = writeln!(self.text, "{part:?}");
    }

    fn take(&mut self) -> String {
        std::mem::take(&mut self.text)
    }
}
