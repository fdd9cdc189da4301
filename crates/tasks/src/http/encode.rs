//! Writes values as query strings, forms and JSON, with keys in their written order.

use flowstate_cel::{Key, Map, Value, json};
use flowstate_engine::TaskError;
use percent_encoding::{AsciiSet, CONTROLS, NON_ALPHANUMERIC, percent_encode, utf8_percent_encode};

use crate::task::invalid_input;

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');
/// The ASCII characters that must be escaped in a query. Everything that is not ASCII is escaped too.
const UNSENDABLE: &AsciiSet = &CONTROLS.add(b' ').add(b'"').add(b'<').add(b'>');

/// The query of `url` as it is written. Parsing the URL would turn `'` into `%27`, which breaks a signature.
pub(super) fn written_query(url: &str) -> Option<String> {
    let (_, query) = url.split('#').next()?.split_once('?')?;
    Some(utf8_percent_encode(query, UNSENDABLE).to_string())
}

/// The input `name` as `key=value&…`. A list repeats its key.
pub(super) fn url_encoded(name: &str, fields: &Map) -> Result<String, TaskError> {
    let mut pairs = Vec::new();
    for (key, value) in fields.in_written_order() {
        let key = field_name(name, key)?;
        for item in each(value) {
            let text = scalar(item).ok_or_else(|| {
                let found = item.type_name();
                invalid_input(format!("{name} {key:?} must be a scalar or a list of scalars, got a {found}"))
            })?;
            pairs.push(format!("{}={}", utf8_percent_encode(key, ESCAPED), percent_encode(&text, ESCAPED)));
        }
    }
    Ok(pairs.join("&"))
}

pub(super) fn field_name<'a>(input: &str, key: &'a Key) -> Result<&'a str, TaskError> {
    key.as_str().ok_or_else(|| invalid_input(format!("{input} has the key {key}, which is not a string")))
}

/// The items of a list, or else the value itself.
pub(super) fn each(value: &Value) -> &[Value] {
    value.as_list().map_or(std::slice::from_ref(value), |list| list)
}

pub(super) fn scalar(value: &Value) -> Option<Vec<u8>> {
    match value {
        Value::Null => Some(Vec::new()),
        Value::Bytes(bytes) => Some(bytes.to_vec()),
        Value::List(_) | Value::Map(_) | Value::Type(_) | Value::Optional(_) => None,
        _ => value.to_text().ok().map(Vec::from),
    }
}

pub(super) fn compact_json(value: &Value) -> Result<String, TaskError> {
    let mut text = String::new();
    write_json(value, &mut text)?;
    Ok(text)
}

fn write_json(value: &Value, out: &mut String) -> Result<(), TaskError> {
    let unfit =
        || invalid_input("json holds what JSON cannot: NaN, an infinity, a type, or a key that is not a string");
    match value {
        Value::List(items) => {
            out.push('[');
            for (position, item) in items.iter().enumerate() {
                out.push_str(if position == 0 { "" } else { "," });
                write_json(item, out)?;
            }
            out.push(']');
        }
        Value::Map(entries) => {
            out.push('{');
            for (position, (key, entry)) in entries.in_written_order().enumerate() {
                if key.as_str().ok_or_else(unfit)?.is_empty() {
                    return Err(invalid_input("json has an empty key; give it a name"));
                }
                out.push_str(if position == 0 { "" } else { "," });
                write_json(&key.to_value(), out)?;
                out.push(':');
                write_json(entry, out)?;
            }
            out.push('}');
        }
        scalar => out.push_str(&json::to_text(scalar).ok_or_else(unfit)?),
    }
    Ok(())
}
