//! Runs as a listing shows them.

use flowstate_api::pb;
use flowstate_backend::{Census, Group, RECENT, RunRef, Selection, Tenant};
use rusqlite::{Connection, Params, params};

use super::{Cached, Moment, RunKey, Stored, limit, requests, runs};
use crate::error::Result;

const SUMMARY: &str = "SELECT id, (SELECT summary FROM workflows WHERE id = workflow), gates, workflow_id, run_id,
                              status, started_at, closed_at, starter, failure, profile, has_requests, stalled,
                              CASE WHEN status > 2 THEN EXISTS (SELECT 1 FROM runs AS later INDEXED BY runs_by_id
                                  WHERE later.tenant = runs.tenant AND later.workflow_id = runs.workflow_id
                                    AND later.id > runs.id AND later.resumes = runs.run_id) ELSE 0 END AS resumed,
           labels
    FROM runs";

/// A summary's `notice` says only whether the run is stalled.
pub(crate) type Summary = (RunKey, pb::RunSummary);

pub(crate) fn one(db: &Connection, key: RunKey) -> Result<pb::RunSummary> {
    let (_, summary) = select(db, "WHERE id = ?", [key])?.pop().ok_or(rusqlite::Error::QueryReturnedNoRows)?;
    Ok(summary)
}

/// Lists only those of the run's gates that are `still_open`.
pub(crate) fn keep_gates(db: &Connection, key: RunKey, mut still_open: Vec<pb::PendingWait>) -> Result<()> {
    let listed = one(db, key)?.pending_waits;
    still_open.retain(|open| listed.iter().any(|gate| gate.address == open.address));
    runs::set_gates(db, key, still_open)
}

/// The latest run under a workflow id, unless it has been pruned.
pub(crate) fn latest(db: &Connection, tenant: &Tenant, workflow_id: &str) -> Result<Option<pb::RunSummary>> {
    let run = RunRef { tenant: tenant.clone(), workflow_id: workflow_id.into(), run_id: None };
    runs::find(db, &run)?.map(|key| one(db, key)).transpose()
}

/// The newest before `before`. It has all that `selection` matches, and may have others.
pub(crate) fn page(
    db: &Connection,
    tenant: &Tenant,
    selection: &Selection,
    now: Moment,
    before: RunKey,
    count: usize,
) -> Result<Vec<Summary>> {
    const BY_AGE: &str = "INDEXED BY runs_by_age WHERE tenant = ?1";
    const OPEN: &str = "SELECT id FROM runs INDEXED BY runs_open WHERE tenant = ?1 AND closed_at IS NULL";
    let group = match selection.group {
        None => BY_AGE.into(),
        Some(Group::Open) => format!("WHERE id IN ({OPEN})"),
        Some(Group::Asking) => format!("WHERE id IN ({OPEN} AND (gates IS NOT NULL OR has_requests))"),
        Some(Group::Troubled) => format!(
            "WHERE id IN ({OPEN} AND (failure IS NOT NULL OR stalled IS NOT NULL) UNION ALL
                 SELECT id FROM runs INDEXED BY runs_failed WHERE tenant = ?1 AND status IN (3, 6) AND closed_at > ?4)
             AND NOT resumed"
        ),
        Some(Group::Failed) => format!("{BY_AGE} AND (status IN (3, 6) OR failure IS NOT NULL)"),
        Some(Group::Completed) => format!("{BY_AGE} AND status = 2"),
        Some(Group::Stopped) => format!("{BY_AGE} AND status IN (4, 5)"),
    };
    // Names and labels are inside encoded messages, where their bytes can still be found.
    let rest = format!(
        "{group} AND id < ?2
         AND (?5 = x'' OR workflow IN (SELECT id FROM workflows WHERE instr(summary, ?5)))
         AND (?6 = x'' OR workflow IN (SELECT id FROM workflows WHERE instr(CAST(lower(summary) AS BLOB), ?6))
              OR instr(CAST(lower(workflow_id || run_id || starter || ifnull(failure, '')) AS BLOB), ?6)
              OR instr(CAST(lower(labels) AS BLOB), ?6))
         ORDER BY id DESC LIMIT ?3"
    );
    let Selection { text, workflow, .. } = selection;
    select(db, &rest, params![tenant.0, before, limit(count), now.minus(RECENT), workflow.as_bytes(), text.as_bytes()])
}

