//! What a case gives its run, taken from a real one: inputs, identities, signals and task results, all redacted.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use flowstate_api::pb;
use flowstate_cel::{Map, Timestamp, Value, json};
use flowstate_engine::{Address, Attempt, Delivery, Identity, OnDemand, Redactor, Review, TaskError, Trigger};

use super::yaml::has_text_keys;
use crate::Redaction;
use crate::testing::script::{Place, Signal};

pub(super) struct Fixtures {
    pub(super) inputs: Map,
    pub(super) starter: Identity,
    pub(super) trigger: Trigger,
    /// Set if the workflow reads it.
    pub(super) started_at: Option<Timestamp>,
    /// In the order of their acceptance. Each names the gate that took it, if one did.
    pub(super) signals: Vec<Signal>,
    pub(super) attempts: Vec<Attempt>,
    /// The places at which something is withheld, in words.
    pub(super) placeholders: Vec<String>,
    /// The inputs and task results among them.
    pub(super) withheld_inputs: BTreeSet<String>,
    pub(super) withheld_results: BTreeSet<Address>,
    /// Whether an input or a payload holds a value that a test file has no type for.
    pub(super) is_retyped: bool,
}

/// How a case sends its signals. Tasks take no time in a test, so the same offsets may find other gates open.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Sending {
    ByName,
    ToGates,
    /// For a gate with no time to wait.
    ToGatesAtOnce,
}

impl Fixtures {
    pub(super) fn of(review: &Review, workflow: &pb::Workflow, redaction: &Redaction) -> Self {
        let origin = review.end().origin();
        let Trigger { kind, name, principal, delivery_id, scheduled_at } = &origin.trigger;
        let plan = review.end().plan();
        let scheduled_at = scheduled_at.filter(|_| plan.names(OnDemand::ScheduledAt));
        let [name, principal, delivery_id] = [name, principal, delivery_id].map(|text| redaction.text(text));
        let starter = origin.starter.clone().unwrap_or_default();
        let mut fixtures = Self {
            inputs: Map::default(),
            starter: identity(
                &Identity { claims: BTreeMap::new(), json_claims: BTreeMap::new(), ..starter },
                redaction,
            ),
            trigger: Trigger { kind: kind.clone(), name, principal, delivery_id, scheduled_at },
            started_at: (plan.names(OnDemand::StartedAt) || plan.names(OnDemand::AcceptedAt))
                .then(|| review.started_at()),
            signals: Vec::new(),
            attempts: Vec::new(),
            placeholders: Vec::new(),
            withheld_inputs: BTreeSet::new(),
            withheld_results: BTreeSet::new(),
            is_retyped: false,
        };
        for declared in &workflow.declared_inputs {
            review.end().inputs().field(&declared.name).inspect(|value| fixtures.add_input(declared, value, redaction));
        }
        let taken = review.answers().iter().map(|(gate, delivery)| (Some(gate), delivery));
        let mut deliveries = Vec::from_iter(taken.chain(review.unread().iter().map(|delivery| (None, delivery))));
        deliveries.sort_by_key(|(_, delivery)| delivery.sender.accepted_at);
        for (gate, delivery) in deliveries {
            let offset = delivery.sender.accepted_at.map(|at| at.since(review.started_at())).unwrap_or_default();
            fixtures.add_signal(delivery, gate, offset, redaction);
        }
        review.attempts().iter().for_each(|attempt| fixtures.add_attempt(attempt, redaction));
        fixtures
    }

    fn add_input(&mut self, declared: &pb::InputDeclaration, value: &Value, redaction: &Redaction) {
        let shown = if declared.sensitive { placeholder(declared, value) } else { redaction.value(value) };
        if declared.sensitive || shown != *value {
            self.placeholders.push(format!("input `{}`", declared.name));
            self.withheld_inputs.insert(declared.name.clone());
        }
        // Binding turns such text back into what it was.
        let is_converted =
            declared.value_type.is_set() || matches!(value, Value::Timestamp(_) | Value::Duration(_) | Value::Bytes(_));
        let as_given =
            json::to_json(&shown).filter(|_| is_converted).map(|it| json::from_json(&it, json::Numbers::AsWritten));
        let shown = as_given.unwrap_or_else(|| self.retyped(&shown));
        self.inputs.insert(declared.name.as_str(), shown);
    }

