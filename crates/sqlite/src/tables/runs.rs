//! One row for each run: how to find it, who has it, and when it next needs attention.

use std::collections::BTreeMap;

use flowstate_api::pb::run_response::Status;
use flowstate_api::pb::{self, EnumValue};
use flowstate_backend::{RequestKey, RunRef, Tenant};
use flowstate_engine::{Origin, Run};
use rusqlite::{Connection, params};

use super::workflows::Digest;
use super::{Cached, EntryId, ExecutorId, Moment, RunKey, ScheduleKey, first, limit, unless_empty};
use crate::error::Result;
use crate::{Rights, SERVER_PROFILE};

/// What an executor needs of a run's row.
#[derive(Clone, Debug)]
pub(crate) struct Header {
    pub(crate) key: RunKey,
    pub(crate) workflow: Digest,
    pub(crate) rights: Rights,
    /// Whether a person has granted or denied it anything.
    pub(crate) has_decisions: bool,
    pub(crate) is_held: bool,
    /// A digest of its concurrency key.
    pub(crate) slot: Option<[u8; 32]>,
    pub(crate) is_queued: bool,
    /// The owner of its large values. Once this is set, the run moves off the writer's thread.
    pub(crate) large: Option<String>,
    pub(crate) schedule: Option<ScheduleKey>,
    pub(crate) head: EntryId,
    pub(crate) state: RunState,
}

/// The columns that change as a run moves, but for `head`.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct RunState {
    pub(crate) status: EnumValue<Status>,
    pub(crate) closed_at: Option<Moment>,
    pub(crate) owner: ExecutorId,
    pub(crate) wake_at: Option<Moment>,
    pub(crate) gates: Option<Vec<u8>>,
    pub(crate) stalled: Option<String>,
    pub(crate) has_requests: bool,
}

impl Header {
    pub(crate) fn is_closed(&self) -> bool {
        self.state.closed_at.is_some()
    }
}

/// What a new row is made of.
pub(crate) struct NewRow<'a> {
    pub(crate) origin: &'a Origin,
    pub(crate) workflow: &'a Digest,
    pub(crate) rights: &'a Rights,
    pub(crate) schedule: Option<ScheduleKey>,
    pub(crate) reason: &'a str,
    pub(crate) request: Option<RequestKey>,
}

pub(crate) fn insert(
    db: &Connection,
    new: &NewRow<'_>,
    labels: BTreeMap<String, String>,
    now: Moment,
    head: EntryId,
) -> Result<RunKey> {
    let origin = new.origin;
    db.change(
        "INSERT INTO runs (tenant, workflow_id, run_id, workflow, profile, schedule, starter, reason, request_id,
                           submission, started_at, status, head, limited_by, labels)
         VALUES (?, ?, ?, (SELECT id FROM workflows WHERE digest = ?), ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        params![
            Tenant::of(&origin.identity).0,
            origin.workflow_id,
            origin.run_id,
            new.workflow,
            new.rights.profile,
            new.schedule,
            origin.identity.principal(),
            new.reason,
            new.request.map(|request| request.id),
            new.request.map(|request| request.submission),
            now,
            Status::STATUS_RUNNING as i32,
            head,
            new.rights.limited_by,
            unless_empty(&pb::RunSummary { labels, ..Default::default() }),
        ],
    )?;
    Ok(RunKey(db.last_insert_rowid()))
}

/// Adds the run that goes on from `stopped`, with its id, workflow, profile, schedule, starter and request.
pub(crate) fn insert_successor(
    db: &Connection,
    stopped: RunKey,
    run_id: &str,
    reason: &str,
    now: Moment,
    head: EntryId,
) -> Result<RunKey> {
    db.change(
        "INSERT INTO runs (tenant, workflow_id, workflow, profile, schedule, starter, request_id, submission,
                           limited_by, labels, resumes, run_id, reason, started_at, status, head)
         SELECT tenant, workflow_id, workflow, profile, schedule, starter, request_id, submission,
                limited_by, labels, run_id, ?, ?, ?, ?, ?
         FROM runs WHERE id = ?",
        params![run_id, reason, now, Status::STATUS_RUNNING as i32, head, stopped],
    )?;
    Ok(RunKey(db.last_insert_rowid()))
}

/// Gives a run that has just been resumed its corrected workflow, and the starter and the labels of `run`.
pub(crate) fn set_corrected(db: &Connection, key: RunKey, workflow: &Digest, rights: &Rights, run: &Run) -> Result<()> {
    let labels =
        unless_empty(&pb::RunSummary { labels: run.computed_labels().unwrap_or_default(), ..Default::default() });
    db.change(
"UPDATE runs SET workflow = (SELECT id FROM workflows WHERE digest = ?), profile = ?, limited_by = ?, starter = ?,
                         labels = ?
         WHERE id = ?",
params![workflow, rights.profile, rights.limited_by, run.origin().identity.principal(), labels, key],
).map(drop)
}

