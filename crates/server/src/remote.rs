//! Wraps the back end for one remote caller. It sees each change through, and hides the server's machine from errors.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use flowstate_api::{Code, Status, pb};
use flowstate_backend::{
    AuditLine, Backend, Census, Listed, NewRun, NewSchedule, NewVersion, Outbox, Recorded, ResumedRun, RunRef, Saver,
    ScheduleChange, ScheduleRef, Selection, Started, StoredRun, Tenant, TimelinePage, Until, Version, WorkflowRef,
};
use flowstate_engine::{Address, Delivery, Identity, TaskUse};
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use crate::refusal::internal_error;

pub(crate) struct Remote {
    inner: Arc<dyn Backend>,
    caller: Identity,
    /// Ends every wait, so that a server that stops answers its long polls and does not cut them off.
    stop: CancellationToken,
}

impl Remote {
    pub(crate) fn new(backend: &dyn Backend, caller: Identity, stop: CancellationToken) -> Self {
        Self { inner: backend.audited(caller.clone()), caller, stop }
    }

    /// Makes a change. It is finished, with its audit line, even if the caller disconnects.
    async fn change<T, F>(&self, work: impl FnOnce(Arc<dyn Backend>) -> F) -> Result<T, Status>
    where
        T: Send + 'static,
        F: Future<Output = Result<T, Status>> + Send + 'static,
    {
        let done = tokio::spawn(work(self.inner.clone()).in_current_span()).await;
        done.map_err(|_panic| internal_error())?.map_err(conceal)
    }
}

/// Hides the text of the back end's own faults, which is written for an operator and names paths and flags.
fn conceal(status: Status) -> Status {
    let concealed = match status.code {
        Code::Unavailable => Status::new(Code::Unavailable, "the server cannot use its store for now; try again later"),
        Code::Internal => internal_error(),
        _ => return status,
    };
    tracing::error!(cause = status.message, "the store failed");
    concealed
}

#[async_trait]
impl Backend for Remote {
    fn audited(&self, caller: Identity) -> Arc<dyn Backend> {
        Arc::new(Self::new(&*self.inner, caller, self.stop.clone()))
    }

    fn outboxes(&self) -> Vec<Arc<dyn Outbox>> {
        self.inner.outboxes()
    }

    async fn census(&self) -> Result<Census, Status> {
        self.inner.census().await.map_err(conceal)
    }

    async fn start(&self, new: NewRun) -> Result<Started, Status> {
        self.change(async |inner| inner.start(new).await).await
    }

    async fn signal(&self, run: &RunRef, delivery: Delivery, gate: Option<Address>) -> Result<String, Status> {
        let run = run.clone();
        self.change(async move |inner| inner.signal(&run, delivery, gate).await).await
    }

    async fn cancel(&self, run: &RunRef) -> Result<(), Status> {
        let run = run.clone();
        self.change(async move |inner| inner.cancel(&run).await).await
    }

    async fn terminate(&self, run: &RunRef, reason: &str) -> Result<(), Status> {
        let run = run.clone();
        let reason = reason.to_owned();
        self.change(async move |inner| inner.terminate(&run, &reason).await).await
    }

    async fn resume(&self, resumed: ResumedRun) -> Result<Started, Status> {
        self.change(async move |inner| inner.resume(resumed).await).await
    }

    async fn journal(&self, run: &RunRef) -> Result<Recorded, Status> {
        let recorded = self.inner.journal(run).await.map_err(conceal)?;
        AuditLine { run_id: recorded.run_id.clone(), ..AuditLine::of_run("read_journal", run) }
            .by(&self.caller)
            .write();
        Ok(recorded)
    }

    async fn create_schedule(&self, schedule: NewSchedule) -> Result<(), Status> {
        self.change(async move |inner| inner.create_schedule(schedule).await).await
    }

    async fn change_schedule(&self, schedule: &ScheduleRef, change: ScheduleChange) -> Result<(), Status> {
        let schedule = schedule.clone();
        self.change(async move |inner| inner.change_schedule(&schedule, change).await).await
    }

    async fn save_workflow(&self, version: NewVersion) -> Result<bool, Status> {
        self.change(async move |inner| inner.save_workflow(version).await).await
    }

    async fn delete_workflow(&self, workflow: &WorkflowRef) -> Result<(), Status> {
        let workflow = workflow.clone();
        self.change(async move |inner| inner.delete_workflow(&workflow).await).await
    }

    async fn saved_version(&self, workflow: &WorkflowRef, version: Option<i32>) -> Result<Version, Status> {
        self.inner.saved_version(workflow, version).await.map_err(conceal)
    }

    async fn list_workflows(&self, tenant: &Tenant, only: Option<&str>) -> Result<Vec<pb::SavedWorkflow>, Status> {
        self.inner.list_workflows(tenant, only).await.map_err(conceal)
    }

    async fn overview(&self, tenant: &Tenant) -> Result<pb::GetStatusResponse, Status> {
        self.inner.overview(tenant).await.map_err(conceal)
    }

    async fn ready(&self) -> Result<(), Status> {
        self.inner.ready().await.map_err(conceal)
    }

    async fn read(&self, run: &RunRef) -> Result<StoredRun, Status> {
        self.inner.read(run).await.map_err(conceal)
    }

    async fn wait(&self, run: &RunRef, until: Until, limit: Duration) -> Result<Option<StoredRun>, Status> {
        self.stop.run_until_cancelled(self.inner.wait(run, until, limit)).await.unwrap_or(Ok(None)).map_err(conceal)
    }

    async fn source(&self, run: &RunRef) -> Result<String, Status> {
        self.inner.source(run).await.map_err(conceal)
    }

    async fn logs(&self, run: &RunRef, count: usize) -> Result<Vec<pb::LogRecord>, Status> {
        self.inner.logs(run, count).await.map_err(conceal)
    }

    async fn timeline(&self, run: &RunRef, page: TimelinePage) -> Result<TimelinePage, Status> {
        self.inner.timeline(run, page).await.map_err(conceal)
    }

    async fn list(
        &self,
        tenant: &Tenant,
        selection: &Selection,
        after: Option<&str>,
        count: usize,
    ) -> Result<Vec<Listed>, Status> {
        self.inner.list(tenant, selection, after, count).await.map_err(conceal)
    }

    async fn await_change(&self, cursor: &str, limit: Duration) -> String {
        self.stop.run_until_cancelled(self.inner.await_change(cursor, limit)).await.unwrap_or_else(|| cursor.into())
    }

    async fn needs(&self, uses: &[TaskUse], identity: &Identity, saver: Option<&Saver>) -> Vec<pb::Need> {
        self.inner.needs(uses, identity, saver).await
    }

    async fn list_schedules(&self, tenant: &Tenant, count: usize) -> Result<Vec<pb::ScheduleSummary>, Status> {
        self.inner.list_schedules(tenant, count).await.map_err(conceal)
    }

    async fn describe_schedule(&self, schedule: &ScheduleRef) -> Result<pb::ScheduleDescription, Status> {
        self.inner.describe_schedule(schedule).await.map_err(conceal)
    }
}
