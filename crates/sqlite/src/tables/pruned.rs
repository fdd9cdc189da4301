//! Deleting ended runs a little at a time, and what is remembered of them.

use std::time::Duration;

use flowstate_api::pb::{Enumeration, run_response::Status};
use flowstate_backend::{How, RunRef, Started, Tenant};
use rusqlite::{Connection, params};

use super::{Cached, EntryId, Moment, RunKey, first, inbox, large, queued, timeline};
use crate::error::Result;

/// For how long after its start a pruned run still answers its webhook's key. Senders repeat a delivery for days.
const KEYS_KEPT_FOR: Duration = Duration::from_hours(30 * 24);
/// About how many bytes of pages one transaction changes, so that it is short and needs little free disk.
const BATCH_BYTES: i64 = 512 << 10;
const PAGE_BYTES: i64 = 4096;

/// The pruned run of a webhook or a schedule that had this id.
pub(crate) fn find(db: &Connection, run: &RunRef) -> Result<Option<Started>> {
    let sql = "SELECT run_id, status FROM pruned_runs WHERE tenant = ? AND workflow_id = ?";
    db.maybe(sql, [&run.tenant.0, &run.workflow_id], |row| {
        Ok(Started {
            run_id: row.get(0)?,
            status: Status::from_i32(row.get(1)?).unwrap_or_default(),
            how: How::Reused,
            holder: None,
        })
    })
}

/// The next runs after `after` that ended before `moment`, of any tenant.
pub(crate) fn candidates(db: &Connection, moment: Moment, after: RunKey) -> Result<Vec<(RunKey, Tenant)>> {
    let sql = "SELECT id, tenant FROM runs WHERE id > ? AND closed_at < ? ORDER BY id LIMIT 256";
    db.all(sql, params![after, moment], |row| Ok((row.get(0)?, Tenant(row.get(1)?))))
}

/// Deletes the first of `runs`, but for their journals. Says how many it went through, and how many it deleted.
///
/// A run stays while an earlier one with its workflow id does, as can happen after the clock was set back. Otherwise
/// that one would be the latest again, and a failed run could be resumed a second time.
pub(crate) fn delete_runs(db: &Connection, runs: &[RunKey]) -> Result<(usize, usize)> {
    let mut bytes = 0;
    let mut deleted = 0;
    for (index, &run) in runs.iter().enumerate() {
        if bytes >= BATCH_BYTES {
            return Ok((index, deleted));
        }
        let earlier = "SELECT earlier.id FROM runs AS this JOIN runs AS earlier USING (tenant, workflow_id)
                       WHERE this.id = ?1 AND earlier.id < ?1 LIMIT 1";
        if db.maybe(earlier, [run], first::<i64>)?.is_some() {
            continue;
        }
        // Only a webhook's run has one digest for both.
        let remember = "REPLACE INTO pruned_runs SELECT tenant, workflow_id, run_id, status, started_at FROM runs
                        WHERE id = ? AND (request_id = submission OR schedule IS NOT NULL)";
        db.change(remember, [run])?;
        db.change("INSERT OR IGNORE INTO pruned_journals SELECT head FROM runs WHERE id = ?", [run])?;
        let snapshot = db.maybe("DELETE FROM snapshots WHERE run = ? RETURNING length(state)", [run], first)?;
        bytes += 2 * PAGE_BYTES + snapshot.unwrap_or(0);
        inbox::clear(db, run)?;
        queued::clear_run(db, run)?;
        timeline::delete_index(db, run)?;
        large::disown(db, run)?;
        deleted += db.change("DELETE FROM runs WHERE id = ?", [run])?;
    }
    Ok((runs.len(), deleted))
}

/// Deletes some entries of pruned runs' journals, and says whether more are left.
///
/// It takes the newest of all first, since entries with near ids share a page.
pub(crate) fn delete_entries(db: &Connection) -> Result<bool> {
    let mut bytes = 0;
    let mut last = i64::MAX;
    while bytes < BATCH_BYTES {
        let newest =
            "DELETE FROM pruned_journals WHERE entry = (SELECT max(entry) FROM pruned_journals) RETURNING entry";
        let Some(EntryId(id)) = db.maybe(newest, [], first)? else { return Ok(false) };
        let sql = "DELETE FROM journal WHERE id = ?
                   RETURNING previous, length(event) + ifnull(length(timeline), 0) + ifnull(length(logs), 0)";
        let (previous, size): (Option<EntryId>, i64) = db.maybe(sql, [id], |row| row.try_into())?.unwrap_or_default();
        if let Some(previous) = previous {
            db.change("INSERT OR IGNORE INTO pruned_journals VALUES (?)", [previous])?;
        }
        bytes += size + last.saturating_sub(id).saturating_mul(128).min(PAGE_BYTES);
        last = id;
    }
    Ok(true)
}

/// Forgets some pruned runs that no sender will repeat, and says whether it found any.
pub(crate) fn forget_keys(db: &Connection, now: Moment) -> Result<bool> {
    let sql = "DELETE FROM pruned_runs WHERE (tenant, workflow_id) IN
               (SELECT tenant, workflow_id FROM pruned_runs WHERE started_at < ? LIMIT 128)";
    Ok(db.change(sql, [now.minus(KEYS_KEPT_FOR)])? > 0)
}

/// The workflows that no run, schedule or saved version uses, and the newest run at that moment.
pub(crate) fn unused_workflows(db: &Connection) -> Result<(Vec<i64>, RunKey)> {
    let sql = "SELECT id FROM workflows WHERE id NOT IN (SELECT workflow FROM runs UNION SELECT workflow FROM schedules
                                                  UNION SELECT workflow FROM versions)";
    Ok((db.all(sql, [], first)?, db.one("SELECT ifnull(max(id), 0) FROM runs", [], first)?))
}

/// Deletes a workflow, unless a schedule, a saved version or a run after `newest` has come to use it.
pub(crate) fn delete_workflow(db: &Connection, id: i64, newest: RunKey) -> Result<()> {
    let sql = "DELETE FROM workflows WHERE id = ?1 AND NOT EXISTS (SELECT 1 FROM runs WHERE id > ?2 AND workflow = ?1)
               AND NOT EXISTS (SELECT 1 FROM schedules WHERE workflow = ?1)
                 AND NOT EXISTS (SELECT 1 FROM versions WHERE workflow = ?1)";
    db.change(sql, params![id, newest]).map(drop)
}

/// Gives some free pages back to the file system, and says whether that should be done again.
pub(crate) fn shrink(db: &Connection) -> Result<bool> {
    let free = || db.one("PRAGMA freelist_count", [], first::<i64>);
    let before = free()?;
    db.all("PRAGMA incremental_vacuum(128)", [], |_| Ok(()))?;
    Ok((1..before).contains(&free()?))
}
