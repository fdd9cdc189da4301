//! Remembering sensitive values, which outlast their scope in errors, logs and outputs.

use flowstate_cel::{Map, Reference, Scope, Value};

use super::Stepper;
use super::ledger::Bytes;
use super::state::{BlockId, Role, State};
use crate::StepIndex;
use crate::inputs::Declaration;
use crate::plan::{SensitiveOperand, Work, WorkflowIndex};
use crate::redact::is_common;

/// How many of the latest sensitive values to search for a duplicate. Missing a duplicate wastes space, but leaks nothing.
const RECENT_SENSITIVE: usize = 64;

/// Limits on sensitive values that are evaluated early. Past either, a value is remembered only once it is bound to an
/// input, so early evaluation cannot fail a run for its size. The run then hides all of its steps' values instead. Bytes
/// are counted as in `ledger.rs`.
const MAX_UNBOUND_VALUES: usize = 4096;
const MAX_UNBOUND_BYTES: u64 = 16 << 20;

impl Stepper<'_> {
    /// Remembers the sensitive arguments and outputs that can be evaluated now that the block has come to `step`.
    pub(super) fn remember_sensitive_before(&mut self, block: BlockId, step: StepIndex) {
        let plan = self.plan;
        for &which in plan.sensitive_at(step) {
            let (name, _) = plan.sensitive_operand(which);
            for value in self.evaluate_early(block, which) {
                self.state.remember_unbound(name, value);
            }
        }
    }

    /// A failure is left for the step or the output itself to report.
    fn evaluate_early(&mut self, block: BlockId, which: SensitiveOperand) -> Vec<Value> {
        let (_, operand) = self.plan.sensitive_operand(which);
        let scope = self.block_scope(block);
        let SensitiveOperand::Argument { for_each: Some(step), .. } = which else {
            return Vec::from_iter(self.evaluate(operand, &scope).ok());
        };
        let Work::ForEach(each) = &self.plan[step].work else { return Vec::new() };
        let Ok(Value::List(items)) = self.evaluate(&each.items, &scope) else { return Vec::new() };
        let for_item = |item: &Value| self.evaluate(operand, &scope.with(&[(&*each.binding, item.clone())])).ok();
        let values = items.iter().take(MAX_UNBOUND_VALUES).filter_map(for_item).collect();
        self.state.has_untracked_sensitive |= items.len() > MAX_UNBOUND_VALUES;
        values
    }

    /// At the end of a workflow's steps, remembers its sensitive outputs. If it has failed, or an output is about to,
    /// the error may quote what the output is made from, so that is remembered too.
    pub(super) fn remember_sensitive_outputs(&mut self, id: BlockId) {
        let plan = self.plan;
        let block = &self.state.blocks[id];
        let has_failed = block.failure.is_some();
        let workflow = match (&block.role, plan[block.list].owner.map(|owner| &plan[owner].work)) {
            (Role::Workflow { .. }, Some(Work::Call(call))) => call.workflow,
            (Role::Workflow { .. }, _) => WorkflowIndex::ROOT,
            _ => return,
        };
        for output in plan[workflow].outputs.iter().filter(|output| output.sensitive) {
            let scope = self.block_scope(id);
            let mut values = Vec::from_iter(self.evaluate(&output.value, &scope).ok());
            if has_failed || values.is_empty() {
                values.extend(output.value.references().iter().filter_map(|read| hidden_value(read, &scope)));
            }
            values.into_iter().for_each(|value| self.state.remember_unbound(&output.name, value));
        }
    }
}

/// The value that `read` selects, if it is under `steps` or `vars`. Those are redacted when the workflow has a
/// sensitive output.
fn hidden_value(read: &Reference, scope: &impl Scope) -> Option<Value> {
    let (first, rest) = read.path.split_first()?;
    let root = match read.name.as_str() {
        "steps" => scope.select("steps", first)??,
        "vars" => scope.get("vars")?.as_map()?.field(first)?.clone(),
        _ => return None,
    };
    rest.iter().try_fold(&root, |value, field| value.as_map()?.field(field)).cloned()
}

impl State {
    /// Remembers those of `inputs` that are declared sensitive.
    pub(super) fn remember_sensitive(&mut self, declared: &[Declaration], inputs: &Map) {
        for name in declared.iter().filter(|input| input.is_sensitive()).map(|input| input.name()) {
            if let Some(value) = inputs.field(name).filter(|value| !self.remembers(value)) {
                self.remember(name, value.clone());
            }
        }
    }

    fn remember_unbound(&mut self, name: &str, value: Value) {
        if is_common(&value) || self.remembers(&value) {
            return;
        }
        let known = self.sensitive.iter().map(|(name, value)| Bytes::sensitive(name, value.measure()).working);
        let fits = self.sensitive.len() < MAX_UNBOUND_VALUES
            && known.fold(Bytes::sensitive(name, value.measure()).working, u64::saturating_add) <= MAX_UNBOUND_BYTES;
        if fits {
            self.remember(name, value);
        } else {
            self.has_untracked_sensitive = true;
        }
    }

    fn remembers(&self, value: &Value) -> bool {
        self.sensitive.iter().rev().take(RECENT_SENSITIVE).any(|(_, known)| known == value)
    }

    fn remember(&mut self, name: &str, value: Value) {
        self.held += Bytes::sensitive(name, value.measure());
        self.sensitive.push((name.to_owned(), value));
    }
}
