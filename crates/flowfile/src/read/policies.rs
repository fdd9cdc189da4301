//! Reads the policies that say who may send each signal, debug a run or start one.

use flowstate_yaml::{Node, quote};

use super::Reader;
use super::mappings::Shape;
use crate::finding::Finding;
use crate::slot::Form;
use crate::syntax::{Condition, Named, Policy, Rule, Subject};

pub(super) const POLICY: Shape = Shape::new("a signal's policy", &["allow", "distinct_from_starter"]);
pub(super) const RULE: Shape = Shape::new("a rule", &["subject", "namespace", "claims"]);

impl<'a> Reader<'a, '_, '_> {
    pub(super) fn policies(&mut self, node: &'a Node) -> Option<Vec<Named<'a, Policy<'a>>>> {
        for pair in node.as_map().unwrap_or_default() {
            self.check_signal_name(&pair.key, pair.key_span, pair.value.span);
        }
        self.entries(node, Self::policy)
    }

    pub(super) fn policy(&mut self, node: &'a Node) -> Option<Policy<'a>> {
        let policy = self.mapping(node, &POLICY)?;
        let distinct_from_starter = self.optional(policy, "distinct_from_starter", Self::bool).unwrap_or(false);
        let (allow, predicate) = self.required(policy, "allow", |r, node| match node.as_str() {
            Some(_) => Some((Vec::new(), Some(r.predicate(node)?))),
            None => Some((r.filled(node, "rule").and_then(|node| r.list(node, Self::rule))?, None)),
        })?;
        Some(Policy { span: node.span, allow, predicate, distinct_from_starter })
    }

    pub(super) fn predicate(&mut self, node: &'a Node) -> Option<Condition> {
        match self.value(node)?.term.form {
            Form::Whole(fence) => {
                let written = fence.source().trim().to_owned();
                Some(match &fence.inlined {
                    Some(inlined) => Condition { span: node.span, value: inlined.to_string(), source: Some(written) },
                    None => Condition { span: node.span, value: written, source: None },
                })
            }
            Form::Unreadable => None,
            _ => self.refuse(Finding::new(
                node.span,
                "`allow` takes one `${...}`, as in `${sender.identity.claims.role == 'finance'}`",
            )),
        }
    }

    fn rule(&mut self, node: &'a Node) -> Option<Rule<'a>> {
        let rule = self.mapping(node, &RULE)?;
        let has = |key: &&str| node.get(key).is_some_and(|value| value.as_str() != Some(""));
        if !RULE.keys.iter().any(has) {
            let message = "this rule has no condition, and would allow anyone; add `subject`, \
                           `namespace` or `claims`";
            return self.refuse(Finding::new(node.span, message));
        }
        let claims = |r: &mut Self, node| r.filled(node, "claim").and_then(|node| r.entries(node, Self::string));
        Some(Rule {
            subject: self.optional(rule, "subject", Self::subject),
            namespace: self.optional(rule, "namespace", Self::string).unwrap_or_default(),
            claims: self.optional(rule, "claims", claims).unwrap_or_default(),
        })
    }

    fn subject(&mut self, node: &'a Node) -> Option<Subject<'a>> {
        if node.as_str().is_some() {
            let slot = self.value(node)?;
            if slot.whole().is_some() {
                return Some(Subject::Computed(slot));
            } else if slot.ast().is_some() {
                let message = "a computed `subject` must be one `${...}` with nothing around \
                               it, as in `${'issuer#' + inputs.user}`";
                return self.refuse(Finding::new(node.span, message));
            }
        }
        let subject = self.string(node)?;
        if !subject.split_once('#').is_some_and(|(issuer, name)| !issuer.is_empty() && !name.is_empty()) {
            let message =
                format!("the subject {} is not `issuer#subject`; write both, with `#` between", quote(&subject));
            return self.refuse(Finding::new(node.span, message).value(subject));
        }
        Some(Subject::Fixed(subject))
    }
}
