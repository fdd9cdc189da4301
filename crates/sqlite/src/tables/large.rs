//! The large values of runs.

use std::time::Duration;

use flowstate_engine::ValueDigest;
use rusqlite::{Connection, params};

use super::{Cached, Moment, RunKey, first};
use crate::error::Result;

/// How long values are kept for a run that has yet to be added to the store.
const UNCLAIMED_LIFE: Duration = Duration::from_hours(1);

/// A piece of a large value.
pub(crate) struct Part {
    pub(crate) digest: ValueDigest,
    pub(crate) number: i64,
    pub(crate) bytes: Vec<u8>,
}

pub(crate) fn store(db: &Connection, owner: &str, parts: &[Part], now: Moment) -> Result<()> {
    for Part { digest, number, bytes } in parts {
        db.change("INSERT OR IGNORE INTO large_values VALUES (?, ?, ?, ?)", params![owner, digest, number, bytes])?;
    }
    db.change("REPLACE INTO value_owners VALUES (?, ?)", params![owner, now]).map(drop)
}

/// All the parts of a value, joined.
pub(crate) fn read(db: &Connection, owner: &str, digest: &ValueDigest) -> Result<Vec<u8>> {
    let mut whole = Vec::new();
    let sql = "SELECT bytes FROM large_values WHERE owner = ? AND digest = ? ORDER BY part";
    db.all(sql, params![owner, digest], |row| Ok(row.get_ref(0)?.as_blob().map(|part| whole.extend(part))?))?;
    Ok(whole)
}

/// Marks a run as large, unless it is already.
pub(crate) fn mark(db: &Connection, run: RunKey, owner: &str) -> Result<()> {
    db.change("UPDATE runs SET large = ? WHERE id = ? AND large IS NULL", params![owner, run]).map(drop)
}

/// Lets the next prune take the values of a run that is about to be deleted, unless another run has them too.
pub(super) fn disown(db: &Connection, run: RunKey) -> Result<()> {
    db.change("UPDATE value_owners SET stored_at = 0 WHERE owner = (SELECT large FROM runs WHERE id = ?)", [run])
        .map(drop)
}

/// The owners whose values no run has.
pub(crate) fn unused(db: &Connection, now: Moment) -> Result<Vec<String>> {
    let sql = "SELECT owner FROM value_owners WHERE stored_at < ?
        AND NOT EXISTS (SELECT 1 FROM runs WHERE large = value_owners.owner)";
    db.all(sql, [now.minus(UNCLAIMED_LIFE)], first)
}

/// Deletes one part of an owner's values, and says whether more may be left.
pub(crate) fn delete_part(db: &Connection, owner: &str) -> Result<bool> {
    let sql = "DELETE FROM large_values WHERE rowid = (SELECT rowid FROM large_values WHERE owner = ? LIMIT 1)";
    let has_deleted = db.change(sql, [owner])? > 0;
    if !has_deleted {
        db.change("DELETE FROM value_owners WHERE owner = ?", [owner])?;
    }
    Ok(has_deleted)
}
