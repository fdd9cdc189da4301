//! What is on disk, as a connection of the oracle's own sees it.

use std::cell::OnceCell;
use std::path::{Path, PathBuf};

use flowstate_cel::Timestamp;
use flowstate_engine::Event;
use rusqlite::{Connection, Params, Row};

use super::RunIndex;
use crate::simulation::Verdict;

pub(super) struct Disk {
    path: PathBuf,
    db: OnceCell<Connection>,
}

pub(super) struct RunRow {
    pub(super) key: i64,
    /// The run's index in the scenario, which its start request gave as the `reason`.
    pub(super) index: RunIndex,
    pub(super) head: i64,
    pub(super) status: i32,
}

pub(super) struct Entry {
    pub(super) id: i64,
    pub(super) at: Timestamp,
    pub(super) event: Vec<u8>,
}

impl Disk {
    pub(super) fn new(path: &Path) -> Self {
        Self { path: path.into(), db: OnceCell::new() }
    }

    pub(super) fn runs(&self) -> Verdict<Vec<RunRow>> {
        self.select("SELECT id, reason, head, status FROM runs ORDER BY id", [], |row| {
            let index = row.get::<_, String>(1)?.parse().unwrap();
            Ok(RunRow { key: row.get(0)?, index, head: row.get(2)?, status: row.get(3)? })
        })
    }

    /// The entries of the chain that ends at `head`, oldest first: those after `seen`, or else all.
    pub(super) fn entries(&self, head: i64, seen: Option<i64>) -> Verdict<Vec<Entry>> {
        let mut entries = Vec::new();
        let mut next = Some(head);
        while next != seen {
            let id = next.ok_or("a request started two runs, or a journal lost entries that were on disk")?;
            let mut rows = self.select("SELECT previous, at, event FROM journal WHERE id = ?", [id], |row| {
                let at = Timestamp::from_unix_nanos(row.get::<_, i64>(1)?.into()).unwrap();
                Ok((row.get(0)?, Entry { id, at, event: row.get(2)? }))
            })?;
            let (previous, entry) = rows.pop().ok_or("a journal has a gap")?;
            entries.push(entry);
            next = previous;
        }
        entries.reverse();
        Ok(entries)
    }

    pub(super) fn inbox(&self, run: i64) -> Verdict<Vec<Event>> {
        let events = self.select("SELECT event FROM inbox WHERE run = ? ORDER BY id", [run], |row| row.get(0))?;
        events.iter().map(|event: &Vec<u8>| Event::decode(event).map_err(|error| error.to_string())).collect()
    }

    fn select<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnMut(&Row<'_>) -> rusqlite::Result<T>,
    ) -> Verdict<Vec<T>> {
        let db = self.db.get_or_init(|| Connection::open(&self.path).unwrap());
        let rows = db.prepare_cached(sql).and_then(|mut statement| statement.query_map(params, read)?.collect());
        rows.map_err(|error| format!("the store cannot be read: {error}"))
    }
}
