//! Turns a step's inputs into the request to send.

use std::fmt;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use flowstate_cel::{Map, Value};
use flowstate_engine::{ErrorKind, Input, SecretRef, TaskError, TaskRequest};
use hyper::body::Bytes;
use hyper::header::{self, HeaderMap, HeaderName, HeaderValue};
use hyper::{Method, Request};
use percent_encoding::percent_decode_str;
use url::{Position, Url};

use super::encode::{url_encoded, written_query};
use super::{body, request_body, secret_url};
use crate::Attempt;
use crate::egress::without_password;
use crate::inputs;
use crate::task::invalid_input;

const USER_AGENT: &str = concat!("flowstate/", env!("CARGO_PKG_VERSION"));
const MAX_HEADERS: usize = 1_000;

/// These headers are computed from the body. A step's own values for them are not sent, since they would allow request
/// smuggling.
const DERIVED_HEADERS: [HeaderName; 3] = [header::CONTENT_LENGTH, header::TRANSFER_ENCODING, header::TRAILER];

/// A request as messages name it: its method, and its URL as given but for a password.
pub(super) struct Label {
    pub(super) method: String,
    pub(super) url: String,
    /// The URL is a secret, and `url` is its reference.
    pub(super) is_secret: bool,
}

impl Label {
    pub(super) fn of(request: &TaskRequest) -> Self {
        let method = method(request);
        if let Some(Input::Secret(reference)) = request.inputs.get("url") {
            return Self { method, url: format!("${{secret('{reference}')}}"), is_secret: true };
        }
        let given = text(request, "url");
        let url = match Url::parse(given) {
            Ok(url) if url.password().is_some() => without_password(&url).into(),
            _ => given.to_owned(),
        };
        Self { method, url, is_secret: false }
    }
}

impl fmt::Display for Label {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.method, self.url)
    }
}

/// The step's method, in upper case.
pub(super) fn method(request: &TaskRequest) -> String {
    match text(request, "method") {
        "" => "GET".into(),
        written => written.to_ascii_uppercase(),
    }
}

fn text<'a>(request: &'a TaskRequest, name: &str) -> &'a str {
    inputs::value(request, name).and_then(Value::as_str).unwrap_or_default()
}

/// A request that is ready to send. Header values that hold a secret are marked sensitive.
pub(super) struct Outgoing {
    pub(super) method: Method,
    pub(super) url: Url,
    /// The query of `url`, spelled as it is sent.
    pub(super) query: Option<String>,
    pub(super) headers: HeaderMap,
    pub(super) body: Bytes,
    pub(super) body_holds_secret: bool,
}

impl Outgoing {
    pub(super) async fn prepare(attempt: &Attempt<'_>) -> Result<Self, TaskError> {
        let request = attempt.request();
        check_secret_placement(request)?;
        let method = Method::from_bytes(method(request).as_bytes())
            .map_err(|_| invalid_input("method must be GET, HEAD, POST, PUT, PATCH or DELETE"))?;
        let (url, query) = url(attempt).await?;
        let body = request_body::input(request)?;
        let mut headers = headers(attempt, &url).await?;
        authorize(attempt, &mut headers).await?;
        let body_holds_secret = body.is_some_and(|(_, input)| !input.secrets().is_empty());
        let body = match body {
            Some((name, input)) => request_body::encode(name, &attempt.reveal(input).await?, &mut headers)?,
            None => Vec::new(),
        };
        attempt.check_destination(&url)?;
        add_defaults(&mut headers);
        Ok(Self { method, url, query, headers, body: body.into(), body_holds_secret })
    }

