//! Turning a request away before it reaches the service: the answer, the audit line and the count.

use std::net::SocketAddr;

use axum::body::Body;
use axum::response::Response;
use connectrpc::{ConnectError, ErrorCode};
use flowstate_api::{Code, Status};
use flowstate_backend::AuditLine;
use flowstate_service::Caller;
use http::request::Parts;
use http::{HeaderName, HeaderValue, StatusCode, header};

use crate::listener::Peer;
use crate::telemetry::METRICS;

/// Why a request is not served.
#[derive(Debug)]
pub struct HttpRefusal {
    reason: &'static str,
    http: StatusCode,
    status: Status,
    /// What only the operator is told.
    detail: Option<String>,
    header: Option<Box<(HeaderName, HeaderValue)>>,
}

impl HttpRefusal {
    /// A refusal that tells the caller `status`. `reason` is one word for logs and metrics.
    pub(crate) fn new(reason: &'static str, http: StatusCode, status: Status) -> Self {
        Self { reason, http, status, detail: None, header: None }
    }

    /// For a request that may be repeated once others have finished.
    pub(crate) fn busy(cause: impl std::fmt::Display) -> Self {
        let status = Status::new(Code::Unavailable, format!("{cause}, which is the limit; try again in a second"));
        Self::new("busy", StatusCode::SERVICE_UNAVAILABLE, status).with_header(header::RETRY_AFTER, 1.into())
    }

    pub(crate) fn internal() -> Self {
        Self::new("internal", StatusCode::INTERNAL_SERVER_ERROR, internal_error())
    }

    pub(crate) fn wrong_method(allowed: &'static str) -> Self {
        let status = Status::new(Code::Unimplemented, format!("this path takes only {allowed}"));
        Self::new("method", StatusCode::METHOD_NOT_ALLOWED, status)
            .with_header(header::ALLOW, HeaderValue::from_static(allowed))
    }

    /// Logs `detail` in place of what the caller is told.
    pub(crate) fn with_detail(self, detail: impl Into<String>) -> Self {
        Self { detail: Some(detail.into()), ..self }
    }

    /// Sends a header with it.
    pub(crate) fn with_header(self, name: HeaderName, value: HeaderValue) -> Self {
        Self { header: Some(Box::new((name, value))), ..self }
    }

    /// Audits it, and words it in the protocol of `request`: as gRPC, or else as JSON with `code` and `message`.
    pub fn answer(self, request: &Parts) -> Response {
        let Self { reason, http, status, detail, header } = self;
        note_refusal(request, reason, detail.as_ref().unwrap_or(&status.message));
        let error = connect_error(status).with_http_status(http);
        let mut response = error.into_http_response(&request.headers).map(Body::new);
        response.headers_mut().extend(header.map(|header| *header));
        response
    }
}

pub(crate) fn note_refusal(request: &Parts, reason: &'static str, detail: &str) {
    METRICS.count_refusal(reason);
    let line = AuditLine {
        path: request.uri.path().into(),
        peer: request.extensions.get().map(|Peer(address)| address.to_string()).unwrap_or_default(),
        ..refusal_line(reason, detail)
    };
    match request.extensions.get::<Caller>() {
        Some(caller) => line.by(&caller.identity).write(),
        None => line.write(),
    }
}

pub(crate) fn refusal_line(reason: &str, detail: &str) -> AuditLine {
    AuditLine { reason: reason.into(), detail: detail.into(), ..AuditLine::new("refusal") }
}

/// Audits a connection that was closed unread.
pub(crate) fn note_turned_away(peer: SocketAddr) {
    METRICS.count_refusal("busy");
    let line = refusal_line("busy", "every connection that the server allows is at work");
    AuditLine { peer: peer.to_string(), ..line }.write();
}

pub(crate) fn internal_error() -> Status {
    Status::new(Code::Internal, "the server hit an internal error; its log has the cause, please report it")
}

pub(crate) fn connect_error(Status { code, message }: Status) -> ConnectError {
    ConnectError::new(code.to_string().parse().unwrap_or(ErrorCode::Unknown), message)
}
