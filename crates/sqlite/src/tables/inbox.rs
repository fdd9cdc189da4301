//! Events that wait for a run's executor.

use std::sync::Arc;

use flowstate_api::pb;
use flowstate_engine::{Event, ValueSource};
use rusqlite::{Connection, params};

use super::{Cached, Moment, RunKey, Stored, first, journal};
use crate::error::{Error, Result};
use crate::loaded::guarded;

/// A count that takes in every event.
pub(crate) const ALL: u32 = u32::MAX;

/// An event, when it happened, and what its task logged.
#[derive(Clone, Debug)]
pub(crate) struct Posted {
    pub(crate) at: Moment,
    pub(crate) event: Event,
    pub(crate) logs: Vec<pb::LogRecord>,
}

impl Posted {
    pub(crate) fn new(at: Moment, event: Event) -> Self {
        Self { at, event, logs: Vec::new() }
    }
}

pub(crate) fn post(db: &Connection, run: RunKey, posted: Posted) -> Result<()> {
    post_encoded(db, run, posted.at, &posted.event.encode(), posted.logs)
}

pub(crate) fn post_encoded(
    db: &Connection,
    run: RunKey,
    at: Moment,
    event: &[u8],
    logs: Vec<pb::LogRecord>,
) -> Result<()> {
    db.change(
        "INSERT INTO inbox (run, at, event, logs) VALUES (?, ?, ?, ?)",
        params![run, at, event, journal::stored_logs(logs)],
    )?;
    db.change("UPDATE runs SET wake_at = 0 WHERE id = ? AND wake_at IS NOT 0", [run]).map(drop)
}

/// The first `count`, in the order of their acceptance.
pub(crate) fn read(
    db: &Connection,
    run: RunKey,
    count: u32,
    values: Option<&Arc<dyn ValueSource>>,
) -> Result<Vec<Posted>> {
    let rows =
        db.all("SELECT at, event, logs FROM inbox WHERE run = ? ORDER BY id LIMIT ?", params![run, count], |row| {
            Ok((row.get(0)?, row.get::<_, Vec<u8>>(1)?, row.get::<_, Stored<pb::GetResponse>>(2)?.0.logs))
        });
    let decode = |(at, event, logs): (_, Vec<u8>, _)| {
        Ok(Posted { at, event: Event::decode_from(&event, values).map_err(Error::unreadable)?, logs })
    };
    let rows = rows.map_err(Error::localized)?;
    guarded(|| rows.into_iter().map(decode).collect())
}

/// Whether an event after the first `skipped` is as `is_wanted` says. Results that hold large values are passed over.
pub(crate) fn has(db: &Connection, run: RunKey, skipped: u32, is_wanted: impl Fn(&Event) -> bool) -> Result<bool> {
    let sql = "SELECT event FROM inbox WHERE run = ? ORDER BY id LIMIT -1 OFFSET ?";
    let events: Vec<Vec<u8>> = db.all(sql, params![run, skipped], first).map_err(Error::localized)?;
    Ok(events.iter().any(|event| Event::decode(event).is_ok_and(|event| is_wanted(&event))))
}

pub(crate) fn has_cancel(db: &Connection, run: RunKey) -> Result<bool> {
    has(db, run, 0, |event| *event == Event::Cancel)
}

pub(crate) fn remove_first(db: &Connection, run: RunKey, count: u32) -> Result<()> {
    db.change(
        "DELETE FROM inbox WHERE id IN (SELECT id FROM inbox WHERE run = ? ORDER BY id LIMIT ?)",
        params![run, count],
    )
    .map(drop)
}

pub(crate) fn is_empty(db: &Connection, run: RunKey) -> Result<bool> {
    db.one("SELECT NOT EXISTS (SELECT 1 FROM inbox WHERE run = ?)", [run], first)
}

pub(crate) fn len(db: &Connection, run: RunKey) -> Result<u32> {
    db.one("SELECT count(*) FROM inbox WHERE run = ?", [run], first)
}

pub(crate) fn clear(db: &Connection, run: RunKey) -> Result<()> {
    db.change("DELETE FROM inbox WHERE run = ?", [run]).map(drop)
}
