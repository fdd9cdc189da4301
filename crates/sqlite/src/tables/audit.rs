//! The audit lines in the outbox, and the grants that have had one.

use flowstate_api::pb::{self, Message};
use flowstate_backend::AuditLine;
use rusqlite::{Connection, params};

use super::{Cached, Moment, Stored, first, outbox};
use crate::error::Result;

pub(super) const EVENT: &str = "audit";

/// Notes that some process keeps an audit log of this store.
pub(crate) fn subscribe(db: &Connection) -> Result<()> {
    db.change("INSERT OR IGNORE INTO subscriptions (event, channel, sent) VALUES (?, '', 0)", [EVENT]).map(drop)
}

pub(crate) fn is_wanted(db: &Connection) -> Result<bool> {
    outbox::is_wanted(db, EVENT)
}

/// Adds a line that any process may write from `due` on, and gives its row.
pub(crate) fn add(db: &Connection, line: &AuditLine, due: Moment) -> Result<i64> {
    outbox::insert(db, EVENT, due, &serde_json::to_vec(line).unwrap_or_default())
}

/// The oldest lines that are due, with their rows.
pub(crate) fn due(db: &Connection, now: Moment) -> Result<Vec<(i64, AuditLine)>> {
    let sql = "SELECT id, body FROM outbox WHERE event = ? AND at <= ? ORDER BY id LIMIT 1024";
    db.all(sql, params![EVENT, now], |row| {
        let line = serde_json::from_slice(&row.get::<_, Vec<u8>>(1)?);
        Ok((row.get(0)?, line.unwrap_or_else(|_| AuditLine::new("damaged"))))
    })
}

pub(crate) fn is_empty(db: &Connection) -> Result<bool> {
    db.one("SELECT NOT EXISTS (SELECT 1 FROM outbox WHERE event = ?)", [EVENT], first)
}

pub(crate) fn delete(db: &Connection, rows: &[i64]) -> Result<()> {
    rows.iter().try_for_each(|row| db.change("DELETE FROM outbox WHERE id = ?", [row]).map(drop))
}

/// The grants of the configuration file at `path`, as of their latest audit lines.
pub(crate) fn grants(db: &Connection, path: &str) -> Result<Vec<pb::Grant>> {
    db.all("SELECT entry FROM audited_grants WHERE config = ?", [path], |row| Ok(row.get::<_, Stored<_>>(0)?.0))
}

pub(crate) fn set_grant(db: &Connection, path: &str, grant: &pb::Grant, is_present: bool) -> Result<()> {
    let sql = match is_present {
        true => "INSERT OR IGNORE INTO audited_grants VALUES (?, ?)",
        false => "DELETE FROM audited_grants WHERE config = ? AND entry = ?",
    };
    db.change(sql, params![path, grant.encode_to_vec()]).map(drop)
}
