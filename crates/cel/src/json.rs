//! Converts between values and plain JSON.

use std::borrow::Cow;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::{Serialize, Serializer};
use serde_json::Value as Json;

use crate::{EvalError, Value};

/// Which CEL type a JSON number takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Numbers {
    /// An int if written as one and in range, else a double.
    AsWritten,
    /// Always a double.
    Doubles,
}

/// The value that a JSON document stands for.
pub fn from_json(json: &Json, numbers: Numbers) -> Value {
    match json {
        Json::Null => Value::Null,
        Json::Bool(truth) => Value::Bool(*truth),
        Json::Number(number) => match (numbers, number.as_i64()) {
            (Numbers::AsWritten, Some(int)) => Value::Int(int),
            _ => Value::Double(number.as_f64().unwrap_or(f64::NAN)),
        },
        Json::String(text) => text.as_str().into(),
        Json::Array(elements) => Value::List(elements.iter().map(|json| from_json(json, numbers)).collect()),
        Json::Object(members) => {
            Value::Map(members.iter().map(|(key, json)| (key.as_str(), from_json(json, numbers))).collect())
        }
    }
}

/// Reads one JSON document, nested fewer than 128 levels deep. A byte order mark is skipped.
pub fn parse(bytes: &[u8], numbers: Numbers) -> Result<Value, EvalError> {
    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    match read(bytes) {
        Ok(json) => Ok(from_json(&json, numbers)),
        Err(error) => Err(EvalError::new(format!("invalid JSON: {error}"))),
    }
}

/// Reads JSON as `serde_json` does, but an escaped half of a surrogate pair as U+FFFD: programs that count text in
/// UTF-16 write one when they cut an emoji in two.
pub fn read(bytes: &[u8]) -> serde_json::Result<Json> {
    serde_json::from_slice(bytes).or_else(|error| match without_lone_surrogates(bytes) {
        Cow::Owned(mended) => serde_json::from_slice(&mended),
        Cow::Borrowed(_) => Err(error),
    })
}

fn without_lone_surrogates(bytes: &[u8]) -> Cow<'_, [u8]> {
    const REPLACEMENT: &[u8] = br"\ufffd";
    const WIDTH: usize = REPLACEMENT.len();
    let unit = |at: usize| {
        let digits = bytes.get(at..at + WIDTH)?.strip_prefix(br"\u")?;
        u16::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()
    };
    let (mut mended, mut at) = (Cow::Borrowed(bytes), 0);
    while at < bytes.len() {
        at += match unit(at) {
            Some(0xD800..=0xDBFF) if matches!(unit(at + WIDTH), Some(0xDC00..=0xDFFF)) => 2 * WIDTH,
            Some(0xD800..=0xDFFF) => {
                mended.to_mut()[at..at + WIDTH].copy_from_slice(REPLACEMENT);
                WIDTH
            }
            _ if bytes[at] == b'\\' => 2,
            _ => 1,
        };
    }
    mended
}

/// A value's [`Plain`] form as a tree, if it has one.
pub fn to_json(value: &Value) -> Option<Json> {
    serde_json::to_value(Plain::of(value)?).ok()
}

/// A value's [`Plain`] form as compact text, if it has one.
pub fn to_text(value: &Value) -> Option<String> {
    serde_json::to_string(&Plain::of(value)?).ok()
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
