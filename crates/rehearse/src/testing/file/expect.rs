//! Reading `expect`.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use flowstate_cel::Value;
use flowstate_yaml::Node;

use super::cases::MAX_PER_CASE;
use super::reading::{Reading, value_of};
use crate::testing::script::{Claim, Expect, Failed, Placed};
use crate::testing::template::{self, unfenced};

const KEYS: [&str; 11] = [
    "failed",
    "error_contains",
    "outputs",
    "ran",
    "skipped",
    "others",
    "compensated",
    "check",
    "refused",
    "inputs",
    "idempotency_key",
];

impl Reading<'_> {
    pub(super) fn expect(&mut self, written: &Node) -> Expect {
        self.mapping(written, "`expect`", &KEYS);
        let node = &self.with_vars(written, &["check"]);
        Expect {
            failed: self.optional(node, "failed", Self::failed),
            error_contains: self.optional(node, "error_contains", Self::text).filter(|text| !text.value.is_empty()),
            outputs: self.optional(node, "outputs", Self::named_values),
            ran: self.optional(node, "ran", Self::step_ids),
            skipped: self.optional(node, "skipped", Self::step_ids),
            others_skipped: self
                .optional(node, "others", |this, node, what| this.word(node, what, &["skipped"]).map(drop)),
            compensated: self.optional(node, "compensated", Self::step_ids),
            claims: self.claims(written),
            refused: self.optional(node, "refused", Self::flag),
            inputs: self.optional(node, "inputs", Self::named_values),
            idempotency_key: self.optional(node, "idempotency_key", Self::text),
        }
    }

    fn failed(&mut self, node: &Node, what: &str) -> Option<Failed> {
        if node.as_map().is_none() {
            return self.flag(node, what).map(|is_expected| Failed { is_expected, ..Failed::default() });
        }
        self.mapping(node, what, &["step", "error"]);
        let [step, error] = ["step", "error"].map(|key| self.optional(node, key, Self::text));
        Some(Failed { is_expected: true, step, error })
    }

    /// The `check` of `holder`.
    pub(super) fn claims(&mut self, holder: &Node) -> Vec<Arc<Claim>> {
        self.items(holder, "check", MAX_PER_CASE).iter().filter_map(|claim| self.claim(claim)).collect()
    }

    fn claim(&mut self, node: &Node) -> Option<Arc<Claim>> {
        let (text, because) = match node.as_map() {
            None => (self.nonblank(node, "a check")?, String::new()),
            Some([only]) if !["that", "because"].contains(&only.key.as_str()) && only.key.contains([' ', '.']) => {
                self.error(node.span, "YAML reads this check as a mapping, because of its `: `; put it in quotes");
                return None;
            }
            Some(_) => {
                self.mapping(node, "a check", &["that", "because"]);
                (self.required_text(node, "a check", "that")?, self.text_at(node, "because"))
            }
        };
        let source = unfenced(&text).unwrap_or(&text).to_owned();
        let span = node.get("that").unwrap_or(node).span;
        let expression = template::parse(&source).map_err(|fault| self.error(span, fault)).ok()?;
        Some(Arc::new(Claim { place: self.place(span), source, expression, because }))
    }

    fn flag(&mut self, node: &Node, what: &str) -> Option<bool> {
        self.reader.bool(node, what)
    }

    fn named_values(&mut self, node: &Node, what: &str) -> Option<BTreeMap<String, Placed<Value>>> {
        let pairs = self.reader.pairs(node, what)?;
        self.within(node.span, what.trim_matches('`'), pairs.len(), MAX_PER_CASE);
        Some(pairs.iter().map(|pair| (pair.key.clone(), self.placed(pair.key_span, value_of(&pair.value)))).collect())
    }

    fn step_ids(&mut self, node: &Node, what: &str) -> Option<Vec<Placed<String>>> {
        let mut seen = BTreeSet::new();
        let ids = self.reader.list(node, what)?.iter().filter_map(|item| {
            let id = self.nonblank(item, "a step id").filter(|id| seen.insert(id.clone()))?;
            Some(self.placed(item.span, id))
        });
        Some(ids.collect())
    }
}
