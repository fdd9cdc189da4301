//! Turns a step's inputs into the request to send.

use std::fmt;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use flowstate_cel::{Map, Value};
use flowstate_engine::{ErrorKind, Input, SecretRef, TaskError, TaskRequest};
use http_body_util::Full;
use hyper::body::Bytes;
use hyper::header::{self, HeaderMap, HeaderName, HeaderValue};
use hyper::{Method, Request};
use percent_encoding::percent_decode_str;
use url::{Position, Url};

use super::encode::{compact_json, url_encoded};
use crate::Attempt;
use crate::egress::without_password;
use crate::inputs::{self, secrets_in};
use crate::task::invalid_input;

const USER_AGENT: &str = concat!("flowstate/", env!("CARGO_PKG_VERSION"));
const MAX_HEADERS: usize = 1_000;

/// These follow from the URL and the body. Written ones are not sent: they could name a host that
/// the policy did not judge, or hide a second request in the body.
const DERIVED_HEADERS: [HeaderName; 4] =
    [header::HOST, header::CONTENT_LENGTH, header::TRANSFER_ENCODING, header::TRAILER];

/// A request as messages name it: its method and URL as given, but for a password.
pub(super) struct Label<'a> {
    method: &'a str,
    pub(super) url: String,
}

impl<'a> Label<'a> {
    pub(super) fn of(request: &'a TaskRequest) -> Self {
        let given = text(request, "url");
        let url = match Url::parse(given) {
            Ok(url) if url.password().is_some() => without_password(&url).into(),
            _ => given.to_owned(),
        };
        Self { method: method(request), url }
    }
}

impl fmt::Display for Label<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.method, self.url)
    }
}

pub(super) fn method(request: &TaskRequest) -> &str {
    Some(text(request, "method")).filter(|method| !method.is_empty()).unwrap_or("GET")
}

fn text<'a>(request: &'a TaskRequest, name: &str) -> &'a str {
    inputs::value(request, name).and_then(Value::as_str).unwrap_or_default()
}

/// A request that is ready to send. Header values that hold a secret are marked sensitive.
pub(super) struct Outgoing {
    pub(super) method: Method,
    pub(super) url: Url,
    pub(super) headers: HeaderMap,
    pub(super) body: Bytes,
    pub(super) body_holds_secret: bool,
}

impl Outgoing {
    pub(super) async fn prepare(attempt: &Attempt<'_>) -> Result<Self, TaskError> {
        let request = attempt.request();
        check_secret_placement(request)?;
        let method = Method::from_bytes(method(request).as_bytes())
            .map_err(|_| invalid_input("method must be GET, POST, PUT, PATCH or DELETE"))?;
        let url = url(request)?;
        let body = body_input(request)?;
        let mut headers = headers(attempt).await?;
        authorize(attempt, &mut headers).await?;
        let body_holds_secret = body.is_some_and(|(_, input)| !secrets_in(input).is_empty());
        let body = match body {
            Some((name, input)) => encode_body(name, &attempt.reveal(input).await?, &mut headers)?,
            None => String::new(),
        };
        headers.entry(header::USER_AGENT).or_insert(HeaderValue::from_static(USER_AGENT));
        // Part of a gzip stream cannot be decoded.
        if !headers.contains_key(header::RANGE) {
            headers.entry(header::ACCEPT_ENCODING).or_insert(HeaderValue::from_static("gzip"));
        }
        Ok(Self { method, url, headers, body: body.into(), body_holds_secret })
    }

    pub(super) fn to_request(&self) -> Result<Request<Full<Bytes>>, TaskError> {
        let url = &self.url;
        let uri = format!("{}://{}", url.scheme(), &url[Position::BeforeHost..Position::AfterQuery]);
        let mut request = Request::new(Full::new(self.body.clone()));
        *request.uri_mut() = uri.parse().map_err(|error| invalid_input(format!("the URL cannot be sent: {error}")))?;
        *request.method_mut() = self.method.clone();
        let headers = request.headers_mut();
        headers.clone_from(&self.headers);
        if let Some(credentials) = basic_credentials(url) {
            headers.entry(header::AUTHORIZATION).or_insert(credentials);
        }
        // Some servers refuse these methods without a length, which hyper omits for no body.
        if [Method::POST, Method::PUT, Method::PATCH].contains(&self.method) {
            headers.insert(header::CONTENT_LENGTH, self.body.len().into());
        }
        Ok(request)
    }
}

/// What the schema cannot say: `bearer` takes only a secret, and some inputs never take one.
fn check_secret_placement(request: &TaskRequest) -> Result<(), TaskError> {
    request.inputs.iter().try_for_each(|(name, input)| match (name.as_str(), input) {
        ("bearer", Input::Secret(_)) => Ok(()),
        ("bearer", _) => Err(invalid_input(
            "bearer must be a secret reference, so that the token is never stored; write `${secret('scheme:name')}`",
        )),
        ("headers" | "form" | "json", _) => Ok(()),
        _ => secrets_in(input).first().map_or(Ok(()), |reference| Err(misplaced_secret(name, reference))),
    })
}