    pub(super) fn of_json(url: Url, given: Vec<(&'static str, String)>, body: String) -> Result<Self, TaskError> {
        let mut headers = HeaderMap::new();
        for (name, text) in given {
            let mut value = header_value(&format!("the header {name}"), &text)?;
            value.set_sensitive(true);
            headers.insert(name, value);
        }
        for name in [header::CONTENT_TYPE, header::ACCEPT] {
            headers.insert(name, HeaderValue::from_static("application/json"));
        }
        add_defaults(&mut headers);
        let query = url.query().map(String::from);
        Ok(Self { method: Method::POST, url, query, headers, body: body.into(), body_holds_secret: false })
    }

    pub(super) fn to_request(&self) -> Result<Request<Bytes>, TaskError> {
        let url = &self.url;
        let query = self.query.as_ref().map(|query| format!("?{query}")).unwrap_or_default();
        let uri = format!("{}://{}{query}", url.scheme(), &url[Position::BeforeHost..Position::AfterPath]);
        let mut request = Request::new(self.body.clone());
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

fn add_defaults(headers: &mut HeaderMap) {
    headers.entry(header::USER_AGENT).or_insert(HeaderValue::from_static(USER_AGENT));
    // Part of a gzip stream cannot be decoded.
    if !headers.contains_key(header::RANGE) {
        headers.entry(header::ACCEPT_ENCODING).or_insert(HeaderValue::from_static("gzip"));
    }
}

/// What the schema cannot say: `bearer` takes only a secret, and some inputs never take one.
fn check_secret_placement(request: &TaskRequest) -> Result<(), TaskError> {
    request.inputs.iter().try_for_each(|(name, input)| match (name.as_str(), input) {
        ("bearer", Input::Secret(_)) => Ok(()),
        ("bearer", _) => Err(invalid_input(
            "bearer must be a secret reference, so that the token is never stored; write `${secret('scheme:name')}`",
        )),
        ("url", Input::Secret(_)) | ("headers" | "query" | "json" | "form" | "multipart", _) => Ok(()),
        _ => input.secrets().first().map_or(Ok(()), |reference| Err(misplaced_secret(name, reference))),
    })
}

pub(super) fn misplaced_secret(input: &str, reference: &SecretRef) -> TaskError {
    invalid_input(format!(
        "{input} cannot hold the secret {reference}; put it in url, bearer, headers, query, json, form or multipart"
    ))
}

fn basic_credentials(url: &Url) -> Option<HeaderValue> {
    let credentials = format!("{}:{}", url.username(), url.password().unwrap_or_default());
    let encoded = STANDARD.encode(percent_decode_str(&credentials).collect::<Vec<_>>());
    format!("Basic {encoded}").try_into().ok().filter(|_| credentials != ":")
}

/// The URL with the `query` input added, and its query as it is sent.
async fn url(attempt: &Attempt<'_>) -> Result<(Url, Option<String>), TaskError> {
    let inputs = &attempt.request().inputs;
    let (mut url, mut query) = match inputs.get("url") {
        Some(Input::Secret(reference)) => {
            let secret = attempt.secret(reference, "url reference").await?;
            let parsed = parse_url(secret.expose().trim()).ok();
            let (url, query) = parsed.filter(|(url, _)| matches!(url.scheme(), "http" | "https")).ok_or_else(|| {
                invalid_input(format!("the secret {reference} is not a URL; it must hold https://host/path"))
            })?;
            secret_url::scrub_parts(&url, attempt);
            (url, query)
        }
        _ => parse_url(text(attempt.request(), "url"))?,
    };
    if let Some(input) = inputs.get("query")
        && let Value::Map(fields) = attempt.reveal(input).await?
        && let added = url_encoded("query", &fields)?
        && !added.is_empty()
    {
        let written = query.unwrap_or_default();
        let separator = if written.is_empty() || written.ends_with('&') { "" } else { "&" };
        query = Some(format!("{written}{separator}{added}"));
        url.set_query(query.as_deref());
    }
    Ok((url, query))
}

fn parse_url(given: &str) -> Result<(Url, Option<String>), TaskError> {
    // The parser would drop a line break and send the request somewhere that was not written.
    if given.contains(char::is_control) {
        return Err(invalid_input("url holds a control character, such as a line break; remove it"));
    }
    let url = Url::parse(given)
        .map_err(|error| invalid_input(format!("url is invalid ({error}); write it as https://host/path")))?;
    Ok((url, written_query(given)))
}

async fn headers(attempt: &Attempt<'_>, url: &Url) -> Result<HeaderMap, TaskError> {
    let mut headers = HeaderMap::new();
    let Some(input) = attempt.request().inputs.get("headers") else { return Ok(headers) };
    let written = attempt.reveal(input).await?;
    if written.as_map().is_some_and(|written| written.len() > MAX_HEADERS) {
        return Err(invalid_input(format!("headers has more than {MAX_HEADERS} entries; send fewer")));
    }
    let is_secret = |key: &str| match input {
        Input::Map(entries) => entries.iter().any(|(name, entry)| name == key && matches!(entry, Input::Secret(_))),
        _ => false,
    };
    for (key, value) in written.as_map().into_iter().flat_map(Map::in_written_order) {
        let key = key.as_str().unwrap_or_default();
        let name = HeaderName::try_from(key)
            .map_err(|_| invalid_input(format!("{key:?} is not a header name; use letters, digits and `-`")))?;
        let mut value = header_value(&format!("header {key:?}"), value.as_str().unwrap_or_default())?;
        value.set_sensitive(is_secret(key));
        if name == header::HOST {
            check_host(&value, url)?;
        } else if name == header::ACCEPT_ENCODING {
            headers.append(name, body::decodable(value));
        } else if !DERIVED_HEADERS.contains(&name) {
            headers.append(name, value);
        }
    }
    Ok(headers)
}

/// Validation refuses a written `Host`. A computed one passes only if it is what the URL sends anyway: another would
/// name a host that the egress policy did not judge.
fn check_host(value: &HeaderValue, url: &Url) -> Result<(), TaskError> {
    if value.as_bytes().eq_ignore_ascii_case(url[Position::BeforeHost..Position::AfterPort].as_bytes()) {
        return Ok(());
    }
    Err(invalid_input("headers cannot set Host, which comes from the url; remove it, and put that host in the url"))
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
