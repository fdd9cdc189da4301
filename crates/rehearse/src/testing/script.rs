//! A case as its file describes it, before any workflow is at hand.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::Duration;

use flowstate_api::Refusal;
use flowstate_api::pb;
use flowstate_cel::{Map, Timestamp, Value};
use flowstate_engine::{Address, Expression, Identity, TaskError, Trigger};

use super::template::Template;

/// A line and column of the test file. Zero for what `testdefaults.yaml` wrote.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Place {
    pub(super) line: u32,
    pub(super) column: u32,
}

impl Place {
    /// A failure or a warning about `field`, here.
    pub(super) fn finding(self, field: impl Into<String>, message: impl Into<String>) -> pb::Diagnostic {
        let line = self.line;
        let column = self.column;
        let code = "general".into();
        pb::Diagnostic { line, column, field: field.into(), message: message.into(), code, ..Default::default() }
    }

    /// The text of a case error that was caused here.
    pub(super) fn error(self, message: impl fmt::Display) -> String {
        match self.line {
            0 => message.to_string(),
            line => format!("line {line}, column {}: {message}", self.column),
        }
    }
}

/// Something written, and where.
#[derive(Clone, Debug)]
pub(super) struct Placed<T> {
    pub(super) value: T,
    pub(super) place: Place,
}

/// A case, a table's entry or row, or defaults. What many cases inherit is shared among them.
#[derive(Clone, Debug, Default)]
pub(super) struct Script {
    pub(super) name: String,
    pub(super) place: Place,
    pub(super) workflow: Option<Arc<str>>,
    pub(super) inputs: Map,
    pub(super) stubs: Vec<Arc<Stub>>,
    /// How many of `stubs`, from the first, the case wrote itself.
    pub(super) own_stubs: usize,
    pub(super) secrets: Arc<BTreeMap<String, Arc<str>>>,
    pub(super) signals: Vec<Arc<Signal>>,
    /// Who sends the signals that name nobody.
    pub(super) sender: Option<Arc<Identity>>,
    pub(super) starter: Option<Arc<Identity>>,
    pub(super) start: Option<Arc<Placed<Start>>>,
    pub(super) expect: Expect,
    /// Why it is not run.
    pub(super) skip: Option<Arc<str>>,
    pub(super) started_at: Option<Timestamp>,
    pub(super) faults: Vec<Arc<Fault>>,
    pub(super) invariants: Vec<Arc<Claim>>,
}

/// Something that goes wrong, by chance or at given calls.
#[derive(Debug)]
pub(super) struct Fault {
    pub(super) place: Place,
    pub(super) target: FaultTarget,
    pub(super) fails: Option<TaskError>,
    pub(super) delay: Duration,
    /// The chance of firing at each call.
    pub(super) rate: f64,
    pub(super) at_most: usize,
    /// The calls that it is pinned to, counted from 1.
    pub(super) on: Vec<u64>,
}

#[derive(Debug)]
pub(super) enum FaultTarget {
    Call(Target),
    /// It is dropped, unless it is delayed.
    Signal(String),
}

/// An entry of `invocations`.
#[derive(Debug)]
pub(super) enum Invocation {
    Count(Target, RangeInclusive<u64>),
    Order(Vec<String>),
}

/// What the sender of a webhook is answered.
#[derive(Debug)]
pub(super) struct Response {
    pub(super) status: &'static str,
    pub(super) outputs: Stated<BTreeMap<String, Placed<Value>>>,
}

/// A value that a module's scalar type is to admit, or to refuse.
#[derive(Debug)]
pub(super) struct TypeSample {
    pub(super) ty: String,
    pub(super) value: Value,
    pub(super) is_admitted: bool,
}

/// The test file's `vars`.
#[derive(Clone, Debug, Default)]
pub(super) struct Vars {
    pub(super) values: Map,
    /// The values of the vars that a secret is computed from, or that are computed from one.
    pub(super) secret: Vec<Value>,
}

/// CEL source, and what it parsed to. One that does not parse is an error of each case that has it.
#[derive(Debug)]
pub(super) struct Condition {
    pub(super) source: String,
    pub(super) expression: Result<Expression, Refusal>,
}

