//! How runs are named, started and read.

use std::fmt::Display;
use std::sync::Arc;

use flowstate_api::{Code, Status, pb};
use flowstate_engine::{Delivery, Identity, Plan, Rejection, Run, Unloadable};

/// Whose runs and schedules something is. The default tenant has an empty name.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Tenant(pub String);

impl Tenant {
    /// The tenant that `identity` acts in.
    pub fn of(identity: &Identity) -> Self {
        Self(identity.namespace.clone())
    }

    /// The error for one run more than the tenant's limit of `most`.
    pub fn too_many_runs(most: u32) -> Status {
        let message = format!(
            "the tenant has {most} open runs, which is its limit; end some, or have the operator raise it under `limits:` in the auth policy"
        );
        Status::new(Code::ResourceExhausted, message)
    }
}

/// Names a run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RunRef {
    /// Whose it is.
    pub tenant: Tenant,
    /// Its id.
    pub workflow_id: String,
    /// Which of the runs under that id; none for the latest.
    pub run_id: Option<String>,
}

impl RunRef {
    /// The error for a run that is absent, or another tenant's.
    pub fn missing(&self) -> Status {
        Status::new(Code::NotFound, format!("no such run {:?}; list the runs to see their ids", self.workflow_id))
    }

    /// The error for a run with a large value that cannot be read.
    pub fn unreadable(&self, cause: &Unloadable) -> Status {
        let code = if *cause == Unloadable::Damaged { Code::FailedPrecondition } else { Code::Unavailable };
        Status::new(code, format!("run {:?} cannot be read: {cause}", self.workflow_id))
    }

    /// The error for a run whose journal cannot be played again.
    pub fn unreplayable(&self, why: impl Display) -> Status {
        let message = format!("run {:?} cannot be replayed, and is unchanged: {why}", self.workflow_id);
        Status::new(Code::FailedPrecondition, message)
    }

    /// The error for a run that cannot go on.
    pub fn unresumable(&self, why: impl Display) -> Status {
        Status::new(Code::FailedPrecondition, format!("run {:?} cannot be resumed: {why}", self.workflow_id))
    }

    /// The error for resuming a run while the run `other` has its concurrency key.
    pub fn key_is_taken(&self, other: &str) -> Status {
        self.unresumable(format_args!("run {other:?} has its concurrency key; resume it once that has ended"))
    }

    /// The error for resuming a run of a schedule while the run `other` of that schedule is open.
    pub fn would_overlap(&self, other: &str) -> Status {
        self.unresumable(format_args!(
            "its schedule lets no two runs overlap, and {other:?} is open; resume it once that has ended"
        ))
    }

    /// The error for resuming a run that is no longer the latest under its id.
    pub fn superseded(&self) -> Status {
        self.unresumable("it has been resumed already, or a later run has taken its id; read it to see which")
    }

    /// The error for an event that the run does not take.
    pub fn rejected(&self, rejection: &Rejection) -> Status {
        let code = match rejection {
            Rejection::Ended => {
                return Status::new(
                    Code::FailedPrecondition,
                    format!("run {:?} has ended, or is ending", self.workflow_id),
                );
            }
            Rejection::Stale | Rejection::Held | Rejection::GateClosed { .. } | Rejection::GateRequired { .. } => {
                Code::FailedPrecondition
            }
            Rejection::UnknownSignal { .. }
            | Rejection::ApprovedIsNoBool { .. }
            | Rejection::Unfit { .. }
            | Rejection::ApprovedIsMissing { .. } => Code::InvalidArgument,
            Rejection::Denied { .. } => {
                let remedy = "somebody whom it admits must answer";
                return Status::new(Code::PermissionDenied, format!("{rejection}; {remedy}"));
            }
            Rejection::NeedsPerson { .. } => Code::PermissionDenied,
            Rejection::TooMuch { .. } => Code::ResourceExhausted,
        };
        Status::new(code, rejection.to_string())
    }
}

