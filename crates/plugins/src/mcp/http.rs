//! The HTTP requests of rmcp's streamable transport.
//!
//! rmcp's own client rounds long integers, loses `Retry-After` on some statuses, and renews a session only after a 404.

use std::collections::{HashMap, HashSet};
use std::io;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, SystemTime};

use flowstate_tasks::parse_retry_after;
use futures_util::stream::{self, BoxStream};
use futures_util::{StreamExt, TryStreamExt};
use http::header::{ACCEPT, CONTENT_TYPE, RETRY_AFTER};
use http::{HeaderName, HeaderValue, StatusCode};
use reqwest::Response;
use rmcp::ErrorData;
use rmcp::model::{ClientJsonRpcMessage, ClientRequest, ErrorCode, JsonRpcMessage, RequestId, ServerJsonRpcMessage};
use rmcp::transport::common::http_header::{EVENT_STREAM_MIME_TYPE, HEADER_SESSION_ID, JSON_MIME_TYPE};
use rmcp::transport::streamable_http_client::{
    HttpStatusError, SseError, StreamableHttpClient, StreamableHttpError, StreamableHttpPostResponse,
};
use serde_json::{Value as Json, json};
use sse_stream::{Sse, SseStream};

use super::SignIn;
use super::link::MAX_MESSAGE_BYTES;
use super::repair::repaired;

/// The code of the error that stands in for an event over [`MAX_MESSAGE_BYTES`].
pub(super) const EVENT_TOO_LARGE: ErrorCode = ErrorCode(-31413);

/// How often a request of the handshake is sent again after `Retry-After`, and the longest wait for that.
const MAX_START_RETRIES: usize = 3;
const MAX_START_DELAY: Duration = Duration::from_secs(30);

type Error = StreamableHttpError<reqwest::Error>;
type Headers = HashMap<HeaderName, HeaderValue>;
type Events = BoxStream<'static, Result<Sse, SseError>>;

#[derive(Clone)]
pub(super) struct HttpClient {
    http: reqwest::Client,
    sign_in: Option<Arc<SignIn>>,
    /// The requests that got a 400, and are about to be sent again in a new session.
    renewing: Arc<Mutex<HashSet<RequestId>>>,
}

impl HttpClient {
    pub(super) fn new(http: reqwest::Client, sign_in: Option<Arc<SignIn>>) -> Self {
        Self { http, sign_in, renewing: Arc::default() }
    }

    /// The access token, if a person has signed in. `refused` is one that the server has just turned down.
    async fn token(&self, refused: Option<&str>) -> Result<Option<String>, Error> {
        let Some(sign_in) = &self.sign_in else { return Ok(None) };
        // As a 503, so that a token service that is down counts as a passing failure before anything was sent.
        sign_in.token(refused).await.map_err(|_| HttpStatusError::new(503, Some("5".into())).into())
    }

    fn renewing(&self) -> MutexGuard<'_, HashSet<RequestId>> {
        self.renewing.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// A tool call is sent once, because its step does the waiting. Any other request waits out a `Retry-After` here.
    async fn send(
        &self,
        uri: &str,
        message: &ClientJsonRpcMessage,
        session: Option<&str>,
        headers: Headers,
    ) -> Result<Response, Error> {
        let mut retries = if is_call(message) { 0 } else { MAX_START_RETRIES };
        let mut token = self.token(None).await?;
        let mut may_refresh = token.is_some();
        loop {
            let mut request = self.http.post(uri).headers(headers.clone().into_iter().collect());
            if let Some(token) = &token {
                request = request.bearer_auth(token);
            }
            if let Some(session) = session {
                request = request.header(HEADER_SESSION_ID, session);
            }
            let request = request.header(ACCEPT, format!("{JSON_MIME_TYPE}, {EVENT_STREAM_MIME_TYPE}"));
            let response = request.json(message).send().await?;
            if response.status() == StatusCode::UNAUTHORIZED && std::mem::take(&mut may_refresh) {
                token = self.token(token.as_deref()).await?;
                continue;
            }
            match asked_delay(&status_of(&response)) {
                Some(delay) if retries > 0 && delay <= MAX_START_DELAY => tokio::time::sleep(delay).await,
                _ => return Ok(response),
            }
            retries -= 1;
        }
    }

    /// What a status other than 2xx means. `may_renew` holds for a request's first try in a session.
    async fn refusal(
        &self,
        response: Response,
        id: Option<RequestId>,
        is_call: bool,
        may_renew: bool,
    ) -> Result<StreamableHttpPostResponse, Error> {
        let status = status_of(&response);
        if matches!(status.status, 401 | 403 | 408 | 429) || asked_delay(&status).is_some() {
            return Err(status.into());
        }
        let body = body_of(response).await.unwrap_or_default();
        let mut body: Json = serde_json::from_slice(&body).unwrap_or_default();
        let error = body.get_mut("error").and_then(|error| serde_json::from_value::<ErrorData>(error.take()).ok());
        if status.status == 400 && may_renew && !error.as_ref().is_some_and(is_about_the_request) {
            self.renewing().extend(id);
            return Err(Error::SessionExpired);
        }
        // A 4xx says that the tool did not act, whatever the error's own code.
        let error = error.map(|error| match status.status {
            400..500 if is_call && !super::fault::REFUSED.contains(&error.code) => {
                ErrorData { code: ErrorCode::INVALID_REQUEST, ..error }
            }
            _ => error,
        });
        match error {
            // Many servers leave the id out, and rmcp would then wait for ever.
            Some(error) if id.is_some() => Ok(StreamableHttpPostResponse::Json(JsonRpcMessage::error(error, id), None)),
            _ => Err(status.into()),
        }
    }
}

