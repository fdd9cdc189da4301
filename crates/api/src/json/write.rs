//! From a message to protojson.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Map, Value, json};

use super::EXACT_INTEGERS;
use crate::pb;
use crate::reflect::{Content, Datum, View};
use crate::time::Wrapped;

/// What to do with fields that are unset, zero or empty.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Unpopulated {
    Emit,
    Omit,
}

pub(super) fn message(view: View, unpopulated: Unpopulated) -> Value {
    let mut object = Map::new();
    for field in &view.message.fields {
        if unpopulated == Unpopulated::Emit && field.oneof.is_none() || view.has(field) {
            object.insert(field.json_name.clone(), content(view.get(field), unpopulated));
        }
    }
    Value::Object(object)
}

fn content(content: Content, unpopulated: Unpopulated) -> Value {
    match content {
        Content::Unset => Value::Null,
        Content::Single(single) => datum(&single, unpopulated),
        Content::List(items) => items.iter().map(|item| datum(item, unpopulated)).collect(),
        Content::Map(entries) => entries.iter().map(|(key, value)| (key.to_key(), datum(value, unpopulated))).collect(),
    }
}

fn datum(datum: &Datum, unpopulated: Unpopulated) -> Value {
    match datum {
        Datum::Bool(flag) => Value::Bool(*flag),
        Datum::Narrow(number) => Value::from(*number),
        Datum::Wide(number) => Value::String(number.to_string()),
        Datum::Double(number) => double(*number),
        Datum::String(text) => Value::from(*text),
        Datum::Bytes(bytes) => Value::String(BASE64_STANDARD.encode(bytes)),
        Datum::Null => Value::Null,
        Datum::Timestamp(timestamp) => time(timestamp),
        Datum::Duration(duration) => time(duration),
        Datum::Any(wrapper) => any(wrapper),
        Datum::Enum(declared, number) => declared.name(*number).map_or(Value::from(*number), Value::from),
        Datum::Message(view) => message(*view, unpopulated),
    }
}

fn double(number: f64) -> Value {
    let whole = number as i64;
    match number {
        f64::INFINITY => Value::from("Infinity"),
        f64::NEG_INFINITY => Value::from("-Infinity"),
        _ if number.is_nan() => Value::from("NaN"),
        // Compared as bits, so that -0.0 keeps its sign.
        _ if number.abs() < EXACT_INTEGERS && (whole as f64).to_bits() == number.to_bits() => Value::from(whole),
        _ => Value::from(number),
    }
}

/// A time out of range, which the field rules keep out of requests, has no text and shows as `null`.
fn time(time: &impl serde::Serialize) -> Value {
    serde_json::to_value(time).unwrap_or_default()
}

fn any(wrapper: &pb::Any) -> Value {
    let value = match Wrapped::unpack(wrapper) {
        Some(Wrapped::Timestamp(timestamp)) => time(&timestamp),
        Some(Wrapped::Duration(duration)) => time(&duration),
        None => Value::String(BASE64_STANDARD.encode(&wrapper.value)),
    };
    json!({"@type": wrapper.type_url, "value": value})
}
