//! How many attempts a process makes at once, and which of those that wait goes next.
//!
//! An endpoint gets a place only while it holds fewer than are free. So one slow endpoint takes at most half of them, two
//! take a third each, and a request to any other finds a place at once.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};

use tokio::sync::oneshot;

/// The limit on open files is raised to this, if the system allows.
const WANTED_FILES: u64 = 32_768;
/// Each attempt that waits keeps its run in memory. Past this many, those of a crowded endpoint are turned away.
const MAX_WAITING: usize = 16_384;
const CROWDED: usize = 256;

static FILES: LazyLock<usize> = LazyLock::new(raise_file_limit);
static SHARED: LazyLock<Capacity> = LazyLock::new(|| Capacity::new(open_files() / 4));

/// How many files this process may have open. The first call raises that limit.
///
/// Half are for a server's clients, a quarter for attempts, and the rest for idle connections, the store and child processes.
pub fn open_files() -> usize {
    *FILES
}

#[cfg(unix)]
fn raise_file_limit() -> usize {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
    let limit = getrlimit(Resource::Nofile);
    let highest = limit.maximum.map_or(WANTED_FILES, |maximum| maximum.min(WANTED_FILES));
    // macOS reports no maximum, and may refuse more than 10,240.
    for files in [highest, highest.min(10_240)] {
        if limit.current.is_none_or(|current| current >= files)
            || setrlimit(Resource::Nofile, Rlimit { current: Some(files), ..limit }).is_ok()
        {
            break;
        }
    }
    getrlimit(Resource::Nofile).current.map_or(WANTED_FILES, |files| files.min(WANTED_FILES)) as usize
}

#[cfg(not(unix))]
fn raise_file_limit() -> usize {
    WANTED_FILES as usize
}

/// The places for attempts. A clone shares them.
#[derive(Clone)]
pub struct Capacity(Arc<Mutex<State>>);

struct State {
    free: usize,
    held: HashMap<Arc<str>, usize>,
    waiting: HashMap<Arc<str>, VecDeque<oneshot::Sender<Place>>>,
    waiting_count: usize,
}

/// The right to make one attempt. Dropping it lets the next one begin.
pub struct Place(Option<(Capacity, Arc<str>)>);

impl Capacity {
    /// Room for this many attempts.
    pub fn new(places: usize) -> Self {
        let state = State { free: places.max(1), held: HashMap::new(), waiting: HashMap::new(), waiting_count: 0 };
        Self(Arc::new(Mutex::new(state)))
    }

    /// What all the tasks of this process share.
    pub fn of_process() -> &'static Self {
        &SHARED
    }

    /// Waits for a place. Gives none if too many wait already.
    pub async fn take(&self, endpoint: &str) -> Option<Place> {
        let endpoint = Arc::<str>::from(endpoint);
        let granted = {
            let mut state = self.state();
            let ahead = state.waiting.get(&endpoint).map_or(0, VecDeque::len);
            if ahead == 0 && state.held_by(&endpoint) < state.free {
                return Some(self.grant(&mut state, endpoint));
            }
            if state.waiting_count >= MAX_WAITING && ahead >= CROWDED {
                return None;
            }
            let (grant, granted) = oneshot::channel();
            state.waiting.entry(endpoint).or_default().push_back(grant);
            state.waiting_count += 1;
            granted
        };
        granted.await.ok()
    }

    fn grant(&self, state: &mut State, endpoint: Arc<str>) -> Place {
        state.free -= 1;
        *state.held.entry(endpoint.clone()).or_default() += 1;
        Place(Some((self.clone(), endpoint)))
    }

    fn release(&self, endpoint: &Arc<str>) {
        let mut state = self.state();
        state.give_back(endpoint);
        while let Some((next, waiter)) = state.next_waiter() {
            if let Err(mut unwanted) = waiter.send(self.grant(&mut state, next.clone())) {
                // Dropping it whole would take the lock again.
                unwanted.0 = None;
                state.give_back(&next);
            }
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl State {
    fn held_by(&self, endpoint: &str) -> usize {
        self.held.get(endpoint).copied().unwrap_or(0)
    }

    fn give_back(&mut self, endpoint: &Arc<str>) {
        self.free += 1;
        match self.held.get_mut(endpoint) {
            Some(held) if *held > 1 => *held -= 1,
            _ => drop(self.held.remove(endpoint)),
        }
    }

    /// The oldest waiter of the endpoint that holds the fewest places, if that may have another.
    fn next_waiter(&mut self) -> Option<(Arc<str>, oneshot::Sender<Place>)> {
        let endpoint = self.waiting.keys().min_by_key(|endpoint| self.held_by(endpoint))?.clone();
        if self.held_by(&endpoint) >= self.free {
            return None;
        }
        let queue = self.waiting.get_mut(&endpoint)?;
        let waiter = queue.pop_front()?;
        if queue.is_empty() {
            self.waiting.remove(&endpoint);
        }
        self.waiting_count -= 1;
        Some((endpoint, waiter))
    }
}

impl Place {
    /// For a task that uses nothing scarce.
    pub(crate) const UNNEEDED: Self = Self(None);
}

impl Drop for Place {
    fn drop(&mut self) {
        if let Some((capacity, endpoint)) = self.0.take() {
            capacity.release(&endpoint);
        }
    }
}
