//! Turns a response into a step's outputs or its failure. Nothing here touches the network.

use std::collections::BTreeMap;
use std::time::Duration;

use flowstate_cel::json::{self, Numbers};
use flowstate_cel::{Map, Timestamp, Value};
use flowstate_engine::inputs::{MAX_DEPTH, MAX_ELEMENTS};
use flowstate_engine::{ErrorKind, Input, TaskError, TaskRequest};

use super::is_set;
use super::request::{Label, misplaced_secret};
use crate::Scrubber;
use crate::inputs::{Leaf, fold};
use crate::task::invalid_input;

/// How much of the body a status failure shows.
const MAX_EXCERPT_BYTES: usize = 1 << 10;
/// A server that asks for a longer delay gets the step's own backoff.
const MAX_RETRY_AFTER: Duration = Duration::from_secs(5 * 60);

/// A response, from a server or from a test's stub.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HttpResponse {
    /// The status code.
    pub status: u16,
    /// Names, in any case, and values. A name may repeat.
    pub headers: Vec<(String, String)>,
    /// The decoded body. Bytes that are not UTF-8 are read as U+FFFD.
    pub body: Vec<u8>,
}

impl HttpResponse {
    /// What the `http` step of `request` makes of this response: it scrubs it, then applies
    /// `parse_json`, `expect` or the status rule, and `outputs`. A `Retry-After` date counts from `now`.
    pub fn outputs(&self, request: &TaskRequest, scrubber: &Scrubber, now: Timestamp) -> Result<Map, TaskError> {
        let mut headers = BTreeMap::<_, Vec<Value>>::new();
        for (name, value) in &self.headers {
            headers.entry(canonical(name)).or_default().push(scrubber.text(value).into());
        }
        let body = scrubber.text(&String::from_utf8_lossy(&self.body));
        let reply = Reply { label: Label::of(request), status: self.status, headers, body, now };

        let mut response = reply.fields(|values| values.to_vec().into());
        let mut defaults = reply.fields(|values| values[0].clone());
        if is_set(request, "parse_json") {
            // Escapes can spell a secret that the text did not show.
            let json = scrubber.value(&reply.json()?);
            response.insert("json", json.clone());
            defaults.insert("json", json);
        }
        let mut scope = request.scope.clone();
        scope.insert("response", response.into());
        reply.accept(request.inputs.get("expect"), &scope)?;
        match request.inputs.get("outputs") {
            None => Ok(defaults),
            Some(Input::Value(Value::Map(written))) if written.is_empty() => Ok(defaults),
            Some(outputs) => shape(outputs, &scope),
        }
    }
}

/// A scrubbed response.
struct Reply<'a> {
    label: Label<'a>,
    status: u16,
    headers: BTreeMap<String, Vec<Value>>,
    body: String,
    now: Timestamp,
}

impl Reply<'_> {
    fn fields(&self, header: fn(&[Value]) -> Value) -> Map {
        let headers = self.headers.iter().map(|(name, values)| (name.as_str(), header(values)));
        Map::from_iter([
            ("status_code", Value::Int(self.status.into())),
            ("body", self.body.as_str().into()),
            ("headers", Value::Map(headers.collect())),
        ])
    }

    fn json(&self) -> Result<Value, TaskError> {
        let over = |limit: String| {
            let cause =
                format!("the JSON response from {} {limit}; ask for less, or leave `parse_json` off", self.label.url);
            Err(TaskError::new(ErrorKind::LimitExceeded, cause))
        };
        let too_deep = || over(format!("is nested more than {MAX_DEPTH} levels deep"));
        let value = match flowstate_cel::json::read(self.body.trim_start_matches('\u{feff}').as_bytes()) {
            Ok(parsed) => json::from_json(&parsed, Numbers::Doubles),
            // serde_json has no code for this error.
            Err(error) if error.to_string().starts_with("recursion limit") => return too_deep(),
            Err(_) if self.is_retryable() => return Err(self.status_failure()),
            Err(error) => {
                let (label, status, excerpt) = (&self.label, self.status, self.excerpt());
                return Err(invalid_input(format!(
                    "{label}: response body is not valid json: {error} (status {status}){excerpt}"
                )));
            }
        };
        match value.measure() {
            measure if measure.depth > MAX_DEPTH => too_deep(),
            measure if measure.elements > MAX_ELEMENTS => over(format!("has more than {MAX_ELEMENTS} list elements")),
            _ => Ok(value),
        }
    }

    fn accept(&self, expect: Option<&Input>, scope: &Map) -> Result<(), TaskError> {
        let Some(expect) = expect else {
            return if self.is_success() { Ok(()) } else { Err(self.status_failure()) };
        };
        match evaluate(expect, scope, "expect")? {
            Value::Bool(true) => Ok(()),
            Value::Bool(false) => Err(invalid_input(format!(
                "{} returned status {}, which the step's expect expression does not accept{}",
                self.label,
                self.status,
                self.excerpt()
            ))),
            other => Err(invalid_input(format!("expect must evaluate to a boolean, got {}", other.type_name()))),
        }
    }

    fn is_success(&self) -> bool {
        (200..300).contains(&self.status)
    }

    fn is_retryable(&self) -> bool {
        matches!(self.status, 408 | 429) || !(self.is_success() || (400..500).contains(&self.status))
    }

    fn status_failure(&self) -> TaskError {
        let kind = if self.is_retryable() { ErrorKind::Upstream } else { ErrorKind::InvalidInput };
        TaskError {
            retry_after: self.retry_after().filter(|_| matches!(self.status, 408 | 429 | 503)),
            ..TaskError::new(kind, format!("{} returned status {}{}", self.label, self.status, self.excerpt()))
        }
    }

    fn retry_after(&self) -> Option<Duration> {
        let written = self.headers.get("Retry-After")?.first()?.as_str()?.trim();
        let delay = match written.parse() {
            Ok(seconds) => Duration::from_secs(seconds),
            Err(_) => Timestamp::from(httpdate::parse_http_date(written).ok()?).since(self.now),
        };
        (!delay.is_zero() && delay <= MAX_RETRY_AFTER).then_some(delay)
    }

    /// `: ` and the start of the body, on one line that a terminal shows as text.
    fn excerpt(&self) -> String {
        let body = self.body.trim();
        let shown = &body[..body.floor_char_boundary(MAX_EXCERPT_BYTES)];
        let ellipsis = if shown.len() < body.len() { "..." } else { "" };
        if body.is_empty() { String::new() } else { format!(": {}{ellipsis}", shown.replace(char::is_control, " ")) }
    }
}

/// `content-type` as `Content-Type`.
fn canonical(name: &str) -> String {
    let mut name = name.to_ascii_lowercase().into_bytes();
    for word in name.split_mut(|byte| *byte == b'-') {
        word.iter_mut().take(1).for_each(u8::make_ascii_uppercase);
    }
    String::from_utf8_lossy(&name).into()
}

fn shape(outputs: &Input, scope: &Map) -> Result<Map, TaskError> {
    if let Input::Map(entries) = outputs {
        let output =
            |(name, input): (&String, _)| Ok((name.clone(), evaluate(input, scope, &format!("output {name:?}"))?));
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
