//! A task as the engine sees it: a request that goes out, and outputs or an error that come back.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use flowstate_api::Refusal;
use flowstate_api::pb;
use flowstate_cel::{Map, Value};

use crate::catalog::TOOL;
use crate::{Address, Expression, Need, Usage};

/// One attempt that a driver is to make.
#[derive(Clone, Debug, PartialEq)]
pub struct TaskRequest {
    /// Which occurrence of which step this is.
    pub address: Address,
    /// The step's id.
    pub step: Arc<str>,
    /// Whether this is the step's compensation.
    pub is_undo: bool,
    /// Whether the step belongs to a called workflow.
    pub in_callee: bool,
    /// The task's name.
    pub task: Arc<str>,
    /// The very plugin that must serve it, if the workflow lists that under `plugins`.
    pub plugin: Option<Arc<pb::ResolvedPlugin>>,
    /// Which attempt this is, from 1.
    pub attempt: u32,
    /// The inputs that the step wrote.
    pub inputs: BTreeMap<String, Input>,
    /// The names that the deferred inputs read; every name, for a task that needs the scope.
    pub scope: Map,
    /// How long the attempt may take.
    pub timeout: Duration,
    /// What the step does with the result.
    pub handling: Handling,
}

impl TaskRequest {
    /// Reads all of its values that are still in the store.
    pub fn load_whole(&self) {
        self.inputs.values().for_each(Input::load_whole);
        crate::load_whole(&self.scope.clone().into());
    }

    /// The call that it stands for: that of the named MCP tool for the task `tool`, and else itself.
    pub fn resolved(&self) -> Cow<'_, Self> {
        let value = |name| match self.inputs.get(name) {
            Some(Input::Value(value)) => Some(value),
            _ => None,
        };
        let name = value("name").filter(|_| *self.task == *TOOL).and_then(Value::as_str);
        let Some(name) = name.filter(|name| name.contains('.')) else { return Cow::Borrowed(self) };
        let arguments = value("arguments").and_then(Value::as_map).into_iter().flat_map(Map::iter);
        let inputs = arguments.filter_map(|(key, value)| Some((key.as_str()?.into(), Input::Value(value.clone()))));
        Cow::Owned(Self { task: name.into(), inputs: inputs.collect(), ..self.clone() })
    }
}

/// What a step does with its task's result, as far as the attempt needs to know.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Handling {
    /// The step writes `retry`, so it expects failures that pass.
    pub has_written_retry: bool,
    /// The step's `outputs`, for a task that does not evaluate that itself.
    pub shape: Option<Input>,
    /// None if any output may be read.
    pub outputs_read: Option<OutputsRead>,
}

/// Lets a task that gives one result in several forms leave out those that nothing reads.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct OutputsRead {
    /// The outputs that some expression may read.
    pub names: Vec<String>,
    /// Outputs of up to this many bytes in all are kept anyway, for whoever looks at the run.
    pub keep_all_up_to: u64,
}

/// An input of a task. `List` and `Map` are only for collections with a secret or a deferred expression inside. Others
/// are a `Value`.
#[derive(Clone, Debug, PartialEq)]
pub enum Input {
    /// An evaluated value.
    Value(Value),
    /// A secret, for the attempt to resolve.
    Secret(SecretRef),
    /// An expression, for the task to evaluate.
    Deferred(Arc<Expression>),
    /// A list with a secret or a deferred expression inside.
    List(Vec<Input>),
    /// A map with a secret or a deferred expression inside, in written order.
    Map(Vec<(String, Input)>),
}

impl Input {
    fn load_whole(&self) {
        match self {
            Self::Value(value) => crate::load_whole(value),
            Self::List(items) => items.iter().for_each(Self::load_whole),
            Self::Map(entries) => entries.iter().for_each(|(_, entry)| entry.load_whole()),
            Self::Secret(_) | Self::Deferred(_) => {}
        }
    }

    /// The secrets that it holds, at any depth.
    pub fn secrets(&self) -> Vec<&SecretRef> {
        match self {
            Self::Secret(reference) => vec![reference],
            Self::List(items) => items.iter().flat_map(Self::secrets).collect(),
            Self::Map(entries) => entries.iter().flat_map(|(_, entry)| entry.secrets()).collect(),
            Self::Value(_) | Self::Deferred(_) => Vec::new(),
        }
    }
}

const MAX_SCHEME_BYTES: usize = 32;
const MAX_SECRET_NAME_BYTES: usize = 1024;

/// Names a secret without holding it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct SecretRef {
    /// The provider.
    pub scheme: String,
    /// The secret's name at that provider.
    pub name: String,
}

impl SecretRef {
    /// Reads `scheme:name`. The caller puts the quoted text before the error.
    pub fn parse(text: &str) -> Result<Self, Refusal> {
        let (scheme, name) = text.split_once(':').ok_or("has no scheme; write `scheme:name`, as in `env:NAME`")?;
        Self::check_scheme(scheme).map_err(|rule| format!("has a bad scheme; before the colon write {rule}"))?;
        if !(1..=MAX_SECRET_NAME_BYTES).contains(&name.len()) || name.contains(char::is_control) {
            let rule = format!("1 to {MAX_SECRET_NAME_BYTES} bytes without control characters");
            return Err(format!("has a bad name; after the colon write {rule}").into());
        }
        Ok(Self { scheme: scheme.into(), name: name.into() })
    }

    /// The error says what a scheme is made of.
    pub fn check_scheme(scheme: &str) -> Result<(), Refusal> {
        let is_allowed = |byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-');
        if (1..=MAX_SCHEME_BYTES).contains(&scheme.len()) && scheme.bytes().all(is_allowed) {
            return Ok(());
        }
        Err(format!("1 to {MAX_SCHEME_BYTES} lower-case letters, digits and dashes").into())
    }
}

impl fmt::Display for SecretRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.scheme, self.name)
    }
}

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
