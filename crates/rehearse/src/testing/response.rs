//! A `response:` stub: the `http` task's own treatment of a response that no server sent.

use flowstate_cel::{Map, Timestamp, Value, json};
use flowstate_engine::{ErrorKind, TaskError, TaskRequest};
use flowstate_tasks::{HttpResponse, ResponseBody, Scrubber};

/// What the step of `request` makes of the response that the stub's evaluated `fields` describe.
pub(super) fn outcome(
    request: &TaskRequest,
    fields: &Map,
    scrubber: &Scrubber,
    now: Timestamp,
) -> Result<Map, TaskError> {
    let field = |name| fields.field(name).filter(|value| **value != Value::Null);
    let response = HttpResponse {
        status: field("status_code")
            .map_or(Some(200), status)
            .ok_or_else(|| unfit("status_code", "an int from 100 to 999"))?,
        headers: field("headers")
            .map_or(Some(Vec::new()), headers)
            .ok_or_else(|| unfit("headers", "a map of names to text"))?,
        body: field("body")
            .map_or(Some(ResponseBody::Text(String::new())), body)
            .ok_or_else(|| unfit("body", "text, or a value that JSON can hold"))?,
    };
    response.outputs(request, scrubber, now)
}

/// The `outputs` of a `returns:` stub. For `http`, a header is found in any letter case, as in a real response.
pub(super) fn returned(request: &TaskRequest, mut outputs: Map) -> Map {
    if &*request.task == "http"
        && let Some(Value::Map(headers)) = outputs.field("headers").cloned()
    {
        outputs.insert("headers", headers.ignoring_case().into());
    }
    outputs
}

fn unfit(field: &str, wanted: &str) -> TaskError {
    TaskError::new(ErrorKind::Expression, format!("the stub's `response.{field}` must be {wanted}"))
}

fn status(value: &Value) -> Option<u16> {
    u16::try_from(value.as_int()?).ok().filter(|status| (100..=999).contains(status))
}

/// A list repeats its header.
fn headers(value: &Value) -> Option<Vec<(String, String)>> {
    let pairs = value.as_map()?.iter().flat_map(|(name, written)| {
        let values = if let Value::List(values) = written { values } else { std::slice::from_ref(written) };
        values.iter().map(|value| Some((name.as_str()?.to_owned(), value.to_text().ok()?)))
    });
    pairs.collect()
}

fn body(value: &Value) -> Option<ResponseBody> {
    match value {
        Value::String(text) => Some(ResponseBody::Text(text.to_string())),
        Value::Bytes(bytes) => Some(ResponseBody::Bytes(bytes.to_vec())),
        _ => json::to_text(value).map(ResponseBody::Text),
    }
}
