//! What the service needs of wherever runs are kept and executed.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use flowstate_api::{Status, pb};
use flowstate_engine::{Address, Delivery, Identity, TaskUse};

use crate::{
    Census, Listed, NewRun, NewSchedule, NewVersion, Outbox, Recorded, ResumedRun, RunRef, Saver, ScheduleChange,
    ScheduleRef, Selection, Started, StoredRun, Tenant, TimelinePage, Until, Version, WorkflowRef,
};

/// How often a back end that cannot tell of changes says that there may have been one.
const CHANGE_POLL: Duration = Duration::from_secs(3);

/// Keeps runs and schedules, and has them executed. It knows tenants, and callers only for its audit lines.
///
/// What a method acknowledges is on disk. Another tenant's run or schedule is reported as missing.
#[async_trait]
pub trait Backend: Send + Sync {
    /// Says whether work could be accepted now.
    async fn ready(&self) -> Result<(), Status>;

    /// The same back end, which writes an [audit line](crate::AuditLine) for each change, naming `caller`.
    fn audited(&self, caller: Identity) -> Arc<dyn Backend>;

    /// Where its notifications wait.
    fn outboxes(&self) -> Vec<Arc<dyn Outbox>>;

    /// Counts what is open.
    async fn census(&self) -> Result<Census, Status>;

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
    async fn journal(&self, run: &RunRef) -> Result<Recorded, Status>;

    /// Starts a run that resumes a stopped run. The stopped run must still be the latest with
    /// its workflow id. A dry run gives no run id.
    async fn resume(&self, run: ResumedRun) -> Result<Started, Status>;

    /// Up to `count` of the tenant's runs, newest first, from after the one whose cursor is `after`. It may leave out
    /// runs that `selection` does not match.
    async fn list(
        &self,
        tenant: &Tenant,
        selection: &Selection,
        after: Option<&str>,
        count: usize,
    ) -> Result<Vec<Listed>, Status>;

    /// Waits for up to `limit` until anything may have changed since `cursor` was given, and gives the next cursor.
    /// An empty cursor, or an unknown one, does not wait.
    async fn await_change(&self, cursor: &str, limit: Duration) -> String {
        if !cursor.is_empty() {
            tokio::time::sleep(limit.min(CHANGE_POLL)).await;
        }
        cursor.parse::<u64>().map_or(0, |count| count.wrapping_add(1)).to_string()
    }

    /// Stores a schedule, unless its name is taken and it does not replace the other.
    async fn create_schedule(&self, schedule: NewSchedule) -> Result<(), Status>;

    /// Up to `count` of the tenant's schedules, by name.
    async fn list_schedules(&self, tenant: &Tenant, count: usize) -> Result<Vec<pb::ScheduleSummary>, Status>;

    /// The schedule as it stands, with its redacted source.
    async fn describe_schedule(&self, schedule: &ScheduleRef) -> Result<pb::ScheduleDescription, Status>;

    /// Changes a schedule.
    async fn change_schedule(&self, schedule: &ScheduleRef, change: ScheduleChange) -> Result<(), Status>;

    /// Adds a version of a saved workflow, unless the latest is the same, and updates its schedule. Says whether it added one.
    async fn save_workflow(&self, version: NewVersion) -> Result<bool, Status>;

    /// A version of a saved workflow, or with none, the latest.
    async fn saved_version(&self, workflow: &WorkflowRef, version: Option<i32>) -> Result<Version, Status>;

    /// The tenant's saved workflows by name, or only the one named.
    async fn list_workflows(&self, tenant: &Tenant, only: Option<&str>) -> Result<Vec<pb::SavedWorkflow>, Status>;

    /// Deletes a saved workflow, its versions and its schedule.
    async fn delete_workflow(&self, workflow: &WorkflowRef) -> Result<(), Status>;

    /// What of the tenant's work needs attention.
    async fn overview(&self, tenant: &Tenant) -> Result<pb::GetStatusResponse, Status>;

    /// What a run that `identity` submitted now would lack of `uses`, and wait for.
    async fn needs(&self, _uses: &[TaskUse], _identity: &Identity, _saver: Option<&Saver>) -> Vec<pb::Need> {
        Vec::new()
    }

    /// A notice, if what is accepted now would stop with this process.
    async fn lasting_notice(&self) -> String {
        String::new()
    }
}
