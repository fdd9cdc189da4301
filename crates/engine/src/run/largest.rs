//! Finding the largest value that a run holds, to name it when the run has grown too large.

use flowstate_cel::Value;

use super::ledger::kept_size;
use super::state::{Progress, Role, State};
use crate::Plan;

impl State {
    /// Such as ``, and its largest value is `steps.fetch.body`, of 123 bytes``.
    pub(super) fn largest_value(&self, plan: &Plan) -> String {
        let mut largest = (0, String::new());
        let mut consider = |size: u64, name: &dyn Fn() -> String| {
            if size > largest.0 {
                largest = (size, name());
            }
        };
        let size = |value: &Value| kept_size(value.measure());
        for block in self.blocks.rows.values() {
            for (id, record) in &block.records {
                for (output, value) in record.outputs.iter() {
                    consider(size(value), &|| format!("`steps.{id}.{output}`"));
                }
            }
            match (&block.role, block.parent) {
                (Role::Workflow { vars, .. }, _) => {
                    vars.iter().for_each(|(name, value)| consider(size(value), &|| format!("`vars.{name}`")));
                }
                (Role::Iteration { binding: Some(value), .. }, Some(owner)) => {
                    consider(size(value), &|| format!("the item or state of `{}`", self.address_of(plan, owner)));
                }
                _ => {}
            }
        }
        for active in self.actives.rows.values() {
            let id = &plan[active.step].id;
            if let Progress::ForEach { results, .. } | Progress::Loop(results) = &active.progress {
                consider(results.bytes, &|| format!("`steps.{id}.results`"));
            }
            for (name, value) in active.vars.iter() {
                consider(size(value), &|| format!("the var `{name}` of `{id}`"));
            }
        }
        for (address, call) in &self.calls {
            for (name, value) in call.arguments.inputs.iter() {
                consider(size(value), &|| format!("the input `{name}` of `{address}`"));
            }
        }
        consider(self.undo.values().map(|undo| undo.size().kept).sum(), &|| "the inputs of its `undo`s".into());
        match largest {
            (0, _) => String::new(),
            (size, name) => format!(", and its largest value is {name}, of {size} bytes"),
        }
    }
}
