//! Each run's chain of events, and the snapshot that spares most of a replay.

use std::ops::ControlFlow;

use flowstate_api::pb;
use flowstate_engine::{Effects, JournalEntry};
use rusqlite::{Connection, Row, params};

use super::{Cached, EntryId, Moment, RunKey, Stored, first, limit, timeline, unless_empty};
use crate::error::{Error, Result};

/// The most of one run's journal that is read for a replay.
const MAX_REPLAYED_BYTES: usize = 256 << 20;
/// What an entry counts for, beside its event.
const ENTRY_BYTES: usize = 128;

/// One event, and what followed from it.
#[derive(Debug)]
pub(crate) struct Entry {
    pub(crate) at: Moment,
    pub(crate) event: Vec<u8>,
    pub(crate) effects: Effects,
    pub(crate) timeline: Vec<pb::TimelineEntry>,
    pub(crate) logs: Vec<pb::LogRecord>,
}

/// A run as bytes.
pub(crate) struct Snapshot {
    pub(crate) state: Vec<u8>,
    /// The bytes that writing it took, with its large values.
    pub(crate) cost: usize,
}

impl Snapshot {
    pub(crate) fn new(state: Vec<u8>, cost: u64) -> Self {
        Self { cost: state.len().max(cost as usize), state }
    }
}

/// The latest entry of a run's journal.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Head {
    pub(crate) id: EntryId,
    /// How many entries the run's timeline has.
    pub(crate) timeline_end: i64,
}

const SELECT_EVENT: &str = "SELECT previous, at, event, effects, starts_undo FROM journal WHERE id = ?";

/// Begins a journal with the snapshot of a run that has not started.
pub(crate) fn begin(
    db: &Connection,
    at: Moment,
    snapshot: Vec<u8>,
    timeline: Vec<pb::TimelineEntry>,
) -> Result<EntryId> {
    let entry = Entry { at, event: snapshot, effects: Effects::default(), timeline, logs: Vec::new() };
    Ok(insert(db, None, entry)?.id)
}

pub(crate) fn append(db: &Connection, run: RunKey, previous: Head, entry: Entry) -> Result<Head> {
    let head = insert(db, Some(previous), entry)?;
    timeline::index(db, run, previous, head).map(|()| head)
}

fn insert(db: &Connection, previous: Option<Head>, entry: Entry) -> Result<Head> {
    let Entry { at, event, effects: Effects { checksum, starts_undo }, timeline, logs } = entry;
    let timeline_end = previous.map_or(0, |head| head.timeline_end) + timeline.len() as i64;
    let timeline = unless_empty(&pb::GetTimelineResponse { entries: timeline, ..Default::default() });
    let previous = previous.map(|head| head.id);
    db.change(
        "INSERT INTO journal (previous, at, event, effects, starts_undo, timeline, timeline_end, logs)
         VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
        params![previous, at, event, checksum, starts_undo, timeline, timeline_end, stored_logs(logs)],
    )?;
    Ok(Head { id: EntryId(db.last_insert_rowid()), timeline_end })
}

pub(crate) fn head(db: &Connection, id: EntryId) -> Result<Head> {
    Ok(Head { id, timeline_end: db.one("SELECT timeline_end FROM journal WHERE id = ?", [id], first)? })
}

/// The newest entry of any run.
pub(crate) fn newest(db: &Connection) -> Result<EntryId> {
    db.one("SELECT ifnull(max(id), 0) FROM journal", [], first)
}

fn read_event(row: &Row<'_>) -> rusqlite::Result<JournalEntry> {
    let effects = Effects { checksum: row.get(3)?, starts_undo: row.get(4)? };
    Ok(JournalEntry { at: row.get::<_, Moment>(1)?.timestamp(), event: row.get(2)?, effects })
}

pub(super) fn stored_logs(logs: Vec<pb::LogRecord>) -> Option<Vec<u8>> {
    unless_empty(&pb::GetResponse { logs, ..Default::default() })
}

pub(crate) fn save_snapshot(db: &Connection, run: RunKey, entry: EntryId, snapshot: &Snapshot) -> Result<()> {
    db.change("REPLACE INTO snapshots VALUES (?, ?, ?, ?)", params![run, entry, snapshot.state, limit(snapshot.cost)])
        .map(drop)
}

/// A run's latest snapshot, and the entries since, oldest first. If the entry `known` is no older, it gives only the
/// entries since that.
pub(crate) fn since_snapshot(
    db: &Connection,
    run: RunKey,
    head: EntryId,
    known: Option<EntryId>,
) -> Result<(Option<Snapshot>, Vec<JournalEntry>)> {
    let saved: Option<(EntryId, Snapshot)> =
        db.maybe("SELECT entry, state, cost FROM snapshots WHERE run = ?", [run], |row| {
            Ok((row.get(0)?, Snapshot::new(row.get(1)?, row.get::<_, i64>(2)?.unsigned_abs())))
        })?;
    let saved_at = saved.as_ref().map(|(entry, _)| *entry);
    let from = saved_at.max(known);
    let mut entries = Vec::new();
    walk(db, SELECT_EVENT, head, |id, row| {
        if Some(id) == from {
            return Ok(ControlFlow::Break(()));
        }
        entries.push(read_event(row)?);
        Ok(ControlFlow::Continue(()))
    })?;
    let snapshot = match saved {
        _ if known.is_some() && from == known => None,
        Some((_, snapshot)) => Some(snapshot),
        None => Some(Snapshot::new(entries.pop().map(|first| first.event).unwrap_or_default(), 0)),
    };
    entries.reverse();
    Ok((snapshot, entries))
}

/// The snapshot that a run began as, and all the entries since, oldest first.
pub(crate) fn whole(db: &Connection, head: EntryId) -> Result<(Vec<u8>, Vec<JournalEntry>)> {
    let mut entries = Vec::new();
    let mut bytes = 0;
    walk(db, SELECT_EVENT, head, |_, row| {
        let entry = read_event(row)?;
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

/// Visits a chain from its newest entry back. `sql` selects one entry, with `previous` as its first column.
pub(super) fn walk(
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