/// A workflow that is ready to be stored and run.
#[derive(Debug)]
pub struct Definition {
    /// The workflow.
    pub workflow: pb::Workflow,
    /// The same, as a binary message.
    pub encoded: Vec<u8>,
    /// The Flowfile that it was compiled from, or nothing.
    pub source: String,
    /// A digest of the workflow and its source.
    pub digest: [u8; 32],
    /// A digest of the workflow as it was sent, before the deployment recorded anything in it.
    pub sent_digest: [u8; 32],
    /// Whether the workflow was sent with the same resolved plugins that this deployment recorded in it.
    pub as_submitted: bool,
    /// The warnings about its Flowfile and that file's callees.
    pub warnings: Vec<String>,
    /// Its plan.
    pub plan: Arc<Plan>,
}

/// A run that has passed every check of its submission.
#[derive(Clone, Debug)]
pub struct NewRun {
    /// Its workflow.
    pub definition: Arc<Definition>,
    /// The run, not yet started. Its origin has its ids and its tenant.
    pub run: Run,
    /// Why it is started.
    pub reason: String,
    /// Set if the caller made the request safe to repeat.
    pub request: Option<RequestKey>,
    /// A signal to start with, which `run` has admitted. If the request joins an open run instead, that run gets it as
    /// an ordinary signal.
    pub signal: Option<Delivery>,
    /// Set if it is started by the name of a saved workflow.
    pub saver: Option<crate::Saver>,
}

/// Tells a repeated request from another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RequestKey {
    /// A digest of the tenant and the request id.
    pub id: [u8; 32],
    /// A digest of the workflow and its inputs.
    pub submission: [u8; 32],
}

/// The run that answers a request to start one.
#[derive(Clone, Debug)]
pub struct Started {
    /// Its workflow id, if it has the concurrency key and so was returned in place of a run under another id.
    pub holder: Option<String>,
    /// Its run id.
    pub run_id: String,
    /// Its status.
    pub status: pb::run_response::Status,
    /// Whether the run is new, or why an existing one was returned.
    pub how: How,
}

impl Started {
    /// A run that is new.
    pub fn created(run_id: String) -> Self {
        Self { holder: None, run_id, status: pb::run_response::Status::STATUS_RUNNING, how: How::Created }
    }
}

/// How a request to start a run was met.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum How {
    /// It started this run.
    Created,
    /// This run was open under the workflow id or the concurrency key, so none started.
    Joined,
    /// This run has the concurrency key, and the workflow rejects another meanwhile.
    Busy,
    /// This run is ending and takes no more signals. A new one can start once it has ended.
    Ending,
    /// The same request had started this run before.
    Reused,
    /// The same request id had started this run, with another workflow or other inputs.
    Conflicts,
}

/// What ends a wait early.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Until {
    /// The run has ended.
    Ended,
    /// The run has ended or is held, or it has an open gate or request after applying every event accepted so far.
    EndedOrGated,
}

/// A run as a back end has it.
#[derive(Clone, Debug)]
pub struct StoredRun {
    /// What a listing shows of it. A gate is not listed as open if a signal that will answer it has already been accepted.
    pub summary: pb::RunSummary,
    /// Its state, unless that cannot be read now. The notice then says why.
    pub run: Option<Run>,
    /// Something that the reader should act on, or nothing.
    pub notice: String,
}

impl StoredRun {
    /// The notice of a run that is held.
    pub const HELD: &str = "it has failed and is held, with nothing undone; resume it, or cancel it to undo its steps";

    /// The notice of a run that waits for the run `holder` to end.
    pub fn queued_behind(holder: &str) -> String {
        format!("it waits for its turn: run {holder:?} has its concurrency key")
    }
}

/// One run of a listing.
#[derive(Clone, Debug)]
pub struct Listed {
    /// The run, with its prompts redacted.
    pub summary: pb::RunSummary,
    /// Where to go on from, to list the runs after it. It tells nothing of other tenants' runs.
    pub cursor: String,
}
