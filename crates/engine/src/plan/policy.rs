//! A `signals:` policy as it is written, before a run or a call fills in its computed subjects.

use std::collections::BTreeMap;

use flowstate_api::Refusal;
use flowstate_api::pb;
use flowstate_cel::{Budget, Map, Value};

use super::build::optional;
use super::{Operand, Plan, Reads, Workflow};
use crate::Identity;
use crate::signal::{Policy, Rule};

/// The default admits nobody.
#[derive(Debug, Default)]
pub(crate) struct PolicyTemplate {
    /// Each rule, and the expression that gives its subject.
    allow: Vec<(Rule, Option<Operand>)>,
    distinct_from_starter: bool,
}

impl Plan {
    /// Checks a policy of a workflow that is submitted. In a stored callee, one that fails this admits nobody.
    pub fn check_policy(written: &pb::SignalPolicy) -> Result<(), Refusal> {
        PolicyTemplate::new(written).map(drop)
    }
}

impl Workflow {
    /// The policies of a run or a call that has these `inputs`, by signal.
    pub(crate) fn resolve_policies(
        &self,
        inputs: &Map,
        budget: &mut Budget,
    ) -> Result<BTreeMap<String, Policy>, Refusal> {
        let policies = self.policies.iter().map(|(name, template)| match template.resolve(inputs, budget) {
            Ok(policy) => Ok((name.clone(), policy)),
            Err(fault) => Err(Refusal(format!("the policy for signal {name:?}: {fault}"))),
        });
        policies.collect()
    }
}

impl PolicyTemplate {
    pub(super) fn new(written: &pb::SignalPolicy) -> Result<Self, Refusal> {
        let allow = written.allow.iter().map(|rule| {
            let computed = optional(rule.subject_from.as_option(), "subject", &mut Reads::default())?;
            let rule =
                Rule { subject: rule.subject.clone(), namespace: rule.namespace.clone(), claims: rule.claims.clone() };
            match (&computed, rule.subject.is_empty()) {
                (None, _) if rule.is_empty() => Err(Refusal("a rule needs a subject, a namespace or claims".into())),
                (Some(_), false) => Err(Refusal("a rule has both `subject` and `subject_from`; keep one".into())),
                _ => Ok((rule, computed)),
            }
        });
        Ok(Self { allow: allow.collect::<Result<_, _>>()?, distinct_from_starter: written.distinct_from_starter })
    }

    /// The policy of a run or a call that has these `inputs`.
    pub(crate) fn resolve(&self, inputs: &Map, budget: &mut Budget) -> Result<Policy, Refusal> {
        let scope = Map::from_iter([("inputs", Value::Map(inputs.clone()))]);
        let allow = self.allow.iter().map(|(rule, computed)| match computed {
            Some(operand) => Ok(Rule { subject: subject(operand, &scope, budget)?, ..rule.clone() }),
            None => Ok(rule.clone()),
        });
        Ok(Policy { allow: allow.collect::<Result<_, Refusal>>()?, distinct_from_starter: self.distinct_from_starter })
    }

    /// The policy with `sender` in place of every computed subject. If this refuses `sender`, so will the real policy.
    pub(crate) fn assuming_subject(&self, sender: &Identity) -> Policy {
        let allow = self.allow.iter().map(|(rule, computed)| match computed {
            Some(_) => Rule { subject: sender.principal(), ..rule.clone() },
            None => rule.clone(),
        });
        Policy { allow: allow.collect(), distinct_from_starter: self.distinct_from_starter }
    }
}

fn subject(operand: &Operand, scope: &Map, budget: &mut Budget) -> Result<String, Refusal> {
    let value = match operand {
        Operand::Literal(value) => value.clone(),
        Operand::Expression(expression) => {
            expression.eval_within(scope, budget).map_err(|error| Refusal(format!("evaluating subject: {error}")))?
        }
        Operand::List(_) | Operand::Map(_) => Value::Null,
    };
    let is_principal =
        |text: &&str| text.split_once('#').is_some_and(|(issuer, who)| !issuer.is_empty() && !who.is_empty());
    let subject = value.as_str().filter(is_principal).map(str::to_owned);
    subject.ok_or_else(|| Refusal(format!("the subject `{operand}` must give a string of the form `issuer#subject`")))
}
