//! The runs that an executor has in memory. The store has all of each, so any of them can be dropped.

use std::collections::{HashMap, VecDeque};

use crate::large::IDLE_PATROLS;
use crate::loaded::Loaded;
use crate::tables::RunKey;

const MAX_PARKED_RUNS: usize = 256;
/// By [`Run::size`](flowstate_engine::Run::size). The run that parked last is kept for a while even if it is larger.
const MAX_PARKED_BYTES: u64 = 16 << 20;

#[derive(Default)]
pub(crate) struct RunCache {
    /// Those with tasks in flight, or with more to compute.
    busy: HashMap<RunKey, Loaded>,
    /// The costly runs that parked lately, oldest first, so that waking one does not read all that it holds again.
    parked: VecDeque<(RunKey, Loaded)>,
    parked_bytes: u64,
    /// For how many patrols `parked_bytes` has been over the limit.
    idle_patrols: u32,
    /// The runs that were pushed out. Dropping a large one takes long, so another thread does it.
    pub(crate) evicted: Vec<Loaded>,
}

impl RunCache {
    pub(crate) fn get(&self, key: RunKey) -> Option<&Loaded> {
        self.busy.get(&key).or_else(|| Some(&self.parked[self.position(key)?].1))
    }

    pub(crate) fn remove(&mut self, key: RunKey) -> Option<Loaded> {
        self.busy.remove(&key).or_else(|| self.remove_parked(self.position(key)?))
    }

    /// Keeps a run that is about to take its first turn.
    pub(crate) fn hold(&mut self, key: RunKey, loaded: Loaded) {
        self.busy.insert(key, loaded);
    }

    /// Keeps a run that is not in the cache, unless it is parked and is cheap to read back.
    pub(crate) fn insert(&mut self, key: RunKey, loaded: Loaded) {
        if !loaded.is_parked() {
            self.busy.insert(key, loaded);
        } else if loaded.is_costly_to_read() {
            self.idle_patrols = 0;
            self.parked_bytes += loaded.run().size();
            while (self.parked.len() >= MAX_PARKED_RUNS || self.parked_bytes > MAX_PARKED_BYTES) && self.evict_oldest()
            {
            }
            self.parked.push_back((key, loaded));
        }
    }

    /// Counts a patrol, and evicts a run that has been over the limit for long.
    pub(crate) fn expire(&mut self) {
        self.idle_patrols += u32::from(self.parked_bytes > MAX_PARKED_BYTES);
        if self.idle_patrols > IDLE_PATROLS {
            self.idle_patrols = 0;
            self.evict_oldest();
        }
    }

    fn evict_oldest(&mut self) -> bool {
        let oldest = self.remove_parked(0);
        oldest.map(|loaded| self.evicted.push(loaded)).is_some()
    }

    fn position(&self, key: RunKey) -> Option<usize> {
        self.parked.iter().rposition(|(parked, _)| *parked == key)
    }

    fn remove_parked(&mut self, position: usize) -> Option<Loaded> {
        let (_, loaded) = self.parked.remove(position)?;
        self.parked_bytes -= loaded.run().size();
        Some(loaded)
    }
}