pub(crate) fn find(db: &Connection, run: &RunRef) -> Result<Option<RunKey>> {
    db.maybe(
        "SELECT id FROM runs INDEXED BY runs_by_id
         WHERE tenant = ?1 AND workflow_id = ?2 AND (?3 IS NULL OR run_id = ?3) ORDER BY id DESC LIMIT 1",
        params![run.tenant.0, run.workflow_id, run.run_id],
        first,
    )
}

/// The run that `run` names, or the error that a caller gets for a missing one.
pub(crate) fn named(db: &Connection, run: &RunRef) -> Result<Header> {
    let found = find(db, run)?.map(|key| header(db, key)).transpose()?.flatten();
    Ok(found.ok_or_else(|| run.missing())?)
}

pub(crate) fn header(db: &Connection, key: RunKey) -> Result<Option<Header>> {
    let sql = "SELECT (SELECT digest FROM workflows WHERE id = workflow), profile, schedule, head,
                      status, closed_at, owner, wake_at, gates, stalled, has_requests, limited_by, has_decisions,
                      failure IS NOT NULL AND closed_at IS NULL, slot, is_queued, large
        FROM runs WHERE id = ?";
    db.maybe(sql, [key], |row| {
        let state = RunState {
            status: row.get::<_, i32>(4)?.into(),
            closed_at: row.get(5)?,
            owner: row.get(6)?,
            wake_at: row.get(7)?,
            gates: row.get(8)?,
            stalled: row.get(9)?,
            has_requests: row.get(10)?,
        };
        // A run whose workflow is gone still has a header, so that it can be stalled and terminated.
        let workflow = row.get::<_, Option<_>>(0)?.unwrap_or_default();
        let rights = Rights { profile: row.get(1)?, limited_by: row.get(11)? };
        Ok(Header {
            key,
            workflow,
            rights,
            has_decisions: row.get(12)?,
            is_held: row.get(13)?,
            slot: row.get(14)?,
            is_queued: row.get(15)?,
            large: row.get(16)?,
            schedule: row.get(2)?,
            head: row.get(3)?,
            state,
        })
    })
}

/// The run id, and the request that started the run if that can be repeated.
pub(crate) fn identity(db: &Connection, key: RunKey) -> Result<(String, Option<RequestKey>)> {
    db.one("SELECT run_id, request_id, submission FROM runs WHERE id = ?", [key], |row| {
        let digests = row.get::<_, Option<_>>(1)?.zip(row.get(2)?);
        Ok((row.get(0)?, digests.map(|(id, submission)| RequestKey { id, submission })))
    })
}

/// The run id of the run that this one goes on from, if it was resumed.
pub(crate) fn resumes(db: &Connection, key: RunKey) -> Result<Option<String>> {
    db.one("SELECT resumes FROM runs WHERE id = ?", [key], first)
}

/// Writes only the columns that differ from `before`. Setting an indexed column rewrites its index entry, even to the
/// same value.
pub(crate) fn update(db: &Connection, before: &Header, head: EntryId, state: &RunState) -> Result<()> {
    if *state != before.state {
        set_state(db, before.key, head, state)?;
    } else if head != before.head {
        db.change("UPDATE runs SET head = ? WHERE id = ?", params![head, before.key])?;
    }
    Ok(())
}

pub(crate) fn set_state(db: &Connection, key: RunKey, head: EntryId, state: &RunState) -> Result<()> {
    let RunState { status, closed_at, owner, wake_at, gates, stalled, has_requests } = state;
    db.change(
        "UPDATE runs SET head = ?, status = ?, closed_at = ?, owner = ?, wake_at = ?, gates = ?, stalled = ?,
                         has_requests = ?
         WHERE id = ?",
        params![head, status.to_i32(), closed_at, owner, wake_at, gates, stalled, has_requests, key],
    )
    .map(drop)
}

pub(crate) fn stored_gates(pending_waits: Vec<pb::PendingWait>) -> Option<Vec<u8>> {
    unless_empty(&pb::RunSummary { pending_waits, ..Default::default() })
}

pub(crate) fn set_gates(db: &Connection, key: RunKey, gates: Vec<pb::PendingWait>) -> Result<()> {
    db.change("UPDATE runs SET gates = ? WHERE id = ?", params![stored_gates(gates), key]).map(drop)
}

pub(crate) fn set_failure(db: &Connection, key: RunKey, message: Option<String>) -> Result<()> {
    db.change("UPDATE runs SET failure = ? WHERE id = ?", params![message, key]).map(drop)
}

/// The runs of `owner` that are to wake, earliest first.
pub(crate) fn owned_by(
    db: &Connection,
    owner: ExecutorId,
    until: Moment,
    count: usize,
) -> Result<Vec<(Moment, RunKey)>> {
    let sql = "SELECT wake_at, id FROM runs WHERE owner = ? AND owner != 0 AND wake_at <= ? ORDER BY wake_at LIMIT ?";
    db.all(sql, params![owner, until, limit(count)], |row| row.try_into())
}

