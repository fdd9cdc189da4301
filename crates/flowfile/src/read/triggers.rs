//! Reads `triggers`, in its mapping form and its list form.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;
use std::time::Duration;

use flowstate_api::pb;
use flowstate_yaml::{Node, Pair, quote};

use super::Reader;
use super::mappings::{Mapping, Shape};
use super::secrets::Secrets;
use crate::finding::Finding;
use crate::syntax::{Triggers, Webhook, WebhookSignal};

pub(super) const TRIGGERS: Shape = Shape {
    hint: |pair| (pair.key == "webhook").then(|| "for a webhook, make `triggers` a list: `- webhook: NAME`".into()),
    ..Shape::new("`triggers`", &["schedule", "manual"])
};
pub(super) const WEBHOOK: Shape =
    Shape::new("a webhook", &["webhook", "verify", "idempotency_key", "with", "when", "signal", "respond_within"]);
pub(super) const SCHEDULE_ENTRY: Shape = Shape::new("a `schedule` entry", &["schedule"]);
pub(super) const MANUAL_ENTRY: Shape = Shape::new("a `manual` entry", &["manual"]);
pub(super) const UNKNOWN_ENTRY: Shape = Shape::new(
    "a trigger",
    &["webhook", "schedule", "manual", "verify", "idempotency_key", "with", "when", "signal", "respond_within"],
);
pub(super) const MANUAL: Shape = Shape::new("`manual`", &["require_reason", "allow", "allowed_principals"]);
pub(super) const SIGNAL: Shape = Shape::new("a webhook's `signal`", &["name", "correlate", "with"]);
const RESPONSE_TIMES: RangeInclusive<Duration> = Duration::from_millis(100)..=Duration::from_secs(30);

impl<'a> Reader<'a, '_, '_> {
    pub(super) fn triggers(&mut self, node: &'a Node) -> Option<Triggers<'a>> {
        let mut triggers = Triggers::default();
        let Some(entries) = self.filled(node, "trigger")?.as_list() else {
            let mapping = self.mapping(node, &TRIGGERS)?;
            self.single_triggers(mapping, &mut triggers);
            return Some(triggers);
        };
        let mut seen = BTreeSet::new();
        for entry in entries {
            let shape =
                [&WEBHOOK, &SCHEDULE_ENTRY, &MANUAL_ENTRY].into_iter().find(|shape| entry.get(shape.keys[0]).is_some());
            let Some(mapping) = self.mapping(entry, shape.unwrap_or(&UNKNOWN_ENTRY)) else {
                continue;
            };
            match shape.and_then(|shape| mapping.pair(shape.keys[0])) {
                Some(kind) if kind.key == "webhook" => triggers.webhooks.extend(self.webhook(mapping, kind)),
                Some(kind) if seen.insert(&kind.key) => self.single_triggers(mapping, &mut triggers),
                Some(kind) => {
                    let message = format!("a workflow has at most one `{}`; merge this into the first", kind.key);
                    self.report(Finding::new(kind.key_span, message));
                }
                None => self.report(Finding::new(
                    entry.span,
                    "this trigger has no kind; write `webhook`, `schedule` or `manual`",
                )),
            }
        }
        Some(triggers)
    }

    /// Reads whichever of `schedule` and `manual` the mapping has.
    fn single_triggers(&mut self, mapping: Mapping<'a>, triggers: &mut Triggers<'a>) {
        triggers.schedule = self.optional(mapping, "schedule", Self::schedule).or(triggers.schedule.take());
        triggers.manual = self.spanned(mapping, "manual", Self::manual).or(triggers.manual.take());
    }

    fn webhook(&mut self, entry: Mapping<'a>, kind: &'a Pair) -> Option<Webhook<'a>> {
        for (key, example) in
            [("verify", "{hmac_sha256: \"${secret('env:KEY')}\"}"), ("idempotency_key", "${event.body.id}")]
        {
            if entry.pair(key).is_none() {
                self.report(Finding::new(kind.key_span, format!("a webhook needs `{key}`; add `{key}: {example}`")));
            }
        }
        let name = self.text(&kind.value);
        if name.as_ref().is_some_and(|name| name.value.is_empty()) {
            self.report(Finding::new(kind.value.span, "the webhook's name is empty; write one"));
        }
        let verify = self.optional(entry, "verify", |r, node| {
            let node = r.filled(node, "signature scheme")?;
            r.entries(node, |r, key| r.slot(key, Secrets::AsWhole))
        });
        let idempotency_key = self.optional(entry, "idempotency_key", Self::expression);
        let arguments = self.spanned(entry, "with", Self::slots);
        let respond_within = self.optional(entry, "respond_within", |r, node| match r.duration(node)? {
            time if RESPONSE_TIMES.contains(&time) => Some(time),
            _ => r.refuse(Finding::new(node.span, "`respond_within` must be from `100ms` to `30s`")),
        });
        let signal = entry.node.get("signal").map(|node| self.webhook_signal(node));
        Some(Webhook {
            respond_within,
            span: entry.node.span,
            when: self.optional(entry, "when", Self::expression),
            signal: signal.map_or(Some(None), |signal| signal.map(Some))?,
            name: name?,
            verify: verify?,
            idempotency_key: idempotency_key?,
            arguments,
        })
    }

    fn webhook_signal(&mut self, node: &'a Node) -> Option<WebhookSignal<'a>> {
        let signal = self.mapping(node, &SIGNAL)?;
        let name = self.required(signal, "name", Self::text);
        let arguments = self.optional(signal, "with", Self::slots).unwrap_or_default();
        Some(WebhookSignal { correlate: self.required(signal, "correlate", Self::expression)?, name: name?, arguments })
    }

    fn manual(&mut self, node: &'a Node) -> Option<pb::ManualTrigger> {
        if node.as_str() == Some("denied") {
            return Some(pb::ManualTrigger { denied: true, ..Default::default() });
        } else if node.as_map().is_none() {
            return self.mismatch(node, "`denied`, or a mapping with `require_reason` or `allowed_principals`");
        }
        let manual = self.mapping(node, &MANUAL)?;
        let require_reason = node.get("require_reason").map_or(Some(false), |flag| self.bool(flag));
        let principals =
            manual.pair("allowed_principals").map_or(Some(Vec::new()), |pair| self.principals(&pair.value));
        let allow = node.get("allow").map_or(Some(None), |allow| self.predicate(allow).map(Some))?;
        let require_reason = require_reason?;
        let allowed_principals = principals?;
        if !require_reason && allowed_principals.is_empty() && allow.is_none() {
            let message = "this `manual` restricts nothing; write `require_reason: true` or \
                           `allowed_principals`, or remove it";
            return self.refuse(Finding::new(node.span, message));
        }
        let (allow, allow_source) = allow.map(|allow| (allow.value, allow.source)).unwrap_or_default();
        Some(pb::ManualTrigger { denied: false, require_reason, allowed_principals, allow, allow_source })
    }

    fn principals(&mut self, node: &'a Node) -> Option<Vec<String>> {
        let mut seen = BTreeSet::new();
        let node = self.filled(node, "principal")?;
        self.one_or_list(node, |r, item| match r.string(item)? {
            blank if blank.trim().is_empty() => {
                r.refuse(Finding::new(item.span, "this principal is blank; write its subject"))
            }
            principal if seen.insert(principal.clone()) => Some(principal),
            repeat => r.refuse(
                Finding::new(item.span, format!("{} is listed twice; remove one", quote(&repeat))).value(repeat),
            ),
        })
    }
}
