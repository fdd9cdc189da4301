//! What runs wait for a person to grant, and what a person decided for one run.

use flowstate_api::pb::{self, Message};
use flowstate_backend::Tenant;
use flowstate_engine::Need;
use rusqlite::{Connection, params};

use super::{Cached, RunKey, Stored, first, limit};
use crate::Rights;
use crate::error::{Error, Result};

/// How many of a run's requests its summary shows.
const MAX_SHOWN: usize = 8;

/// An open request.
pub(crate) struct Row {
    pub(crate) id: i64,
    pub(crate) run: RunKey,
    pub(crate) rights: Rights,
    pub(crate) need: Need,
}

/// What a person decided for one run.
#[derive(Clone, Default)]
pub(crate) struct Decisions {
    pub(crate) granted: Vec<Need>,
    pub(crate) denied: Vec<Need>,
}

/// Says whether the run had no such request yet.
pub(crate) fn open(db: &Connection, key: RunKey, need: &Need, shown: &pb::PendingPermission) -> Result<bool> {
    let sql = "INSERT OR IGNORE INTO requests (run, need, shown) VALUES (?, ?, ?)";
    Ok(db.change(sql, params![key, need.encode(), shown.encode_to_vec()])? > 0)
}

pub(crate) fn close(db: &Connection, run: RunKey, need: &Need) -> Result<()> {
    db.change("DELETE FROM requests WHERE run = ? AND need = ?", params![run, need.encode()]).map(drop)
}

/// Forgets all that the run asked, and all that was decided for it.
pub(crate) fn clear(db: &Connection, run: RunKey) -> Result<()> {
    db.change("DELETE FROM requests WHERE run = ?", [run])?;
    db.change("DELETE FROM decisions WHERE run = ?", [run]).map(drop)
}

pub(crate) fn of(db: &Connection, run: RunKey) -> Result<Vec<Need>> {
    db.all("SELECT need FROM requests WHERE run = ? ORDER BY id", [run], first::<Vec<u8>>)?
        .iter()
        .map(|it| decode(it))
        .collect()
}

pub(crate) fn shown(db: &Connection, run: RunKey) -> Result<Vec<pb::PendingPermission>> {
    let sql = "SELECT shown FROM requests WHERE run = ? ORDER BY id LIMIT ?";
    db.all(sql, params![run, limit(MAX_SHOWN)], |row| Ok(row.get::<_, Stored<_>>(0)?.0))
}

/// The tenant's oldest requests, each with its run's workflow id.
pub(crate) fn shown_for(
    db: &Connection,
    tenant: &Tenant,
    count: usize,
) -> Result<Vec<(String, pb::PendingPermission)>> {
    let sql = "SELECT workflow_id, shown FROM requests CROSS JOIN runs ON runs.id = run WHERE tenant = ? ORDER BY requests.id LIMIT ?";
    db.all(sql, params![tenant.0, limit(count)], |row| Ok((row.get(0)?, row.get::<_, Stored<_>>(1)?.0)))
}

/// The next requests after the one with the id `after`. A damaged one is passed over.
pub(crate) fn after(db: &Connection, after: i64) -> Result<Vec<Row>> {
    let sql = "SELECT requests.id, run, profile, limited_by, need FROM requests CROSS JOIN runs ON runs.id = run
               WHERE requests.id > ? ORDER BY requests.id LIMIT 512";
    let rows = db.all(sql, [after], |row| {
        let Ok(need) = Need::decode(&row.get::<_, Vec<u8>>(4)?) else { return Ok(None) };
        Ok(Some(Row {
            id: row.get(0)?,
            run: row.get(1)?,
            rights: Rights { profile: row.get(2)?, limited_by: row.get(3)? },
            need,
        }))
    });
    Ok(rows?.into_iter().flatten().collect())
}

pub(crate) fn decide(db: &Connection, run: RunKey, need: &Need, is_granted: bool) -> Result<()> {
    db.change("REPLACE INTO decisions VALUES (?, ?, ?)", params![run, need.encode(), is_granted])?;
    db.change("UPDATE runs SET has_decisions = 1 WHERE id = ?", [run]).map(drop)
}

pub(crate) fn decisions(db: &Connection, run: RunKey) -> Result<Decisions> {
    let mut all = Decisions::default();
    for (need, is_granted) in
        db.all("SELECT need, granted FROM decisions WHERE run = ?", [run], |row| <(Vec<u8>, bool)>::try_from(row))?
    {
        if is_granted { &mut all.granted } else { &mut all.denied }.extend(Need::decode(&need));
    }
    Ok(all)
}

/// Each grant to one run: the run, its workflow id, its profile and what it was granted.
pub(crate) fn grants(db: &Connection) -> Result<Vec<(RunKey, String, String, Need)>> {
    let sql = "SELECT run, workflow_id, profile, need FROM decisions CROSS JOIN runs ON runs.id = run WHERE granted";
    let rows = db.all(sql, [], |row| <(_, _, _, Vec<u8>)>::try_from(row))?;
    rows.into_iter().map(|(run, workflow_id, profile, need)| Ok((run, workflow_id, profile, decode(&need)?))).collect()
}

pub(crate) fn forget_decision(db: &Connection, run: RunKey, need: &Need) -> Result<()> {
    db.change("DELETE FROM decisions WHERE run = ? AND need = ?", params![run, need.encode()]).map(drop)
}

fn decode(need: &[u8]) -> Result<Need> {
    Need::decode(need).map_err(Error::unreadable)
}
