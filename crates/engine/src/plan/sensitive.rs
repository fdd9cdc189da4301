//! Where a plan's sensitive values come from.
//!
//! In `with: {key: "${steps.login.token}"}`, the token is in the run from the end of `login`, long before the callee
//! binds it to a sensitive input. So the run evaluates such an argument, and a sensitive output, as early as it can.

use std::collections::{BTreeMap, BTreeSet};

use flowstate_cel::{Map, Reference};

use super::{ListIndex, Name, Operand, Plan, StepIndex, TaskInput, Work, WorkflowIndex};
use crate::Redactor;

/// An operand that gives a sensitive value.
#[derive(Clone, Copy, Debug)]
pub(crate) enum SensitiveOperand {
    /// An argument of the `call` step. If it reads the item of the step `for_each`, it is evaluated for every item.
    Argument {
        call: StepIndex,
        index: usize,
        for_each: Option<StepIndex>,
    },
    Output {
        workflow: WorkflowIndex,
        index: usize,
    },
}

/// The sensitive operands, by the first step at which all that they read is known.
pub(super) type SensitiveOperands = BTreeMap<StepIndex, Vec<SensitiveOperand>>;

impl Plan {
    /// The sensitive operands to evaluate when the run comes to `step`.
    pub(crate) fn sensitive_at(&self, step: StepIndex) -> &[SensitiveOperand] {
        self.sensitive.get_or_init(|| self.place_sensitive()).get(&step).map_or(&[], Vec::as_slice)
    }

    /// The name of the input or output, and the operand.
    pub(crate) fn sensitive_operand(&self, which: SensitiveOperand) -> (&Name, &Operand) {
        match which {
            SensitiveOperand::Argument { call, index, .. } => {
                let Work::Call(call) = &self[call].work else { unreachable!("only a call has arguments") };
                (&call.arguments[index].0, &call.arguments[index].1)
            }
            SensitiveOperand::Output { workflow, index } => {
                let output = &self[workflow].outputs[index];
                (&output.name, &output.value)
            }
        }
    }

    fn place_sensitive(&self) -> SensitiveOperands {
        let mut placed = SensitiveOperands::new();
        for (step, written) in self.steps() {
            let Work::Call(call) = &written.work else { continue };
            let inputs = self[call.workflow].inputs.iter().filter(|input| input.is_sensitive());
            let sensitive = BTreeSet::from_iter(inputs.map(|input| input.name()));
            for (index, (name, operand)) in call.arguments.iter().enumerate() {
                if sensitive.contains(&**name) {
                    let (at, for_each) = self.place_argument(step, operand);
                    placed.entry(at).or_default().push(SensitiveOperand::Argument { call: step, index, for_each });
                }
            }
        }
        for (workflow, written) in (0..).map(WorkflowIndex).zip(&self.workflows) {
            let steps = &self[written.steps].steps;
            for (index, output) in written.outputs.iter().enumerate().filter(|(_, output)| output.sensitive) {
                let reads = output.value.references();
                let ready = steps.last().map_or(0, |&last| self.steps_needed(written.steps, last, &reads));
                if let Some(&at) = steps.get(ready) {
                    placed.entry(at).or_default().push(SensitiveOperand::Output { workflow, index });
                }
            }
        }
        placed
    }

    /// Finds the earliest step at which `argument` can be evaluated, and the `for_each` whose item it reads, if any. It
    /// moves outwards from `call`, and stops at the first list with a step or a name that the argument needs.
    fn place_argument(&self, call: StepIndex, argument: &Operand) -> (StepIndex, Option<StepIndex>) {
        let mut reads = argument.references();
        let mut for_each = None;
        let mut at = call;
        loop {
            let list = &self[self[at].list];
            let needed = self.steps_needed(self[at].list, at, &reads);
            let first = list.steps.get(needed).map_or(at, |&first| first.min(at));
            let owner = list.owner.filter(|&owner| needed == 0 && self[owner].workflow == self[at].workflow);
            let Some(owner) = owner else { return (first, for_each) };
            let is_read = |name: &str| reads.iter().any(|read| read.name == name);
            match &self[owner].work {
                _ if self[owner].vars.iter().any(|(name, _)| is_read(name)) => return (first, for_each),
                Work::Loop(looping) if looping.state.as_ref().is_some_and(|state| is_read(&state.binding)) => {
                    return (first, for_each);
                }
                Work::ForEach(each) if is_read(&each.binding) => {
                    if for_each.is_some() || !self[owner].vars.is_empty() {
                        return (first, for_each);
                    }
                    for_each = Some(owner);
                    reads.retain(|read| *read.name != *each.binding);
                    reads.extend(each.items.references());
                }
                _ => {}
            }
            at = owner;
        }
    }

