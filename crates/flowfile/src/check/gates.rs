//! Checks `wait_for_signal` and `wait_for_signals`, and gives the types of their outputs.

use flowstate_cel::{Fields, Type};

use super::Checker;
use super::scope::OutputTypes;
use super::typing::closed;
use crate::syntax::{Delay, Gate, Quorum};

impl<'a> Checker<'a> {
    /// `now` is in scope.
    pub(super) fn gate(&mut self, gate: &'a Gate<'a>) -> OutputTypes<'a> {
        gate.timeout.iter().for_each(|timeout| self.delay(timeout, "timeout"));
        if let Some(prompt) = &gate.prompt {
            let ty = self.slot(prompt);
            self.expect(prompt, &ty, &[Type::String], "a prompt must be text");
            self.sensitive_prompt(prompt, "a prompt");
        }
        let delivery = [("payload", self.payload(gate)), ("sender", self.roots.sender.clone())];
        let mut names = vec![("timed_out", Type::Bool)];
        let deliveries = Type::list_of(closed("a delivery", delivery.clone()));
        match gate.max_batch {
            None => names.extend(delivery.clone()),
            Some(_) => names.extend([("deliveries", deliveries.clone()), ("count", Type::Int)]),
        }
        if let Some(quorum) = &gate.quorum {
            self.binding(delivery, |checker| checker.quorum(quorum));
            names.extend([
                ("decision", Type::String),
                ("approvals", deliveries),
                ("vetoed_by", self.roots.sender.clone()),
            ]);
        }
        if gate.outputs.is_empty() {
            return names.into_iter().collect();
        }
        self.binding(names, |checker| {
            gate.outputs.iter().map(|output| (output.name, checker.slot(&output.value))).collect()
        })
    }

    pub(super) fn delay(&mut self, delay: &Delay, key: &str) {
        if let Delay::Computed(slot) = delay {
            let ty = self.slot(slot);
            self.expect(
                slot,
                &ty,
                &[Type::Duration, Type::String],
                &format!("`{key}` must be a duration, as in `${{minutes(n)}}`"),
            );
        }
    }

    fn payload(&mut self, gate: &Gate) -> Type {
        if gate.payload.is_empty() {
            return Type::Dyn;
        }
        let is_question = gate.quorum.is_some() || gate.prompt.is_some() && gate.max_batch.is_none();
        let implied = [("approved", Type::Bool), ("comment", Type::String)].into_iter().filter(|_| is_question);
        let declared = gate
            .payload
            .iter()
            .map(|field| (field.name, self.input(field).map_or(Type::Dyn, |(_, declared)| declared.ty())));
        Type::record("the payload", Fields::Closed(Default::default()), implied.chain(declared))
    }

    fn quorum(&mut self, quorum: &Quorum) {
        quorum.veto.iter().for_each(|veto| self.condition(veto, "veto"));
        for excluded in &quorum.exclude {
            let ty = self.slot(excluded);
            self.expect(
                excluded,
                &ty,
                &[Type::String, Type::list_of(Type::String)],
                "`exclude` takes strings and lists of strings",
            );
        }
    }
}
