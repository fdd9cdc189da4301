//! Events that wait for a run's executor.

use flowstate_api::pb;
use flowstate_engine::Event;
use rusqlite::{Connection, params};

use super::{Cached, Moment, RunKey, Stored, first, journal};
use crate::error::{Error, Result};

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
    db.change(
        "INSERT INTO inbox (run, at, event, logs) VALUES (?, ?, ?, ?)",
        params![run, posted.at, posted.event.encode(), journal::stored_logs(posted.logs)],
    )?;
    db.change("UPDATE runs SET wake_at = 0 WHERE id = ?", [run]).map(drop)
}

/// In the order of their acceptance.
pub(crate) fn read(db: &Connection, run: RunKey) -> Result<Vec<Posted>> {
    let rows = db.all("SELECT at, event, logs FROM inbox WHERE run = ? ORDER BY id", [run], |row| {
        Ok((row.get(0)?, row.get::<_, Vec<u8>>(1)?, row.get::<_, Stored<pb::GetResponse>>(2)?.0.logs))
    });
    let decode = |(at, event, logs): (_, Vec<u8>, _)| {
        Ok(Posted { at, event: Event::decode(&event).map_err(Error::unreadable)?, logs })
    };
    rows.map_err(Error::localized)?.into_iter().map(decode).collect()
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
