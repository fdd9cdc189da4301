//! Parses JSON text as deep as a message can be, which is beyond what `serde_json` allows by default.

use serde::Deserialize;
use serde_json::{Deserializer, Value};

use super::JsonError;
use crate::path::Path;
use crate::wire::{DecodeError, MAX_MESSAGE_DEPTH};

/// A message in a list or map takes two levels of JSON.
const MAX_JSON_DEPTH: usize = 2 * (MAX_MESSAGE_DEPTH + 1);

/// Parses one JSON document that holds a message.
pub fn parse(text: &[u8]) -> Result<Value, JsonError> {
    let root = Path::default();
    if is_too_deep(text) {
        return Err(JsonError::at(&root, DecodeError::TooDeep));
    }
    let mut parser = Deserializer::from_slice(text);
    parser.disable_recursion_limit();
    let parsed = Value::deserialize(&mut parser).and_then(|document| parser.end().map(|()| document));
    parsed.map_err(|error| JsonError::at(&root, format_args!("not valid JSON: {error}")))
}

fn is_too_deep(text: &[u8]) -> bool {
    let (mut depth, mut in_string) = (0_usize, false);
    let mut bytes = text.iter();
    while let Some(byte) = bytes.next() {
        match (byte, in_string) {
            (b'\\', true) => _ = bytes.next(),
            (b'"', _) => in_string = !in_string,
            (b'[' | b'{', false) if depth == MAX_JSON_DEPTH => return true,
            (b'[' | b'{', false) => depth += 1,
            (b']' | b'}', false) => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    false
}
