//! What a response's status says about the request: whether it took effect, and whether to try again.

use std::time::Duration;

use flowstate_cel::Timestamp;
use flowstate_engine::{ErrorKind, SideEffect, TaskRequest};

use super::{is_repeatable, is_write};

/// A cap on `Retry-After`. It is far above the engine's `MAX_RETRY_AFTER`, so the engine still refuses the delay.
const LONGEST_RETRY_AFTER_SECONDS: f64 = 1e9;

/// Which request of a chain of redirects a response answers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Hop {
    /// The request that the step wrote.
    First,
    /// The same request at another URL. What the earlier servers did with it is unknown.
    Redirected,
    /// The GET that fetches the result of a write that was answered with 303.
    ResultOfWrite,
}

#[derive(Clone, Copy)]
pub(super) struct Status {
    pub(super) code: u16,
    /// What `Retry-After` asks for, if the response has one that can be read.
    retry_after: Option<Duration>,
    pub(super) hop: Hop,
}

impl Status {
    /// A date in `retry_after` counts from `now`.
    pub(super) fn new(code: u16, retry_after: Option<&str>, hop: Hop, now: Timestamp) -> Self {
        Self { code, retry_after: retry_after.and_then(|written| parse_retry_after(written.trim(), now)), hop }
    }

    pub(super) fn is_success(self) -> bool {
        (200..300).contains(&self.code)
    }

    /// Whether the same request may get a better answer later.
    pub(super) fn is_temporary(self) -> bool {
        match self.code {
            408 | 429 => true,
            // This is how GitHub reports a rate limit.
            403 => self.retry_after.is_some(),
            200..300 | 400..500 => false,
            _ => true,
        }
    }

    /// The delay that replaces the step's next backoff.
    pub(super) fn delay(self) -> Option<Duration> {
        self.retry_after.filter(|delay| self.is_temporary() && !delay.is_zero())
    }

    /// Whether this redirects a write in a way that is not followed.
    pub(super) fn is_redirect_of_write(self, request: &TaskRequest) -> bool {
        matches!(self.code, 301..=303) && self.hop != Hop::ResultOfWrite && is_write(request)
    }

    pub(super) fn side_effect(self) -> SideEffect {
        match (self.hop, self.code) {
            (Hop::ResultOfWrite, _) | (_, 200..300 | 303) => SideEffect::Applied,
            (Hop::First, 400..500) => SideEffect::NotApplied,
            (Hop::First, 503) if self.retry_after.is_some() => SideEffect::NotApplied,
            _ => SideEffect::Unknown,
        }
    }

    /// The kind of the failure, if the step does not accept this status.
    pub(super) fn failure_kind(self, request: &TaskRequest) -> ErrorKind {
        if self.is_redirect_of_write(request) {
            // Many servers answer a write that they have applied with 302.
            return if self.code == 302 { ErrorKind::UpstreamUnknown } else { ErrorKind::InvalidInput };
        }
        if !self.is_temporary() {
            return ErrorKind::InvalidInput;
        }
        let may_repeat = self.side_effect() == SideEffect::NotApplied || is_repeatable(request);
        match self.code {
            _ if !may_repeat || self.hop == Hop::ResultOfWrite => ErrorKind::UpstreamUnknown,
            403 | 429 => ErrorKind::RateLimited,
            _ => ErrorKind::Upstream,
        }
    }
}

/// Seconds, whole or decimal, or a date. A date that has passed gives zero.
pub fn parse_retry_after(written: &str, now: Timestamp) -> Option<Duration> {
    if written.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.') {
        let seconds: f64 = written.parse().ok()?;
        return Some(Duration::from_secs_f64(seconds.min(LONGEST_RETRY_AFTER_SECONDS)));
    }
    Some(Timestamp::from(httpdate::parse_http_date(written).ok()?).since(now))
}
