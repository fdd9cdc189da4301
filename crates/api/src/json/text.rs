//! Parses JSON text as deep as a message can be, which is beyond what `serde_json` allows by default.

use serde::Deserialize;
use serde_json::{Deserializer, Value};

use super::JsonError;
use crate::path::Path;
use crate::wire::{DecodeError, MAX_MESSAGE_DEPTH};

/// A message in a list or map takes two levels of JSON.
const MAX_JSON_DEPTH: usize = 2 * (MAX_MESSAGE_DEPTH + 1);

/// The most values in one JSON document, counting object keys. The largest workflow has fewer, and so has a list
/// of a million numbers.
const MAX_JSON_VALUES: usize = 2_000_000;

/// JSON text with more values than anything that is read from it may hold.
#[derive(Clone, Copy, Debug, thiserror::Error)]
#[error("the JSON has more than {MAX_JSON_VALUES} values and keys; pass large data by reference, such as a URL")]
pub struct TooManyValues;

/// Parses one JSON document that holds a message.
pub fn parse(text: &[u8]) -> Result<Value, JsonError> {
    let root = Path::default();
    check_count(text).map_err(|fault| JsonError::at(&root, fault))?;
    if is_too_deep(text) {
        return Err(JsonError::at(&root, DecodeError::TooDeep));
    }
    let mut parser = Deserializer::from_slice(text);
    parser.disable_recursion_limit();
    let parsed = Value::deserialize(&mut parser).and_then(|document| parser.end().map(|()| document));
    parsed.map_err(|error| JsonError::at(&root, format_args!("not valid JSON: {error}")))
}

/// Refuses JSON text that would take too much memory once parsed. Two bytes of text, such as `0,`, can take hundreds in
/// a tree.
pub fn check_count(text: &[u8]) -> Result<(), TooManyValues> {
    let starts_value = |byte: &u8| matches!(byte, b'[' | b'{' | b',' | b':');
    let fits =
        text.len() <= MAX_JSON_VALUES || outside_strings(text).filter(starts_value).nth(MAX_JSON_VALUES).is_none();
    if fits { Ok(()) } else { Err(TooManyValues) }
}

fn is_too_deep(text: &[u8]) -> bool {
    let mut depth = 0_usize;
    outside_strings(text).any(|byte| {
        match byte {
            b'[' | b'{' => depth += 1,
            b']' | b'}' => depth = depth.saturating_sub(1),
            _ => {}
        }
        depth > MAX_JSON_DEPTH
    })
}

fn outside_strings(text: &[u8]) -> impl Iterator<Item = u8> {
    let mut in_string = false;
    let mut is_escaped = false;
    text.iter().copied().filter(move |byte| {
        let was_escaped = std::mem::take(&mut is_escaped);
        match byte {
            _ if was_escaped => {}
            b'\\' => is_escaped = in_string,
            b'"' => in_string = !in_string,
            _ => {}
        }
        !in_string
    })
}
