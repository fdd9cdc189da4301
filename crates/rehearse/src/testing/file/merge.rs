//! What a case inherits from its table's entry and from defaults.

use std::sync::Arc;

use crate::testing::script::{Expect, Script, Stub};

impl Script {
    pub(super) fn inherit(&mut self, parent: &Self) {
        // A case with a `trigger` gets its inputs from that, so it inherits none.
        if self.start.is_none() && !parent.inputs.is_empty() {
            let inputs = parent.inputs.iter().chain(self.inputs.iter());
            self.inputs = inputs.map(|(name, value)| (name.clone(), value.clone())).collect();
        }
        let inherited = parent.stubs.iter().filter(|stub| !self.stubs.iter().any(|own| own.replaces(stub)));
        self.stubs.extend(Vec::from_iter(inherited.cloned()));
        if self.secrets.is_empty() {
            self.secrets = parent.secrets.clone();
        }
        if self.signals.is_empty() {
            self.signals.clone_from(&parent.signals);
        }
        if self.faults.is_empty() {
            self.faults.clone_from(&parent.faults);
        }
        if self.invariants.is_empty() {
            self.invariants.clone_from(&parent.invariants);
        }
        self.started_at = self.started_at.or(parent.started_at);
        fill(&mut self.skip, &parent.skip);
        fill(&mut self.workflow, &parent.workflow);
        fill(&mut self.sender, &parent.sender);
        fill(&mut self.starter, &parent.starter);
        fill(&mut self.start, &parent.start);
        self.expect.inherit(&parent.expect);
    }
}

impl Stub {
    fn replaces(&self, other: &Self) -> bool {
        let [own, others] = [self, other].map(|stub| stub.condition.as_ref().map(|condition| &condition.source));
        self.target == other.target && own == others
    }
}

impl Expect {
    fn inherit(&mut self, parent: &Self) {
        fill(&mut self.failed, &parent.failed);
        fill(&mut self.error_contains, &parent.error_contains);
        fill(&mut self.outputs, &parent.outputs);
        fill(&mut self.ran, &parent.ran);
        fill(&mut self.skipped, &parent.skipped);
        fill(&mut self.others_skipped, &parent.others_skipped);
        fill(&mut self.compensated, &parent.compensated);
        fill(&mut self.denied_signals, &parent.denied_signals);
        fill(&mut self.invocations, &parent.invocations);
        fill(&mut self.response, &parent.response);
        fill(&mut self.types, &parent.types);
        fill(&mut self.refused, &parent.refused);
        fill(&mut self.inputs, &parent.inputs);
        fill(&mut self.idempotency_key, &parent.idempotency_key);
        self.claims.splice(..0, parent.claims.iter().cloned());
    }
}

fn fill<T: ?Sized>(own: &mut Option<Arc<T>>, inherited: &Option<Arc<T>>) {
    if own.is_none() {
        own.clone_from(inherited);
    }
}
