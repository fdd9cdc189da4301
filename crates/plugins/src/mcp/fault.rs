//! What a failed call means for its step.

use std::error::Error;
use std::time::Duration;

use flowstate_engine::ErrorKind;
use flowstate_tasks::describe;
use rmcp::ServiceError;
use rmcp::model::ErrorCode;
use rmcp::transport::streamable_http_client::{HttpStatusError, StreamableHttpError};

use super::http::{EVENT_TOO_LARGE, asked_delay};
use super::link::MAX_MESSAGE_BYTES;

pub(super) struct Fault {
    /// None if the tool may have acted.
    pub(super) kind: Option<ErrorKind>,
    pub(super) cause: String,
    pub(super) retry_after: Option<Duration>,
}

impl Fault {
    fn new(kind: Option<ErrorKind>, cause: impl Into<String>) -> Self {
        Self { kind, cause: cause.into(), retry_after: None }
    }
}

pub(super) const REFUSED: [ErrorCode; 4] =
    [ErrorCode::INVALID_PARAMS, ErrorCode::INVALID_REQUEST, ErrorCode::METHOD_NOT_FOUND, ErrorCode::PARSE_ERROR];

pub(super) fn of_call(error: &ServiceError) -> Fault {
    match error {
        ServiceError::McpError(error) if error.code == EVENT_TOO_LARGE => too_large(MAX_MESSAGE_BYTES),
        ServiceError::McpError(error) => {
            let kind = REFUSED.contains(&error.code).then_some(ErrorKind::InvalidInput);
            Fault::new(kind, format!("error {}: {}", error.code.0, error.message))
        }
        ServiceError::ResponseTooLarge { max_line_length } => too_large(*max_line_length),
        ServiceError::TransportSend(error) => of_transport(&*error.error),
        ServiceError::TransportClosed => closed(),
        other => Fault::new(None, describe(other)),
    }
}

pub(super) fn closed() -> Fault {
    Fault::new(None, "the server went away")
}

/// No cause quotes the URL, which may hold a key.
pub(super) fn of_transport(error: &(dyn Error + 'static)) -> Fault {
    match error.downcast_ref::<StreamableHttpError<reqwest::Error>>() {
        Some(StreamableHttpError::Client(error)) => {
            let cause = error.source().map_or_else(|| "the request failed".into(), describe);
            Fault::new(error.is_connect().then_some(ErrorKind::Upstream), cause)
        }
        Some(StreamableHttpError::AuthRequired(_) | StreamableHttpError::InsufficientScope(_)) => refused_credentials(),
        Some(StreamableHttpError::HttpStatus(status)) => of_status(status),
        Some(StreamableHttpError::SessionExpired) => Fault::new(Some(ErrorKind::Upstream), "the server forgot us"),
        Some(StreamableHttpError::ResponseBodyTooLarge { max_size }) => too_large(*max_size),
        _ => Fault::new(None, describe(error)),
    }
}

fn of_status(status: &HttpStatusError) -> Fault {
    let delay = asked_delay(status);
    let (kind, remedy) = match status.status {
        403 | 429 if status.status == 429 || delay.is_some() => (Some(ErrorKind::RateLimited), ""),
        _ if delay.is_some() => (Some(ErrorKind::Upstream), ""),
        401 | 403 => return refused_credentials(),
        408 => (Some(ErrorKind::Upstream), ""),
        300..400 | 404 | 405 => (Some(ErrorKind::InvalidInput), "; check its `url`"),
        ..500 => (Some(ErrorKind::InvalidInput), ""),
        _ => (None, ""),
    };
    let cause = format!("the server answered with status {}{remedy}", status.status);
    Fault { kind, cause, retry_after: delay.filter(|delay| !delay.is_zero()) }
}

fn refused_credentials() -> Fault {
    let cause = "the server refused our credentials; check its `headers`, or sign in with `flow tools add NAME URL`";
    Fault::new(Some(ErrorKind::PolicyDenied), cause)
}

fn too_large(limit: usize) -> Fault {
    Fault::new(Some(ErrorKind::LimitExceeded), format!("the answer is over the limit of {limit} bytes; ask for less"))
}
