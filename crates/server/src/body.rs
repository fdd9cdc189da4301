//! Reading a request's body, within a size and a time.

use std::time::Duration;

use axum::body::{Body, Bytes, HttpBody};
use flowstate_api::{Code, Status};
use flowstate_cel::format_duration;
use http::StatusCode;
use http::request::Parts;
use http_body_util::BodyExt;
use tokio::time::{Instant, timeout_at};

use crate::{HttpRefusal, Limits};

/// The whole body, unless it is over `limit` bytes (413), too slow for the listener's [`Limits`] (408) or broken (400).
pub(crate) async fn read_body(head: &Parts, mut body: Body, limit: usize) -> Result<Bytes, HttpRefusal> {
    let Limits { body_time, body_pause, .. } = head.extensions.get().copied().unwrap_or_default();
    let deadline = Instant::now() + body_time;
    let mut bytes = Vec::new();
    loop {
        if body.size_hint().lower().saturating_add(bytes.len() as u64) > limit as u64 {
            return Err(too_large(limit));
        }
        match timeout_at(deadline.min(Instant::now() + body_pause), body.frame()).await {
            Ok(None) => return Ok(bytes.into()),
            Ok(Some(Ok(frame))) => bytes.extend_from_slice(&frame.into_data().unwrap_or_default()),
            Ok(Some(Err(_))) => {
                let status =
                    Status::new(Code::InvalidArgument, "the body was cut short or is badly framed; send it again");
                return Err(HttpRefusal::new("unreadable", StatusCode::BAD_REQUEST, status));
            }
            Err(_) => return Err(too_slow(body_time, body_pause)),
        }
    }
}

fn too_large(limit: usize) -> HttpRefusal {
    let message = format!("the request is over the limit of {limit} bytes; send a reference to large data instead");
    HttpRefusal::new("too_large", StatusCode::PAYLOAD_TOO_LARGE, Status::new(Code::ResourceExhausted, message))
}

fn too_slow(time: Duration, pause: Duration) -> HttpRefusal {
    let message = format!(
        "the body came too slowly; send it within {}, with no pause over {}",
        format_duration(time),
        format_duration(pause)
    );
    HttpRefusal::new("too_slow", StatusCode::REQUEST_TIMEOUT, Status::new(Code::DeadlineExceeded, message))
}
