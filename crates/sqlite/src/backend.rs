//! The store as a back end of the service.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use flowstate_api::{Code, Status, pb, wire};
use flowstate_backend::audit::Outcome;
use flowstate_backend::{
    AuditLine, Backend, Census, Listed, NewRun, NewSchedule, NewVersion, Outbox, Recorded, ResumedRun, RunRef, Saver,
    ScheduleChange, ScheduleRef, Selection, Started, StoredRun, Tenant, TimelinePage, Until, Version, WorkflowRef,
};
use flowstate_engine::{Address, Delivery, Identity, Journal, Run, TaskUse};
use rusqlite::Connection;

use crate::batch::Batch;
use crate::error::{self, Error, Result};
use crate::loaded::{Loaded, guarded};
use crate::outbox::StoreOutbox;
use crate::store::{IfMissing, Shared};
use crate::tables::runs::{self, Header};
use crate::tables::{RunKey, inbox, journal, summaries, timeline, workflows};
use crate::{Store, notices, overview};

#[async_trait]
impl Backend for Store {
    async fn ready(&self) -> Result<(), Status> {
        Store::ready(self).await
    }

    fn audited(&self, caller: Identity) -> Arc<dyn Backend> {
        let mut store = self.clone();
        store.caller = Some(caller);
        Arc::new(store)
    }

    fn outboxes(&self) -> Vec<Arc<dyn Outbox>> {
        vec![Arc::new(StoreOutbox::new(self.clone()))]
    }

    async fn census(&self) -> Result<Census, Status> {
        Ok(self.view(|db, _| summaries::census(db)).await?.unwrap_or_default())
    }

    fn is_brief(&self) -> bool {
        true
    }

    async fn start(&self, run: NewRun) -> Result<Started, Status> {
        let line = self.line(|| AuditLine::of_start(&run));
        let beginning = self.beginning(&run.run, None).await?;
        if run.signal.is_some() {
            let origin = run.run.origin();
            self.prepare(&RunRef {
                tenant: Tenant::of(&origin.identity),
                workflow_id: origin.workflow_id.clone(),
                run_id: None,
            })
            .await;
        }
        self.change(line, IfMissing::Create, |batch| batch.start(run, beginning))
            .await?
            .ok_or_else(|| self.status(&Error::Closed))
    }

    async fn read(&self, run: &RunRef) -> Result<StoredRun, Status> {
        self.read_run(run, |db, shared, header| {
            let (run, notice) = match Loaded::read_and_keep(db, shared, header) {
                Ok(loaded) => (Some(loaded.driver.run), run_notice(db, shared, header)?),
                Err(Error::Unreadable(cause)) if header.is_closed() => {
                    (None, format!("its state cannot be read: {cause}"))
                }
                Err(Error::Unreadable(cause)) => (None, error::stalled(&cause)),
                Err(error) => return Err(error),
            };
            Ok(StoredRun { summary: summaries::one(db, header.key)?, run, notice })
        })
        .await
    }

    async fn wait(&self, run: &RunRef, until: Until, limit: Duration) -> Result<Option<StoredRun>, Status> {
        let mut watch = self.shared.watchers.watch(&run.workflow_id);
        let is_over = |db: &Connection, key| {
            let Some(header) = runs::header(db, key)? else { return Ok(true) };
            let has_gate = until == Until::EndedOrGated
                && (header.state.gates.is_some() || header.state.has_requests || header.is_held);
            Ok(header.is_closed() || (has_gate && inbox::is_empty(db, key)?))
        };
        let found = self.peek(|db| runs::find(db, run)?.map(|key| Ok((key, is_over(db, key)?))).transpose()).await?;
        let (key, mut has_come) = found.flatten().ok_or_else(|| run.missing())?;
        let waiting = async {
            while !has_come {
                if let Some(ended) = watch.changed(key).await {
                    return Ok(Some(ended));
                }
                has_come = self.peek(|db| is_over(db, key)).await?.unwrap_or(true);
            }
            Ok(None)
        };
        tokio::time::timeout(limit, waiting).await.unwrap_or(Ok(None))
    }

    async fn source(&self, run: &RunRef) -> Result<String, Status> {
        self.read_run(run, |db, _, header| workflows::source(db, &header.workflow)).await
    }

    async fn logs(&self, run: &RunRef, count: usize) -> Result<Vec<pb::LogRecord>, Status> {
        self.read_run(run, move |db, _, header| journal::latest_logs(db, header.head, count)).await
    }