    fn add_signal(&mut self, delivery: &Delivery, gate: Option<&Address>, offset: Duration, redaction: &Redaction) {
        let payload = redaction.values(&delivery.payload);
        let sender = &delivery.sender.identity;
        let shown_sender = identity(sender, redaction);
        if payload != delivery.payload || shown_sender.principal() != sender.principal() {
            self.placeholders.push(format!("signal `{}`", delivery.name));
        }
        let payload =
            flowstate_cel::json::with_doubles(&self.retyped(&payload.into())).as_map().cloned().unwrap_or_default();
        self.signals.push(Signal {
            place: Place::default(),
            name: delivery.name.clone(),
            at: Ok(Duration::new(offset.as_secs(), offset.subsec_millis() * 1_000_000)),
            payload,
            sender: Some(Arc::new(shown_sender)),
            gate: gate.cloned(),
            delivery_id: delivery.id.clone(),
        });
    }

    fn add_attempt(&mut self, attempt: &Attempt, redaction: &Redaction) {
        let (result, is_withheld) = match &attempt.result {
            Ok(outputs) => {
                let shown = redaction.values(outputs);
                (Ok(shown.clone()), shown != *outputs)
            }
            Err(error) => {
                let cause = if error.cause.is_empty() { "the stub fails".into() } else { redaction.text(&error.cause) };
                let is_withheld = !error.cause.is_empty() && cause != error.cause;
                (Err(TaskError::new(error.kind.clone(), cause)), is_withheld)
            }
        };
        if is_withheld {
            self.withheld_results.insert(attempt.address.clone());
            let step = attempt.address.step_ids().next_back().unwrap_or_default();
            self.placeholders.push(format!("the result of `{step}`"));
        }
        self.attempts.push(Attempt { result, ..attempt.clone() });
    }

    fn retyped(&mut self, value: &Value) -> Value {
        let plain = plain(value);
        self.is_retyped |= plain != *value;
        plain
    }

    pub(super) fn signals(&self, sending: Sending) -> Vec<Arc<Signal>> {
        let sent = self.signals.iter().filter(|signal| sending == Sending::ByName || signal.gate.is_some());
        let signals = sent.cloned().map(|signal| match sending {
            Sending::ByName => Signal { gate: None, ..signal },
            Sending::ToGates => signal,
            Sending::ToGatesAtOnce => Signal { at: Ok(Duration::ZERO), ..signal },
        });
        signals.map(Arc::new).collect()
    }
}

/// `value` as it would read back from YAML. A type that YAML lacks becomes an int or a string.
pub(super) fn plain(value: &Value) -> Value {
    let text = |value: &Value| value.to_text().unwrap_or_else(|_| value.to_string());
    match value {
        Value::Null | Value::Bool(_) | Value::Int(_) | Value::String(_) => value.clone(),
        Value::Double(number) if number.is_finite() => value.clone(),
        Value::Uint(number) => i64::try_from(*number).map_or_else(|_| value.clone(), Value::Int),
        Value::List(items) => Value::List(items.iter().map(plain).collect()),
        Value::Map(map) if has_text_keys(map) => {
            Value::Map(map.iter().map(|(key, value)| (key.clone(), plain(value))).collect())
        }
        Value::Map(map) => Value::Map(map.iter().map(|(key, value)| (text(&key.to_value()), plain(value))).collect()),
        _ => text(value).into(),
    }
}

/// A value of the input's type that tells nothing else of it.
fn placeholder(declared: &pb::InputDeclaration, value: &Value) -> Value {
    match value {
        Value::Int(_) => Value::Int(0),
        Value::Double(_) => Value::Double(0.0),
        Value::Bool(_) => false.into(),
        Value::Timestamp(_) => "1970-01-01T00:00:00Z".into(),
        Value::Duration(_) => "0s".into(),
        Value::Bytes(_) => "".into(),
        Value::List(_) => Value::List(std::iter::empty().collect()),
        Value::Map(_) => Map::default().into(),
        _ => declared.values.first().cloned().unwrap_or_else(|| Redactor::marker(&declared.name)).into(),
    }
}

/// As much of `real` as a test file can say.
fn identity(real: &Identity, redaction: &Redaction) -> Identity {
    let is_named = !real.subject.is_empty() && !real.issuer.is_empty();
    let [subject, issuer] =
        [&real.subject, &real.issuer].map(|text| if is_named { redaction.text(text) } else { String::new() });
    let claims = real.claims.iter().filter(|(name, value)| !name.is_empty() && !value.is_empty());
    let claims = claims.map(|(name, value)| (name.clone(), redaction.text(value))).collect();
    let json_claims = real
        .json_claims
        .clone()
        .into_iter()
        .filter(|(_, json)| json.starts_with(['[', '{']) && redaction.text(json) == *json)
        .collect();
    Identity {
        subject,
        issuer,
        namespace: redaction.text(&real.namespace),
        deployment: String::new(),
        claims,
        json_claims,
    }
}
