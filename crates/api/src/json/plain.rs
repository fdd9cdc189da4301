//! The plain form of a message: its protojson without the tags and wrappers that only the wire needs.

use serde_json::{Map, Value};

use super::{Document, from_json};
use crate::descriptor::{Field, Kind, Message, Shape};
use crate::{pb, value};

/// The run document, which every command prints for a run.
pub fn run_document(response: &pb::GetResponse) -> Value {
    Document::of(response).plain().to_value()
}

/// Changes the protojson of a message in three ways:
///
/// 1. `stepValues` is renamed `steps`.
/// 2. A message that only wraps a map becomes that map, so `namedValues` and `values` vanish.
/// 3. A literal becomes plain JSON, with timestamps and durations as strings. A value that is no literal, or holds
///    something that JSON cannot (NaN, an infinity, a type, a key that is no string), stays tagged as a whole.
pub fn plain(message: &Message, protojson: Value) -> Value {
    if message.is::<pb::Value>() {
        let literal = from_json(&protojson).ok().and_then(|tagged| literal(&tagged));
        return literal.as_ref().and_then(flowstate_cel::json::to_json).unwrap_or(protojson);
    }
    let Value::Object(object) = protojson else { return protojson };
    if let Some(only) = wrapped_map(message) {
        return object.into_values().next().map_or(Value::Object(Map::new()), |map| plain_field(only, map));
    }
    let member = |(key, json): (String, Value)| match message.field(&key) {
        Some(field) => (name(&key).to_owned(), plain_field(field, json)),
        None => (key, json),
    };
    object.into_iter().map(member).collect()
}

fn plain_field(field: &Field, json: Value) -> Value {
    let Kind::Message(message) = field.kind() else { return json };
    match (field.shape, json) {
        (Shape::List, Value::Array(items)) => items.into_iter().map(|item| plain(message, item)).collect(),
        (Shape::Map(_), Value::Object(map)) => map.into_iter().map(|(key, item)| (key, plain(message, item))).collect(),
        (_, single) => plain(message, single),
    }
}

pub(super) fn name(json_name: &str) -> &str {
    if json_name == "stepValues" { "steps" } else { json_name }
}

pub(super) fn wrapped_map(message: &Message) -> Option<&Field> {
    match message.fields.as_slice() {
        [only @ Field { shape: Shape::Map(_), .. }] => Some(only),
        _ => None,
    }
}

pub(super) fn literal(tagged: &pb::Value) -> Option<flowstate_cel::Value> {
    value::from_literal(tagged).ok()
}
