//! From format 1 to format 2: tagged fields in snapshots and events, a timeline that can be read from the middle,
//! and profiles in place of digests of settings.
//!
//! A damaged value is left as it is. Its run stays stalled, as it was, and holds up no other.

use flowstate_api::pb::{self, timeline_entry::Kind};
use flowstate_api::wire;
use flowstate_engine::{Address, SnapshotError, format1};
use rusqlite::{Connection, OptionalExtension, params};

use crate::error::Result;

const SCHEMA: &str = "
    ALTER TABLE runs ADD COLUMN resumes TEXT;
    ALTER TABLE journal ADD COLUMN starts_undo INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE journal ADD COLUMN timeline_end INTEGER NOT NULL DEFAULT 0;
    CREATE TABLE timeline_index (
        run INTEGER NOT NULL,
        timeline_end INTEGER NOT NULL,
        entry INTEGER NOT NULL,
        PRIMARY KEY (run, timeline_end)
    ) STRICT, WITHOUT ROWID;
    ALTER TABLE runs RENAME COLUMN settings TO profile;
    ALTER TABLE schedules RENAME COLUMN settings TO profile;
    CREATE TABLE profiles (name TEXT PRIMARY KEY, worker_command TEXT NOT NULL) STRICT, WITHOUT ROWID;
    DROP TABLE executors;
    CREATE TABLE executors (
        id INTEGER NOT NULL,
        profile TEXT NOT NULL,
        only_run INTEGER,
        PRIMARY KEY (id, profile)
    ) STRICT, WITHOUT ROWID;
    CREATE TABLE clock (latest INTEGER NOT NULL) STRICT;
    INSERT INTO clock VALUES (0);
    CREATE TABLE pruned_runs (
        tenant TEXT NOT NULL,
        workflow_id TEXT NOT NULL,
        run_id TEXT NOT NULL,
        status INTEGER NOT NULL,
        started_at INTEGER NOT NULL,
        PRIMARY KEY (tenant, workflow_id)
    ) STRICT, WITHOUT ROWID;
    CREATE INDEX pruned_runs_by_age ON pruned_runs (started_at);
    CREATE TABLE queued (run INTEGER NOT NULL, address TEXT NOT NULL, PRIMARY KEY (run, address)) STRICT, WITHOUT ROWID;
    ALTER TABLE runs ADD COLUMN limited_by TEXT;
    ALTER TABLE runs ADD COLUMN failure TEXT;
    ALTER TABLE runs ADD COLUMN has_requests INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE runs ADD COLUMN has_decisions INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE runs ADD COLUMN slot BLOB;
    ALTER TABLE runs ADD COLUMN is_queued INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE runs ADD COLUMN labels BLOB;
    CREATE INDEX runs_slots ON runs (slot, is_queued) WHERE slot IS NOT NULL AND closed_at IS NULL;
    ALTER TABLE schedules ADD COLUMN limited_by TEXT;
    ALTER TABLE schedules ADD COLUMN creator TEXT;
    ALTER TABLE schedules ADD COLUMN saved INTEGER;
    ALTER TABLE schedules ADD COLUMN is_trigger INTEGER NOT NULL DEFAULT 0;
    CREATE TABLE requests (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        run INTEGER NOT NULL,
        need BLOB NOT NULL,
        shown BLOB NOT NULL,
        UNIQUE (run, need)
    ) STRICT;
    CREATE TABLE decisions (
        run INTEGER NOT NULL,
        need BLOB NOT NULL,
        granted INTEGER NOT NULL,
        PRIMARY KEY (run, need)
    ) STRICT, WITHOUT ROWID;
    CREATE TABLE saved_workflows (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        tenant TEXT NOT NULL,
        name TEXT NOT NULL,
        profile TEXT NOT NULL,
        offered INTEGER NOT NULL,
        summary BLOB NOT NULL,
        last_run TEXT,
        UNIQUE (tenant, name)
    ) STRICT;
    CREATE TABLE versions (
        saved INTEGER NOT NULL,
        number INTEGER NOT NULL,
        workflow INTEGER NOT NULL,
        attachments BLOB NOT NULL,
        PRIMARY KEY (saved, number)
    ) STRICT;
    CREATE INDEX runs_open ON runs (tenant, profile) WHERE closed_at IS NULL;
    CREATE INDEX runs_failed ON runs (tenant, closed_at) WHERE status IN (3, 6);
    CREATE TABLE state (
        tenant TEXT NOT NULL,
        workflow TEXT NOT NULL,
        profile TEXT NOT NULL,
        key TEXT NOT NULL,
        writes INTEGER NOT NULL,
        value BLOB,
        UNIQUE (tenant, workflow, profile, key)
    ) STRICT;
    CREATE TABLE outbox (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        event TEXT NOT NULL,
        at INTEGER NOT NULL,
        body BLOB NOT NULL
    ) STRICT;
    CREATE INDEX outbox_by_event ON outbox (event);
    CREATE TABLE subscriptions (
        event TEXT NOT NULL,
        channel TEXT NOT NULL,
        sent INTEGER NOT NULL,
        sending INTEGER,
        level INTEGER NOT NULL DEFAULT 0,
        sent_at INTEGER NOT NULL DEFAULT 0,
        error TEXT,
        PRIMARY KEY (event, channel)
    ) STRICT, WITHOUT ROWID;
    CREATE TABLE audited_grants (config TEXT NOT NULL, entry BLOB NOT NULL, PRIMARY KEY (config, entry)) STRICT, WITHOUT ROWID;
    CREATE INDEX runs_parked_by_tenant ON runs (profile, tenant, wake_at) WHERE owner = 0 AND wake_at IS NOT NULL;
    ALTER TABLE runs ADD COLUMN large TEXT;
    CREATE INDEX runs_large ON runs (large) WHERE large IS NOT NULL;
    ALTER TABLE snapshots ADD COLUMN cost INTEGER NOT NULL DEFAULT 0;
    CREATE TABLE large_values (
        owner TEXT NOT NULL, digest BLOB NOT NULL, part INTEGER NOT NULL, bytes BLOB NOT NULL, UNIQUE (owner, digest, part)
    ) STRICT;
    CREATE TABLE value_owners (owner TEXT PRIMARY KEY, stored_at INTEGER NOT NULL) STRICT, WITHOUT ROWID;
    CREATE TABLE pruned_journals (entry INTEGER PRIMARY KEY) STRICT;";

