//! A `signals:` policy as it is written, before a run or a call fills in its computed subjects.

use std::collections::BTreeMap;
use std::fmt;

use flowstate_api::Refusal;
use flowstate_api::pb;
use flowstate_cel::{Budget, Map, Value};

use super::build::optional;
use super::{Guarded, Operand, Plan, Predicate, Reads, Workflow};
use crate::signal::{Policy, Rule, check_distinct};
use crate::{Identity, Sender};

/// The default admits nobody.
#[derive(Debug, Default)]
pub(crate) struct PolicyTemplate {
    /// Each rule, and the expression that gives its subject.
    allow: Vec<(Rule, Option<Operand>)>,
    distinct_from_starter: bool,
    /// If set, it decides alone. It is evaluated for each signal, and is no part of a run.
    pub(crate) predicate: Option<Predicate>,
}

impl Plan {
    /// Checks a policy of a workflow that is submitted. In a stored callee, one that fails this admits nobody.
    pub fn check_policy(written: &pb::SignalPolicy, workflow: &pb::Workflow) -> Result<(), Refusal> {
        PolicyTemplate::new(written, workflow).map(drop)
    }
}

impl Workflow {
    /// The policies of a run or a call that has these `inputs`, by signal.
    pub(crate) fn resolve_policies(
        &self,
        inputs: &Map,
        budget: &mut Budget,
    ) -> Result<BTreeMap<String, Policy>, Refusal> {
        let policies =
            self.policies.iter().filter(|(_, template)| template.predicate.is_none()).map(|(name, template)| {
                match template.resolve(inputs, budget) {
                    Ok(policy) => Ok((name.clone(), policy)),
                    Err(fault) => Err(Refusal(format!("the policy for signal {name:?}: {fault}"))),
                }
            });
        policies.collect()
    }
}

impl PolicyTemplate {
    pub(super) fn new(written: &pb::SignalPolicy, workflow: &pb::Workflow) -> Result<Self, Refusal> {
        if !written.predicate.is_empty() {
            let predicate = Predicate::new(&written.predicate, Guarded::Run(&workflow.declared_inputs))?;
            return Ok(Self {
                predicate: Some(predicate),
                distinct_from_starter: written.distinct_from_starter,
                ..Self::default()
            });
        }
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
        Ok(Self {
            allow: allow.collect::<Result<_, _>>()?,
            distinct_from_starter: written.distinct_from_starter,
            predicate: None,
        })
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

    /// Says why `sender` is refused in a run or a call that has these `inputs`. With none, it refuses only whom it would
    /// refuse whatever they are.
    pub(crate) fn judge(
        &self,
        by: &Sender,
        starter: Option<&Identity>,
        inputs: Option<&Map>,
    ) -> Result<(), &'static str> {
        let sender = &by.identity;
        match (&self.predicate, inputs) {
            (Some(predicate), None) if predicate.reads_inputs() => {}
            (Some(predicate), _) => predicate.judge(by, starter, inputs.unwrap_or(&Map::default()))?,
            (None, Some(inputs)) => {
                return self.resolve(inputs, &mut Budget::default()).unwrap_or_default().judge(sender, starter);
            }
            (None, None) => return self.assuming_subject(sender).judge(sender, starter),
        }
        if self.distinct_from_starter { check_distinct(sender, starter) } else { Ok(()) }
    }

    /// The policy with `sender` in place of every computed subject.
    fn assuming_subject(&self, sender: &Identity) -> Policy {
        let allow = self.allow.iter().map(|(rule, computed)| match computed {
            Some(_) => Rule { subject: sender.principal(), ..rule.clone() },
            None => rule.clone(),
        });
        Policy { allow: allow.collect(), distinct_from_starter: self.distinct_from_starter }
    }
}

/// Two policies that display alike admit the same senders.
impl fmt::Display for PolicyTemplate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let rules = self.allow.iter().map(|(rule, computed)| (rule, computed.as_ref().map(Operand::to_string)));
        let predicate = self.predicate.as_ref().map(|predicate| predicate.expression.to_string());
        write!(f, "{:?} {predicate:?} {}", Vec::from_iter(rules), self.distinct_from_starter)
    }
}

fn subject(operand: &Operand, scope: &Map, budget: &mut Budget) -> Result<String, Refusal> {
    let value = operand.evaluate(scope, budget).map_err(|error| Refusal(format!("evaluating subject: {error}")))?;
    let is_principal =
        |text: &&str| text.split_once('#').is_some_and(|(issuer, who)| !issuer.is_empty() && !who.is_empty());
    let subject = value.as_str().filter(is_principal).map(str::to_owned);
    subject.ok_or_else(|| Refusal(format!("the subject `{operand}` must give a string of the form `issuer#subject`")))
}
