//! The runs that an executor has in memory. The store has all of each, so any of them can be dropped.

use std::collections::{HashMap, VecDeque};

use crate::loaded::Loaded;
use crate::tables::RunKey;

const MAX_PARKED_RUNS: usize = 256;
/// By [`Run::size`](flowstate_engine::Run::size). The run that parked last is kept even if it is larger.
const MAX_PARKED_BYTES: u64 = 16 << 20;

#[derive(Default)]
pub(crate) struct RunCache {
    /// Those with tasks in flight, or with more to compute.
    busy: HashMap<RunKey, Loaded>,
    /// The large runs that parked lately, oldest first, so that waking one does not read all that it holds again.
    parked: VecDeque<(RunKey, Loaded)>,
    parked_bytes: u64,
}

impl RunCache {
    pub(crate) fn get(&self, key: RunKey) -> Option<&Loaded> {
        self.busy.get(&key).or_else(|| Some(&self.parked[self.position(key)?].1))
    }

    pub(crate) fn remove(&mut self, key: RunKey) -> Option<Loaded> {
        self.busy.remove(&key).or_else(|| self.remove_parked(self.position(key)?))
    }

    /// Keeps a run that is not in the cache, unless it is parked and is cheap to read back.
    pub(crate) fn insert(&mut self, key: RunKey, loaded: Loaded) {
        if !loaded.is_parked() {
            self.busy.insert(key, loaded);
        } else if loaded.is_large() {
            self.parked_bytes += loaded.run().size();
            while (self.parked.len() >= MAX_PARKED_RUNS || self.parked_bytes > MAX_PARKED_BYTES)
                && self.remove_parked(0).is_some()
            {}
            self.parked.push_back((key, loaded));
        }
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
