//! Wraps the back end for one remote caller. It audits each change, and hides details of the server's machine from errors.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use flowstate_api::{Code, Status, pb};
use flowstate_backend::{
    Backend, How, Listed, NewRun, NewSchedule, NewVersion, Recorded, ResumedRun, RunRef, Saver, ScheduleChange,
    ScheduleRef, Selection, Started, StoredRun, Tenant, TimelinePage, Until, Version, WorkflowRef,
};
use flowstate_engine::{Address, Delivery, Identity, TaskUse};
use flowstate_service::Caller;
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use super::Line;
use crate::refusal::internal_error;

#[derive(Clone)]
pub(crate) struct Audited {
    pub(crate) inner: Arc<dyn Backend>,
    pub(crate) caller: Caller,
    /// Ends every wait, so that a server that stops answers its long polls and does not cut them off.
    pub(crate) stop: CancellationToken,
}

impl Audited {
    /// Makes a change and writes its audit line. The change completes even if the caller disconnects, so the audit line
    /// must too.
    async fn change<T, F>(&self, work: impl FnOnce(Self) -> F) -> Result<T, Status>
    where
        T: Send + 'static,
        F: Future<Output = Result<T, Status>> + Send + 'static,
    {
        let done = tokio::spawn(work(self.clone()).in_current_span()).await;
        done.map_err(|_panic| internal_error())?.map_err(conceal)
    }

    fn line(&self, action: &'static str) -> Line<'_> {
        Line::new(action, Some(&self.caller))
    }

    fn run_line<'a>(&'a self, action: &'static str, run: &'a RunRef) -> Line<'a> {
        Line { workflow_id: Some(&run.workflow_id), run_id: run.run_id.as_deref(), ..self.line(action) }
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
impl Backend for Audited {
    async fn start(&self, new: NewRun) -> Result<Started, Status> {
        self.change(async |this| {
            let definition = new.definition.clone();
            let reason = new.reason.clone();
            let workflow_id = new.run.origin().workflow_id.clone();
            let signal = new.signal.as_ref().map(|delivery| delivery.name.clone());
            let started = this.inner.start(new).await?;
            let line =
                |action| Line { workflow_id: Some(&workflow_id), run_id: Some(&started.run_id), ..this.line(action) };
            match started.how {
                How::Created => {
                    Line { workflow: Some(&definition.workflow.name), reason: Some(&reason), ..line("start") }.write();
                }
                How::Joined | How::Reused => line("join").write(),
                How::Busy | How::Conflicts | How::Ending => return Ok(started),
            }
            if signal.is_some() {
                Line { signal: signal.as_deref(), ..line("signal") }.write();
            }
            Ok(started)
        })
        .await
    }

    async fn signal(&self, run: &RunRef, delivery: Delivery, gate: Option<Address>) -> Result<String, Status> {
        let run = run.clone();
        let name = delivery.name.clone();
        let address = gate.as_ref().map(Address::to_string);
        self.change(async move |this| {
            let notice = this.inner.signal(&run, delivery, gate).await?;
            Line { signal: Some(&name), gate: address.as_deref(), ..this.run_line("signal", &run) }.write();
            Ok(notice)
        })
        .await
    }

    async fn cancel(&self, run: &RunRef) -> Result<(), Status> {
        let run = run.clone();
        self.change(async move |this| this.inner.cancel(&run).await.map(|()| this.run_line("cancel", &run).write()))
            .await
    }

    async fn terminate(&self, run: &RunRef, reason: &str) -> Result<(), Status> {
        let run = run.clone();
        let reason = reason.to_owned();
        self.change(async move |this| {
            this.inner.terminate(&run, &reason).await?;
            Line { reason: Some(&reason), ..this.run_line("terminate", &run) }.write();
            Ok(())
        })
        .await
    }

    async fn resume(&self, resumed: ResumedRun) -> Result<(), Status> {
        if resumed.is_dry_run {
            return self.inner.resume(resumed).await.map_err(conceal);
        }
        self.change(async move |this| {
            let run = RunRef { run_id: Some(resumed.run_id.clone()), ..resumed.stopped.clone() };
            let reason = resumed.reason.clone();
            let detail = match (resumed.corrected.is_some(), resumed.is_confirmed) {
                (false, false) => None,
                (false, true) => Some("repeats confirmed"),
                (true, false) => Some("workflow corrected"),
                (true, true) => Some("workflow corrected, repeats confirmed"),
            };
            this.inner.resume(resumed).await?;
            Line { reason: Some(&reason), detail, ..this.run_line("resume", &run) }.write();
            Ok(())
        })
        .await
    }

    async fn journal(&self, run: &RunRef) -> Result<Recorded, Status> {
        let recorded = self.inner.journal(run).await.map_err(conceal)?;
        Line { run_id: Some(&recorded.run_id), ..self.run_line("read_journal", run) }.write();
        Ok(recorded)
    }

    async fn create_schedule(&self, schedule: NewSchedule) -> Result<(), Status> {
        let name = schedule.id.name.clone();
        let definition = schedule.definition.clone();
        let reason = schedule.reason.clone();
        self.change(async move |this| {
            this.inner.create_schedule(schedule).await?;
            Line {
                schedule: Some(&name),
                workflow: Some(&definition.workflow.name),
                reason: Some(&reason),
                ..this.line("create_schedule")
            }
            .write();
            Ok(())
        })
        .await
    }

    async fn change_schedule(&self, schedule: &ScheduleRef, change: ScheduleChange) -> Result<(), Status> {
        let schedule = schedule.clone();
        self.change(async move |this| {
            this.inner.change_schedule(&schedule, change.clone()).await?;
            let (action, note) = match &change {
                ScheduleChange::Pause(note) => ("pause_schedule", note.as_str()),
                ScheduleChange::Resume(note) => ("resume_schedule", note.as_str()),
                ScheduleChange::Trigger(reason) => ("trigger_schedule", reason.as_str()),
                ScheduleChange::Delete => ("delete_schedule", ""),
            };
            Line { schedule: Some(&schedule.name), reason: Some(note), ..this.line(action) }.write();
            Ok(())
        })
        .await
    }

    async fn save_workflow(&self, version: NewVersion) -> Result<bool, Status> {
        let name = version.id.name.clone();
        self.change(async move |this| {
            let is_changed = this.inner.save_workflow(version).await?;
            Line { workflow: Some(&name), ..this.line("save_workflow") }.write();
            Ok(is_changed)
        })
        .await
    }

    async fn delete_workflow(&self, workflow: &WorkflowRef) -> Result<(), Status> {
        let workflow = workflow.clone();
        self.change(async move |this| {
            this.inner.delete_workflow(&workflow).await?;
            Line { workflow: Some(&workflow.name), ..this.line("delete_workflow") }.write();
            Ok(())
        })
        .await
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

    async fn list(&self, tenant: &Tenant, after: Option<&str>, count: usize) -> Result<Vec<Listed>, Status> {
        self.inner.list(tenant, after, count).await.map_err(conceal)
    }

    async fn search(
        &self,
        tenant: &Tenant,
        selection: &Selection,
        after: Option<&str>,
        count: usize,
    ) -> Result<Vec<Listed>, Status> {
        self.inner.search(tenant, selection, after, count).await.map_err(conceal)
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
