//! Which connections have work under way, so that the idle ones can be closed.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use crate::lock::lock;
use crate::telemetry::{Counted, METRICS};

/// The open connections of one listener.
pub(super) struct Connections {
    most: usize,
    next_id: AtomicU64,
    open: Arc<Mutex<HashMap<u64, Arc<Activity>>>>,
}

/// One connection's place among them.
pub(super) struct Seat {
    pub(super) activity: Arc<Activity>,
    id: u64,
    open: Arc<Mutex<HashMap<u64, Arc<Activity>>>>,
    _counted: Counted,
}

pub(super) struct Activity {
    state: Mutex<State>,
    /// Cancelled when a newer connection has been given its place.
    pub(super) evicted: CancellationToken,
}

#[derive(Clone, Copy)]
struct State {
    at_work: usize,
    idle_since: Instant,
    has_worked: bool,
}

/// A guard for a request in progress. While it lives, the client is waiting for the server, so the connection is not idle.
pub(super) struct Work(Arc<Activity>);

impl Connections {
    pub(super) fn new(most: usize) -> Self {
        Self { most, next_id: AtomicU64::new(0), open: Arc::default() }
    }

    /// Admits a connection, evicting an idle one if the listener is full. Returns `None` only if all are busy, so
    /// silent connections cannot lock callers out.
    pub(super) fn admit(&self) -> Option<Seat> {
        let mut open = lock(&self.open);
        if open.len() >= self.most {
            let states = open.iter().map(|(&id, activity)| (id, *lock(&activity.state)));
            let (idlest, _) =
                states.filter(|(_, state)| state.at_work == 0).min_by_key(|(id, state)| (state.idle_since, *id))?;
            open.remove(&idlest)?.evicted.cancel();
        }
        let state = Mutex::new(State { at_work: 0, idle_since: Instant::now(), has_worked: false });
        let activity = Arc::new(Activity { state, evicted: CancellationToken::new() });
        let id = self.next_id.fetch_add(1, Ordering::Relaxed);
        open.insert(id, activity.clone());
        Some(Seat { activity, id, open: self.open.clone(), _counted: Counted::in_gauge(&METRICS.connections) })
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        lock(&self.open).remove(&self.id);
    }
}

impl Activity {
    pub(super) fn work(self: &Arc<Self>) -> Work {
        let mut state = lock(&self.state);
        (state.at_work, state.has_worked) = (state.at_work + 1, true);
        Work(self.clone())
    }

    pub(super) fn has_worked(&self) -> bool {
        lock(&self.state).has_worked
    }

    /// Returns once there has been no work for `limit`, counted from now at the earliest.
    pub(super) async fn idle_for(&self, limit: Duration) {
        let mut rest = limit;
        while !rest.is_zero() {
            tokio::time::sleep(rest).await;
            let State { at_work, idle_since, .. } = *lock(&self.state);
            rest = if at_work > 0 { limit } else { limit.saturating_sub(idle_since.elapsed()) };
        }
    }
}

impl Drop for Work {
    fn drop(&mut self) {
        let mut state = lock(&self.0.state);
        (state.at_work, state.idle_since) = (state.at_work - 1, Instant::now());
    }
}
