//! What a failed call means for its step.

use std::error::Error;

use flowstate_engine::ErrorKind;
use flowstate_tasks::describe;
use rmcp::ServiceError;
use rmcp::model::ErrorCode;
use rmcp::transport::streamable_http_client::StreamableHttpError;

/// The kind of a failure, unless the tool may have acted; and its cause.
pub(super) type Fault = (Option<ErrorKind>, String);

const REFUSED: [ErrorCode; 4] =
    [ErrorCode::INVALID_PARAMS, ErrorCode::INVALID_REQUEST, ErrorCode::METHOD_NOT_FOUND, ErrorCode::PARSE_ERROR];

pub(super) fn of_call(error: &ServiceError) -> Fault {
    match error {
        ServiceError::McpError(error) => {
            let kind = REFUSED.contains(&error.code).then_some(ErrorKind::InvalidInput);
            (kind, format!("error {}: {}", error.code.0, error.message))
        }
        ServiceError::ResponseTooLarge { max_line_length } => too_large(*max_line_length),
        ServiceError::TransportSend(error) => of_transport(&*error.error),
        ServiceError::TransportClosed => closed(),
        other => (None, describe(other)),
    }
}

pub(super) fn closed() -> Fault {
    (None, "the server went away".into())
}

/// No cause quotes the URL, which may hold a key.
pub(super) fn of_transport(error: &(dyn Error + 'static)) -> Fault {
    match error.downcast_ref::<StreamableHttpError<reqwest::Error>>() {
        Some(StreamableHttpError::Client(error)) => {
            let cause = error.source().map_or_else(|| "the request failed".into(), describe);
            (error.is_connect().then_some(ErrorKind::Upstream), cause)
        }
        Some(StreamableHttpError::AuthRequired(_) | StreamableHttpError::InsufficientScope(_)) => of_status(401),
        Some(StreamableHttpError::HttpStatus(error)) => of_status(error.status),
        // rmcp gives most statuses only as text.
        Some(StreamableHttpError::UnexpectedServerResponse(text)) => {
            let status = text.strip_prefix("HTTP ").and_then(|rest| rest.get(..3)?.parse().ok());
            status.map_or_else(|| (None, text.to_string()), of_status)
        }
        Some(StreamableHttpError::SessionExpired) => (Some(ErrorKind::Upstream), "the server forgot us".into()),
        Some(StreamableHttpError::ResponseBodyTooLarge { max_size }) => too_large(*max_size),
        _ => (None, describe(error)),
    }
}

fn of_status(status: u16) -> Fault {
    let (kind, remedy) = match status {
        401 | 403 => {
            return (Some(ErrorKind::PolicyDenied), "the server refused our credentials; check its `headers`".into());
        }
        408 | 429 => (Some(ErrorKind::Upstream), ""),
        300..400 | 404 | 405 => (Some(ErrorKind::InvalidInput), "; check its `url`"),
        ..500 => (Some(ErrorKind::InvalidInput), ""),
        _ => (None, ""),
    };
    (kind, format!("the server answered with status {status}{remedy}"))
}

fn too_large(limit: usize) -> Fault {
    (Some(ErrorKind::LimitExceeded), format!("the answer is over the limit of {limit} bytes; ask for less"))
}
