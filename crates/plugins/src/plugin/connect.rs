//! Calling a plugin: Connect over HTTP/1.1, in binary protobuf.
//!
//! Each call has a connection of its own. So a failure to connect is known to have sent nothing, and dropping a call
//! closes its connection, which is how the plugin learns to stop.

use std::path::PathBuf;
use std::time::Duration;
use std::{fmt, io};

use connectrpc::envelope::Envelope;
use connectrpc::{ConnectError, ErrorCode};
use flowstate_api::pb::{Message, MessageName};
use flowstate_api::wire;
use http::header::{CONTENT_LENGTH, CONTENT_TYPE, HOST};
use http::{Request, Response, StatusCode};
use http_body_util::{BodyExt, Full, LengthLimitError, Limited};
use hyper::body::{Bytes, Incoming};
use hyper_util::rt::TokioIo;
use tokio_util::bytes::BytesMut;
use tokio_util::task::AbortOnDropHandle;

use crate::child::Relay;
use crate::platform::{self, Socket};

/// In each direction.
const MAX_MESSAGE_BYTES: usize = 64 << 20;
/// How long to leave a plugin whose queue of connections is full.
const BUSY_PAUSE: Duration = Duration::from_millis(5);

const UNARY: &str = "application/proto";
const STREAMING: &str = "application/connect+proto";

/// How to reach one process of a plugin.
#[derive(Clone)]
pub(super) struct Endpoint {
    pub(super) socket: PathBuf,
    pub(super) token: String,
    pub(super) relay: Relay,
}

/// Why a call has no answer.
#[derive(Debug)]
pub(super) enum CallError {
    /// Nothing was sent.
    Down(String),
    /// The plugin answered with an error.
    Refused(Box<ConnectError>),
    /// The request is over the limit, and was not sent.
    RequestTooLarge,
    /// The answer is over the limit.
    AnswerTooLarge,
    /// The request may have arrived, and what came back, if anything, is not an answer.
    Broken(String),
}

impl fmt::Display for CallError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Down(why) | Self::Broken(why) => f.write_str(why),
            Self::Refused(error) => write!(f, "{}: {}", error.code.as_str(), error.message.as_deref().unwrap_or("")),
            Self::RequestTooLarge => write!(f, "the request is over the limit of {MAX_MESSAGE_BYTES} bytes"),
            Self::AnswerTooLarge => write!(f, "the answer is over the limit of {MAX_MESSAGE_BYTES} bytes"),
        }
    }
}

impl Endpoint {
    pub(super) async fn connect(&self) -> Result<Connection<'_>, CallError> {
        loop {
            match platform::connect(&self.socket).await {
                Ok(stream) => return Ok(Connection { token: &self.token, stream }),
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => tokio::time::sleep(BUSY_PAUSE).await,
                Err(error) => return Err(CallError::Down(format!("it is not listening: {error}"))),
            }
        }
    }

    /// A unary call that has no effect, and so can be given up after `limit`.
    pub(super) async fn ask<A>(&self, method: &str, request: &impl Message, limit: Duration) -> Result<A, CallError>
    where
        A: Message + MessageName,
    {
        let call = tokio::time::timeout(limit, async { self.connect().await?.unary(method, request).await });
        call.await.unwrap_or_else(|_| Err(CallError::Broken(format!("it did not answer within {limit:?}"))))
    }
}

/// A connection on which nothing has been sent.
pub(super) struct Connection<'a> {
    token: &'a str,
    stream: Socket,
}

impl Connection<'_> {
    pub(super) async fn unary<A: Message + MessageName>(
        self,
        method: &str,
        request: &impl Message,
    ) -> Result<A, CallError> {
        let Answers { body, _connection, .. } = self.send(method, UNARY, encode(request)?).await?;
        decode(&read_whole(body).await?)
    }

    pub(super) async fn stream(self, method: &str, request: &impl Message) -> Result<Answers, CallError> {
        self.send(method, STREAMING, Envelope::data(encode(request)?).encode()).await
    }

    async fn send(self, method: &str, content_type: &str, body: Bytes) -> Result<Answers, CallError> {
        let (mut sender, connection) =
            hyper::client::conn::http1::handshake(TokioIo::new(self.stream)).await.map_err(lost)?;
        let _connection = AbortOnDropHandle::new(tokio::spawn(async { drop(connection.await) }));
        let request = Request::post(format!("/flowstate.plugin.v1.{method}"))
            .header(HOST, "plugin")
            .header(CONTENT_TYPE, content_type)
            // hyper leaves it out for an empty body, and simple servers count on it.
            .header(CONTENT_LENGTH, body.len())
            .header("connect-protocol-version", "1")
            .header("flowstate-plugin-token", self.token)
            .body(Full::new(body))
            .map_err(lost)?;
        let response = sender.send_request(request).await.map_err(lost)?;
        Ok(Answers { body: accepted(response, content_type).await?, unread: BytesMut::new(), _connection })
    }
}

