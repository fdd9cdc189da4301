//! Why a call failed.

use std::fmt;

use crate::json::JsonError;
use crate::rules::Violations;

/// A failed call. It prints as `code: message`.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{code}: {message}")]
pub struct Status {
    /// The kind of failure.
    pub code: Code,
    /// What happened, and what to do about it.
    pub message: String,
}

/// The status codes of Connect and gRPC that Flowstate uses. A code prints as Connect spells it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Code {
    /// The caller gave up.
    Canceled,
    /// The request is wrong in any state of the system.
    InvalidArgument,
    /// The call ran out of time.
    DeadlineExceeded,
    /// There is no such run, schedule or task.
    NotFound,
    /// The name or request id is taken.
    AlreadyExists,
    /// A policy refuses the caller.
    PermissionDenied,
    /// A limit is reached.
    ResourceExhausted,
    /// The request does not suit the present state, as with a signal to a run that has ended.
    FailedPrecondition,
    /// The method is not offered.
    Unimplemented,
    /// A fault on our side.
    Internal,
    /// A server or store cannot be reached; the call may be repeated.
    Unavailable,
    /// The credential is missing or refused.
    Unauthenticated,
}

impl Status {
    /// A failure of the given kind.
    pub fn new(code: Code, message: impl Into<String>) -> Self {
        Self { code, message: message.into() }
    }
}

impl From<JsonError> for Status {
    fn from(error: JsonError) -> Self {
        Self::new(Code::InvalidArgument, error.to_string())
    }
}

impl From<Violations> for Status {
    fn from(violations: Violations) -> Self {
        Self::new(Code::InvalidArgument, violations.to_string())
    }
}

impl fmt::Display for Code {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Canceled => "canceled",
            Self::InvalidArgument => "invalid_argument",
            Self::DeadlineExceeded => "deadline_exceeded",
            Self::NotFound => "not_found",
            Self::AlreadyExists => "already_exists",
            Self::PermissionDenied => "permission_denied",
            Self::ResourceExhausted => "resource_exhausted",
            Self::FailedPrecondition => "failed_precondition",
            Self::Unimplemented => "unimplemented",
            Self::Internal => "internal",
            Self::Unavailable => "unavailable",
            Self::Unauthenticated => "unauthenticated",
        })
    }
}
