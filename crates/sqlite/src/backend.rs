//! The store as a back end of the service.

use std::time::Duration;

use async_trait::async_trait;
use flowstate_api::{Code, Status, pb, time, wire};
use flowstate_backend::{
    Backend, Cadence, Listed, NewRun, NewSchedule, Recorded, ResumedRun, RunRef, ScheduleChange, ScheduleRef, Started,
    StoredRun, Tenant, TimelinePage, Until,
};
use flowstate_engine::{Address, Delivery, Event, Journal, Run};
use rusqlite::Connection;

use crate::error::{self, Error, Result};
use crate::loaded::Loaded;
use crate::locks::Locks;
use crate::store::{IfMissing, Shared};
use crate::tables::runs::{self, Header};
use crate::tables::schedules::{self, Schedule};
use crate::tables::{Moment, RunKey, executors, inbox, journal, timeline, workflows};
use crate::{ExecutorMode, SERVER_PROFILE, Store};

/// How many of a schedule's coming firings its description shows.
const NEXT_RUN_TIMES: usize = 10;

#[async_trait]
impl Backend for Store {
    async fn ready(&self) -> Result<(), Status> {
        Store::ready(self).await
    }

    fn is_brief(&self) -> bool {
        true
    }

    async fn start(&self, run: NewRun) -> Result<Started, Status> {
        self.write(IfMissing::Create, |batch| batch.start(run)).await?.ok_or_else(|| self.status(&Error::Closed))
    }

    async fn read(&self, run: &RunRef) -> Result<StoredRun, Status> {
        self.read_run(run, |db, shared, header| {
            let (run, notice) = match Loaded::read(db, &shared.plans, header) {
                Ok(loaded) => (Some(loaded.driver.run), run_notice(db, shared, header)?),
                Err(Error::Unreadable(cause)) if header.is_closed() => {
                    (None, format!("its state cannot be read: {cause}"))
                }
                Err(Error::Unreadable(cause)) => (None, error::stalled(&cause)),
                Err(error) => return Err(error),
            };
            Ok(StoredRun { summary: runs::summary(db, header.key)?, run, notice })
        })
        .await
    }