/// The messages of a stream.
pub(super) struct Answers {
    body: Incoming,
    unread: BytesMut,
    _connection: AbortOnDropHandle<()>,
}

impl Answers {
    /// The next message and its size. There is none once the stream has ended without an error.
    pub(super) async fn next<A: Message + MessageName>(&mut self) -> Result<Option<(A, usize)>, CallError> {
        loop {
            let envelope = Envelope::decode_with_limit(&mut self.unread, MAX_MESSAGE_BYTES);
            match envelope.map_err(|_| CallError::AnswerTooLarge)? {
                Some(envelope) if envelope.is_end_stream() => return end_of_stream(&envelope.data).map(|()| None),
                Some(envelope) => return Ok(Some((decode(&envelope.data)?, envelope.data.len()))),
                None => {
                    let frame = self.body.frame().await.ok_or_else(|| lost("the stream was cut short"))?;
                    self.unread.extend_from_slice(&frame.map_err(lost)?.into_data().unwrap_or_default());
                }
            }
        }
    }
}

fn end_of_stream(json: &[u8]) -> Result<(), CallError> {
    let mut end: serde_json::Map<_, _> = serde_json::from_slice(json).map_err(garbled)?;
    match serde_json::from_value(end.remove("error").unwrap_or_default()).map_err(garbled)? {
        Some(error) => Err(CallError::Refused(error)),
        None => Ok(()),
    }
}

async fn accepted(response: Response<Incoming>, content_type: &str) -> Result<Incoming, CallError> {
    let (head, body) = response.into_parts();
    if head.status != StatusCode::OK {
        let error = serde_json::from_slice(&read_whole(body).await?);
        return Err(CallError::Refused(error.unwrap_or_else(|_| bare_failure(head.status).into())));
    }
    match head.headers.get(CONTENT_TYPE) {
        Some(given) if given.as_bytes().starts_with(content_type.as_bytes()) => Ok(body),
        _ => Err(garbled(format_args!("its Content-Type is not {content_type}"))),
    }
}

/// Connect's reading of an HTTP status that comes without an error of its own.
fn bare_failure(status: StatusCode) -> ConnectError {
    let code = match status.as_u16() {
        400 => ErrorCode::Internal,
        401 => ErrorCode::Unauthenticated,
        403 => ErrorCode::PermissionDenied,
        404 => ErrorCode::Unimplemented,
        429 | 502..=504 => ErrorCode::Unavailable,
        _ => ErrorCode::Unknown,
    };
    ConnectError::new(code, format!("HTTP status {status}"))
}

async fn read_whole(body: Incoming) -> Result<Bytes, CallError> {
    match Limited::new(body, MAX_MESSAGE_BYTES).collect().await {
        Ok(collected) => Ok(collected.to_bytes()),
        Err(error) if error.is::<LengthLimitError>() => Err(CallError::AnswerTooLarge),
        Err(error) => Err(lost(error)),
    }
}

fn encode(request: &impl Message) -> Result<Bytes, CallError> {
    let bytes = request.encode_to_vec();
    if bytes.len() > MAX_MESSAGE_BYTES { Err(CallError::RequestTooLarge) } else { Ok(bytes.into()) }
}

fn decode<A: Message + MessageName>(bytes: &[u8]) -> Result<A, CallError> {
    wire::decode(bytes).map_err(garbled)
}

fn lost(error: impl fmt::Display) -> CallError {
    CallError::Broken(format!("the connection ended before its answer: {error}"))
}

fn garbled(fault: impl fmt::Display) -> CallError {
    CallError::Broken(format!("its answer cannot be read: {fault}"))
}

#[cfg(all(test, unix))]
mod tests {
    use std::sync::Arc;

    use flowstate_api::pb::plugin::{HealthRequest, HealthResponse};
    use tokio::io::{AsyncBufReadExt, BufReader};
    use tokio::net::UnixListener;

    use super::*;

    #[tokio::test]
    async fn an_empty_request_states_its_length() {
        let folder = tempfile::tempdir().unwrap();
        let endpoint =
            Endpoint { socket: folder.path().join("s"), token: "t".into(), relay: Relay::new(Arc::new(drop)) };
        let listener = UnixListener::bind(&endpoint.socket).unwrap();
        let hear = async {
            let mut lines = BufReader::new(listener.accept().await.unwrap().0).lines();
            let mut head = Vec::new();
            while let Some(line) = lines.next_line().await.unwrap().filter(|line| !line.is_empty()) {
                head.push(line);
            }
            head
        };
        let ask = endpoint.ask::<HealthResponse>("PluginService/Health", &HealthRequest {}, Duration::from_secs(100));
        assert!(tokio::join!(hear, ask).0.contains(&"content-length: 0".into()));
    }
}
