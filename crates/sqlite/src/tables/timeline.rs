//! Reading one page of a run's timeline out of its journal.

use std::collections::HashSet;
use std::ops::{ControlFlow, RangeInclusive};

use flowstate_api::pb::{self, timeline_entry::Kind};
use rusqlite::{Connection, params};

use super::journal::{self, Head};
use super::{Cached, EntryId, RunKey, Stored, first};
use crate::error::Result;

/// How many timeline entries lie between two rows of the index, and so how many a page may read beyond its own.
const INDEX_STRIDE: i64 = 256;

/// Adds an index row for the journal entry `head`, if it takes the run's timeline past a multiple of `INDEX_STRIDE`.
pub(super) fn index(db: &Connection, run: RunKey, previous: Head, head: Head) -> Result<()> {
    if head.timeline_end / INDEX_STRIDE > previous.timeline_end / INDEX_STRIDE {
        db.change("INSERT INTO timeline_index VALUES (?, ?, ?)", params![run, head.timeline_end, head.id])?;
    }
    Ok(())
}

pub(super) fn delete_index(db: &Connection, run: RunKey) -> Result<()> {
    db.change("DELETE FROM timeline_index WHERE run = ?", [run]).map(drop)
}

/// The entries with the `wanted` ids, in order, after those earlier ones that scheduled their steps.
pub(crate) fn read(
    db: &Connection,
    run: RunKey,
    head: EntryId,
    wanted: &RangeInclusive<i64>,
) -> Result<Vec<pb::TimelineEntry>> {
    let sql = "SELECT entry FROM timeline_index WHERE run = ? AND timeline_end >= ? ORDER BY timeline_end LIMIT 1";
    let from = db.maybe(sql, params![run, wanted.end()], first)?.unwrap_or(head);
    let mut found = Vec::new();
    let mut unscheduled = HashSet::new();
    journal::walk(db, "SELECT previous, timeline, timeline_end FROM journal WHERE id = ?", from, |_, row| {
        let Stored(pb::GetTimelineResponse { entries, .. }) = row.get(1)?;
        let mut event_id: i64 = row.get(2)?;
        for entry in entries.into_iter().rev() {
            let is_wanted = wanted.contains(&event_id);
            let is_scheduling = entry.kind == Kind::KIND_STEP_SCHEDULED;
            if is_wanted && !is_scheduling && entry.attempt > 0 {
                unscheduled.insert(entry.address.clone());
            }
            if (is_scheduling && unscheduled.remove(&entry.address)) || is_wanted {
                found.push(pb::TimelineEntry { event_id, ..entry });
            }
            event_id -= 1;
        }
        let is_done = event_id < *wanted.start() && unscheduled.is_empty();
        Ok(if is_done { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
    })?;
    found.reverse();
    Ok(found)
}
