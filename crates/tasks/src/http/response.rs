//! Turns a response into a step's outputs or its failure. Nothing here touches the network.

use std::collections::BTreeMap;

use flowstate_cel::json::{self, Numbers};
use flowstate_cel::{Map, Timestamp, Value};
use flowstate_engine::inputs::{MAX_DEPTH, MAX_ELEMENTS};
use flowstate_engine::{ErrorKind, Input, TaskError, TaskRequest};

use super::request::{Label, misplaced_secret};
use super::status::{Hop, Status};
use super::{charset, is_set};
use crate::Scrubber;
use crate::inputs::{Leaf, fold};
use crate::resume::with_response;
use crate::task::invalid_input;

/// How much of the body a failure shows.
const MAX_EXCERPT_BYTES: usize = 1 << 10;

/// A response, from a server or from a test's stub.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HttpResponse {
    /// The status code.
    pub status: u16,
    /// Names, in any case, and values. A name may repeat.
    pub headers: Vec<(String, String)>,
    /// The body, decompressed.
    pub body: ResponseBody,
}

/// The body of an [`HttpResponse`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ResponseBody {
    /// As a server sends it. `Content-Type` says how to read it.
    Bytes(Vec<u8>),
    /// As a stub writes it.
    Text(String),
}

impl HttpResponse {
    /// What the `http` step of `request` makes of this response: it decodes and scrubs it, then applies
    /// `parse_json`, `expect` or the status rule, and `outputs`. A `Retry-After` date counts from `now`.
    pub fn outputs(&self, request: &TaskRequest, scrubber: &Scrubber, now: Timestamp) -> Result<Map, TaskError> {
        self.outputs_at(Hop::First, request, scrubber, now)
    }

    pub(super) fn outputs_at(
        &self,
        hop: Hop,
        request: &TaskRequest,
        scrubber: &Scrubber,
        now: Timestamp,
    ) -> Result<Map, TaskError> {
        let mut headers = BTreeMap::<_, Vec<String>>::new();
        for (name, value) in &self.headers {
            headers.entry(canonical(name)).or_default().push(scrubber.text(value));
        }
        let status = Status::new(self.status, self.header("retry-after"), hop, now);
        let reply = Reply { request, label: Label::of(request), status, headers, body: self.body(scrubber) };
        // Scrub again after parsing, since JSON escapes can hide a secret in the raw text.
        let json = || reply.json().map(|json| scrubber.value(&json));
        reply.outputs(json).map_err(|error| {
            let mut response = reply.response();
            json().into_iter().for_each(|json| response.insert("json", json));
            with_response(error.with_side_effect(status.side_effect()), response)
        })
    }

    pub(crate) fn header(&self, wanted: &str) -> Option<&str> {
        self.headers.iter().find(|(name, _)| name.eq_ignore_ascii_case(wanted)).map(|(_, value)| value.as_str())
    }

    /// A string, or bytes if it is not text.
    fn body(&self, scrubber: &Scrubber) -> Value {
        let bytes = match &self.body {
            ResponseBody::Text(text) => return scrubber.text(text).into(),
            // Before decoding too: under the wrong charset, a secret would decode to other text.
            ResponseBody::Bytes(bytes) => scrubber.value(&Value::Bytes(bytes.as_slice().into())),
        };
        let Value::Bytes(scrubbed) = &bytes else { return bytes };
        // `Content-Encoding` is left only if we could not decompress the body. Treat it as binary then, whatever its charset.
        let is_compressed = self.header("content-encoding").is_some();
        let content_type = if is_compressed { Some("application/octet-stream") } else { self.header("content-type") };
        charset::decode(scrubbed, content_type).map_or(bytes, |text| scrubber.text(&text).into())
    }
}

