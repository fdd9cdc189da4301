//! Reading `tests` and `defaults`.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use flowstate_cel::Timestamp;
use flowstate_engine::{SecretRef, Trigger};
use flowstate_yaml::{Node, Span, quote};

use super::keys;
use super::reading::{Reading, map_of, stated, value_of};
use super::vars::var_path;
use crate::testing::script::{Expect, Replay, Script, Signal, Start};
use crate::testing::template::has_fence;

/// The most cases in a file, rows counted.
const MAX_CASES: usize = 500;
/// The most inputs, secrets and checks of one case, each.
pub(super) const MAX_PER_CASE: usize = 200;
/// An exported case has a stub for each result of its run, and a signal for each answer.
const MAX_RECORDED: usize = 20_000;
const MAX_DEFAULT_STUBS: usize = 100;
const MAX_DEFAULT_DEPTH: u32 = 32;

/// The vars that any case's `secrets` name.
pub(super) fn secrets_vars(root: &Node) -> BTreeSet<String> {
    fn items<'n>(node: &'n Node, key: &str) -> &'n [Node] {
        node.get(key).and_then(Node::as_list).unwrap_or_default()
    }
    let cases = items(root, "tests").iter().flat_map(|entry| items(entry, "cases").iter().chain([entry]));
    let values = cases
        .filter_map(|case| case.get("secrets"))
        .flat_map(|secrets| secrets.as_map().unwrap_or_default().iter().map(|pair| &pair.value).chain([secrets]));
    values.filter_map(|value| var_path(value)?.split('.').next()).map(str::to_owned).collect()
}

