//! Which run has each concurrency key, and which wait for it. These are columns of `runs`, so a run that is closed has
//! no slot, however it was closed.

use rusqlite::{Connection, params};

use super::{Cached, RunKey, first};
use crate::error::Result;

pub(crate) type Digest = [u8; 32];

pub(crate) fn set(db: &Connection, key: RunKey, slot: &Digest, is_queued: bool) -> Result<()> {
    db.change("UPDATE runs SET slot = ?, is_queued = ? WHERE id = ?", params![slot, is_queued, key]).map(drop)
}

pub(crate) fn holder(db: &Connection, slot: &Digest) -> Result<Option<RunKey>> {
    db.maybe(
        "SELECT id FROM runs INDEXED BY runs_slots WHERE slot = ? AND closed_at IS NULL AND is_queued = 0",
        [slot],
        first,
    )
}

/// The run that has waited longest.
pub(crate) fn next(db: &Connection, slot: &Digest) -> Result<Option<RunKey>> {
    let sql = "SELECT id FROM runs INDEXED BY runs_slots WHERE slot = ? AND closed_at IS NULL AND is_queued = 1
               ORDER BY id LIMIT 1";
    db.maybe(sql, [slot], first)
}