/// What `new` makes of the `response` that failed `old`, if both send the same request.
pub(crate) fn reread(old: &TaskRequest, new: &TaskRequest, response: &Map) -> Option<Map> {
    let is_sent = |(name, _): &(&String, &Input)| !matches!(name.as_str(), "outputs" | "expect" | "parse_json");
    if !old.inputs.iter().filter(is_sent).eq(new.inputs.iter().filter(is_sent)) {
        return None;
    }
    let texts =
        |values: &Value| values.as_list()?.iter().map(|text| text.as_str().map(String::from)).collect::<Option<_>>();
    let headers = response.field("headers")?.as_map()?.iter();
    let headers =
        headers.map(|(name, values)| Some((name.as_str()?.to_owned(), texts(values)?))).collect::<Option<_>>()?;
    let code = response.field("status_code")?.as_int()?.try_into().ok()?;
    let status = Status::new(code, None, Hop::First, Timestamp::UNIX_EPOCH);
    let reply = Reply { request: new, label: Label::of(new), status, headers, body: response.field("body")?.clone() };
    reply.outputs(|| response.field("json").cloned().ok_or_else(|| invalid_input("the response is not JSON"))).ok()
}

/// A scrubbed response.
struct Reply<'a> {
    request: &'a TaskRequest,
    label: Label,
    status: Status,
    headers: BTreeMap<String, Vec<String>>,
    body: Value,
}

impl Reply<'_> {
    fn outputs(&self, json: impl FnOnce() -> Result<Value, TaskError>) -> Result<Map, TaskError> {
        let expect = self.request.inputs.get("expect");
        if expect.is_none() && !self.status.is_success() {
            return Err(self.status_failure(""));
        }
        let mut response = self.response();
        let mut defaults = self.fields(|values| values.join(", ").into());
        let mut not_json = None;
        if is_set(self.request, "parse_json") {
            let json = match json() {
                Ok(json) => json,
                Err(error) if expect.is_none() || error.kind == ErrorKind::LimitExceeded => {
                    return Err(self.unless_temporary(error));
                }
                Err(error) => {
                    not_json = Some(error);
                    Value::Null
                }
            };
            response.insert("json", json.clone());
            defaults.insert("json", json);
        }
        let mut scope = self.request.scope.clone();
        scope.insert("response", response.into());
        // If an expression fails and the body is not JSON, report that too, as it is the likely cause.
        let explained = |error: TaskError| match &not_json {
            Some(not_json) if error.kind == ErrorKind::Expression => {
                TaskError { cause: format!("{}; {}", error.cause, not_json.cause), ..error }
            }
            _ => error,
        };
        if let Some(expect) = expect {
            self.check(expect, &scope).map_err(explained)?;
        }
        match self.request.inputs.get("outputs") {
            None => Ok(defaults),
            Some(Input::Value(Value::Map(written))) if written.is_empty() => Ok(defaults),
            Some(outputs) => shape(outputs, &scope).map_err(explained),
        }
    }

    /// What expressions see as `response`, without its `json`.
    fn response(&self) -> Map {
        self.fields(|values| Value::List(values.iter().map(|value| value.as_str().into()).collect()))
    }

    fn fields(&self, header: fn(&[String]) -> Value) -> Map {
        let headers: Map = self.headers.iter().map(|(name, values)| (name.as_str(), header(values))).collect();
        Map::from_iter([
            ("status_code", Value::Int(self.status.code.into())),
            ("body", self.body.clone()),
            ("headers", headers.ignoring_case().into()),
        ])
    }

    fn json(&self) -> Result<Value, TaskError> {
        let over = |limit: String| {
            let cause =
                format!("the JSON response from {} {limit}; ask for less, or leave `parse_json` off", self.label.url);
            Err(TaskError::new(ErrorKind::LimitExceeded, cause))
        };
        let too_deep = || over(format!("is nested more than {MAX_DEPTH} levels deep"));
        let invalid = |why: &dyn std::fmt::Display| {
            let label = &self.label;
            let status = self.status.code;
            let excerpt = self.excerpt();
            Err(invalid_input(format!("{label}: response body is not valid json: {why} (status {status}){excerpt}")))
        };
        let Some(text) = self.body.as_str() else { return invalid(&"it is not text in its charset") };
        if text.trim().is_empty() {
            return Ok(Value::Null);
        }
        let value = match json::read_value(text.as_bytes(), Numbers::Doubles, MAX_ELEMENTS) {
            Ok(value) => value,
            Err(json::ReadError::TooManyElements) => {
                return over(format!("has more than {MAX_ELEMENTS} list elements"));
            }
            // serde_json has no code for this error.
            Err(error) if error.to_string().starts_with("recursion limit") => return too_deep(),
            Err(error) => return invalid(&error),
        };
        if value.measure().depth > MAX_DEPTH { too_deep() } else { Ok(value) }
    }

    fn check(&self, expect: &Input, scope: &Map) -> Result<(), TaskError> {
        match evaluate(expect, scope, "expect").map_err(|error| self.unless_temporary(error))? {
            Value::Bool(true) => Ok(()),
            Value::Bool(false) => Err(self.status_failure(", which the step's expect expression does not accept")),
            other => Err(invalid_input(format!("expect must evaluate to a boolean, got {}", other.type_name()))),
        }
    }

    /// If the status is temporary, such as 503, reports that in place of `error`, which only came from reading the
    /// error page.
    fn unless_temporary(&self, error: TaskError) -> TaskError {
        if self.status.is_temporary() { self.status_failure("") } else { error }
    }

    /// The failure for a status that the step does not accept. `remark` follows the status.
    fn status_failure(&self, remark: &str) -> TaskError {
        let kind = self.status.failure_kind(self.request);
        let subject = match self.status.hop {
            Hop::ResultOfWrite => format!("{} was accepted with status 303, and then fetching its result", self.label),
            Hop::First | Hop::Redirected => self.label.to_string(),
        };
        let advice = if self.status.is_redirect_of_write(self.request) {
            self.redirect_advice()
        } else if kind == ErrorKind::UpstreamUnknown && self.status.hop != Hop::ResultOfWrite {
            "; whether it took effect is unknown, so it was not sent again; if a repeat is harmless, set \
             `retry_on_unknown_outcome: true`"
                .into()
        } else {
            String::new()
        };
        let cause = format!("{subject} returned status {}{remark}{}{advice}", self.status.code, self.excerpt());
        TaskError { retry_after: self.status.delay(), ..TaskError::new(kind, cause) }
    }

    fn redirect_advice(&self) -> String {
        let location = self.headers.get("Location").and_then(|values| values.first());
        let target = match location {
            Some(location) if !self.label.is_secret => format!(" to {}", one_line(location)),
            _ => String::new(),
        };
        format!(
            "; the redirect{target} was not followed, since that could lose or repeat the write; correct the `url`, \
             or accept this status in `expect` if it means that the write is done"
        )
    }

    /// `: ` and the start of the body.
    fn excerpt(&self) -> String {
        let text = match &self.body {
            Value::Bytes(bytes) => String::from_utf8_lossy(bytes),
            text => text.as_str().unwrap_or_default().into(),
        };
        let text = text.trim();
        if text.is_empty() { String::new() } else { format!(": {}", one_line(text)) }
    }
}