pub(super) fn misplaced_secret(input: &str, reference: &SecretRef) -> TaskError {
    invalid_input(format!("{input} cannot hold the secret {reference}; put it in bearer, headers, form or json"))
}

fn basic_credentials(url: &Url) -> Option<HeaderValue> {
    let credentials = format!("{}:{}", url.username(), url.password().unwrap_or_default());
    let encoded = STANDARD.encode(percent_decode_str(&credentials).collect::<Vec<_>>());
    format!("Basic {encoded}").try_into().ok().filter(|_| credentials != ":")
}

fn url(request: &TaskRequest) -> Result<Url, TaskError> {
    let given = text(request, "url");
    // The parser would drop a line break and send the request somewhere that was not written.
    if given.contains(char::is_control) {
        return Err(invalid_input("url holds a control character, such as a line break; remove it"));
    }
    let mut url = Url::parse(given)
        .map_err(|error| invalid_input(format!("url is invalid ({error}); write it as https://host/path")))?;
    if let Some(query) = inputs::value(request, "query").and_then(Value::as_map).filter(|map| !map.is_empty()) {
        let query = url_encoded("query", url.query().unwrap_or_default(), query)?;
        url.set_query(Some(query.as_str()).filter(|query| !query.is_empty()));
    }
    Ok(url)
}

/// Whichever of `body`, `json` and `form` the step gave.
fn body_input(request: &TaskRequest) -> Result<Option<(&'static str, &Input)>, TaskError> {
    let mut given = ["body", "json", "form"].into_iter().filter_map(|name| match (name, request.inputs.get(name)?) {
        ("body", Input::Value(Value::String(body))) if body.is_empty() => None,
        ("form", Input::Value(Value::Map(form))) if form.is_empty() => None,
        given => Some(given),
    });
    match (given.next(), given.next()) {
        (Some((first, _)), Some((second, _))) => {
            Err(invalid_input(format!("{first} and {second} are both set; a request has one body, so keep one")))
        }
        (only, _) => Ok(only),
    }
}

fn encode_body(name: &str, value: &Value, headers: &mut HeaderMap) -> Result<String, TaskError> {
    let (body, content_type) = match (name, value) {
        ("json", _) => (compact_json(value)?, "application/json"),
        (_, Value::Map(form)) => (url_encoded(name, "", form)?, "application/x-www-form-urlencoded"),
        _ => return Ok(value.as_str().unwrap_or_default().to_owned()),
    };
    headers.entry(header::CONTENT_TYPE).or_insert(HeaderValue::from_static(content_type));
    Ok(body)
}

async fn headers(attempt: &Attempt<'_>) -> Result<HeaderMap, TaskError> {
    let mut headers = HeaderMap::new();
    let Some(input) = attempt.request().inputs.get("headers") else { return Ok(headers) };
    let written = attempt.reveal(input).await?;
    if written.as_map().is_some_and(|written| written.len() > MAX_HEADERS) {
        return Err(invalid_input(format!("headers has more than {MAX_HEADERS} entries; send fewer")));
    }
    for (key, value) in written.as_map().into_iter().flat_map(Map::iter) {
        let key = key.as_str().unwrap_or_default();
        let name = HeaderName::try_from(key)
            .map_err(|_| invalid_input(format!("{key:?} is not a header name; use letters, digits and `-`")))?;
        let mut value = header_value(&format!("header {key:?}"), value.as_str().unwrap_or_default())?;
        value.set_sensitive(matches!(input, Input::Map(entries) if matches!(entries.get(key), Some(Input::Secret(_)))));
        if !DERIVED_HEADERS.contains(&name) {
            headers.append(name, value);
        }
    }
    Ok(headers)
}

fn header_value(what: &str, text: &str) -> Result<HeaderValue, TaskError> {
    HeaderValue::from_bytes(text.trim_matches([' ', '\t']).as_bytes())
        .map_err(|_| invalid_input(format!("{what} holds a line break or another control character; remove it")))
}

async fn authorize(attempt: &Attempt<'_>, headers: &mut HeaderMap) -> Result<(), TaskError> {
    let bearer = attempt.request().inputs.get("bearer");
    let target = text(attempt.request(), "credential");
    let ways = [bearer.is_some(), !target.is_empty(), headers.contains_key(header::AUTHORIZATION)];
    if ways.into_iter().filter(|is_used| *is_used).count() > 1 {
        return Err(invalid_input("set only one of bearer, credential and an Authorization header"));
    }
    if !target.is_empty() {
        let cause = format!(
            "authorizing federation target {target:?}: `credential:` federation is not supported; \
             use `bearer: ${{secret('scheme:name')}}`"
        );
        return Err(TaskError::new(ErrorKind::PolicyDenied, cause));
    }
    if let Some(Input::Secret(reference)) = bearer {
        let token = attempt.secret(reference, "bearer reference").await?;
        let mut value = header_value(&format!("the secret {reference}"), &format!("Bearer {}", token.expose()))?;
        value.set_sensitive(true);
        headers.insert(header::AUTHORIZATION, value);
    }
    Ok(())
}
