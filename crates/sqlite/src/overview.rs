//! What listings show of runs, schedules and saved workflows, and what of them needs attention.

use std::collections::BTreeMap;
use std::sync::Arc;

use flowstate_api::pb::run_response::Status::STATUS_RUNNING;
use flowstate_api::{pb, time, wire};
use flowstate_backend::{
    Cadence, Definition, MAX_IN_STATUS, RECENT, ScheduleRef, Tenant, Version, WorkflowRef, failure_of, has_failed,
    trim_status,
};
use flowstate_engine::Run;
use rusqlite::Connection;

use crate::batch::saved::trigger_of;
use crate::error::{self, Error, Result};
use crate::loaded::Loaded;
use crate::locks::Locks;
use crate::store::Shared;
use crate::tables::schedules::{self, Schedule};
use crate::tables::summaries::{self, Summary};
use crate::tables::{Moment, executors, runs, saved, workflows};
use crate::{SERVER_PROFILE, is_named_profile, notices, outbox};

/// How many of a schedule's coming firings its description shows.
const NEXT_RUN_TIMES: usize = 10;

/// Adds to each summary what its row does not hold.
pub(crate) fn runs(db: &Connection, shared: &Shared, rows: Vec<Summary>) -> Result<Vec<pb::RunSummary>> {
    let complete = |(key, mut summary): Summary| {
        // A run that failed under format 1 has its message only in its state.
        let lacks_failure = has_failed(&summary) && summary.failure.is_empty();
        if (summary.status == STATUS_RUNNING || lacks_failure)
            && let Some(header) = runs::header(db, key)?
        {
            summary.notice = notices::of_run(db, &shared.config, &header)?;
            if lacks_failure && let Ok(loaded) = Loaded::read_and_keep(db, shared, &header) {
                summary.failure = failure_of(loaded.run()).unwrap_or_default();
            }
        }
        Ok(summary)
    };
    rows.into_iter().map(complete).collect()
}

pub(crate) fn schedules(
    db: &Connection,
    shared: &Shared,
    tenant: &Tenant,
    count: usize,
) -> Result<Vec<pb::ScheduleSummary>> {
    schedules::of(db, tenant, count)?
        .into_iter()
        .map(|key| schedule_summary(db, shared, tenant, schedules::read(db, key)?))
        .collect()
}

fn schedule_summary(
    db: &Connection,
    shared: &Shared,
    tenant: &Tenant,
    schedule: Schedule,
) -> Result<pb::ScheduleSummary> {
    let next_run_time = next_run_times(&schedule, shared.host.now(), 1).pop().into();
    let last_run = last_run(db, tenant, &schedule)?.into();
    let pb::ScheduleDescription { name, paused, note, last_missed_time, .. } = schedule.description;
    let notice =
        if paused { String::new() } else { notices::of_schedule(db, &shared.config, &schedule.rights.profile)? };
    Ok(pb::ScheduleSummary { name, paused, note, next_run_time, last_run, last_missed_time, notice })
}

pub(crate) fn schedule(db: &Connection, shared: &Shared, named: &ScheduleRef) -> Result<pb::ScheduleDescription> {
    let schedule = schedules::read(db, schedules::named(db, named)?)?;
    // The template knows which values are sensitive. If it cannot be read, nothing of the source is shown.
    let source = shared.plans.get(db, &schedule.workflow).ok().and_then(|plan| {
        let template = Run::restore(plan, &schedules::template(db, schedule.key).ok()?).ok()?;
        Some(template.redactor().text(&workflows::source(db, &schedule.workflow).ok()?))
    });
    Ok(pb::ScheduleDescription {
        next_run_times: next_run_times(&schedule, shared.host.now(), NEXT_RUN_TIMES),
        notice: notices::of_schedule(db, &shared.config, &schedule.rights.profile)?,
        manual: workflows::manual_rules(db, &schedule.workflow).into(),
        source: source.unwrap_or_default(),
        last_run: last_run(db, &named.tenant, &schedule)?.into(),
        ..schedule.description
    })
}

