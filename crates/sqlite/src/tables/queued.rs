//! The attempts that their runs count as in flight, but that wait for room and have not begun.

use flowstate_engine::Address;
use rusqlite::{Connection, params};

use super::{Cached, RunKey, first};
use crate::error::Result;

pub(crate) fn note(db: &Connection, run: RunKey, address: &Address) -> Result<()> {
    db.change("REPLACE INTO queued VALUES (?, ?)", params![run, address.to_string()]).map(drop)
}

pub(crate) fn clear(db: &Connection, run: RunKey, address: &Address) -> Result<()> {
    db.change("DELETE FROM queued WHERE run = ? AND address = ?", params![run, address.to_string()]).map(drop)
}

pub(crate) fn has(db: &Connection, run: RunKey, address: &Address) -> Result<bool> {
    db.one(
        "SELECT EXISTS (SELECT 1 FROM queued WHERE run = ? AND address = ?)",
        params![run, address.to_string()],
        first,
    )
}

pub(super) fn clear_run(db: &Connection, run: RunKey) -> Result<()> {
    db.change("DELETE FROM queued WHERE run = ?", [run]).map(drop)
}