    async fn timeline(&self, run: &RunRef, mut page: TimelinePage) -> Result<TimelinePage, Status> {
        self.read_run(run, |db, _, header| {
            page.fill(timeline::read(db, header.key, header.head, &page.wanted())?);
            page.resumed_run_id = runs::resumes(db, header.key)?.unwrap_or_default();
            Ok(page)
        })
        .await
    }

    async fn signal(&self, run: &RunRef, delivery: Delivery, gate: Option<Address>) -> Result<String, Status> {
        let line = self.line(|| AuditLine::of_signal(run, &delivery, gate.as_ref()));
        self.prepare(run).await;
        self.change_run(line, run, |batch, run| batch.signal(run, delivery, gate)).await?;
        // The signal is on disk. An error from here on would invite the sender to repeat it.
        let read =
            self.read_run(run, |db, shared, header| Ok((run_notice(db, shared, header)?, header.large.is_some())));
        let (notice, is_large) = read.await.unwrap_or_default();
        if is_large {
            let _they_close_with_its_next_turn = self.hide_answered_gates(run).await;
        }
        Ok(notice)
    }

    async fn cancel(&self, run: &RunRef) -> Result<(), Status> {
        let line = self.line(|| AuditLine::of_run("cancel", run));
        self.change_run(line, run, |batch, run| batch.cancel(&batch.open_run(run)?)).await
    }

    async fn terminate(&self, run: &RunRef, reason: &str) -> Result<(), Status> {
        let line = self.line(|| AuditLine::of_terminate(run, reason));
        let reason = reason.to_owned();
        self.prepare(run).await;
        self.change_run(line, run, |batch, run| batch.terminate(&batch.open_run(run)?, reason)).await
    }

    async fn journal(&self, run: &RunRef) -> Result<Recorded, Status> {
        let named = run.clone();
        self.read_run(run, move |db, shared, header| match recorded(db, shared, header).map_err(Error::localized) {
            Err(Error::Unreadable(cause)) => Err(named.unreplayable(cause).into()),
            other => other,
        })
        .await
    }

    async fn resume(&self, run: ResumedRun) -> Result<Started, Status> {
        let line = self.line(|| AuditLine::of_resume(&run)).filter(|_| !run.is_dry_run);
        let beginning = if run.is_dry_run { None } else { self.beginning(&run.run, Some(&run.stopped)).await? };
        self.change_run(line, &run.stopped.clone(), move |batch, _| batch.resume(&run, beginning).map(Started::created))
            .await
    }

    async fn await_change(&self, cursor: &str, limit: Duration) -> String {
        self.shared.watchers.await_change(cursor, limit).await
    }

    async fn list(
        &self,
        tenant: &Tenant,
        selection: &Selection,
        after: Option<&str>,
        count: usize,
    ) -> Result<Vec<Listed>, Status> {
        let bad_token = || {
            let message = "the page token is not one that a listing gave, or its run has been pruned; start without it";
            Status::new(Code::InvalidArgument, message)
        };
        // A cursor holds a run's ids. The row's key is not used, because it would reveal how many runs all tenants have
        // together.
        let named = |(run_id, workflow_id): (&str, &str)| RunRef {
            tenant: tenant.clone(),
            workflow_id: workflow_id.into(),
            run_id: Some(run_id.into()),
        };
        let after = after.map(|cursor| cursor.split_once('/').map(named).ok_or_else(bad_token)).transpose()?;
        let tenant = tenant.clone();
        let selection = selection.clone();
        let page = move |db: &Connection, shared: &Shared| {
            let before = after.map(|run| runs::find(db, &run)).transpose()?.unwrap_or(Some(RunKey(i64::MAX)));
            let before = before.ok_or_else(bad_token)?;
            overview::runs(db, shared, summaries::page(db, &tenant, &selection, shared.host.now(), before, count)?)
        };
        let listed =
            |summary: pb::RunSummary| Listed { cursor: format!("{}/{}", summary.run_id, summary.workflow_id), summary };
        Ok(self.view(page).await?.into_iter().flatten().map(listed).collect())
    }

    async fn create_schedule(&self, schedule: NewSchedule) -> Result<(), Status> {
        let line = self.line(|| AuditLine::of_new_schedule(&schedule));
        self.change(line, IfMissing::Create, move |batch| batch.create_schedule(&schedule)).await.map(drop)
    }

    async fn list_schedules(&self, tenant: &Tenant, count: usize) -> Result<Vec<pb::ScheduleSummary>, Status> {
        let tenant = tenant.clone();
        Ok(self.view(move |db, shared| overview::schedules(db, shared, &tenant, count)).await?.unwrap_or_default())
    }