    /// How many steps of `list` must have ended for `reads` to be known. Steps after `last` are not considered.
    fn steps_needed(&self, list: ListIndex, last: StepIndex, reads: &[Reference]) -> usize {
        let steps = &self[list].steps;
        let needed = |read: &Reference| {
            let Some(id) = read.path.first() else { return steps.partition_point(|&step| step <= last) };
            let candidates = self.steps_with_id(id).iter().filter(|&&step| self[step].workflow == self[last].workflow);
            let holders = candidates.filter_map(|&step| self.ancestor_in(list, step)).filter(|&step| step <= last);
            holders.max().map_or(0, |holder| steps.partition_point(|&step| step <= holder))
        };
        reads.iter().filter(|read| read.name == "steps").map(needed).max().unwrap_or(0)
    }

    /// The step of `list` that is `step` or holds it.
    fn ancestor_in(&self, list: ListIndex, step: StepIndex) -> Option<StepIndex> {
        self.and_ancestors(step).find(|&step| self[step].list == list)
    }

    /// Redacts the declared outputs. A common value, such as `1` or `true`, is redacted only in an output that is
    /// computed from a sensitive input. In other outputs a match is a coincidence, and programs depend on the value.
    pub(crate) fn redact_outputs(&self, outputs: &Map, redactor: &Redactor) -> Map {
        let mut shown = outputs.clone();
        for output in &self.root().outputs {
            let Some(value) = outputs.field(&output.name) else { continue };
            let strict = redactor.value(value);
            if strict != *value {
                let is_related = self.reads_sensitive_input(&output.value);
                shown.insert(output.name.clone(), if is_related { strict } else { redactor.unrelated_value(value) });
            }
        }
        shown
    }

    /// What the input `name` of a task step reads, itself or through the `vars` of that step and of those that hold it.
    pub fn input_reads(&self, step: StepIndex, name: &str) -> Vec<Reference> {
        let Work::Task(task) = &self[step].work else { return Vec::new() };
        let mut reads = match task.call.inputs.iter().find(|(input, _)| **input == *name).map(|(_, input)| input) {
            Some(TaskInput::Computed(operand) | TaskInput::BesideSecrets { computed: operand, .. }) => {
                operand.references()
            }
            Some(TaskInput::Url(template)) => template.whole().references(),
            Some(TaskInput::Fixed(_)) | None => Vec::new(),
        };
        for (var, operand) in self.and_ancestors(step).flat_map(|step| &self[step].vars) {
            if reads.iter().any(|read| *read.name == **var) {
                reads.extend(operand.references());
            }
        }
        reads
    }

    /// Whether `operand` reads a sensitive input of the top workflow, itself or through `value` steps.
    fn reads_sensitive_input(&self, operand: &Operand) -> bool {
        let mut pending = operand.references();
        let mut seen = BTreeSet::new();
        while let Some(Reference { name, path, .. }) = pending.pop() {
            let mut sensitive = self.root().inputs.iter().filter(|input| input.is_sensitive());
            match (name.as_str(), path.first()) {
                ("inputs", read) if sensitive.any(|input| read.is_none_or(|read| read == input.name())) => return true,
                ("steps", Some(id)) if seen.insert(id.clone()) => {
                    for &step in self.steps_with_id(id).iter().filter(|&&step| !self[step].in_callee()) {
                        if let Work::Value(value) = &self[step].work {
                            pending.extend(value.references());
                        }
                    }
                }
                _ => {}
            }
        }
        false
    }
}

impl Operand {
    /// The variables that its expressions read.
    pub(crate) fn references(&self) -> Vec<Reference> {
        match self {
            Self::Expression(expression) => expression.ast().root.references(),
            Self::List(items) => items.iter().flat_map(Self::references).collect(),
            Self::Map(entries) => entries.iter().flat_map(|(_, entry)| entry.references()).collect(),
            Self::Literal(_) => Vec::new(),
        }
    }
}
