//! Reading `expect`.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use flowstate_cel::Value;
use flowstate_yaml::Node;

use super::cases::MAX_PER_CASE;
use super::keys;
use super::reading::{Reading, stated, value_of};
use crate::testing::script::{Claim, Expect, Failed, Invocation, Placed, Response, TypeSample};
use crate::testing::template::{self, unfenced};

impl Reading<'_> {
    pub(super) fn expect(&mut self, written: &Node) -> Expect {
        self.mapping(written, "`expect`", keys::EXPECT);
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
            claims: self.claims(written, "check"),
            denied_signals: self.optional(node, "denied_signals", Self::step_ids),
            invocations: self.optional(node, "invocations", |this, _, _| {
                let entries = this.items(node, "invocations", MAX_PER_CASE).iter();
                let read = entries.filter_map(|entry| this.invocation(entry).map(|read| this.placed(entry.span, read)));
                Some(read.collect())
            }),
            response: self.optional(node, "response", Self::response),
            types: self.optional(node, "types", Self::type_samples),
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

    fn invocation(&mut self, node: &Node) -> Option<Invocation> {
        if let Some(order) = node.get("order") {
            self.mapping(node, "an entry of `invocations` with `order`", &["order"]);
            return Some(Invocation::Order(self.step_ids(order, "`order`")?.into_iter().map(|id| id.value).collect()));
        }
        let what = "an entry of `invocations`";
        self.mapping(node, what, keys::INVOCATION).then_some(())?;
        let [count, least, most] = ["count", "at_least", "at_most"].map(|key| {
            stated(node, key).and_then(|count| self.reader.int(count, &format!("`{key}`"), 0, u32::MAX)).map(u64::from)
        });
        let never = stated(node, "never").and_then(|flag| self.flag(flag, "`never`"));
        let range = match (count, never, least, most) {
            (Some(count), None, None, None) => count..=count,
            (None, Some(true), None, None) => 0..=0,
            (None, None, least, most)
                if least.or(most).is_some() && least.zip(most).is_none_or(|(least, most)| least <= most) =>
            {
                least.unwrap_or(0)..=most.unwrap_or(u64::MAX)
            }
            _ => {
                self.error(
                    node.span,
                    format!(
                        "{what} has exactly one of `count`, `never: true`, and a range of `at_least` and `at_most`"
                    ),
                );
                return None;
            }
        };
        Some(Invocation::Count(self.target(node, what)?, range))
    }

    fn response(&mut self, node: &Node, what: &str) -> Option<Response> {
        self.mapping(node, what, &["status", "outputs"]).then_some(())?;
        self.required_text(node, what, "status")?;
        let status = self.word(stated(node, "status")?, "`status`", &["completed", "failed", "running"])?;
        let outputs = self.optional(node, "outputs", Self::named_values);
        if outputs.is_some() && status != "completed" {
            self.error(node.span, "only a response with `status: completed` has `outputs`");
        }
        Some(Response { status, outputs })
    }

    fn type_samples(&mut self, node: &Node, what: &str) -> Option<Vec<Placed<TypeSample>>> {
        let mut samples = Vec::new();
        for pair in self.reader.pairs(node, what)? {
            self.mapping(&pair.value, "an entry of `types`", &["admits", "refuses"]);
            for (key, is_admitted) in [("admits", true), ("refuses", false)] {
                for item in self.items(&pair.value, key, MAX_PER_CASE) {
                    samples.push(
                        self.placed(item.span, TypeSample { ty: pair.key.clone(), value: value_of(item), is_admitted }),
                    );
                }
            }
        }
        self.within(node.span, "types", samples.len(), MAX_PER_CASE).then_some(samples)
    }

    /// The `check` or the `invariants` of `holder`.
    pub(super) fn claims(&mut self, holder: &Node, key: &str) -> Vec<Arc<Claim>> {
        self.items(holder, key, MAX_PER_CASE).iter().filter_map(|claim| self.claim(claim)).collect()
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
