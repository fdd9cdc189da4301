//! Converts between values and plain JSON.

mod read;
mod repair;

use std::borrow::Cow;
use std::io;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::{Serialize, Serializer};
use serde_json::Value as Json;

pub use self::read::{ReadError, read_value};
pub use self::repair::repair;
use crate::value::{DoubleText, Number};
use crate::{EvalError, Value};

/// Which CEL type a JSON number takes. Either way, a whole number that a double would round is an int or a uint, and
/// [`read`] gives one past 64 bits as the text of its digits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Numbers {
    /// An int if written as one, else a double.
    AsWritten,
    /// A double, however it is written.
    Doubles,
}

/// The value that a JSON document stands for.
pub fn from_json(json: &Json, numbers: Numbers) -> Value {
    match json {
        Json::Null => Value::Null,
        Json::Bool(truth) => Value::Bool(*truth),
        Json::Number(number) => match number.as_i128() {
            Some(whole) => whole_number(whole, numbers),
            None => Value::Double(number.as_f64().unwrap_or(f64::NAN)),
        },
        Json::String(text) => text.as_str().into(),
        Json::Array(elements) => Value::List(elements.iter().map(|json| from_json(json, numbers)).collect()),
        Json::Object(members) => {
            Value::Map(members.iter().map(|(key, json)| (key.as_str(), from_json(json, numbers))).collect())
        }
    }
}

fn whole_number(whole: i128, numbers: Numbers) -> Value {
    let is_integer = numbers == Numbers::AsWritten || !Number::is_safe_as_double(whole);
    Number::integer(whole).filter(|_| is_integer).unwrap_or(Value::Double(whole as f64))
}

/// `value` with the numbers that it would have if it had been read from JSON with [`Numbers::Doubles`].
pub fn with_doubles(value: &Value) -> Value {
    match (value, Number::of(value)) {
        (_, Some(Number::Whole(n))) if Number::is_safe_as_double(n) => Value::Double(n as f64),
        (Value::List(list), _) => Value::List(list.iter().map(with_doubles).collect()),
        (Value::Map(map), _) => Value::Map(map.iter().map(|(key, item)| (key.clone(), with_doubles(item))).collect()),
        _ => value.clone(),
    }
}

/// Reads one JSON document, nested fewer than 128 levels deep. A byte order mark is skipped.
pub fn parse(bytes: &[u8], numbers: Numbers) -> Result<Value, EvalError> {
    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    read_value(bytes, numbers, u64::MAX).map_err(|error| EvalError::new(format!("invalid JSON: {error}")))
}

/// Reads JSON from outside, after [`repair`]. An error has its position in `bytes`.
pub fn read(bytes: &[u8]) -> serde_json::Result<Json> {
    match repair(bytes) {
        Cow::Borrowed(_) => serde_json::from_slice(bytes),
        Cow::Owned(repaired) => serde_json::from_slice(&repaired).or_else(|_| serde_json::from_slice(bytes)),
    }
}

/// A value's [`Plain`] form as a tree, if it has one.
pub fn to_json(value: &Value) -> Option<Json> {
    serde_json::to_value(Plain::of(value)?).ok()
}

/// A value's [`Plain`] form as compact text, if it has one.
pub fn to_text(value: &Value) -> Option<String> {
    let mut text = Vec::new();
    Plain::of(value)?.serialize(&mut serde_json::Serializer::with_formatter(&mut text, DoublesAsText)).ok()?;
    String::from_utf8(text).ok()
}

/// Writes a double as `string()` does, so that 0.000001 is not `1e-6`.
struct DoublesAsText;

impl serde_json::ser::Formatter for DoublesAsText {
    fn write_f64<W: ?Sized + io::Write>(&mut self, out: &mut W, number: f64) -> io::Result<()> {
        write!(out, "{}", DoubleText(number))
    }
}

/// A value in its plain form: exact ints, whole doubles without a fraction, bytes in base64, and
/// timestamps and durations as strings.
#[derive(Clone, Copy)]
pub struct Plain<'a>(&'a Value);

impl<'a> Plain<'a> {
    /// A value has no plain form if it holds a type, an optional, NaN, an infinity or a key that is no string.
    pub fn of(value: &'a Value) -> Option<Self> {
        let is_plain = match value {
            Value::Type(_) | Value::Optional(_) => false,
            Value::Double(n) => n.is_finite(),
            Value::List(list) => list.iter().all(|element| Self::of(element).is_some()),
            Value::Map(map) => map.iter().all(|(key, value)| key.as_str().is_some() && Self::of(value).is_some()),
            _ => true,
        };
        is_plain.then_some(Self(value))
    }
}

impl Serialize for Plain<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            Value::Null | Value::Type(_) | Value::Optional(_) => out.serialize_unit(),
            Value::Bool(truth) => out.serialize_bool(*truth),
            Value::Int(n) => out.serialize_i64(*n),
            Value::Uint(n) => out.serialize_u64(*n),
            Value::Double(n) if n.fract() == 0.0 && n.abs() < i64::MAX as f64 => out.serialize_i64(*n as i64),
            Value::Double(n) => out.serialize_f64(*n),
            Value::String(text) => out.serialize_str(text),
            Value::Bytes(bytes) => out.serialize_str(&STANDARD.encode(bytes)),
            Value::List(list) => out.collect_seq(list.iter().map(Self)),
            Value::Map(map) => {
                out.collect_map(map.iter().map(|(key, value)| (key.as_str().unwrap_or_default(), Self(value))))
            }
            Value::Timestamp(instant) => out.collect_str(instant),
            Value::Duration(length) => out.collect_str(length),
        }
    }
}