    async fn wait(&self, run: &RunRef, until: Until, limit: Duration) -> Result<Option<StoredRun>, Status> {
        let mut watch = self.shared.watchers.watch(&run.workflow_id);
        let is_over = |db: &Connection, key| {
            let Some(header) = runs::header(db, key)? else { return Ok(true) };
            let has_gate = until == Until::EndedOrGated && header.state.gates.is_some();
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
        self.write_run(run, |batch, run| batch.signal(run, delivery, gate)).await?;
        // The signal is on disk. An error from here on would invite the sender to repeat it.
        Ok(self.read_run(run, run_notice).await.unwrap_or_default())
    }

    async fn cancel(&self, run: &RunRef) -> Result<(), Status> {
        self.write_run(run, |batch, run| batch.cancel(&batch.open_run(run)?)).await
    }

    async fn terminate(&self, run: &RunRef, reason: &str) -> Result<(), Status> {
        let reason = reason.to_owned();
        self.write_run(run, |batch, run| batch.terminate(&batch.open_run(run)?, reason)).await
    }

    async fn journal(&self, run: &RunRef) -> Result<Recorded, Status> {
        let named = run.clone();
        self.read_run(run, move |db, shared, header| match recorded(db, shared, header).map_err(Error::localized) {
            Err(Error::Unreadable(cause)) => Err(named.unreplayable(cause).into()),
            other => other,
        })
        .await
    }

    async fn resume(&self, run: ResumedRun) -> Result<(), Status> {
        let tasks = self.shared.config.profile.tasks.get();
        if !run.is_confirmed {
            // Only the server that has a task can say whether it may be repeated, and it may still be starting.
            let names = run.resumption.unknown_outcomes.iter().map(|outcome| outcome.request.task.as_bytes());
            tasks.catalogs().for_files(&Vec::from_iter(names)).await;
        }
        run.check_outcomes(|request| tasks.is_repeatable(request))?;
        self.write_run(&run.stopped.clone(), move |batch, _| batch.resume(&run)).await
    }

    async fn list(&self, tenant: &Tenant, after: Option<&str>, count: usize) -> Result<Vec<Listed>, Status> {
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
        let page = move |db: &Connection, _: &Shared| {
            let before = after.map(|run| runs::find(db, &run)).transpose()?.unwrap_or(Some(RunKey(i64::MAX)));
            runs::summaries(db, &tenant, before.ok_or_else(bad_token)?, count)
        };
        let listed =
            |summary: pb::RunSummary| Listed { cursor: format!("{}/{}", summary.run_id, summary.workflow_id), summary };
        Ok(self.view(page).await?.into_iter().flatten().map(listed).collect())
    }

    async fn create_schedule(&self, schedule: NewSchedule) -> Result<(), Status> {
        self.write(IfMissing::Create, move |batch| batch.create_schedule(&schedule)).await.map(drop)
    }

    async fn list_schedules(&self, tenant: &Tenant, count: usize) -> Result<Vec<pb::ScheduleSummary>, Status> {
        let tenant = tenant.clone();
        let now = self.shared.host.now();
        let summary = move |schedule: Schedule| {
            let next_run_time = next_run_times(&schedule, now, 1).pop().into();
            let pb::ScheduleDescription { name, paused, note, .. } = schedule.description;
            pb::ScheduleSummary { name, paused, note, next_run_time }
        };
        let all = move |db: &Connection, _: &Shared| {
            schedules::of(db, &tenant, count)?.into_iter().map(|key| schedules::read(db, key).map(summary)).collect()
        };
        Ok(self.view(all).await?.unwrap_or_default())
    }

    async fn describe_schedule(&self, schedule: &ScheduleRef) -> Result<pb::ScheduleDescription, Status> {
        let named = schedule.clone();
        let describe = move |db: &Connection, shared: &Shared| {
            let schedule = schedules::read(db, schedules::named(db, &named)?)?;
            let notice = unattended(db, shared, &schedule.profile, None)?;
            Ok(pb::ScheduleDescription {
                next_run_times: next_run_times(&schedule, shared.host.now(), NEXT_RUN_TIMES),
                notice,
                manual: workflows::manual_rules(db, &schedule.workflow).into(),
                ..schedule.description
            })
        };
        self.view(describe).await?.ok_or_else(|| schedule.missing())
    }

    async fn change_schedule(&self, schedule: &ScheduleRef, change: ScheduleChange) -> Result<(), Status> {
        let named = schedule.clone();
        self.write(IfMissing::Skip, move |batch| batch.change_schedule(&named, change))
            .await?
            .ok_or_else(|| schedule.missing())
    }
}

impl Store {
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
    let start = Run::restore(shared.plans.get(db, &header.workflow)?, &start).map_err(Error::unreadable)?;
    let status = header.state.status.as_known().unwrap_or_default().into();
    Ok(Recorded {
        run_id: runs::identity(db, header.key)?.0,
        workflow: wire::decode(&workflows::message(db, &header.workflow)?).map_err(Error::unreadable)?,
        journal: Journal { start, entries: entries.into(), status },
    })
}

fn run_notice(db: &Connection, shared: &Shared, run: &Header) -> Result<String> {
    match &run.state.stalled {
        _ if run.is_closed() => Ok(String::new()),
        Some(cause) => Ok(error::stalled(cause)),
        None => {
            let notice = unattended(db, shared, &run.profile, Some(run.key))?;
            let is_cancelled = !notice.is_empty()
                && inbox::read(db, run.key).is_ok_and(|all| all.iter().any(|posted| posted.event == Event::Cancel));
            Ok(if is_cancelled { format!("it has been asked to stop, but {notice}") } else { notice })
        }
    }
}

/// If no live executor would execute `run`, a notice that says which command to start. With no `run`, the same for a
/// schedule.
fn unattended(db: &Connection, shared: &Shared, profile: &str, run: Option<RunKey>) -> Result<String> {
    let config = &shared.config;
    // This process may not have registered yet.
    if config.mode == ExecutorMode::All && config.profile_named(profile).is_some() {
        return Ok(String::new());
    }
    let locks = Locks::beside(&config.path)?;
    if executors::willing(db, profile, run)?.into_iter().any(|executor| locks.is_alive(executor)) {
        return Ok(String::new());
    }
    let remedy = match (profile, config.profile.name.as_str()) {
        (SERVER_PROFILE, _) => "A server accepted it: start `flow server` or `flow worker` on this store".into(),
        // Do not quote the command line. It has the server's paths and profile, which its callers must not see.
        (_, SERVER_PROFILE) => {
            "It was started on the server's machine, not through the server; ask the operator".into()
        }
        _ => format!(
            "It goes on once a process with its profile is up: start `{}`, or give it another \
             profile with `flow adopt`",
            executors::worker_command(db, profile)?
        ),
    };
    Ok(format!("nothing is executing this {}. {remedy}", if run.is_some() { "run" } else { "schedule" }))
}

/// When a schedule is next due. For a paused one, when it would be.
fn next_run_times(schedule: &Schedule, now: Moment, count: usize) -> Vec<pb::Timestamp> {
    let Ok(cadence) = Cadence::new(&schedule.description.trigger) else { return Vec::new() };
    let now = now.timestamp();
    let due = |nominal| cadence.due(&schedule.description.name, nominal);
    // A firing whose nominal time has passed may still be waiting out its jitter.
    let delayed = schedule.next_at.map(Moment::timestamp).filter(|&nominal| nominal <= now && due(nominal) > now);
    delayed
        .into_iter()
        .chain(cadence.times_after(now))
        .take(count)
        .map(|nominal| time::timestamp(due(nominal)))
        .collect()
}