impl StreamableHttpClient for HttpClient {
    type Error = reqwest::Error;

    async fn post_message(
        &self,
        uri: Arc<str>,
        message: ClientJsonRpcMessage,
        session: Option<Arc<str>>,
        _: Option<String>,
        headers: Headers,
    ) -> Result<StreamableHttpPostResponse, Error> {
        let id = if let JsonRpcMessage::Request(request) = &message { Some(request.id.clone()) } else { None };
        let is_repeated = id.as_ref().is_some_and(|id| self.renewing().remove(id));
        let response = self.send(&uri, &message, session.as_deref(), headers).await?;
        let status = response.status();
        if status == StatusCode::NOT_FOUND && session.is_some() {
            return Err(Error::SessionExpired);
        }
        if !status.is_success() {
            let may_renew = session.is_some() && id.is_some() && !is_repeated;
            return self.refusal(response, id, is_call(&message), may_renew).await;
        }
        let Some(id) = id.filter(|_| !matches!(status, StatusCode::ACCEPTED | StatusCode::NO_CONTENT)) else {
            return Ok(StreamableHttpPostResponse::Accepted);
        };
        let session = header(&response, HEADER_SESSION_ID);
        let content_type = header(&response, CONTENT_TYPE.as_str());
        let media_type = content_type.as_deref().and_then(|written| written.split(';').next()).unwrap_or_default();
        match &*media_type.trim().to_ascii_lowercase() {
            EVENT_STREAM_MIME_TYPE => Ok(StreamableHttpPostResponse::Sse(events(response, id), session)),
            JSON_MIME_TYPE => {
                let answer: ServerJsonRpcMessage = serde_json::from_slice(&repaired(&body_of(response).await?))?;
                Ok(StreamableHttpPostResponse::Json(answer, session))
            }
            _ => Err(Error::UnexpectedContentType(content_type)),
        }
    }

    async fn delete_session(
        &self,
        uri: Arc<str>,
        session: Arc<str>,
        token: Option<String>,
        headers: Headers,
    ) -> Result<(), Error> {
        self.http.delete_session(uri, session, self.token(None).await?.or(token), headers).await
    }

    async fn get_stream(
        &self,
        uri: Arc<str>,
        session: Option<Arc<str>>,
        last_event: Option<String>,
        token: Option<String>,
        headers: Headers,
    ) -> Result<Events, Error> {
        let token = self.token(None).await?.or(token);
        let opening =
            self.http.get_stream_with_max_sse_event_size(uri, session, last_event, token, headers, MAX_MESSAGE_BYTES);
        Ok(opening.await?.map_ok(repaired_event).boxed())
    }
}

/// The wait that a refusal asks for with `Retry-After`.
pub(super) fn asked_delay(status: &HttpStatusError) -> Option<Duration> {
    let written = status.retry_after.as_deref().filter(|_| matches!(status.status, 403 | 408 | 429 | 503))?;
    parse_retry_after(written.trim(), SystemTime::now().into())
}

/// A new session would not mend such an error, and would lose what the server remembers of this one.
fn is_about_the_request(error: &ErrorData) -> bool {
    [ErrorCode::INVALID_PARAMS, ErrorCode::METHOD_NOT_FOUND].contains(&error.code)
        && !error.message.to_lowercase().contains("session")
}

fn is_call(message: &ClientJsonRpcMessage) -> bool {
    matches!(message, JsonRpcMessage::Request(it) if matches!(it.request, ClientRequest::CallToolRequest(_)))
}

fn header(response: &Response, name: &str) -> Option<String> {
    Some(response.headers().get(name)?.to_str().ok()?.into())
}

fn status_of(response: &Response) -> HttpStatusError {
    HttpStatusError::new(response.status().as_u16(), header(response, RETRY_AFTER.as_str()))
}

async fn body_of(mut response: Response) -> Result<Vec<u8>, Error> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        body.extend(chunk);
        if body.len() > MAX_MESSAGE_BYTES {
            return Err(Error::ResponseBodyTooLarge { max_size: MAX_MESSAGE_BYTES });
        }
    }
    Ok(body)
}

/// The events that answer the request `id`. One that is too large ends them with an error for that request.
fn events(response: Response, id: RequestId) -> Events {
    let since_last_event = Arc::new(AtomicUsize::new(0));
    let counted = since_last_event.clone();
    let bytes = response.bytes_stream().map(move |chunk| {
        let chunk = chunk.map_err(|error| io::Error::other(error.without_url()))?;
        if counted.fetch_add(chunk.len(), Ordering::Relaxed) + chunk.len() > MAX_MESSAGE_BYTES {
            return Err(io::Error::from(io::ErrorKind::FileTooLarge));
        }
        Ok(chunk)
    });
    let start = Some((SseStream::from_bytes_stream(bytes).boxed(), since_last_event, id));
    let events = stream::unfold(start, async |state| {
        let (mut events, since_last_event, id) = state?;
        let event = events.next().await?;
        if since_last_event.swap(0, Ordering::Relaxed) > MAX_MESSAGE_BYTES {
            let error = json!({"jsonrpc": "2.0", "id": id, "error": {"code": EVENT_TOO_LARGE.0, "message": ""}});
            return Some((Ok(Sse::default().data(error.to_string())), None));
        }
        Some((event.map(repaired_event), Some((events, since_last_event, id))))
    });
    events.boxed()
}

fn repaired_event(event: Sse) -> Sse {
    Sse { data: event.data.map(|data| String::from_utf8_lossy(&repaired(data.as_bytes())).into_owned()), ..event }
}