#[derive(Debug)]
pub(super) struct Stub {
    pub(super) place: Place,
    pub(super) target: Target,
    pub(super) condition: Option<Condition>,
    pub(super) reply: Reply,
    pub(super) times: Option<u64>,
}

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Target {
    Task(String),
    Step(String),
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Task(name) => write!(f, "task {name:?}"),
            Self::Step(id) => write!(f, "step {id:?}"),
        }
    }
}

#[derive(Debug)]
pub(super) enum Reply {
    Returns(Template),
    Fails(TaskError),
    Response(Template),
    /// A list of what the model of an `agent` says, one item for each turn.
    Turns(Template),
    /// An expression in `returns` or `response` is at fault, as this says.
    Broken(String),
}

#[derive(Clone, Debug)]
pub(super) struct Signal {
    pub(super) place: Place,
    pub(super) name: String,
    /// The offset from the start of the run. If it is invalid, the error to report for the case.
    pub(super) at: Result<Duration, Refusal>,
    pub(super) payload: Map,
    pub(super) sender: Option<Arc<Identity>>,
    /// The one gate that it answers, and waits for.
    pub(super) gate: Option<Address>,
    /// Signals that share one are one signal, delivered again.
    pub(super) delivery_id: String,
}

/// A case's `trigger`.
#[derive(Debug)]
pub(super) enum Start {
    Stated(Trigger),
    Replay(Replay),
}

#[derive(Debug)]
pub(super) struct Replay {
    pub(super) webhook: String,
    pub(super) payload: String,
    /// The declared outcome of verification.
    pub(super) signature_is_valid: Option<bool>,
}

/// An expectation, if it is stated.
pub(super) type Stated<T> = Option<Arc<Placed<T>>>;

/// Whether a run is to fail, and perhaps where and with which kind of error.
#[derive(Clone, Debug, Default)]
pub(super) struct Failed {
    pub(super) is_expected: bool,
    pub(super) step: Stated<String>,
    pub(super) error: Stated<String>,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Expect {
    pub(super) failed: Stated<Failed>,
    pub(super) error_contains: Stated<String>,
    pub(super) outputs: Stated<BTreeMap<String, Placed<Value>>>,
    pub(super) ran: Stated<Vec<Placed<String>>>,
    pub(super) skipped: Stated<Vec<Placed<String>>>,
    pub(super) others_skipped: Stated<()>,
    pub(super) compensated: Stated<Vec<Placed<String>>>,
    pub(super) claims: Vec<Arc<Claim>>,
    pub(super) refused: Stated<bool>,
    pub(super) inputs: Stated<BTreeMap<String, Placed<Value>>>,
    pub(super) idempotency_key: Stated<String>,
    pub(super) denied_signals: Stated<Vec<Placed<String>>>,
    pub(super) invocations: Stated<Vec<Placed<Invocation>>>,
    pub(super) response: Stated<Response>,
    pub(super) types: Stated<Vec<Placed<TypeSample>>>,
}

impl Expect {
    pub(super) fn is_empty(&self) -> bool {
        self.claims.is_empty() && self.types.is_none() && !self.is_about_a_run()
    }

    pub(super) fn is_about_a_run(&self) -> bool {
        let stated = [
            self.denied_signals.is_some(),
            self.invocations.is_some(),
            self.response.is_some(),
            self.failed.is_some(),
            self.error_contains.is_some(),
            self.outputs.is_some(),
            self.ran.is_some(),
            self.skipped.is_some(),
            self.others_skipped.is_some(),
            self.compensated.is_some(),
            self.refused.is_some(),
            self.inputs.is_some(),
            self.idempotency_key.is_some(),
        ];
        stated.contains(&true)
    }
}

/// The step ids of `ran`, `skipped` or `compensated`.
pub(super) fn ids(stated: &Stated<Vec<Placed<String>>>) -> &[Placed<String>] {
    stated.as_ref().map_or(&[], |ids| &ids.value)
}

/// An entry of `check`.
#[derive(Debug)]
pub(super) struct Claim {
    pub(super) place: Place,
    pub(super) source: String,
    pub(super) expression: Expression,
    pub(super) because: String,
}
