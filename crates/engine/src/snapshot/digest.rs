//! Digests of a step's evaluated inputs. Resumed runs store them, so the bytes that are hashed must never change.

use flowstate_cel::{Map, Value};
use sha2::{Digest, Sha256};

use super::wire::{Wire, Writer};
use crate::{Input, TaskRequest};

/// Half of a SHA-256. The default equals that of no step.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct InputDigest(pub(super) i128);

impl InputDigest {
    pub(crate) fn of(parts: &[Value]) -> Self {
        let mut out = Writer::for_digest();
        parts.iter().for_each(|part| part.put(&mut out));
        let mut bytes = Vec::new();
        out.finish(&mut bytes);
        Self(Sha256::digest(bytes).iter().take(16).fold(0, |sum, &byte| sum << 8 | i128::from(byte)))
    }
}

/// A request without its bulk, for a replay to keep of every step.
#[derive(Clone, Debug)]
pub(crate) struct Digested {
    /// It has a digest in place of each large input, and no scope.
    pub(crate) request: TaskRequest,
    pub(crate) sent: InputDigest,
    pub(crate) reading: InputDigest,
}

impl From<TaskRequest> for Digested {
    fn from(mut request: TaskRequest) -> Self {
        const MAX_KEPT_BYTES: u64 = 1 << 10;
        let sent = request.sent_digest();
        let reading = request.reading_digest();
        for input in request.inputs.values_mut().filter(|input| !is_deferred(input)) {
            let mut parts = Vec::new();
            flatten(input, &request.scope, &mut parts);
            if parts.iter().map(|part| part.measure().bytes).sum::<u64>() > MAX_KEPT_BYTES {
                *input = Input::Value(InputDigest::of(&parts).0.to_string().into());
            }
        }
        Self { request: TaskRequest { scope: Map::default(), ..request }, sent, reading }
    }
}

impl TaskRequest {
    /// Of the task and the inputs that are evaluated before it begins.
    pub(crate) fn sent_digest(&self) -> InputDigest {
        self.digest(vec![self.task.clone().into()], false)
    }

    /// Of the expressions that the task evaluates itself, and the values that those read.
    pub(crate) fn reading_digest(&self) -> InputDigest {
        let mut parts = Vec::new();
        self.handling.shape.iter().for_each(|shape| flatten(shape, &self.scope, &mut parts));
        self.digest(parts, true)
    }

    fn digest(&self, mut parts: Vec<Value>, deferred: bool) -> InputDigest {
        for (name, input) in self.inputs.iter().filter(|(_, input)| is_deferred(input) == deferred) {
            parts.push(name.as_str().into());
            flatten(input, &self.scope, &mut parts);
        }
        InputDigest::of(&parts)
    }
}

fn is_deferred(input: &Input) -> bool {
    match input {
        Input::Deferred(_) => true,
        Input::List(items) => items.iter().any(is_deferred),
        Input::Map(entries) => entries.iter().any(|(_, entry)| is_deferred(entry)),
        Input::Value(_) | Input::Secret(_) => false,
    }
}

fn flatten(input: &Input, scope: &Map, parts: &mut Vec<Value>) {
    match input {
        Input::Value(value) => parts.extend(["value".into(), value.clone()]),
        Input::Secret(secret) => parts.extend(["secret".into(), secret.to_string().into()]),
        Input::Deferred(expression) => {
            parts.extend(["expression".into(), expression.to_string().into()]);
            for read in expression.ast().root.references() {
                // It follows the selections as far as there are maps, so that a sibling's change does not count.
                let select = |value: Value, field: &String| match value.as_map() {
                    Some(map) => map.field(field).cloned(),
                    None => Some(value),
                };
                let value = scope.field(&read.name).and_then(|root| read.path.iter().try_fold(root.clone(), select));
                parts.push(Value::Optional(value.map(Into::into)));
            }
        }
        Input::List(items) => {
            parts.extend(["list".into(), Value::Uint(items.len() as u64)]);
            items.iter().for_each(|item| flatten(item, scope, parts));
        }
        Input::Map(entries) => {
            let mut sorted = Vec::from_iter(entries);
            sorted.sort_by_key(|(name, _)| name);
            parts.extend(["map".into(), Value::Uint(entries.len() as u64)]);
            for (name, entry) in sorted {
                parts.push(name.as_str().into());
                flatten(entry, scope, parts);
            }
        }
    }
}