/// The newest that wait at a gate or for a permission.
pub(crate) fn waiting(db: &Connection, tenant: &Tenant, count: usize) -> Result<Vec<Summary>> {
    let rest = "WHERE id IN (SELECT id FROM runs INDEXED BY runs_open WHERE tenant = ? AND closed_at IS NULL
                               AND (gates IS NOT NULL OR has_requests) ORDER BY id DESC LIMIT ?) ORDER BY id DESC";
    select(db, rest, params![tenant.0, limit(count)])
}

/// The newest that are held.
pub(crate) fn held(db: &Connection, tenant: &Tenant, count: usize) -> Result<Vec<Summary>> {
    let rest = "WHERE id IN (SELECT id FROM runs INDEXED BY runs_open WHERE tenant = ? AND closed_at IS NULL
                             AND failure IS NOT NULL ORDER BY id DESC LIMIT ?) ORDER BY id DESC";
    select(db, rest, params![tenant.0, limit(count)])
}

/// The newest that failed after `since`, and were not resumed.
pub(crate) fn failed(db: &Connection, tenant: &Tenant, since: Moment, count: usize) -> Result<Vec<Summary>> {
    let rest = "INDEXED BY runs_failed WHERE tenant = ? AND status IN (3, 6) AND closed_at > ? AND NOT resumed
                ORDER BY closed_at DESC LIMIT ?";
    select(db, rest, params![tenant.0, since, limit(count)])
}

pub(crate) fn census(db: &Connection) -> Result<Census> {
    let sql = "SELECT gates FROM runs INDEXED BY runs_open WHERE closed_at IS NULL";
    let gates =
        db.all(sql, [], |row| Ok(row.get::<_, Stored<pb::RunSummary>>(0).map_or(0, |it| it.0.pending_waits.len())))?;
    Ok(Census { open_runs: limit(gates.len()), open_gates: limit(gates.iter().sum()) })
}

/// How many open runs each profile has: in all, and stalled.
pub(crate) fn open_by_profile(db: &Connection, tenant: &Tenant) -> Result<Vec<(String, i64, i64)>> {
    let sql = "SELECT profile, count(*), count(stalled) FROM runs INDEXED BY runs_open
               WHERE tenant = ? AND closed_at IS NULL GROUP BY profile";
    db.all(sql, [&tenant.0], |row| row.try_into())
}

fn select(db: &Connection, rest: &str, params: impl Params) -> Result<Vec<Summary>> {
    let rows = db.all(&format!("{SUMMARY} {rest}"), params, |row| {
        // A damaged part is left out, so that one run cannot spoil a listing.
        let part = |column| row.get::<_, Stored<pb::RunSummary>>(column).map(|stored| stored.0).unwrap_or_default();
        let mut summary = pb::RunSummary {
            pending_waits: part(2).pending_waits,
            workflow_id: row.get(3)?,
            run_id: row.get(4)?,
            status: row.get::<_, i32>(5)?.into(),
            start_time: row.get::<_, Moment>(6)?.message().into(),
            close_time: row.get::<_, Option<Moment>>(7)?.map(Moment::message).into(),
            starter: row.get(8)?,
            failure: row.get::<_, Option<_>>(9)?.unwrap_or_default(),
            // Any other profile's name is made of flags and paths, which a server's callers must not see.
            profile: Some(row.get::<_, String>(10)?).filter(|name| crate::is_named_profile(name)).unwrap_or_default(),
            notice: row.get::<_, Option<String>>(12)?.as_deref().map(crate::error::stalled).unwrap_or_default(),
            stalled: row.get::<_, Option<String>>(12)?.is_some(),
            resumed: row.get(13)?,
            ..part(1)
        };
        summary.labels.extend(part(14).labels);
        summary.held = summary.close_time.is_unset() && !summary.failure.is_empty();
        Ok((row.get(0)?, summary, row.get(11)?))
    })?;
    let with_requests = |(key, summary, has_requests)| {
        let pending_permissions = if has_requests { requests::shown(db, key)? } else { Vec::new() };
        Ok((key, pb::RunSummary { pending_permissions, ..summary }))
    };
    rows.into_iter().map(with_requests).collect()
}
