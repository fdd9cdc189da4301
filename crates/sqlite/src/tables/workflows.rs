//! Workflows, each stored once however many runs it has.

use flowstate_api::pb::{self, Message};
use flowstate_service::Definition;
use rusqlite::{Connection, params};

use super::{Cached, first};
use crate::error::Result;

pub(crate) type Digest = [u8; 32];

pub(crate) fn store(db: &Connection, definition: &Definition) -> Result<()> {
    if db.one("SELECT EXISTS (SELECT 1 FROM workflows WHERE digest = ?)", [definition.digest], first)? {
        return Ok(());
    }
    let workflow = &definition.workflow;
    let summary = pb::RunSummary { name: workflow.name.clone(), labels: workflow.labels.clone(), ..Default::default() };
    db.change(
        "INSERT INTO workflows (digest, summary, message, source) VALUES (?, ?, ?, ?)",
        params![definition.digest, summary.encode_to_vec(), definition.encoded, definition.source],
    )?;
    Ok(())
}

pub(crate) fn message(db: &Connection, digest: &Digest) -> Result<Vec<u8>> {
    db.one("SELECT message FROM workflows WHERE digest = ?", [digest], first)
}

pub(crate) fn source(db: &Connection, digest: &Digest) -> Result<String> {
    db.one("SELECT source FROM workflows WHERE digest = ?", [digest], first)
}

pub(crate) fn delete_unused(db: &Connection) -> Result<()> {
    let sql = "DELETE FROM workflows WHERE id NOT IN (SELECT workflow FROM runs UNION SELECT workflow FROM schedules)";
    db.change(sql, []).map(drop)
}
