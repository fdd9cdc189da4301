//! The processes that execute runs, and the profiles that work was accepted under.

use rusqlite::{Connection, params};

use super::{Cached, ExecutorId, RunKey, first};
use crate::error::Result;
use crate::{Actor, Config, is_named_profile};

/// What the service registers under. It stands for every named profile.
const ALL_NAMED: &str = "*";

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
    let mut profiles = config
        .profiles()
        .map(|profile| profile.name.as_str())
        .chain((config.actor == Actor::Service).then_some(ALL_NAMED));
    profiles.try_for_each(|profile| {
        db.change("REPLACE INTO executors VALUES (?, ?, ?)", params![id, profile, only_run]).map(drop)
    })
}

/// The named profiles that some work was accepted under.
pub(crate) fn named_profiles(db: &Connection) -> Result<Vec<String>> {
    let mut names: Vec<String> = db.all("SELECT name FROM profiles", [], first)?;
    names.retain(|name| is_named_profile(name));
    Ok(names)
}

/// The executors that registered as the service.
pub(crate) fn services(db: &Connection) -> Result<Vec<ExecutorId>> {
    db.all("SELECT id FROM executors WHERE profile = ?", [ALL_NAMED], first)
}

/// The executors that each follow one open run of this profile.
pub(crate) fn followers(db: &Connection, profile: &str) -> Result<Vec<ExecutorId>> {
    let sql = "SELECT executors.id FROM executors JOIN runs ON runs.id = only_run AND runs.profile = executors.profile
               WHERE executors.profile = ? AND closed_at IS NULL";
    db.all(sql, [profile], first)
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
    let sql = "SELECT id FROM executors WHERE profile IN (?, ?) AND (only_run IS NULL OR only_run = ?)";
    db.all(sql, params![profile, is_named_profile(profile).then_some(ALL_NAMED), run], first)
}
