//! The processes that execute runs, and the settings that work was accepted under.

use rusqlite::{Connection, params};

use super::{Cached, ExecutorId, RunKey, first};
use crate::error::Result;
use crate::{Config, Settings};

pub(crate) fn note_settings(db: &Connection, settings: &Settings) -> Result<()> {
    let sql =
        "INSERT INTO settings VALUES (?1, ?2) ON CONFLICT DO UPDATE SET worker_command = ?2 WHERE worker_command != ?2";
    db.change(sql, [&settings.digest, &settings.worker_command]).map(drop)
}

pub(crate) fn worker_command(db: &Connection, settings: &str) -> Result<String> {
    db.one("SELECT worker_command FROM settings WHERE digest = ?", [settings], first)
}

/// Notes an executor with the digests that it takes, which spaces separate.
pub(crate) fn register(db: &Connection, id: ExecutorId, config: &Config, only_run: Option<RunKey>) -> Result<()> {
    let settings = Vec::from_iter(config.digests()).join(" ");
    db.change("REPLACE INTO executors VALUES (?, ?, ?)", params![id, settings, only_run]).map(drop)
}

/// Forgets an executor, and frees its runs for another.
pub(crate) fn retire(db: &Connection, id: ExecutorId) -> Result<()> {
    db.change("UPDATE runs SET owner = 0, wake_at = 0 WHERE owner = ? AND owner != 0", [id])?;
    db.change("DELETE FROM executors WHERE id = ?", [id]).map(drop)
}

pub(crate) fn owns_runs(db: &Connection, id: ExecutorId) -> Result<bool> {
    db.one("SELECT EXISTS (SELECT 1 FROM runs WHERE owner = ? AND owner != 0)", [id], first)
}

pub(crate) fn all(db: &Connection) -> Result<Vec<ExecutorId>> {
    db.all("SELECT id FROM executors", [], first)
}

/// Those that would execute `run`, or with none, a schedule.
pub(crate) fn willing(db: &Connection, settings: &str, run: Option<RunKey>) -> Result<Vec<ExecutorId>> {
    db.all(
        "SELECT id FROM executors
         WHERE instr(' ' || settings || ' ', ' ' || ? || ' ') AND (only_run IS NULL OR only_run = ?)",
        params![settings, run],
        first,
    )
}
