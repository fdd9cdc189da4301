//! Schedules, and their firings that have yet to start a run.

use flowstate_api::pb::schedule_trigger::Overlap;
use flowstate_api::pb::{self, Enumeration, Message};
use flowstate_backend::{NewSchedule, ScheduleRef, Tenant};
use rusqlite::{Connection, params};

use super::workflows::Digest;
use super::{Cached, Moment, ScheduleKey, Stored, first, limit};
use crate::SERVER_PROFILE;
use crate::error::{Error, Result};

pub(crate) struct Schedule {
    pub(crate) key: ScheduleKey,
    pub(crate) workflow: Digest,
    pub(crate) profile: String,
    pub(crate) next_at: Option<Moment>,
    /// All but the next run times and the notice.
    pub(crate) description: pb::ScheduleDescription,
}

/// A firing that is due.
#[derive(Clone, Copy)]
pub(crate) struct Firing {
    pub(crate) nominal: Moment,
    pub(crate) due: Moment,
    pub(crate) overlap: Overlap,
    pub(crate) manual: bool,
}

/// Which of a schedule's firings.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Queue {
    /// Those that its overlap policy has yet to judge.
    Fresh,
    /// Those that wait for its open run to end.
    Held,
}

/// What asked for a firing.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Any,
    /// A trigger or a backfill.
    Manual,
    /// The schedule's own times.
    Timed,
}

pub(crate) fn insert(
    db: &Connection,
    new: &NewSchedule,
    description: &pb::ScheduleDescription,
    profile: &str,
    next_at: Option<Moment>,
) -> Result<ScheduleKey> {
    db.change(
        "INSERT INTO schedules (tenant, name, workflow, profile, paused, note, pause_on_failure, next_at, wake_at,
                                description, template)
         VALUES (?, ?, (SELECT id FROM workflows WHERE digest = ?), ?, ?, ?, ?, ?, 0, ?, ?)",
        params![
            new.id.tenant.0,
            new.id.name,
            new.definition.digest,
            profile,
            new.paused,
            new.reason,
            new.cadence.trigger().pause_on_failure,
            next_at,
            description.encode_to_vec(),
            new.template.snapshot(),
        ],
    )?;
    Ok(ScheduleKey(db.last_insert_rowid()))
}

pub(crate) fn find(db: &Connection, schedule: &ScheduleRef) -> Result<Option<ScheduleKey>> {
    db.maybe("SELECT id FROM schedules WHERE tenant = ? AND name = ?", [&schedule.tenant.0, &schedule.name], first)
}

pub(crate) fn named(db: &Connection, schedule: &ScheduleRef) -> Result<ScheduleKey> {
    Ok(find(db, schedule)?.ok_or_else(|| schedule.missing())?)
}

pub(crate) fn of(db: &Connection, tenant: &Tenant, count: usize) -> Result<Vec<ScheduleKey>> {
    db.all("SELECT id FROM schedules WHERE tenant = ? ORDER BY name LIMIT ?", params![tenant.0, limit(count)], first)
}

pub(crate) fn read(db: &Connection, key: ScheduleKey) -> Result<Schedule> {
    let sql =
        "SELECT (SELECT digest FROM workflows WHERE id = workflow), profile, next_at, name, paused, note, description
               FROM schedules WHERE id = ?";
    db.one(sql, [key], |row| {
        // A damaged schedule reads as one with no trigger, so that it can still be listed and deleted.
        let stored = row.get::<_, Stored<_>>(6).map(|stored| stored.0).unwrap_or_default();
        let description =
            pb::ScheduleDescription { name: row.get(3)?, paused: row.get(4)?, note: row.get(5)?, ..stored };
        let workflow = row.get::<_, Option<_>>(0)?.unwrap_or_default();
        Ok(Schedule { key, workflow, profile: row.get(1)?, next_at: row.get(2)?, description })
    })
}

pub(crate) fn template(db: &Connection, key: ScheduleKey) -> Result<Vec<u8>> {
    db.one("SELECT template FROM schedules WHERE id = ?", [key], first).map_err(Error::localized)
}

