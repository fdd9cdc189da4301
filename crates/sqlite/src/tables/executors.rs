//! The processes that execute runs, and the profiles that work was accepted under.

use rusqlite::{Connection, params};

use super::{Cached, ExecutorId, RunKey, first};
use crate::Config;
use crate::error::Result;

pub(crate) fn note_profile(db: &Connection, config: &Config) -> Result<()> {
    let sql =
        "INSERT INTO profiles VALUES (?1, ?2) ON CONFLICT DO UPDATE SET worker_command = ?2 WHERE worker_command != ?2";
    db.change(sql, [&config.profile.name, &config.worker_command]).map(drop)
}

pub(crate) fn worker_command(db: &Connection, profile: &str) -> Result<String> {
    db.one("SELECT worker_command FROM profiles WHERE name = ?", [profile], first)
}

/// Notes an executor, with a row for each of its profiles.
pub(crate) fn register(db: &Connection, id: ExecutorId, config: &Config, only_run: Option<RunKey>) -> Result<()> {
    config.profiles().try_for_each(|profile| {
        db.change("REPLACE INTO executors VALUES (?, ?, ?)", params![id, profile.name, only_run]).map(drop)
    })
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
    db.all("SELECT DISTINCT id FROM executors", [], first)
}

/// The executors that would execute `run`. With no `run`, those that would fire a schedule.
pub(crate) fn willing(db: &Connection, profile: &str, run: Option<RunKey>) -> Result<Vec<ExecutorId>> {
    let sql = "SELECT id FROM executors WHERE profile = ? AND (only_run IS NULL OR only_run = ?)";
    db.all(sql, params![profile, run], first)
}
