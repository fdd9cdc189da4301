//! What the service needs of wherever runs are kept and executed.

use std::time::Duration;

use async_trait::async_trait;
use flowstate_api::{Code, Status, pb};
use flowstate_engine::{Address, Delivery};

use crate::{
    Listed, NewRun, NewSchedule, Recorded, ResumedRun, RunRef, ScheduleChange, ScheduleRef, Started, StoredRun, Tenant,
    TimelinePage, Until,
};

/// Keeps runs and schedules, and has them executed. It knows tenants, but nothing of callers.
///
/// What a method acknowledges is on disk. Another tenant's run or schedule is reported as missing.
#[async_trait]
pub trait Backend: Send + Sync {
    /// Says whether work could be accepted now.
    async fn ready(&self) -> Result<(), Status>;

    /// Whether its methods run all CPU-heavy work on other threads, so that calling them never blocks the caller's
    /// thread for long.
    fn is_brief(&self) -> bool {
        false
    }

    /// Starts a run. If the latest run with this workflow id is still open, or came from the same request, returns that
    /// run instead.
    async fn start(&self, run: NewRun) -> Result<Started, Status>;

    /// The run as it stands.
    async fn read(&self, run: &RunRef) -> Result<StoredRun, Status>;

    /// Waits until the run meets `until`, or for `limit`. Returns the run if it is at hand, which saves the caller a
    /// [`read`](Self::read).
    async fn wait(&self, run: &RunRef, until: Until, limit: Duration) -> Result<Option<StoredRun>, Status>;

    /// The Flowfile that the run was started from, or nothing.
    async fn source(&self, run: &RunRef) -> Result<String, Status>;

    /// The latest `count` log records, oldest first. Not redacted.
    async fn logs(&self, run: &RunRef, count: usize) -> Result<Vec<pb::LogRecord>, Status>;

    /// Fills `page` with the run's [`timeline`](crate::timeline) entries, oldest first, until the page is full.
    async fn timeline(&self, run: &RunRef, page: TimelinePage) -> Result<TimelinePage, Status>;

    /// Accepts a signal if the run [admits](flowstate_engine::Run::admit) it, and stamps it with the time. Gives a notice, or nothing.
    async fn signal(&self, run: &RunRef, delivery: Delivery, gate: Option<Address>) -> Result<String, Status>;

    /// Asks the run to stop and compensate.
    async fn cancel(&self, run: &RunRef) -> Result<(), Status>;

    /// Ends the run at once.
    async fn terminate(&self, run: &RunRef, reason: &str) -> Result<(), Status>;

    /// All that happened to the run, for a replay. Not redacted.
    async fn journal(&self, _run: &RunRef) -> Result<Recorded, Status> {
        Err(no_journal())
    }

    /// Starts a run that resumes a stopped run, with the same settings. The stopped run must still be the latest with
    /// its workflow id.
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
