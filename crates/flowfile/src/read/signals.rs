//! Reads `wait_for_signal`, and the policies that say who may send each signal.

use flowstate_yaml::{Node, Span, quote};

use super::Reader;
use super::mappings::Shape;
use super::secrets::Secrets;
use crate::finding::{Edit, Finding};
use crate::names::{self, MAX_SIGNAL_BYTES};
use crate::syntax::{Gate, Named, Policy, Rule, Subject};

const GATE: Shape = Shape::new("`wait_for_signal`", &["name", "timeout", "prompt", "outputs"])
    .synonyms(&[("signal", "name"), ("message", "prompt")]);
const POLICY: Shape = Shape::new("a signal's policy", &["allow", "distinct_from_starter"]);
const RULE: Shape = Shape::new("a rule", &["subject", "namespace", "claims"]);

impl<'a> Reader<'a, '_, '_> {
    pub(super) fn gate(&mut self, node: &'a Node) -> Option<Gate<'a>> {
        if node.as_map().is_none() {
            return Some(Gate { signal: self.signal(node)?, timeout: None, prompt: None, outputs: Vec::new() });
        }
        let gate = self.mapping(node, &GATE)?;
        Some(Gate {
            timeout: self.optional(gate, "timeout", Self::delay),
            prompt: self.optional(gate, "prompt", |r, node| r.slot(node, Secrets::AsWhole)),
            outputs: self.optional(gate, "outputs", Self::shape).unwrap_or_default(),
            signal: self.required(gate, "name", Self::signal)?,
        })
    }

    fn signal(&mut self, node: &Node) -> Option<String> {
        let name = self.string(node)?;
        self.check_signal_name(&name, node.span, node.span);
        Some(name)
    }

    fn check_signal_name(&mut self, name: &str, span: Span, reported_at: Span) {
        if !names::is_signal(name) {
            let message = format!(
                "{} is not a signal name; use up to {MAX_SIGNAL_BYTES} letters, digits, `_` and \
                 `-`, starting with a letter or a digit",
                quote(name)
            );
            let edit = Some(names::joined_by(name, "-")).filter(|name| names::is_signal(name));
            let edit = edit.map(|name| Edit::string(span, &name));
            self.report(Finding::new(span, message).reported_at(reported_at).value(name).edit(edit));
        }
    }

    pub(super) fn policies(&mut self, node: &'a Node) -> Option<Vec<Named<'a, Policy<'a>>>> {
        for pair in node.as_map().unwrap_or_default() {
            self.check_signal_name(&pair.key, pair.key_span, pair.value.span);
        }
        self.entries(node, Self::policy)
    }

    fn policy(&mut self, node: &'a Node) -> Option<Policy<'a>> {
        let policy = self.mapping(node, &POLICY)?;
        Some(Policy {
            span: node.span,
            distinct_from_starter: self.optional(policy, "distinct_from_starter", Self::bool).unwrap_or(false),
            allow: self.required(policy, "allow", |r, node| {
                r.filled(node, "rule").and_then(|node| r.list(node, Self::rule))
            })?,
        })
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