const INDEX_STRIDE: i64 = 256;

type Upgrade = fn(&[u8]) -> Result<Vec<u8>, SnapshotError>;

pub(super) fn migrate(db: &Connection) -> Result<()> {
    db.execute_batch(SCHEMA)?;
    convert_settings(db)?;
    convert_column(db, "snapshots", "state", format1::upgrade_snapshot)?;
    convert_column(db, "schedules", "template", format1::upgrade_snapshot)?;
    convert_column(db, "inbox", "event", format1::upgrade_event)?;
    for_each_row(db, "runs", |run| convert_journal(db, run))
}

fn convert_settings(db: &Connection) -> Result<()> {
    let mut select = db.prepare("SELECT digest, worker_command FROM settings")?;
    let all: Vec<(String, String)> = select.query_map([], |row| row.try_into())?.collect::<Result<_, _>>()?;
    for (digest, command) in all {
        let (name, command) = profile(&digest, command);
        db.execute("REPLACE INTO profiles VALUES (?, ?)", [&name, &command])?;
        db.execute("UPDATE runs SET profile = ? WHERE profile = ?", [&name, &digest])?;
        db.execute("UPDATE schedules SET profile = ? WHERE profile = ?", [&name, &digest])?;
    }
    Ok(db.execute_batch("DROP TABLE settings")?)
}

/// The profile that stands for a digest, and the command that executes it.
fn profile(digest: &str, command: String) -> (String, String) {
    let is_of_flags = digest.len() == 32 && digest.bytes().all(|byte| byte.is_ascii_hexdigit());
    match policy_words(&command).filter(|_| is_of_flags).as_deref() {
        Some("") => ("terminal".into(), command),
        Some("--no-egress") => ("agent".into(), format!("{}--profile agent", command.trim_end_matches("--no-egress"))),
        Some(words) => (words.into(), command),
        None if digest == "deployment" => ("server".into(), command),
        // An embedder's.
        None => (digest.into(), command),
    }
}