impl Reading<'_> {
    pub(super) fn defaults(&mut self, root: &Node) -> Script {
        let Some(node) = stated(root, "defaults") else { return Script::default() };
        self.mapping(node, "`defaults`", keys::DEFAULTS);
        let fixtures = self.with_vars(node, &["stubs", "check"]);
        let stubs = self.items(node, "stubs", MAX_DEFAULT_STUBS);
        let of_stubs = stubs.iter().flat_map(|stub| [stub.get("where"), stub.get("returns")]);
        for literal in of_stubs.chain([fixtures.get("inputs"), fixtures.get("sender")]).flatten() {
            self.require_literal(literal);
        }
        Script {
            workflow: self.workflow(&fixtures),
            inputs: map_of(self.pairs(&fixtures, "inputs", MAX_PER_CASE)),
            stubs: stubs.iter().filter_map(|stub| self.stub(stub)).collect(),
            sender: self.identity(&fixtures, "sender"),
            expect: Expect { claims: self.claims(node, "check"), ..Expect::default() },
            ..Script::default()
        }
    }

    fn require_literal(&mut self, node: &Node) {
        let value = value_of(node);
        if has_fence(&value) {
            self.error(
                node.span,
                "a default holds plain values, and this has `${`; move it into the cases that need it",
            );
        }
        if value.measure().depth > MAX_DEFAULT_DEPTH {
            self.error(node.span, format!("a default is nested more than {MAX_DEFAULT_DEPTH} levels deep; flatten it"));
        }
    }

    /// Every case and row, merged.
    pub(super) fn tests(&mut self, root: &Node, defaults: &Script, needs_workflow: bool) -> Vec<Script> {
        let Some(tests) =
            stated(root, "tests").filter(|tests| tests.as_list().is_none_or(|entries| !entries.is_empty()))
        else {
            self.error(
                root.get("tests").unwrap_or(root).span,
                "the file has no cases; list at least one under `tests`",
            );
            return Vec::new();
        };
        let entries = self.reader.list(tests, "`tests`").unwrap_or_default();
        let count =
            entries.iter().map(|entry| entry.get("cases").and_then(Node::as_list).map_or(1, <[_]>::len)).sum::<usize>();
        if count > MAX_CASES {
            self.error(tests.span, format!("the file has {count} cases, over the limit of {MAX_CASES}; split it"));
            return Vec::new();
        }
        let cases: Vec<_> = entries.iter().flat_map(|entry| self.rows(entry)).collect();
        let merged = cases.into_iter().map(|(mut script, span)| {
            script.inherit(defaults);
            self.check_merged(&script, span, needs_workflow);
            script
        });
        merged.collect()
    }

    /// The cases that one entry of `tests` stands for.
    fn rows(&mut self, entry: &Node) -> Vec<(Script, Span)> {
        let Some(template) = self.case(entry) else { return Vec::new() };
        let Some(table) = entry.get("cases") else { return vec![(template, entry.span)] };
        if self.reader.list(table, "`cases`").is_some_and(<[_]>::is_empty) {
            self.error(table.span, "`cases` is empty; add a row, or remove the key");
        }
        let rows = table.as_list().unwrap_or_default().iter().filter_map(|row| {
            if let Some(nested) = row.get("cases") {
                self.error(nested.span, "a row cannot have `cases` of its own; make it an entry of `tests`");
            }
            let mut script = self.case(row)?;
            script.name = format!("{}/{}", template.name, script.name);
            script.inherit(&template);
            Some((script, row.span))
        });
        rows.collect()
    }

    fn case(&mut self, node: &Node) -> Option<Script> {
        const MAX_NAME_BYTES: usize = 1024;
        self.mapping(node, "a case", keys::CASE).then_some(())?;
        let mut name = self.required_text(node, "a case", "name").unwrap_or_default();
        if name.len() > MAX_NAME_BYTES {
            self.error(node.span, format!("the case's `name` is over {MAX_NAME_BYTES} bytes; shorten it"));
            name.clear();
        }
        let fixtures = self.with_vars(node, &["name", "stubs", "expect", "cases", "invariants"]);
        let stubs: Vec<_> = self.items(node, "stubs", MAX_RECORDED).iter().filter_map(|stub| self.stub(stub)).collect();
        Some(Script {
            name,
            place: self.place(node.span),
            workflow: self.workflow(&fixtures),
            inputs: map_of(self.pairs(&fixtures, "inputs", MAX_PER_CASE)),
            own_stubs: stubs.len(),
            stubs,
            secrets: Arc::new(self.secrets(&fixtures)),
            signals: self
                .items(&fixtures, "signals", MAX_RECORDED)
                .iter()
                .filter_map(|signal| self.signal(signal))
                .collect(),
            sender: None,
            skip: stated(&fixtures, "skip").and_then(|reason| self.reason_to_skip(reason)),
            started_at: stated(&fixtures, "started_at").and_then(|time| self.moment(time, "`started_at`")),
            faults: self
                .items(&fixtures, "faults", MAX_PER_CASE)
                .iter()
                .filter_map(|fault| self.fault(fault))
                .collect(),
            invariants: self.claims(node, "invariants"),
            starter: self.identity(&fixtures, "starter"),
            start: self.optional(&fixtures, "trigger", Self::trigger),
            expect: stated(node, "expect").map(|expect| self.expect(expect)).unwrap_or_default(),
        })
    }

    fn reason_to_skip(&mut self, node: &Node) -> Option<Arc<str>> {
        if node.as_str().is_none() {
            self.error(node.span, "`skip` takes the reason, as in `skip: waits for the new API`");
            return None;
        }
        self.nonblank(node, "`skip`").map(Arc::from)
    }

    fn moment(&mut self, node: &Node, what: &str) -> Option<Timestamp> {
        let moment = self.text(node, what)?.parse().ok();
        if moment.is_none() {
            self.error(node.span, format!("{what} must be an RFC 3339 time, such as `2030-01-31T09:00:00Z`"));
        }
        moment
    }

    fn check_merged(&mut self, script: &Script, span: Span, needs_workflow: bool) {
        let Script { workflow, inputs, stubs, start, expect, .. } = script;
        if needs_workflow && workflow.is_none() {
            self.error(span, "the case has no `workflow`; give the Flowfile's path here or under `defaults`");
        }
        self.within(span, "stubs", stubs.len(), MAX_RECORDED);
        self.within(span, "check", expect.claims.len(), MAX_PER_CASE);
        let is_replay = start.as_ref().is_some_and(|start| matches!(start.value, Start::Replay(_)));
        if is_replay && !inputs.is_empty() {
            self.error(span, "a case that replays a webhook gets its inputs from the delivery; remove `inputs`");
        }
        let of_replay = [
            ("refused", expect.refused.is_some()),
            ("response", expect.response.is_some()),
            ("inputs", expect.inputs.is_some()),
            ("idempotency_key", expect.idempotency_key.is_some()),
        ];
        for (key, _) in of_replay.into_iter().filter(|(_, is_stated)| *is_stated && !is_replay) {
            self.error(
                span,
                format!("`expect.{key}` is about a webhook delivery; add `trigger: {{webhook, payload}}` or remove it"),
            );
        }
    }

    fn workflow(&mut self, holder: &Node) -> Option<Arc<str>> {
        self.nonblank(stated(holder, "workflow")?, "`workflow`").map(Arc::from)
    }

    fn secrets(&mut self, holder: &Node) -> BTreeMap<String, Arc<str>> {
        let secrets = self.pairs(holder, "secrets", MAX_PER_CASE).iter().filter_map(|secret| {
            if SecretRef::parse(&secret.key).is_err() {
                let form = "write `scheme:name`, with a scheme of 1 to 32 lower-case letters, digits or hyphens";
                self.error(secret.key_span, format!("{} is not a secret reference; {form}", quote(&secret.key)));
            }
            Some((secret.key.clone(), self.text(&secret.value, "a secret")?.into()))
        });
        secrets.collect()
    }

    fn signal(&mut self, node: &Node) -> Option<Arc<Signal>> {
        self.mapping(node, "a signal", keys::SIGNAL).then_some(())?;
        let at = stated(node, "at").and_then(|at| {
            let text = self.text(at, "`at`")?;
            let advice = "is no time after the start; write a duration such as `90s` or `1h30m`";
            Some(
                offset(&text).ok_or_else(|| self.place(at.span).error(format_args!("`at`: {} {advice}", quote(&text)))),
            )
        });
        Some(Arc::new(Signal {
            place: self.place(node.span),
            at: at.unwrap_or(Ok(Duration::ZERO)).map_err(flowstate_api::Refusal),
            // A real payload is JSON, so `payload.count / 2` must not truncate here either.
            payload: (self.pairs(node, "payload", usize::MAX).iter())
                .map(|pair| (pair.key.as_str(), flowstate_cel::json::with_doubles(&value_of(&pair.value))))
                .collect(),
            sender: self.identity(node, "sender"),
            gate: stated(node, "gate").and_then(|gate| self.nonblank(gate, "`gate`")).map(Into::into),
            delivery_id: self.text_at(node, "delivery_id"),
            name: self.required_text(node, "a signal", "name")?,
        }))
    }

    fn trigger(&mut self, node: &Node, what: &str) -> Option<Start> {
        self.reader.pairs(node, what)?;
        match (stated(node, "kind"), stated(node, "webhook")) {
            (Some(kind), None) => {
                self.mapping(
                    node,
                    "a `trigger` with `kind`",
                    &["kind", "name", "principal", "delivery_id", "scheduled_at"],
                );
                let [name, principal, delivery_id] =
                    ["name", "principal", "delivery_id"].map(|key| self.text_at(node, key));
                let kind = self.word(kind, "`kind`", &["manual", "webhook", "schedule"])?.to_owned();
                let scheduled_at = stated(node, "scheduled_at").and_then(|time| self.moment(time, "`scheduled_at`"));
                if scheduled_at.is_some() && kind != "schedule" {
                    self.error(node.span, "`scheduled_at` belongs to `kind: schedule`");
                }
                Some(Start::Stated(Trigger { kind, name, principal, delivery_id, scheduled_at }))
            }
            (None, Some(webhook)) => {
                let what = "a `trigger` with `webhook`";
                self.mapping(node, what, &["webhook", "payload", "signature"]);
                let signature =
                    stated(node, "signature").and_then(|node| self.word(node, "`signature`", &["valid", "invalid"]));
                Some(Start::Replay(Replay {
                    webhook: self.nonblank(webhook, "`webhook`").unwrap_or_default(),
                    payload: self.required_text(node, what, "payload").unwrap_or_default(),
                    signature_is_valid: signature.map(|word| word == "valid"),
                }))
            }
            _ => {
                self.error(node.span, "`trigger` needs exactly one of `kind`, to state how the run began, and `webhook`, to replay a delivery");
                None
            }
        }
    }
}

pub(super) fn offset(text: &str) -> Option<Duration> {
    let nanos = flowstate_cel::parse_duration(text).ok()?.as_nanos();
    u64::try_from(nanos).ok().map(Duration::from_nanos)
}
