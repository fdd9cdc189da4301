//! Waking the requests that wait for a run to end or open a gate.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use tokio::sync::watch;

use crate::tables::RunKey;

#[derive(Default)]
pub(crate) struct Watchers(Mutex<HashMap<RunKey, watch::Sender<()>>>);

/// Hears of changes to one run, until dropped.
pub(crate) struct Watch<'a> {
    watchers: &'a Watchers,
    run: RunKey,
    changes: watch::Receiver<()>,
}

impl Watchers {
    pub(crate) fn watch(&self, run: RunKey) -> Watch<'_> {
        Watch { watchers: self, run, changes: self.lock().entry(run).or_default().subscribe() }
    }

    pub(crate) fn wake(&self, runs: &[RunKey]) {
        let watched = self.lock();
        runs.iter().filter_map(|run| watched.get(run)).for_each(|changes| changes.send_replace(()));
    }

    /// Another process wrote, and there is no telling what.
    pub(crate) fn wake_all(&self) {
        self.lock().values().for_each(|changes| changes.send_replace(()));
    }

    fn lock(&self) -> MutexGuard<'_, HashMap<RunKey, watch::Sender<()>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Watch<'_> {
    pub(crate) async fn changed(&mut self) {
        let _sender_outlives_us = self.changes.changed().await;
    }
}

impl Drop for Watch<'_> {
    fn drop(&mut self) {
        let mut watched = self.watchers.lock();
        if watched.get(&self.run).is_some_and(|changes| changes.receiver_count() == 1) {
            watched.remove(&self.run);
        }
    }
}
