//! Converts CEL values to and from their tagged wire form.

use std::collections::BTreeMap;

use flowstate_cel::{Duration, Key, MAX_VALUE_DEPTH, Map, Value};

use crate::path::quoted;
use crate::pb::cel::map_value::Entry;
use crate::pb::cel::value::Kind;
use crate::time::{self, Wrapped};
use crate::{ConvertError, pb};

/// The wire form of a value. The wire has no optional type, so `optional.of(x)` is written as `x`, and
/// `optional.none()` as null.
pub fn to_cel_pb(value: &Value) -> pb::cel::Value {
    let kind = match value {
        Value::Optional(Some(held)) => return to_cel_pb(held),
        Value::Null | Value::Optional(None) => Kind::NullValue(pb::NullValue::NULL_VALUE.into()),
        Value::Bool(flag) => Kind::BoolValue(*flag),
        Value::Int(number) => Kind::Int64Value(*number),
        Value::Uint(number) => Kind::Uint64Value(*number),
        Value::Double(number) => Kind::DoubleValue(*number),
        Value::String(text) => Kind::StringValue(text.to_string()),
        Value::Bytes(bytes) => Kind::BytesValue(bytes.to_vec()),
        Value::Type(name) => Kind::TypeValue(name.to_string()),
        Value::Timestamp(at) => object(&Wrapped::Timestamp(time::timestamp(*at))),
        Value::Duration(length) => object(&Wrapped::Duration(time::signed_duration(length.as_nanos()))),
        Value::List(items) => {
            Kind::ListValue(Box::new(pb::cel::ListValue { values: items.iter().map(to_cel_pb).collect() }))
        }
        Value::Map(map) => Kind::MapValue(Box::new(pb::cel::MapValue { entries: map.iter().map(entry).collect() })),
    };
    pb::cel::Value { kind: Some(kind) }
}

fn object(wrapped: &Wrapped) -> Kind {
    Kind::ObjectValue(Box::new(wrapped.pack()))
}

fn entry((key, value): (&Key, &Value)) -> Entry {
    Entry { key: to_cel_pb(&key.to_value()).into(), value: to_cel_pb(value).into() }
}

/// The value in a wire form. It may be nested [`MAX_VALUE_DEPTH`] deep.
pub fn from_cel_pb(value: &pb::cel::Value) -> Result<Value, ConvertError> {
    read(value, 0)
}

/// `depth` counts the lists and maps around the value.
fn read(value: &pb::cel::Value, depth: u32) -> Result<Value, ConvertError> {
    let Some(kind) = &value.kind else {
        return Err(ConvertError::new("a literal is empty; set one of its members, such as `stringValue`"));
    };
    Ok(match kind {
        Kind::NullValue(_) => Value::Null,
        Kind::BoolValue(flag) => Value::Bool(*flag),
        Kind::Int64Value(number) => Value::Int(*number),
        Kind::Uint64Value(number) => Value::Uint(*number),
        Kind::DoubleValue(number) => Value::Double(*number),
        Kind::StringValue(text) => Value::from(text.as_str()),
        Kind::BytesValue(bytes) => Value::Bytes(bytes.as_slice().into()),
        Kind::EnumValue(member) => Value::Int(member.value.into()),
        Kind::TypeValue(name) => Value::Type(name.as_str().into()),
        Kind::ObjectValue(any) => read_object(any)?,
        Kind::ListValue(_) | Kind::MapValue(_) if depth == MAX_VALUE_DEPTH => {
            return Err(ConvertError(format!("a value is nested more than {MAX_VALUE_DEPTH} levels deep; flatten it")));
        }
        Kind::ListValue(list) => {
            Value::List(list.values.iter().map(|item| read(item, depth + 1)).collect::<Result<_, _>>()?)
        }
        Kind::MapValue(map) => Value::Map(read_map(&map.entries, depth + 1)?),
    })
}

fn read_map(entries: &[Entry], depth: u32) -> Result<Map, ConvertError> {
    let read_entry = |entry: &Entry| Ok((read_key(&entry.key)?, read(&entry.value, depth)?));
    let map = Map::from_written(entries.iter().map(read_entry).collect::<Result<_, ConvertError>>()?);
    if map.len() < entries.len() {
        return Err(ConvertError::new("a map has the same key twice; keep one entry"));
    }
    Ok(map)
}

fn read_key(key: &pb::cel::Value) -> Result<Key, ConvertError> {
    match &key.kind {
        Some(Kind::StringValue(text)) => Ok(Key::from(text.as_str())),
        Some(Kind::Int64Value(number)) => Ok(Key::Int(*number)),
        Some(Kind::Uint64Value(number)) => Ok(Key::Uint(*number)),
        Some(Kind::BoolValue(flag)) => Ok(Key::Bool(*flag)),
        _ => Err(ConvertError::new("a map key must be a string, an integer or a boolean")),
    }
}

fn read_object(any: &pb::Any) -> Result<Value, ConvertError> {
    match Wrapped::unpack(any) {
        Some(Wrapped::Timestamp(at)) => time::from_timestamp(&at)
            .map(Value::Timestamp)
            .ok_or_else(|| ConvertError::new("a timestamp is outside the years 1 to 9999")),
        Some(Wrapped::Duration(length)) => time::duration_nanos(&length)
            .and_then(Duration::from_nanos)
            .map(Value::Duration)
            .ok_or_else(|| ConvertError::new("a duration is out of range")),
        None => Err(ConvertError(format!("an object of type {} is no timestamp or duration", quoted(&any.type_url)))),
    }
}

/// A value as a workflow or a run holds it.
pub fn literal(value: &Value) -> pb::Value {
    pb::Value { kind: Some(pb::value::Kind::Literal(Box::new(to_cel_pb(value)))) }
}

/// The value of a literal. Anything else, such as an expression or a secret reference, is refused.
pub fn from_literal(value: &pb::Value) -> Result<Value, ConvertError> {
    let found = match &value.kind {
        Some(pb::value::Kind::Literal(literal)) => return from_cel_pb(literal),
        Some(pb::value::Kind::Expr(_)) => "an expression",
        Some(pb::value::Kind::SecretRef(_)) => "a secret reference",
        Some(pb::value::Kind::Structure(_)) => "a structure",
        Some(pb::value::Kind::Error(_)) => "an error",
        None => "nothing",
    };
    Err(ConvertError(format!("expected a literal, got {found}")))
}

/// Converts a map to named literals, the wire form of inputs, outputs and payloads. A key that is not a string is
/// converted to text.
pub fn named(values: &Map) -> BTreeMap<String, pb::Value> {
    let name = |key: &Key| key.as_str().map_or_else(|| key.to_string(), str::to_owned);
    values.iter().map(|(key, value)| (name(key), literal(value))).collect()
}

/// The map of some literals by name. An error starts with the name at fault.
pub fn from_named(values: &BTreeMap<String, pb::Value>) -> Result<Map, ConvertError> {
    let read_entry = |(name, value): (&String, _)| match from_literal(value) {
        Ok(value) => Ok((Key::from(name.as_str()), value)),
        Err(error) => Err(ConvertError(format!("{}: {error}", quoted(name)))),
    };
    values.iter().map(read_entry).collect()
}
