//! What the service needs of wherever runs are kept and executed.

use std::fmt::Display;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use flowstate_api::{Code, Status, pb};
use flowstate_cel::Timestamp;
use flowstate_engine::{Address, Delivery, Identity, Rejection, Run};

use crate::{Cadence, Definition, Recorded, ResumedRun, TimelinePage};

/// Keeps runs and schedules, and has them executed. It knows tenants, but nothing of callers.
///
/// What a method acknowledges is on disk. Another tenant's run or schedule is reported as missing.
#[async_trait]
pub trait Backend: Send + Sync {
    /// Says whether work could be accepted now.
    async fn ready(&self) -> Result<(), Status>;

    /// Whether its methods leave all long computing to threads of their own.
    fn is_brief(&self) -> bool {
        false
    }

    /// Starts a run, unless the latest under its workflow id answers the same request or is still open.
    async fn start(&self, run: NewRun) -> Result<Started, Status>;

    /// The run as it stands.
    async fn read(&self, run: &RunRef) -> Result<StoredRun, Status>;

    /// Returns when the run is as `until` asks, or after `limit`. It gives the run if that spares a [`read`](Self::read).
    async fn wait(&self, run: &RunRef, until: Until, limit: Duration) -> Result<Option<StoredRun>, Status>;

    /// The Flowfile that the run was started from, or nothing.
    async fn source(&self, run: &RunRef) -> Result<String, Status>;

    /// The latest `count` log records, oldest first. Not redacted.
    async fn logs(&self, run: &RunRef, count: usize) -> Result<Vec<pb::LogRecord>, Status>;

    /// Offers `page` what [`timeline`](crate::timeline) noted of the run, oldest first, until it has enough.
    async fn timeline(&self, run: &RunRef, page: TimelinePage) -> Result<TimelinePage, Status>;

    /// Accepts a signal if the run [admits](Run::admit) it, and stamps it with the time. Gives a notice, or nothing.
    async fn signal(&self, run: &RunRef, delivery: Delivery, gate: Option<Address>) -> Result<String, Status>;

    /// Asks the run to stop and compensate.
    async fn cancel(&self, run: &RunRef) -> Result<(), Status>;

    /// Ends the run at once.
    async fn terminate(&self, run: &RunRef, reason: &str) -> Result<(), Status>;

    /// All that happened to the run, for a replay. Not redacted.
    async fn journal(&self, _run: &RunRef) -> Result<Recorded, Status> {
        Err(no_journal())
    }

    /// Starts the run that goes on from a stopped one, with its settings, if that is still the latest under its id.
    async fn resume(&self, _run: ResumedRun) -> Result<(), Status> {
        Err(no_journal())
    }

    /// Up to `count` of the tenant's runs, newest first, from after the one whose cursor is `after`.
    async fn list(&self, tenant: &Tenant, after: Option<&str>, count: usize) -> Result<Vec<Listed>, Status>;

    /// Stores a schedule, unless its name is taken.
    async fn create_schedule(&self, schedule: NewSchedule) -> Result<(), Status>;

    /// Up to `count` of the tenant's schedules, by name.
    async fn list_schedules(&self, tenant: &Tenant, count: usize) -> Result<Vec<pb::ScheduleSummary>, Status>;

    /// The schedule as it stands.
    async fn describe_schedule(&self, schedule: &ScheduleRef) -> Result<pb::ScheduleDescription, Status>;

    /// Changes a schedule.
    async fn change_schedule(&self, schedule: &ScheduleRef, change: ScheduleChange) -> Result<(), Status>;
}

fn no_journal() -> Status {
    let message = "only a run on the embedded store can be debugged, exported or resumed; on Temporal, use its own \
                   reset: `temporal workflow reset --workflow-id ID --event-id N --reason TEXT`";
    Status::new(Code::Unimplemented, message)
}

/// Whose runs and schedules something is. The default tenant has an empty name.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Tenant(pub String);