/// The start of `text`, on one line that a terminal shows as text.
fn one_line(text: &str) -> String {
    let shown = &text[..text.floor_char_boundary(MAX_EXCERPT_BYTES)];
    let ellipsis = if shown.len() < text.len() { "..." } else { "" };
    format!("{}{ellipsis}", shown.replace(char::is_control, " "))
}

/// `content-type` as `Content-Type`.
fn canonical(name: &str) -> String {
    let mut name = name.to_ascii_lowercase().into_bytes();
    for word in name.split_mut(|byte| *byte == b'-') {
        word.iter_mut().take(1).for_each(u8::make_ascii_uppercase);
    }
    String::from_utf8_lossy(&name).into()
}

/// Evaluates an `outputs` input.
pub(crate) fn shape(outputs: &Input, scope: &Map) -> Result<Map, TaskError> {
    if let Input::Map(entries) = outputs {
        let output =
            |(name, input): &(String, _)| Ok((name.clone(), evaluate(input, scope, &format!("output {name:?}"))?));
        return entries.iter().map(output).collect();
    }
    match evaluate(outputs, scope, "outputs")? {
        Value::Map(map) if map.iter().all(|(name, _)| name.as_str().is_some()) => Ok(map),
        Value::Map(_) => Err(invalid_input("outputs must evaluate to a map whose keys are strings")),
        other => Err(invalid_input(format!("outputs must evaluate to a map, got {}", other.type_name()))),
    }
}

fn evaluate(input: &Input, scope: &Map, what: &str) -> Result<Value, TaskError> {
    fold(input, &|leaf| match leaf {
        Leaf::Deferred(expression) => (expression.eval(scope))
            .map_err(|error| TaskError::new(ErrorKind::Expression, format!("evaluating {what}: {error}"))),
        Leaf::Secret(reference) => Err(misplaced_secret(what, reference)),
    })
}