pub(crate) fn update(db: &Connection, schedule: &Schedule, wake_at: Option<Moment>) -> Result<()> {
    db.change(
        "UPDATE schedules SET next_at = ?, wake_at = ?, description = ? WHERE id = ?",
        params![schedule.next_at, wake_at, schedule.description.encode_to_vec(), schedule.key],
    )
    .map(drop)
}

pub(crate) fn set_paused(db: &Connection, key: ScheduleKey, paused: bool, note: &str) -> Result<()> {
    db.change("UPDATE schedules SET paused = ?, note = ? WHERE id = ?", params![paused, note, key]).map(drop)
}

pub(crate) fn pause_if_failures_pause_it(db: &Connection, key: ScheduleKey, note: &str) -> Result<()> {
    db.change(
        "UPDATE schedules SET paused = 1, note = ? WHERE id = ? AND pause_on_failure AND NOT paused",
        params![note, key],
    )
    .map(drop)
}

pub(crate) fn set_wake(db: &Connection, key: ScheduleKey, wake_at: Option<Moment>) -> Result<()> {
    db.change("UPDATE schedules SET wake_at = ? WHERE id = ?", params![wake_at, key]).map(drop)
}

pub(crate) fn delete(db: &Connection, key: ScheduleKey) -> Result<()> {
    db.change("DELETE FROM firings WHERE schedule = ?", [key])?;
    db.change("DELETE FROM schedules WHERE id = ?", [key]).map(drop)
}

/// The schedules with this profile that are to wake, earliest first.
pub(crate) fn waking(
    db: &Connection,
    profile: &str,
    until: Moment,
    count: usize,
) -> Result<Vec<(Moment, ScheduleKey)>> {
    let sql = "SELECT wake_at, id FROM schedules WHERE profile = ? AND wake_at <= ? ORDER BY wake_at LIMIT ?";
    db.all(sql, params![profile, until, limit(count)], |row| row.try_into())
}

/// Moves `only`, or else the tenant's schedules that are not a server's, to `profile`.
pub(crate) fn adopt(db: &Connection, tenant: &Tenant, only: Option<ScheduleKey>, profile: &str) -> Result<usize> {
    db.change(
        "UPDATE schedules SET profile = ?1
         WHERE tenant = ?2 AND iif(?3 IS NULL, profile != ?4, id = ?3) AND profile != ?1",
        params![profile, tenant.0, only, SERVER_PROFILE],
    )
}

pub(crate) fn push(db: &Connection, key: ScheduleKey, queue: Queue, firing: Firing) -> Result<()> {
    db.change(
        "INSERT INTO firings (schedule, nominal, due, overlap, manual, held) VALUES (?, ?, ?, ?, ?, ?)",
        params![key, firing.nominal, firing.due, firing.overlap as i32, firing.manual, queue == Queue::Held],
    )
    .map(drop)
}

/// Takes the oldest of a queue's firings.
pub(crate) fn pop(db: &Connection, key: ScheduleKey, queue: Queue, kind: Kind) -> Result<Option<Firing>> {
    let Some(id) = oldest(db, key, queue, kind)? else { return Ok(None) };
    db.maybe("DELETE FROM firings WHERE id = ? RETURNING nominal, due, overlap, manual", [id], |row| {
        let overlap = Overlap::from_i32(row.get(2)?).unwrap_or_default();
        Ok(Firing { nominal: row.get(0)?, due: row.get(1)?, overlap, manual: row.get(3)? })
    })
}

pub(crate) fn has_any(db: &Connection, key: ScheduleKey, queue: Queue, kind: Kind) -> Result<bool> {
    Ok(oldest(db, key, queue, kind)?.is_some())
}

fn oldest(db: &Connection, key: ScheduleKey, queue: Queue, kind: Kind) -> Result<Option<i64>> {
    let manual = (kind != Kind::Any).then_some(kind == Kind::Manual);
    let sql =
        "SELECT id FROM firings WHERE schedule = ?1 AND held = ?2 AND (?3 IS NULL OR manual = ?3) ORDER BY id LIMIT 1";
    db.maybe(sql, params![key, queue == Queue::Held, manual], first)
}