fn last_run(db: &Connection, tenant: &Tenant, schedule: &Schedule) -> Result<Option<pb::RunSummary>> {
    schedule.description.recent_runs.last().map_or(Ok(None), |run| summaries::latest(db, tenant, &run.workflow_id))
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

pub(crate) fn saved_workflows(
    db: &Connection,
    shared: &Shared,
    tenant: &Tenant,
    only: Option<&str>,
) -> Result<Vec<pb::SavedWorkflow>> {
    let describe = |saved: saved::Saved| {
        let trigger = trigger_of(db, &WorkflowRef { tenant: tenant.clone(), name: saved.summary.name.clone() })?;
        Ok(pb::SavedWorkflow {
            profile: shown_profile(shared, saved.saver.profile),
            offered: saved.saver.is_offered,
            schedule: trigger
                .map(|schedule| schedule_summary(db, shared, tenant, schedule))
                .transpose()?
                .map(|it| pb::ScheduleSummary { last_run: None.into(), ..it })
                .into(),
            last_run: saved.last_run.map_or(Ok(None), |id| summaries::latest(db, tenant, &id))?.into(),
            ..saved.summary
        })
    };
    saved::of(db, tenant, only)?.into_iter().map(describe).collect()
}

pub(crate) fn version(db: &Connection, shared: &Shared, id: &WorkflowRef, number: Option<i32>) -> Result<Version> {
    let saved = saved::find(db, id)?.ok_or_else(|| id.missing())?;
    let latest = saved.summary.version;
    let number = number.unwrap_or(latest);
    let (digest, attachments) =
        saved::version(db, saved.key, number)?.ok_or_else(|| id.lacks_version(number, latest))?;
    let encoded = workflows::message(db, &digest)?;
    let definition = Definition {
        workflow: wire::decode(&encoded).map_err(Error::unreadable)?,
        encoded,
        source: workflows::source(db, &digest)?,
        digest,
        sent_digest: digest,
        as_submitted: true,
        warnings: Vec::new(),
        plan: shared.plans.get(db, &digest)?,
    };
    let is_own = saved.saver.profile == shared.config.profile.name;
    Ok(Version { number, definition: Arc::new(definition), attachments, saver: saved.saver, is_own })
}

pub(crate) fn status(db: &Connection, shared: &Shared, tenant: &Tenant) -> Result<pb::GetStatusResponse> {
    let since = shared.host.now().minus(RECENT);
    let mut status = pb::GetStatusResponse {
        service_up: notices::is_service_up(db, &shared.config)?,
        waiting: runs(db, shared, summaries::waiting(db, tenant, MAX_IN_STATUS + 1)?)?,
        failed: runs(
            db,
            shared,
            [summaries::held(db, tenant, MAX_IN_STATUS + 1)?, summaries::failed(db, tenant, since, MAX_IN_STATUS + 1)?]
                .concat(),
        )?,
        schedules: schedules(db, shared, tenant, usize::MAX)?,
        unattended: unattended(db, shared, tenant)?,
        // The channels are the operator's, and carry the events of every tenant.
        stuck_channels: if shared.config.profile.name == SERVER_PROFILE {
            Vec::new()
        } else {
            outbox::stuck(db, shared)?
        },
        truncated: false,
        notice: notices::of_later_work(db, &shared.config)?,
    };
    trim_status(&mut status, shared.host.now().timestamp());
    Ok(status)
}

fn unattended(db: &Connection, shared: &Shared, tenant: &Tenant) -> Result<Vec<pb::Unattended>> {
    let mut all = Vec::new();
    let mut counts = BTreeMap::<String, (i64, i64)>::new();
    let locks = Locks::beside(&shared.config.path)?;
    for (profile, open, stalled) in summaries::open_by_profile(db, tenant)? {
        if stalled > 0 {
            let remedy = error::stalled("this release cannot read it");
            all.push(pb::Unattended {
                profile: shown_profile(shared, profile.clone()),
                runs: stalled,
                schedules: 0,
                remedy,
            });
        }
        let followed =
            executors::followers(db, &profile)?.into_iter().filter(|&executor| locks.is_alive(executor)).count();
        counts.entry(profile).or_default().0 = (open - stalled - followed as i64).max(0);
    }
    for (profile, live) in schedules::live_by_profile(db, tenant)? {
        counts.entry(profile).or_default().1 = live;
    }
    for (profile, (runs, schedules)) in counts.into_iter().filter(|(_, counts)| *counts != (0, 0)) {
        if let Some(remedy) = notices::remedy(db, &shared.config, &profile, None)? {
            all.push(pb::Unattended { profile: shown_profile(shared, profile), runs, schedules, remedy });
        }
    }
    Ok(all)
}

/// The name of a profile of flags holds paths, which a server's callers must not see.
fn shown_profile(shared: &Shared, profile: String) -> String {
    let is_hidden =
        shared.config.profile.name == SERVER_PROFILE && profile != SERVER_PROFILE && !is_named_profile(&profile);
    if is_hidden { String::new() } else { profile }
}