/// The variables and the policy flags of `[NAME=value ]flow COMMAND[ --db FILE] FLAGS`. They name a profile of flags.
fn policy_words(command: &str) -> Option<String> {
    let (variables, rest) = command.split_once("flow ")?;
    let mut flags = ["worker", "mcp", "watch ID"].into_iter().find_map(|command| rest.strip_prefix(command))?;
    if let Some(path) = flags.strip_prefix(" --db ") {
        // In a shell word, `'` opens or closes quotes, except in the `\'` that stands for an apostrophe.
        let mut is_quoted = false;
        let end = path.char_indices().find(|&(at, letter)| {
            is_quoted ^= letter == '\'' && (is_quoted || !path[..at].ends_with('\\'));
            letter == ' ' && !is_quoted
        });
        flags = end.map_or("", |(at, _)| &path[at..]);
    }
    Some(format!("{variables}{}", flags.trim_start()).trim_end().into())
}

fn for_each_row(db: &Connection, table: &str, mut visit: impl FnMut(i64) -> Result<()>) -> Result<()> {
    let mut after = db.prepare(&format!("SELECT min(rowid) FROM {table} WHERE rowid > ?"))?;
    let mut last = 0;
    while let Some(id) = after.query_row([last], |row| row.get(0))? {
        visit(id)?;
        last = id;
    }
    Ok(())
}

fn convert_column(db: &Connection, table: &str, column: &str, upgrade: Upgrade) -> Result<()> {
    let mut read = db.prepare(&format!("SELECT {column} FROM {table} WHERE rowid = ?"))?;
    let mut write = db.prepare(&format!("UPDATE {table} SET {column} = ? WHERE rowid = ?"))?;
    for_each_row(db, table, |id| {
        let old: Vec<u8> = read.query_row([id], |row| row.get(0))?;
        write.execute(params![upgrade(&old).unwrap_or(old), id])?;
        Ok(())
    })
}

fn convert_journal(db: &Connection, run: i64) -> Result<()> {
    let mut read = db.prepare_cached("SELECT previous IS NULL, event, timeline FROM journal WHERE id = ?")?;
    let mut write =
        db.prepare_cached("UPDATE journal SET event = ?, starts_undo = ?, timeline_end = ? WHERE id = ?")?;
    let mut timeline_end = 0;
    for id in journal_ids(db, run)? {
        let (is_first, old, timeline): (bool, Vec<u8>, Option<Vec<u8>>) = read.query_row([id], |row| row.try_into())?;
        let event = if is_first { format1::upgrade_snapshot(&old) } else { format1::upgrade_event(&old) };
        let timeline: pb::GetTimelineResponse = wire::decode(&timeline.unwrap_or_default()).unwrap_or_default();
        let starts_undo = (timeline.entries.iter())
            .any(|entry| entry.kind == Kind::KIND_STEP_SCHEDULED && Address::from(&*entry.address).is_undo());
        let timeline_start = timeline_end;
        timeline_end += timeline.entries.len() as i64;
        write.execute(params![event.unwrap_or(old), starts_undo, timeline_end, id])?;
        if timeline_end / INDEX_STRIDE > timeline_start / INDEX_STRIDE {
            db.execute("INSERT INTO timeline_index VALUES (?, ?, ?)", [run, timeline_end, id])?;
        }
        if let Some(resumed) = timeline.entries.first().filter(|entry| entry.kind == Kind::KIND_RUN_RESUMED) {
            db.execute("UPDATE runs SET resumes = ? WHERE id = ?", params![resumed.resumed_run_id, run])?;
        }
    }
    Ok(())
}

/// The ids of a run's journal entries, oldest first, as far back as the chain is whole.
fn journal_ids(db: &Connection, run: i64) -> Result<Vec<i64>> {
    let mut previous = db.prepare_cached("SELECT iif(previous < id, previous, NULL) FROM journal WHERE id = ?")?;
    let mut next = db.prepare_cached("SELECT head FROM runs WHERE id = ?")?.query_row([run], |row| row.get(0))?;
    let mut ids = Vec::new();
    while let Some(id) = next {
        let Some(earlier) = previous.query_row([id], |row| row.get(0)).optional()? else { break };
        ids.push(id);
        next = earlier;
    }
    ids.reverse();
    Ok(ids)
}