    async fn describe_schedule(&self, schedule: &ScheduleRef) -> Result<pb::ScheduleDescription, Status> {
        let named = schedule.clone();
        self.view(move |db, shared| overview::schedule(db, shared, &named)).await?.ok_or_else(|| schedule.missing())
    }

    async fn save_workflow(&self, version: NewVersion) -> Result<bool, Status> {
        let line = self.line(|| AuditLine::of_workflow("save_workflow", &version.id));
        Ok(self.change(line, IfMissing::Create, move |batch| batch.save_workflow(&version)).await?.unwrap_or_default())
    }

    async fn saved_version(&self, workflow: &WorkflowRef, version: Option<i32>) -> Result<Version, Status> {
        let id = workflow.clone();
        self.view(move |db, shared| overview::version(db, shared, &id, version))
            .await?
            .ok_or_else(|| workflow.missing())
    }

    async fn list_workflows(&self, tenant: &Tenant, only: Option<&str>) -> Result<Vec<pb::SavedWorkflow>, Status> {
        let tenant = tenant.clone();
        let only = only.map(String::from);
        Ok(self
            .view(move |db, shared| overview::saved_workflows(db, shared, &tenant, only.as_deref()))
            .await?
            .unwrap_or_default())
    }

    async fn delete_workflow(&self, workflow: &WorkflowRef) -> Result<(), Status> {
        let id = workflow.clone();
        let line = self.line(|| AuditLine::of_workflow("delete_workflow", workflow));
        self.change(line, IfMissing::Skip, move |batch| batch.delete_workflow(&id))
            .await?
            .ok_or_else(|| workflow.missing())
    }

    async fn overview(&self, tenant: &Tenant) -> Result<pb::GetStatusResponse, Status> {
        let tenant = tenant.clone();
        Ok(self.view(move |db, shared| overview::status(db, shared, &tenant)).await?.unwrap_or_default())
    }

    async fn needs(&self, uses: &[TaskUse], identity: &Identity, saver: Option<&Saver>) -> Vec<pb::Need> {
        let config = &self.shared.config;
        let Ok(rights) = config.rights_for(saver) else { return Vec::new() };
        config.tasks_for(&rights).await.map(|tasks| tasks.needs(uses, identity)).unwrap_or_default()
    }

    async fn lasting_notice(&self) -> String {
        self.peek(|db| notices::of_later_work(db, &self.shared.config)).await.ok().flatten().unwrap_or_default()
    }

    async fn change_schedule(&self, schedule: &ScheduleRef, change: ScheduleChange) -> Result<(), Status> {
        let named = schedule.clone();
        let line = self.line(|| AuditLine::of_schedule(schedule, &change));
        self.change(line, IfMissing::Skip, move |batch| batch.change_schedule(&named, change))
            .await?
            .ok_or_else(|| schedule.missing())
    }
}

impl Store {
    async fn change_run<T: Outcome>(
        &self,
        line: Option<AuditLine>,
        run: &RunRef,
        work: impl FnOnce(&mut Batch<'_>, &RunRef) -> Result<T> + Send + 'static,
    ) -> Result<T, Status> {
        let named = run.clone();
        self.change(line, IfMissing::Skip, move |batch| work(batch, &named)).await?.ok_or_else(|| run.missing())
    }

    async fn read_run<T: Send + 'static>(
        &self,
        run: &RunRef,
        read: impl FnOnce(&Connection, &Shared, &Header) -> Result<T> + Send + 'static,
    ) -> Result<T, Status> {
        let named = run.clone();
        self.view(move |db, shared| read(db, shared, &runs::named(db, &named)?)).await?.ok_or_else(|| run.missing())
    }
}

fn recorded(db: &Connection, shared: &Shared, header: &Header) -> Result<Recorded> {
    let (start, entries) = journal::whole(db, header.head)?;
    let plan = shared.plans.get(db, &header.workflow)?;
    let start = guarded(|| Run::restore_from(plan, &start, shared.values_of(header)).map_err(Error::unreadable))?;
    let status = header.state.status.as_known().unwrap_or_default().into();
    Ok(Recorded {
        run_id: runs::identity(db, header.key)?.0,
        workflow: wire::decode(&workflows::message(db, &header.workflow)?).map_err(Error::unreadable)?,
        journal: Journal { start, entries: entries.into(), status },
        tasks: shared.config.profile.tasks.get(),
        is_own: shared.config.owns(&header.rights.profile),
    })
}

fn run_notice(db: &Connection, shared: &Shared, run: &Header) -> Result<String> {
    notices::of_run(db, &shared.config, run)
}
