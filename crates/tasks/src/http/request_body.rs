//! The body of a request, from whichever of `body`, `json`, `form` and `multipart` the step gave.

use flowstate_cel::Value;
use flowstate_engine::{Input, TaskError, TaskRequest};
use hyper::header::{CONTENT_TYPE, HeaderMap, HeaderValue};

use super::encode::{compact_json, url_encoded};
use super::multipart;
use crate::task::invalid_input;

/// The name and the value of the one input that gives a body, if any does.
pub(super) fn input(request: &TaskRequest) -> Result<Option<(&'static str, &Input)>, TaskError> {
    let names = ["body", "json", "form", "multipart"];
    let mut given = names.into_iter().filter_map(|name| match (name, request.inputs.get(name)?) {
        ("body", Input::Value(Value::String(body))) if body.is_empty() => None,
        ("form" | "multipart", Input::Value(Value::Map(fields))) if fields.is_empty() => None,
        given => Some(given),
    });
    match (given.next(), given.next()) {
        (Some((first, _)), Some((second, _))) => {
            Err(invalid_input(format!("{first} and {second} are both set; a request has one body, so keep one")))
        }
        (only, _) => Ok(only),
    }
}

/// The bytes of the input `name`. Adds their `Content-Type` to `headers`, unless the step wrote one.
pub(super) fn encode(name: &str, value: &Value, headers: &mut HeaderMap) -> Result<Vec<u8>, TaskError> {
    let (body, content_type) = match (name, value) {
        ("json", _) => (compact_json(value)?.into(), "application/json"),
        ("multipart", Value::Map(fields)) => {
            let encoded = multipart::encode(fields)?;
            headers.insert(CONTENT_TYPE, multipart_type(headers.get(CONTENT_TYPE), &encoded.boundary)?);
            return Ok(encoded.body);
        }
        (_, Value::Map(form)) => (url_encoded(name, form)?.into(), "application/x-www-form-urlencoded"),
        (_, Value::Bytes(bytes)) => (bytes.to_vec(), "application/octet-stream"),
        _ => return Ok(value.as_str().unwrap_or_default().into()),
    };
    headers.entry(CONTENT_TYPE).or_insert(HeaderValue::from_static(content_type));
    Ok(body)
}

/// A written type, such as `multipart/related`, is kept and given the boundary.
fn multipart_type(written: Option<&HeaderValue>, boundary: &str) -> Result<HeaderValue, TaskError> {
    let refusal = || {
        invalid_input(
            "with multipart, a Content-Type header must be a multipart/ type without a boundary; remove the header",
        )
    };
    let written = written.map_or(Ok("multipart/form-data"), HeaderValue::to_str).map_err(|_| refusal())?;
    let lower = written.to_ascii_lowercase();
    if !lower.starts_with("multipart/") || lower.contains("boundary=") {
        return Err(refusal());
    }
    format!("{written}; boundary={boundary}").try_into().map_err(|_| refusal())
}
