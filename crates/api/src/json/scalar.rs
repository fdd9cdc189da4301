//! Reads the protojson of everything that is not an object of fields.

use std::ops::RangeInclusive;

use crate::Refusal;
use base64::alphabet::{STANDARD, URL_SAFE};
use base64::engine::{DecodePaddingMode, Engine, GeneralPurpose, GeneralPurposeConfig};
use buffa::Message as _;
use buffa::encoding::encode_varint;
use buffa::types::encode_bytes;
use serde::Deserialize;
use serde_json::Value;

use super::EXACT_INTEGERS;
use crate::descriptor::{Enum, Kind};
use crate::path::quoted;
use crate::pb::{self, MessageName};
use crate::time::{self, Wrapped, wrapped_type};

/// Appends the payload of one value.
pub(super) fn encode(kind: Kind, json: &Value, out: &mut Vec<u8>) -> Result<(), Refusal> {
    match kind {
        Kind::Bool => encode_varint(json.as_bool().ok_or_else(|| expected("true or false", json))?.into(), out),
        Kind::Int32 => encode_varint(integer(json, i32::MIN..=i32::MAX)?, out),
        Kind::Int64 => encode_varint(integer(json, i64::MIN..=i64::MAX)?, out),
        Kind::Uint32 => encode_varint(integer(json, 0..=u32::MAX)?, out),
        Kind::Uint64 => encode_varint(integer(json, 0..=u64::MAX)?, out),
        Kind::Double => out.extend(double(json).ok_or_else(|| expected("a number", json))?.to_le_bytes()),
        Kind::String => encode_bytes(json.as_str().ok_or_else(|| expected("a string", json))?.as_bytes(), out),
        Kind::Bytes => encode_bytes(&bytes(json)?, out),
        Kind::Null if json.is_null() || json == "NULL_VALUE" || json == 0 => encode_varint(0, out),
        Kind::Null => return Err(expected("null", json).into()),
        Kind::Timestamp => timestamp(json)?.encode_length_delimited(out),
        Kind::Duration => duration(json)?.encode_length_delimited(out),
        Kind::Any => any(json)?.pack().encode_length_delimited(out),
        Kind::Enum(declared) => encode_varint(enumeration(declared, json)?, out),
        Kind::Message(_) => return Err(expected("an object", json).into()),
    }
    Ok(())
}

/// Names the type that was found and not the value, which may be sensitive.
pub fn expected(wanted: &str, json: &Value) -> String {
    let found = match json {
        Value::Null => "null",
        Value::Bool(_) => "a boolean",
        Value::Number(_) => "a number",
        Value::String(_) => "a string",
        Value::Array(_) => "an array",
        Value::Object(_) => "an object",
    };
    format!("expected {wanted}, got {found}")
}

/// The 64 bits of an integer, which may be written as a number or a string, and as `2.0` or `1e3`.
fn integer<T: Into<i128> + Copy>(json: &Value, range: RangeInclusive<T>) -> Result<u64, Refusal> {
    let exact = match json {
        Value::Number(number) => number.as_i128(),
        Value::String(text) => text.parse().ok(),
        _ => return Err(expected("an integer", json).into()),
    };
    let whole = || double(json).filter(|number| number.fract() == 0.0 && number.abs() < EXACT_INTEGERS);
    let min = (*range.start()).into();
    let max = (*range.end()).into();
    match exact.or_else(|| whole().map(|number| number as i128)) {
        Some(number) if (min..=max).contains(&number) => Ok(number as u64),
        _ => Err(format!("expected an integer from {min} to {max}").into()),
    }
}

fn double(json: &Value) -> Option<f64> {
    match json.as_str() {
        Some("NaN") => Some(f64::NAN),
        Some("Infinity") => Some(f64::INFINITY),
        Some("-Infinity") => Some(f64::NEG_INFINITY),
        Some(text) => text.parse().ok().filter(|number: &f64| number.is_finite()),
        None => json.as_f64(),
    }
}

/// Protojson allows either alphabet, with or without padding.
fn bytes(json: &Value) -> Result<Vec<u8>, Refusal> {
    const CONFIG: GeneralPurposeConfig = GeneralPurposeConfig::new()
        .with_decode_padding_mode(DecodePaddingMode::Indifferent)
        .with_decode_allow_trailing_bits(true);
    let text = json.as_str().ok_or_else(|| expected("a base64 string", json))?;
    let decode = |alphabet, text: &str| GeneralPurpose::new(alphabet, CONFIG).decode(text);
    let unusual = |_| {
        // The `base64` command wraps its output.
        decode(if text.contains(['-', '_']) { &URL_SAFE } else { &STANDARD }, &text.replace(['\r', '\n'], ""))
    };
    decode(&STANDARD, text)
        .or_else(unusual)
        .map_err(|_| "expected base64, got other text".to_owned())
        .map_err(Refusal::from)
}

fn timestamp(json: &Value) -> Result<pb::Timestamp, Refusal> {
    let instant = json.as_str().and_then(|text| text.parse().ok());
    instant.map(time::timestamp).ok_or_else(|| r#"expected an RFC 3339 time such as "2026-03-01T09:00:00Z""#.into())
}

fn duration(json: &Value) -> Result<pb::Duration, Refusal> {
    pb::Duration::deserialize(json).map_err(|_| r#"expected a duration in seconds, such as "90s" or "0.5s""#.into())
}

fn any(json: &Value) -> Result<Wrapped, Refusal> {
    let is_pair = json.as_object().is_some_and(|object| object.len() == 2);
    match json["@type"].as_str().filter(|_| is_pair).map(wrapped_type) {
        Some(pb::Timestamp::FULL_NAME) => timestamp(&json["value"]).map(Wrapped::Timestamp),
        Some(pb::Duration::FULL_NAME) => duration(&json["value"]).map(Wrapped::Duration),
        _ => Err(format!(
            r#"expected {{"@type", "value"}} with the type {} or {}"#,
            pb::Timestamp::TYPE_URL,
            pb::Duration::TYPE_URL
        )
        .into()),
    }
}

fn enumeration(declared: &Enum, json: &Value) -> Result<u64, Refusal> {
    let choices = || format!("one of {}", declared.names().collect::<Vec<_>>().join(", "));
    match json {
        Value::Number(_) => integer(json, i32::MIN..=i32::MAX),
        Value::String(name) => match declared.number(name) {
            Some(number) => Ok(number as u64),
            None => Err(format!("expected {}, got {}", choices(), quoted(name)).into()),
        },
        _ => Err(expected(&choices(), json).into()),
    }
}
