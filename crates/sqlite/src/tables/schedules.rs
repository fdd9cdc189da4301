//! Schedules, and their firings that have yet to start a run.

use flowstate_api::pb::schedule_trigger::Overlap;
use flowstate_api::pb::{self, Enumeration, Message};
use flowstate_backend::{NewSchedule, ScheduleRef, Tenant};
use rusqlite::{Connection, params};

use super::workflows::Digest;
use super::{Cached, Moment, SavedKey, ScheduleKey, Stored, first, limit};
use crate::error::{Error, Result};
use crate::{Rights, SERVER_PROFILE};

pub(crate) struct Schedule {
    pub(crate) key: ScheduleKey,
    pub(crate) workflow: Digest,
    pub(crate) rights: Rights,
    pub(crate) ownership: Ownership,
    pub(crate) next_at: Option<Moment>,
    /// All but the next run times and the notice.
    pub(crate) description: pb::ScheduleDescription,
}

/// Where a schedule came from.
#[derive(Clone, Default)]
pub(crate) struct Ownership {
    /// The profile that created it, if it has the rights of an offered workflow and not that profile's.
    pub(crate) creator: Option<String>,
    pub(crate) saved: Option<SavedKey>,
    /// Whether saving that workflow made it, and updates it.
    pub(crate) is_trigger: bool,
}

impl Schedule {
    /// The profile that may change it.
    pub(crate) fn owner(&self) -> &str {
        self.ownership.creator.as_ref().unwrap_or(&self.rights.profile)
    }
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

/// Writes a schedule, in place of any of its name. It keeps that one's key, and so its open runs and queued firings.
pub(crate) fn write(
    db: &Connection,
    new: &NewSchedule,
    description: &pb::ScheduleDescription,
    rights: &Rights,
    ownership: &Ownership,
    next_at: Option<Moment>,
) -> Result<ScheduleKey> {
    let sql =
        "REPLACE INTO schedules (id, tenant, name, workflow, profile, limited_by, creator, saved, is_trigger, paused,
                                      note, pause_on_failure, next_at, wake_at, description, template)
               VALUES (?, ?, ?, (SELECT id FROM workflows WHERE digest = ?), ?, ?, ?, ?, ?, ?, ?, ?, ?, 0, ?, ?)";
    db.change(
        sql,
        params![
            find(db, &new.id)?,
            new.id.tenant.0,
            new.id.name,
            new.definition.digest,
            rights.profile,
            rights.limited_by,
            ownership.creator,
            ownership.saved,
            ownership.is_trigger,
            description.paused,
            description.note,
            new.cadence.trigger().pause_on_failure,
            next_at,
            description.encode_to_vec(),
            new.template.snapshot(),
        ],
    )?;
    Ok(ScheduleKey(db.last_insert_rowid()))
}

/// Gives the schedules that had a saved workflow's rights only what their creators' profiles allow too.
pub(crate) fn withdraw_offer(db: &Connection, saved: SavedKey) -> Result<()> {
    let sql = "UPDATE schedules SET limited_by = profile, profile = creator, creator = NULL WHERE saved = ? AND creator IS NOT NULL";
    db.change(sql, [saved]).map(drop)
}

pub(crate) fn clear_firings(db: &Connection, key: ScheduleKey) -> Result<()> {
    db.change("DELETE FROM firings WHERE schedule = ?", [key]).map(drop)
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

/// How many schedules that are not paused each profile has.
pub(crate) fn live_by_profile(db: &Connection, tenant: &Tenant) -> Result<Vec<(String, i64)>> {
    db.all(
        "SELECT profile, count(*) FROM schedules WHERE tenant = ? AND NOT paused GROUP BY profile",
        [&tenant.0],
        |row| row.try_into(),
    )
}

pub(crate) fn read(db: &Connection, key: ScheduleKey) -> Result<Schedule> {
    let sql =
        "SELECT (SELECT digest FROM workflows WHERE id = workflow), profile, next_at, name, paused, note, description,
                limited_by, creator, saved, is_trigger
         FROM schedules WHERE id = ?";
    db.one(sql, [key], |row| {
        // A damaged schedule reads as one with no trigger, so that it can still be listed and deleted.
        let stored = row.get::<_, Stored<_>>(6).map(|stored| stored.0).unwrap_or_default();
        let description =
            pb::ScheduleDescription { name: row.get(3)?, paused: row.get(4)?, note: row.get(5)?, ..stored };
        let workflow = row.get::<_, Option<_>>(0)?.unwrap_or_default();
        let rights = Rights { profile: row.get(1)?, limited_by: row.get(7)? };
        let ownership = Ownership { creator: row.get(8)?, saved: row.get(9)?, is_trigger: row.get(10)? };
        Ok(Schedule { key, workflow, rights, ownership, next_at: row.get(2)?, description })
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
    clear_firings(db, key)?;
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
        "UPDATE schedules SET profile = ?1, limited_by = nullif(limited_by, ?1), creator = NULL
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