/// The parked runs with this profile that are to wake, earliest first.
pub(crate) fn parked(db: &Connection, profile: &str, until: Moment, count: usize) -> Result<Vec<(Moment, RunKey)>> {
    let sql = "SELECT wake_at, id FROM runs INDEXED BY runs_parked
               WHERE owner = 0 AND wake_at IS NOT NULL AND profile = ? AND wake_at <= ? ORDER BY wake_at LIMIT ?";
    db.all(sql, params![profile, until, limit(count)], |row| row.try_into())
}

/// The same, of one tenant.
pub(crate) fn parked_of(
    db: &Connection,
    profile: &str,
    tenant: &Tenant,
    until: Moment,
    count: usize,
) -> Result<Vec<(Moment, RunKey)>> {
    let sql = "SELECT wake_at, id FROM runs INDEXED BY runs_parked_by_tenant
        WHERE owner = 0 AND wake_at IS NOT NULL AND profile = ? AND tenant = ? AND wake_at <= ? ORDER BY wake_at LIMIT ?";
    db.all(sql, params![profile, tenant.0, until, limit(count)], |row| row.try_into())
}

/// The tenants that have a parked run with this profile and a time to wake. It takes one look-up for each.
pub(crate) fn parked_tenants(db: &Connection, profile: &str) -> Result<Vec<Tenant>> {
    let sql = "SELECT tenant FROM runs INDEXED BY runs_parked_by_tenant
        WHERE owner = 0 AND wake_at IS NOT NULL AND profile = ? AND tenant > ? ORDER BY tenant LIMIT 1";
    // The default tenant's name is empty, so it comes before all others.
    let mut tenants = vec![Tenant::default()];
    while let Some(next) = db.maybe(sql, [profile, &tenants[tenants.len() - 1].0], first)? {
        tenants.push(Tenant(next));
    }
    Ok(tenants)
}

/// Has each stalled run tried once more, since this may be the release that can read it.
pub(crate) fn wake_stalled(db: &Connection, profile: &str) -> Result<()> {
    db.change("UPDATE runs SET wake_at = 0 WHERE stalled IS NOT NULL AND profile = ? AND closed_at IS NULL", [profile])
        .map(drop)
}

pub(crate) fn wake_owned(db: &Connection, owner: ExecutorId) -> Result<()> {
    db.change("UPDATE runs SET wake_at = 0 WHERE owner = ? AND owner != 0", [owner]).map(drop)
}

/// How many open runs the tenant has, up to `most`.
pub(crate) fn count_open(db: &Connection, tenant: &Tenant, most: u32) -> Result<u32> {
    let sql =
        "SELECT count(*) FROM (SELECT 1 FROM runs INDEXED BY runs_open WHERE tenant = ? AND closed_at IS NULL LIMIT ?)";
    db.one(sql, params![tenant.0, most], first)
}

pub(crate) fn open_of(db: &Connection, schedule: ScheduleKey, count: usize) -> Result<Vec<RunKey>> {
    db.all(
        "SELECT id FROM runs WHERE schedule = ? AND closed_at IS NULL LIMIT ?",
        params![schedule, limit(count)],
        first,
    )
}

/// Moves `only`, or else the tenant's open runs that are not a server's, to `profile`.
pub(crate) fn adopt(db: &Connection, tenant: &Tenant, only: Option<RunKey>, profile: &str) -> Result<usize> {
    let (lowest, highest) = only.map_or((0, i64::MAX), |key| (key.0, key.0));
    db.change(
        "UPDATE runs SET profile = ?1, limited_by = nullif(limited_by, ?1)
         WHERE tenant = ?2 AND id BETWEEN ?3 AND ?4 AND closed_at IS NULL
         AND profile != ?1 AND profile IS NOT ?5",
        params![profile, tenant.0, lowest, highest, only.is_none().then_some(SERVER_PROFILE)],
    )
}

/// The tenant's open runs whose schedule is gone, with their workflow ids.
pub(crate) fn of_deleted_schedules(db: &Connection, tenant: &Tenant) -> Result<Vec<(RunKey, String)>> {
    let sql =
        "SELECT id, workflow_id FROM runs INDEXED BY runs_scheduled WHERE schedule IS NOT NULL AND closed_at IS NULL
               AND tenant = ? AND schedule NOT IN (SELECT id FROM schedules)";
    db.all(sql, [&tenant.0], |row| row.try_into())
}

pub(crate) fn set_schedule(db: &Connection, key: RunKey, schedule: ScheduleKey) -> Result<()> {
    db.change("UPDATE runs SET schedule = ? WHERE id = ?", params![schedule, key]).map(drop)
}
