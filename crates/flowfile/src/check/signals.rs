//! Checks the policies under `signals`.

use std::collections::BTreeSet;

use flowstate_yaml::quote;

use super::Checker;
use crate::finding::{Advice, Finding};
use crate::syntax::{Named, Policy, Subject, Work, descendants};

impl Checker<'_> {
    pub(super) fn policies(&mut self) {
        let policies = &self.file.signals;
        if policies.is_empty() {
            return;
        }
        let mut unpoliced: BTreeSet<_> = descendants(&self.file.steps)
            .filter_map(|step| if let Work::Gate(gate) = &step.work.value { Some(gate.signal.as_str()) } else { None })
            .collect();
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
        policies.iter().for_each(|policy| self.computed_subjects(&policy.value));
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
