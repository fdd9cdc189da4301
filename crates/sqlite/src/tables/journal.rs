//! Each run's chain of events, and the snapshot that spares most of a replay.

use std::ops::ControlFlow;

use flowstate_api::pb;
use flowstate_engine::JournalEntry;
use rusqlite::{Connection, Row, params};

use super::{Cached, EntryId, Moment, RunKey, Stored, unless_empty};
use crate::error::{Error, Result};

/// The most of one run's journal that is read for a replay.
const MAX_REPLAYED_BYTES: usize = 64 << 20;
/// What an entry counts for, beside its event.
const ENTRY_BYTES: usize = 128;

/// One event, and what followed from it.
#[derive(Debug)]
pub(crate) struct Entry {
    pub(crate) at: Moment,
    pub(crate) event: Vec<u8>,
    pub(crate) effects: u32,
    pub(crate) timeline: Vec<pb::TimelineEntry>,
    pub(crate) logs: Vec<pb::LogRecord>,
}

impl Entry {
    /// The entry that begins a chain.
    pub(crate) fn first(at: Moment, snapshot: Vec<u8>) -> Self {
        Self { at, event: snapshot, effects: 0, timeline: Vec::new(), logs: Vec::new() }
    }
}

pub(crate) fn append(db: &Connection, previous: Option<EntryId>, entry: Entry) -> Result<EntryId> {
    let timeline = unless_empty(&pb::GetTimelineResponse { entries: entry.timeline, ..Default::default() });
    db.change(
        "INSERT INTO journal (previous, at, event, effects, timeline, logs) VALUES (?, ?, ?, ?, ?, ?)",
        params![previous, entry.at, entry.event, entry.effects, timeline, stored_logs(entry.logs)],
    )?;
    Ok(EntryId(db.last_insert_rowid()))
}

pub(super) fn stored_logs(logs: Vec<pb::LogRecord>) -> Option<Vec<u8>> {
    unless_empty(&pb::GetResponse { logs, ..Default::default() })
}

pub(crate) fn save_snapshot(db: &Connection, run: RunKey, entry: EntryId, state: &[u8]) -> Result<()> {
    db.change("REPLACE INTO snapshots VALUES (?, ?, ?)", params![run, entry, state]).map(drop)
}

/// A run's latest snapshot, and the entries since, oldest first and without their timeline and logs.
pub(crate) fn since_snapshot(db: &Connection, run: RunKey, head: EntryId) -> Result<(Vec<u8>, Vec<Entry>)> {
    let snapshot: Option<(EntryId, Vec<u8>)> =
        db.maybe("SELECT entry, state FROM snapshots WHERE run = ?", [run], |row| Ok((row.get(0)?, row.get(1)?)))?;
    let mut entries = Vec::new();
    walk(db, "SELECT previous, at, event, effects FROM journal WHERE id = ?", head, |id, row| {
        if snapshot.as_ref().is_some_and(|(entry, _)| *entry == id) {
            return Ok(ControlFlow::Break(()));
        }
        entries.push(Entry { effects: row.get(3)?, ..Entry::first(row.get(1)?, row.get(2)?) });
        Ok(ControlFlow::Continue(()))
    })?;
    let state = snapshot.map(|(_, state)| state).or_else(|| entries.pop().map(|first| first.event));
    entries.reverse();
    Ok((state.unwrap_or_default(), entries))
}

/// The snapshot that a run began as, and all the entries since, oldest first.
pub(crate) fn whole(db: &Connection, head: EntryId) -> Result<(Vec<u8>, Vec<JournalEntry>)> {
    let (mut entries, mut bytes) = (Vec::new(), 0);
    walk(db, "SELECT previous, at, event, effects FROM journal WHERE id = ?", head, |_, row| {
        let entry = JournalEntry { at: row.get::<_, Moment>(1)?.timestamp(), event: row.get(2)?, effects: row.get(3)? };
        bytes += entry.event.len() + ENTRY_BYTES;
        entries.push(entry);
        Ok(if bytes > MAX_REPLAYED_BYTES { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
    })?;
    if bytes > MAX_REPLAYED_BYTES {
        return Err(Error::unreadable(format_args!(
            "its journal is over the limit of {MAX_REPLAYED_BYTES} bytes; read its timeline, or start a new run"
        )));
    }
    let start = entries.pop().map(|first| first.event).unwrap_or_default();
    entries.reverse();
    Ok((start, entries))
}

/// Visits a run's timeline from its start. Entries point only back, so their ids are gathered first.
pub(crate) fn timeline(
    db: &Connection,
    head: EntryId,
    mut visit: impl FnMut(pb::TimelineEntry) -> ControlFlow<()>,
) -> Result<()> {
    let mut ids = Vec::new();
    walk(db, "SELECT previous FROM journal WHERE id = ?", head, |id, _| {
        ids.push(id);
        Ok(ControlFlow::Continue(()))
    })?;
    for id in ids.into_iter().rev() {
        let noted = db.one("SELECT timeline FROM journal WHERE id = ?", [id], |row| row.get(0));
        let Stored(pb::GetTimelineResponse { entries, .. }) = noted.map_err(Error::localized)?;
        if entries.into_iter().try_for_each(&mut visit).is_break() {
            break;
        }
    }
    Ok(())
}

pub(crate) fn latest_logs(db: &Connection, head: EntryId, count: usize) -> Result<Vec<pb::LogRecord>> {
    let mut logs = Vec::new();
    walk(db, "SELECT previous, logs FROM journal WHERE id = ?", head, |_, row| {
        logs.extend(row.get::<_, Stored<pb::GetResponse>>(1)?.0.logs.into_iter().rev());
        Ok(if logs.len() < count { ControlFlow::Continue(()) } else { ControlFlow::Break(()) })
    })?;
    logs.truncate(count);
    logs.reverse();
    Ok(logs)
}

pub(crate) fn delete(db: &Connection, run: RunKey, head: EntryId) -> Result<()> {
    let mut next = Some(head);
    while let Some(id) = next {
        next = db.maybe("DELETE FROM journal WHERE id = ? RETURNING previous", [id], |row| row.get(0))?.flatten();
    }
    db.change("DELETE FROM snapshots WHERE run = ?", [run]).map(drop)
}

/// Visits a chain from its newest entry back. `sql` selects one entry, with `previous` as its first column.
fn walk(
    db: &Connection,
    sql: &str,
    head: EntryId,
    mut visit: impl FnMut(EntryId, &Row<'_>) -> rusqlite::Result<ControlFlow<()>>,
) -> Result<()> {
    let mut next = Some(head);
    while let Some(id) = next {
        let step = |row: &Row<'_>| if visit(id, row)?.is_break() { Ok(None) } else { row.get(0) };
        next = db.one(sql, [id], step).map_err(Error::localized)?;
        if next.is_some_and(|previous| previous >= id) {
            return Err(Error::unreadable("its journal runs in a circle"));
        }
    }
    Ok(())
}
