//! The keys of `state` steps.

use flowstate_api::pb::{self, Message};
use flowstate_api::value;
use flowstate_backend::Tenant;
use flowstate_tasks::state::Entry;
use rusqlite::types::FromSqlError;
use rusqlite::{Connection, Row, params};

use super::{Cached, Stored, first, limit};
use crate::error::Result;
use crate::state::{StateKey, StateScope};

pub(crate) fn read(db: &Connection, scope: &StateScope, key: &str) -> Result<Entry> {
    let sql = "SELECT writes, value FROM state WHERE tenant = ? AND workflow = ? AND profile = ? AND key = ?";
    Ok(db.maybe(sql, params![scope.tenant.0, scope.workflow, scope.profile, key], entry)?.unwrap_or_default())
}

/// Writes `entry` if it is the key's next, and says whether it was.
pub(crate) fn write(db: &Connection, scope: &StateScope, key: &str, entry: &Entry) -> Result<bool> {
    let sql = "INSERT INTO state VALUES (?, ?, ?, ?, ?, ?)
        ON CONFLICT DO UPDATE SET writes = excluded.writes, value = excluded.value WHERE writes + 1 = excluded.writes";
    let bytes = entry.value.as_ref().map(|value| value::to_cel_pb(value).encode_to_vec());
    Ok(db.change(sql, params![scope.tenant.0, scope.workflow, scope.profile, key, entry.writes, bytes])? == 1)
}

/// The first `count` keys that have a value, of one workflow or of all.
pub(crate) fn list(db: &Connection, tenant: &Tenant, workflow: Option<&str>, count: usize) -> Result<Vec<StateKey>> {
    let sql = "SELECT writes, value, workflow, profile, key FROM state
        WHERE tenant = ?1 AND (?2 IS NULL OR workflow = ?2) AND value IS NOT NULL ORDER BY workflow, profile, key LIMIT ?3";
    db.all(sql, params![tenant.0, workflow, limit(count)], |row| {
        let scope = StateScope { tenant: tenant.clone(), workflow: row.get(2)?, profile: row.get(3)? };
        Ok(StateKey { scope, key: row.get(4)?, entry: entry(row)? })
    })
}

/// The profiles under which `workflow` has keys, or else the one that saved it.
pub(crate) fn profiles(db: &Connection, tenant: &Tenant, workflow: &str) -> Result<Vec<String>> {
    let with_keys =
        db.all("SELECT DISTINCT profile FROM state WHERE tenant = ? AND workflow = ?", [&tenant.0, workflow], first)?;
    if !with_keys.is_empty() {
        return Ok(with_keys);
    }
    db.all("SELECT profile FROM saved_workflows WHERE tenant = ? AND name = ?", [&tenant.0, workflow], first)
}

fn entry(row: &Row<'_>) -> rusqlite::Result<Entry> {
    let stored: Option<Stored<pb::cel::Value>> = row.get(1)?;
    let value = stored.map(|stored| value::from_cel_pb(&stored.0)).transpose().map_err(FromSqlError::other)?;
    Ok(Entry { value, writes: row.get(0)? })
}
