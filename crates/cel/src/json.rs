//! Converts between values and plain JSON.

use std::borrow::Cow;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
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

/// A value's plain form: exact ints, whole doubles without a fraction, bytes in base64, and
/// timestamps and durations as strings.
///
/// A value has none if it holds a type, an optional, NaN, an infinity or a key that is no string.
pub fn to_json(value: &Value) -> Option<Json> {
    Some(match value {
        Value::Null => Json::Null,
        Value::Bool(truth) => Json::Bool(*truth),
        Value::Int(n) => Json::from(*n),
        Value::Uint(n) => Json::from(*n),
        Value::Double(n) if n.fract() == 0.0 && n.abs() < i64::MAX as f64 => Json::from(*n as i64),
        Value::Double(n) => Json::Number(serde_json::Number::from_f64(*n)?),
        Value::String(text) => Json::from(&**text),
        Value::Bytes(bytes) => Json::String(STANDARD.encode(bytes)),
        Value::List(list) => Json::Array(list.iter().map(to_json).collect::<Option<_>>()?),
        Value::Map(map) => {
            let members = map.iter().map(|(key, value)| Some((key.as_str()?.to_owned(), to_json(value)?)));
            Json::Object(members.collect::<Option<_>>()?)
        }
        Value::Timestamp(instant) => Json::String(instant.to_string()),
        Value::Duration(length) => Json::String(length.to_string()),
        Value::Type(_) | Value::Optional(_) => return None,
    })
}
