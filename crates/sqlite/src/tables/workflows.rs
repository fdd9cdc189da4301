//! Workflows, each stored once however many runs it has.

use flowstate_api::pb::{self, Message};
use flowstate_backend::{Definition, Tenant};
use rusqlite::{Connection, params};

use super::{Cached, first};
use crate::SERVER_PROFILE;
use crate::error::Result;

pub(crate) type Digest = [u8; 32];

#[derive(Clone, Copy)]
pub(crate) enum Adoptable {
    Runs,
    Schedules,
}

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

/// The workflows of the rows of `table` that an adoption would move: the one with the id `only`, or else all of the
/// tenant's that are no server's.
pub(crate) fn to_adopt(db: &Connection, table: Adoptable, tenant: &Tenant, only: Option<i64>) -> Result<Vec<Digest>> {
    let rows = match table {
        Adoptable::Runs => "runs WHERE closed_at IS NULL AND",
        Adoptable::Schedules => "schedules WHERE",
    };
    let sql = format!(
        "SELECT digest FROM workflows WHERE id IN
         (SELECT workflow FROM {rows} tenant = ?1 AND iif(?2 IS NULL, profile != ?3, id = ?2))"
    );
    db.all(&sql, params![tenant.0, only, SERVER_PROFILE], first)
}

pub(crate) fn message(db: &Connection, digest: &Digest) -> Result<Vec<u8>> {
    db.one("SELECT message FROM workflows WHERE digest = ?", [digest], first)
}

/// The `manual:` rules of a workflow. One that cannot be read denies every start.
pub(crate) fn manual_rules(db: &Connection, digest: &Digest) -> Option<pb::ManualTrigger> {
    match message(db, digest).ok().and_then(|bytes| flowstate_api::wire::decode::<pb::Workflow>(&bytes).ok()) {
        Some(workflow) => workflow.triggers.manual.as_option().cloned(),
        None => Some(pb::ManualTrigger { denied: true, ..Default::default() }),
    }
}

pub(crate) fn source(db: &Connection, digest: &Digest) -> Result<String> {
    db.one("SELECT source FROM workflows WHERE digest = ?", [digest], first)
}
