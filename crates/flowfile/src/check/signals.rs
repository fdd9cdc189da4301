//! Checks the policies under `signals` and `debug`.

use std::collections::{BTreeMap, BTreeSet};

use flowstate_engine::{Guarded, Plan, Predicate};

use flowstate_yaml::quote;

use super::Checker;
use crate::finding::{Advice, Code, Finding};
use crate::lower;
use crate::syntax::{Named, Policy, Step, Subject, Work, descendants};

impl<'a> Checker<'a> {
    pub(super) fn awaited_signals(&self) -> BTreeSet<&'a str> {
        let signal =
            |step: &'a Step| if let Work::Gate(gate) = &step.work.value { Some(gate.signal.as_str()) } else { None };
        descendants(&self.file.steps).filter_map(signal).collect()
    }

    pub(super) fn policies(&mut self) {
        let policies = &self.file.signals;
        if policies.is_empty() && self.file.debug.is_none() {
            return;
        }
        let mut unpoliced = self.awaited_signals();
        let idle: Vec<_> = policies.iter().filter(|policy| !unpoliced.remove(policy.name)).collect();
        for Named { name, key, value: policy } in idle {
            if self.findings.is_cut {
                return;
            }
            let advice = Advice::new(name, "awaited signals without a policy", unpoliced.iter().copied());
            let message = format!(
                "no step of this file waits for the signal {}, so its policy guards nothing; \
                 {advice}",
                quote(name)
            );
            self.report(Finding::new(*key, message).reported_at(policy.span).value(*name).edit(advice.edit(*key)));
        }
        let inputs = Vec::from_iter(self.file.inputs.iter().map(lower::constraints));
        for policy in policies.iter().map(|named| &named.value).chain(&self.file.debug) {
            self.computed_subjects(policy);
            if let Some(allow) = policy.predicate.as_ref().filter(|_| !self.file.has_lost_declarations)
                && let Err(fault) = Predicate::new(&allow.value, Guarded::Run(&inputs))
            {
                self.report(Finding::new(allow.span, fault));
            }
        }
        self.quorums();
    }

    /// Refuses a quorum that needs more senders than its signal's policy names.
    fn quorums(&mut self) {
        let closed = self
            .file
            .signals
            .iter()
            .filter_map(|policy| Some((policy.name, Plan::principals_of(&lower::policy(&policy.value))?.len())));
        let admitted = BTreeMap::from_iter(closed);
        for step in descendants(&self.file.steps) {
            for (&signal, &admitted) in &admitted {
                let needed = match &step.work.value {
                    Work::Gate(gate) if gate.signal == signal => {
                        gate.senders_needed().zip(gate.quorum.as_ref().map(|it| it.approve.span))
                    }
                    Work::Call(call) => call.callee.quorums.get(signal).map(|needed| (*needed, step.work.span)),
                    _ => None,
                };
                if let Some((needed, span)) = needed.filter(|(needed, _)| *needed as usize > admitted) {
                    let message = format!(
                        "the quorum needs {needed} different senders, and the policy of {} admits {admitted}; lower `approve`, or allow more",
                        quote(signal)
                    );
                    self.report(Finding::new(span, message).code(Code::ConstraintViolation));
                }
            }
        }
    }

    fn computed_subjects(&mut self, policy: &Policy) {
        for rule in policy.allow.iter().filter(|rule| rule.claims.is_empty() && !policy.distinct_from_starter) {
            if let Some(Subject::Computed(subject)) = &rule.subject {
                let message = "whoever starts the run chooses this `subject`, and could name \
                               themselves; add `claims` to the rule, or `distinct_from_starter: \
                               true` to the policy";
                self.report(Finding::new(subject.span(), message));
            }
        }
    }
}
