//! Waking the requests that wait for a run to end or open a gate, or for any change.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use flowstate_backend::StoredRun;
use tokio::sync::watch;

use crate::tables::RunKey;

/// A run that has just ended, as a read would give it.
pub(crate) type Ended = (RunKey, StoredRun);

#[derive(Default)]
pub(crate) struct Watchers {
    /// Keyed by workflow id, which a request knows before it reads the store. So it can subscribe first, and miss no change.
    runs: Mutex<HashMap<String, watch::Sender<Option<Ended>>>>,
    /// Counts the commits that this process has made or seen.
    commits: watch::Sender<u64>,
    /// Turns that count into a cursor which tells nobody how busy other tenants are, and differs after a restart.
    cursors: RandomState,
}

/// Hears of changes to the runs under one workflow id, until dropped.
pub(crate) struct Watch<'a> {
    watchers: &'a Watchers,
    workflow_id: &'a str,
    changes: watch::Receiver<Option<Ended>>,
}

impl Watchers {
    pub(crate) fn watch<'a>(&'a self, workflow_id: &'a str) -> Watch<'a> {
        Watch { watchers: self, workflow_id, changes: self.lock().entry(workflow_id.into()).or_default().subscribe() }
    }

    pub(crate) fn is_watched(&self, workflow_id: &str) -> bool {
        self.lock().contains_key(workflow_id)
    }

    pub(crate) fn wake(&self, workflow_id: &str, ended: Option<Ended>) {
        if let Some(changes) = self.lock().get(workflow_id) {
            changes.send_replace(ended);
        }
    }

    /// Wakes every waiter. This is for when another process wrote, since we cannot tell which runs changed.
    pub(crate) fn wake_all(&self) {
        self.lock().values().for_each(|changes| drop(changes.send_replace(None)));
        self.note_commit();
    }

    pub(crate) fn note_commit(&self) {
        self.commits.send_modify(|count| *count += 1);
    }

    pub(crate) fn commits(&self) -> watch::Receiver<u64> {
        self.commits.subscribe()
    }

    pub(crate) async fn await_change(&self, cursor: &str, limit: Duration) -> String {
        let cursor_of = |count: &u64| format!("{:x}", self.cursors.hash_one(count));
        let mut commits = self.commits.subscribe();
        drop(tokio::time::timeout(limit, commits.wait_for(|count| cursor_of(count) != cursor)).await);
        cursor_of(&commits.borrow())
    }

    fn lock(&self) -> MutexGuard<'_, HashMap<String, watch::Sender<Option<Ended>>>> {
        self.runs.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Watch<'_> {
    /// Waits for a change, and gives the run if the change is known to be the end of `key`.
    pub(crate) async fn changed(&mut self, key: RunKey) -> Option<StoredRun> {
        let _sender_outlives_us = self.changes.changed().await;
        self.changes.borrow_and_update().as_ref().filter(|(ended, _)| *ended == key).map(|(_, run)| run.clone())
    }
}

impl Drop for Watch<'_> {
    fn drop(&mut self) {
        let mut watched = self.watchers.lock();
        // Drop our receiver while holding the lock. If two watches end at once, one of them then sees that it is the last.
        self.changes = watch::channel(None).1;
        if watched.get(self.workflow_id).is_some_and(|changes| changes.receiver_count() == 0) {
            watched.remove(self.workflow_id);
        }
    }
}