impl Tenant {
    /// The tenant that `identity` acts in.
    pub fn of(identity: &Identity) -> Self {
        Self(identity.namespace.clone())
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

    /// The error for a run whose journal cannot be played again.
    pub fn unreplayable(&self, why: impl Display) -> Status {
        let message = format!("run {:?} cannot be replayed, and is unchanged: {why}", self.workflow_id);
        Status::new(Code::FailedPrecondition, message)
    }

    /// The error for a run that cannot go on.
    pub fn unresumable(&self, why: impl Display) -> Status {
        Status::new(Code::FailedPrecondition, format!("run {:?} cannot be resumed: {why}", self.workflow_id))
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
            Rejection::Stale | Rejection::GateClosed { .. } | Rejection::GateRequired { .. } => {
                Code::FailedPrecondition
            }
            Rejection::UnknownSignal { .. } | Rejection::ApprovedIsNoBool { .. } => Code::InvalidArgument,
            Rejection::Denied { .. } => {
                let remedy = "somebody whom it admits must answer";
                return Status::new(Code::PermissionDenied, format!("{rejection}; {remedy}"));
            }
            Rejection::TooMuch { .. } => Code::ResourceExhausted,
        };
        Status::new(code, rejection.to_string())
    }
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
    /// A signal that it starts with, which `run` admits. An open run that is joined gets it as any other signal.
    pub signal: Option<Delivery>,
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
    /// Its run id.
    pub run_id: String,
    /// Its status.
    pub status: pb::run_response::Status,
    /// Why it is this one.
    pub how: How,
}

/// How a request to start a run was met.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum How {
    /// It started this run.
    Created,
    /// This run was open under the workflow id, so none started.
    Joined,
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
    /// It has ended, or has taken the signals accepted so far and has an open gate.
    EndedOrGated,
}

/// A run as a back end has it.
#[derive(Clone, Debug)]
pub struct StoredRun {
    /// What a listing shows of it. A gate that an accepted signal will answer is not among its open ones.
    pub summary: pb::RunSummary,
    /// Its state, unless that cannot be read now. The notice then says why.
    pub run: Option<Run>,
    /// Something that the reader should act on, or nothing.
    pub notice: String,
}

/// One run of a listing.
#[derive(Clone, Debug)]
pub struct Listed {
    /// The run, with its prompts redacted.
    pub summary: pb::RunSummary,
    /// Where to go on from, to list the runs after it. It tells nothing of other tenants' runs.
    pub cursor: String,
}

/// Names a schedule.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ScheduleRef {
    /// Whose it is.
    pub tenant: Tenant,
    /// Its name.
    pub name: String,
}

impl ScheduleRef {
    /// The error for a schedule that is absent, or another tenant's.
    pub fn missing(&self) -> Status {
        Status::new(Code::NotFound, format!("no such schedule {:?}; list the schedules to see their names", self.name))
    }

    /// The error for a name that is taken.
    pub fn taken(&self) -> Status {
        let message =
            format!("a schedule named {:?} already exists; delete it first, or choose another name", self.name);
        Status::new(Code::AlreadyExists, message)
    }
}

/// A schedule that has passed every check of its submission.
#[derive(Clone, Debug)]
pub struct NewSchedule {
    /// Its tenant and name.
    pub id: ScheduleRef,
    /// Its workflow.
    pub definition: Arc<Definition>,
    /// What each firing starts, but for its ids.
    pub template: Run,
    /// When it fires.
    pub cadence: Cadence,
    /// Whether it starts out paused.
    pub paused: bool,
    /// Why it is created, which is its first note.
    pub reason: String,
    /// Past times to fire for now, each under an overlap policy.
    pub backfill: Vec<(Timestamp, pb::schedule_trigger::Overlap)>,
}

/// Something done to a schedule.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ScheduleChange {
    /// Stop firing, with this note.
    Pause(String),
    /// Fire again from now on, with this note.
    Resume(String),
    /// Fire once now, even if paused, for this reason.
    Trigger(String),
    /// Forget it, and leave its runs alone.
    Delete,
}
