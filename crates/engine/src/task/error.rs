//! How an attempt fails: its kind, its cause, and whether its side effect happened.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use flowstate_cel::Map;

use crate::{Need, Usage};

/// Why an attempt failed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{kind}: {cause}")]
pub struct TaskError {
    /// Decides whether the task is tried again.
    pub kind: ErrorKind,
    /// What happened.
    pub cause: String,
    /// A delay that replaces the next backoff.
    pub retry_after: Option<Duration>,
    /// Whether the attempt changed anything outside before it failed.
    pub side_effect: SideEffect,
    /// Whether the attempt ran out of time.
    pub timed_out: bool,
    /// Whether it never began, for lack of something in this process. It is then made again, and does not count.
    pub is_deferred: bool,
    /// What a person could grant, for another attempt to get further. With `is_deferred`, the step waits for that.
    pub need: Option<Box<Need>>,
    /// What a model counted before the attempt failed.
    #[doc(hidden)]
    pub usage: Option<Usage>,
    /// What came back before the attempt failed.
    #[doc(hidden)]
    pub response: Option<Box<Response>>,
}

/// What a failed step's `outputs` and `expect` saw as `response`, or would have, without its secrets.
#[derive(Clone, Debug, PartialEq)]
pub struct Response {
    /// Its fields.
    pub fields: Map,
    /// False if it was too large to keep, and was cut.
    pub is_whole: bool,
}

// A response comes from JSON or from text, so it holds no NaN.
impl Eq for Response {}

impl TaskError {
    /// Marks a failure that a time limit caused. One that may have had its effect keeps its kind.
    #[doc(hidden)]
    pub fn out_of_time(self) -> Self {
        let kind = if self.kind == ErrorKind::Upstream { ErrorKind::Timeout } else { self.kind };
        Self { kind, timed_out: true, ..self }
    }

    /// An error with the side effect that its kind suggests. A task that knows better says so with
    /// [`with_side_effect`](Self::with_side_effect).
    pub fn new(kind: ErrorKind, cause: impl Into<String>) -> Self {
        let side_effect = match kind {
            // `Expression` and `LimitExceeded` mostly mean that a result came back and could not be used.
            ErrorKind::UpstreamUnknown | ErrorKind::Expression | ErrorKind::LimitExceeded => SideEffect::Unknown,
            _ => SideEffect::NotApplied,
        };
        Self {
            kind,
            cause: cause.into(),
            retry_after: None,
            side_effect,
            timed_out: false,
            is_deferred: false,
            need: None,
            usage: None,
            response: None,
        }
    }

    /// The error of an attempt that could not begin, and that is to be made again after `delay`.
    pub fn deferred(cause: impl Into<String>, delay: Duration) -> Self {
        Self { retry_after: Some(delay), is_deferred: true, ..Self::new(ErrorKind::Upstream, cause) }
    }

    /// The error of an attempt that will never report.
    pub(crate) fn lost(repeatable: bool) -> Self {
        const LOST: &str = "the attempt was lost with the process that ran it";
        if repeatable {
            Self::new(ErrorKind::Upstream, LOST).with_side_effect(SideEffect::Unknown)
        } else {
            Self::new(ErrorKind::UpstreamUnknown, format!("{LOST}, so whether it took effect is unknown"))
        }
    }

    /// The same error, with what is known of its side effect.
    pub fn with_side_effect(self, side_effect: SideEffect) -> Self {
        Self { side_effect, ..self }
    }
}

/// What a failed attempt did to the outside world. Resuming needs confirmation to repeat an attempt unless this is
/// `NotApplied`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SideEffect {
    /// Nothing was sent, or the other side refused it.
    NotApplied,
    /// The other side accepted it, and the failure came later: a POST got 201 and its body was not JSON.
    Applied,
    /// It may have been applied: a POST got 504, or no answer.
    Unknown,
}

/// The class of a failure.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// The service that the task called failed, perhaps only temporarily.
    Upstream,
    /// An attempt, or all of a step's attempts together, ran out of time.
    Timeout,
    /// The service asked for fewer requests.
    RateLimited,
    /// Anything unclassified.
    Internal,
    /// The effect may or may not have happened.
    UpstreamUnknown,
    /// The task or its target rejected the inputs.
    InvalidInput,
    /// An expression failed to evaluate.
    Expression,
    /// The operator's policy refused it.
    PolicyDenied,
    /// A result is over a bound.
    LimitExceeded,
    /// There is no such task.
    UnknownTask,
    /// A kind that a task made up.
    Other(Arc<str>),
}

impl ErrorKind {
    /// Every kind but `Other`.
    pub const KNOWN: [Self; 10] = [
        Self::Upstream,
        Self::Timeout,
        Self::RateLimited,
        Self::Internal,
        Self::UpstreamUnknown,
        Self::InvalidInput,
        Self::Expression,
        Self::PolicyDenied,
        Self::LimitExceeded,
        Self::UnknownTask,
    ];

    /// The name of the kind for a worker whose plugin is not the one that the run recorded. No step tolerates it.
    pub(crate) const PLUGIN_CONTRACT_MISMATCH: &str = "PluginContractMismatch";

    /// The same for a step of a resumed run that would repeat an effect. It holds the run.
    pub(crate) const WOULD_REPEAT: &str = "WouldRepeat";

    /// Whether a failure of this kind is tried again.
    pub fn is_retried(&self) -> bool {
        Self::RETRIED.contains(self)
    }

    /// The kinds that a step may retry.
    pub const RETRIED: [Self; 4] = [Self::Upstream, Self::Timeout, Self::RateLimited, Self::Internal];

    /// The name of each kind that a workflow need not declare, those of gates and functions included.
    pub fn built_in<'a>() -> impl Iterator<Item = &'a str> + Clone {
        static KNOWN: [ErrorKind; 10] = ErrorKind::KNOWN;
        KNOWN.iter().map(Self::as_str).chain(["Rejected", "Unanswered", "InvalidOutput", "VersionConflict"])
    }

    /// The kind's name.
    pub fn as_str(&self) -> &str {
        match self {
            Self::Upstream => "Upstream",
            Self::Timeout => "Timeout",
            Self::RateLimited => "RateLimited",
            Self::Internal => "Internal",
            Self::UpstreamUnknown => "UpstreamUnknown",
            Self::InvalidInput => "InvalidInput",
            Self::Expression => "Expression",
            Self::PolicyDenied => "PolicyDenied",
            Self::LimitExceeded => "LimitExceeded",
            Self::UnknownTask => "UnknownTask",
            Self::Other(name) => name,
        }
    }
}

impl From<&str> for ErrorKind {
    fn from(name: &str) -> Self {
        Self::KNOWN.into_iter().find(|kind| kind.as_str() == name).unwrap_or_else(|| Self::Other(name.into()))
    }
}

impl fmt::Display for ErrorKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}
