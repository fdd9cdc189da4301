//! Writes values as query strings, forms and JSON.

use flowstate_cel::{Map, Value, json};
use flowstate_engine::TaskError;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, percent_encode};

use crate::task::invalid_input;

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

/// The pairs of `existing`, which is already encoded, and of the input `name`, in key order.
pub(super) fn url_encoded(name: &str, existing: &str, added: &Map) -> Result<String, TaskError> {
    let decode = |text: &str| percent_decode_str(&text.replace('+', " ")).collect::<Vec<u8>>();
    let mut pairs: Vec<_> = (existing.split('&').filter(|pair| !pair.is_empty()))
        .map(|pair| pair.split_once('=').unwrap_or((pair, "")))
        .map(|(key, value)| (decode(key), decode(value)))
        .collect();
    for (key, value) in added.iter() {
        let key =
            key.as_str().ok_or_else(|| invalid_input(format!("{name} has the key {key}, which is not a string")))?;
        for item in value.as_list().map_or(std::slice::from_ref(value), |list| list) {
            let text = scalar(item).ok_or_else(|| {
                let found = item.type_name();
                invalid_input(format!("{name} {key:?} must be a scalar or a list of scalars, got a {found}"))
            })?;
            pairs.push((key.into(), text));
        }
    }
    pairs.sort_by(|(left, _), (right, _)| left.cmp(right));
    let encode = |bytes: &[u8]| percent_encode(bytes, ESCAPED).to_string().replace("%20", "+");
    let pairs: Vec<_> = pairs.iter().map(|(key, value)| format!("{}={}", encode(key), encode(value))).collect();
    Ok(pairs.join("&"))
}

fn scalar(value: &Value) -> Option<Vec<u8>> {
    match value {
        Value::Null => Some(Vec::new()),
        Value::Bytes(bytes) => Some(bytes.to_vec()),
        // An id read from JSON is a double, and a server wants 1000000, not 1e+06.
        Value::Double(number) => Some(number.to_string().into()),
        Value::List(_) | Value::Map(_) | Value::Type(_) | Value::Optional(_) => None,
        _ => value.to_text().ok().map(Vec::from),
    }
}

pub(super) fn compact_json(value: &Value) -> Result<String, TaskError> {
    if has_empty_key(value) {
        return Err(invalid_input("json has an empty key; give it a name"));
    }
    json::to_text(value).ok_or_else(|| {
        invalid_input("json holds what JSON cannot: NaN, an infinity, a type, or a key that is not a string")
    })
}

fn has_empty_key(value: &Value) -> bool {
    match value {
        Value::List(list) => list.iter().any(has_empty_key),
        Value::Map(map) => map.iter().any(|(key, value)| key.as_str() == Some("") || has_empty_key(value)),
        _ => false,
    }
}
