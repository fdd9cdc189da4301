//! Saved workflows, and their versions.

use flowstate_api::pb::{self, Message};
use flowstate_backend::{NewVersion, Saver, Tenant, WorkflowRef};
use rusqlite::{Connection, params};

use super::workflows::Digest;
use super::{Cached, SavedKey, Stored, first};
use crate::error::Result;

pub(crate) struct Saved {
    pub(crate) key: SavedKey,
    pub(crate) saver: Saver,
    /// Its name, its description, its webhooks, and the number and time of its latest version.
    pub(crate) summary: pb::SavedWorkflow,
    /// The workflow id of its latest run.
    pub(crate) last_run: Option<String>,
}

/// The tenant's by name, or only the one named.
pub(crate) fn of(db: &Connection, tenant: &Tenant, only: Option<&str>) -> Result<Vec<Saved>> {
    let sql = "SELECT id, profile, offered, summary, name, last_run FROM saved_workflows
               WHERE tenant = ?1 AND name BETWEEN ifnull(?2, '') AND ifnull(?2, char(1114111)) ORDER BY name";
    db.all(sql, params![tenant.0, only], |row| {
        let stored = row.get::<_, Stored<_>>(3).map(|stored| stored.0).unwrap_or_default();
        Ok(Saved {
            key: row.get(0)?,
            saver: Saver { profile: row.get(1)?, is_offered: row.get(2)? },
            summary: pb::SavedWorkflow { name: row.get(4)?, ..stored },
            last_run: row.get(5)?,
        })
    })
}

pub(crate) fn find(db: &Connection, id: &WorkflowRef) -> Result<Option<Saved>> {
    Ok(of(db, &id.tenant, Some(&id.name))?.pop())
}

pub(crate) fn count(db: &Connection, tenant: &Tenant) -> Result<u32> {
    db.one("SELECT count(*) FROM saved_workflows WHERE tenant = ?", [&tenant.0], first)
}

/// Writes the row of a workflow, whose latest version `summary` describes.
pub(crate) fn write(db: &Connection, new: &NewVersion, profile: &str, summary: &pb::SavedWorkflow) -> Result<SavedKey> {
    let sql = "INSERT INTO saved_workflows (tenant, name, profile, offered, summary) VALUES (?1, ?2, ?3, ?4, ?5)
               ON CONFLICT DO UPDATE SET profile = ?3, offered = ?4, summary = ?5 RETURNING id";
    db.one(sql, params![new.id.tenant.0, new.id.name, profile, new.is_offered, summary.encode_to_vec()], first)
}

pub(crate) fn add_version(db: &Connection, key: SavedKey, number: i32, new: &NewVersion) -> Result<()> {
    let sql = "INSERT INTO versions VALUES (?, ?, (SELECT id FROM workflows WHERE digest = ?), ?)";
    db.change(sql, params![key, number, new.definition.digest, new.attachments.encode_to_vec()]).map(drop)
}

pub(crate) fn version(
    db: &Connection,
    key: SavedKey,
    number: i32,
) -> Result<Option<(Digest, pb::SaveWorkflowRequest)>> {
    let sql = "SELECT (SELECT digest FROM workflows WHERE id = workflow), attachments FROM versions WHERE saved = ? AND number = ?";
    db.maybe(sql, params![key, number], |row| Ok((row.get(0)?, row.get::<_, Stored<_>>(1)?.0)))
}

pub(crate) fn note_run(db: &Connection, tenant: &Tenant, name: &str, workflow_id: &str) -> Result<()> {
    db.change("UPDATE saved_workflows SET last_run = ? WHERE tenant = ? AND name = ?", [workflow_id, &tenant.0, name])
        .map(drop)
}

pub(crate) fn delete(db: &Connection, key: SavedKey) -> Result<()> {
    db.change("DELETE FROM versions WHERE saved = ?", [key])?;
    db.change("DELETE FROM saved_workflows WHERE id = ?", [key]).map(drop)
}
