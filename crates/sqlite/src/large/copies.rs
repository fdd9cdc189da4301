//! The large runs that were read lately, so that the next read replays only what has happened since.

use std::sync::{Mutex, MutexGuard, PoisonError};

use super::IDLE_PATROLS;
use crate::loaded::Loaded;
use crate::tables::RunKey;

const MAX_COPIES: usize = 2;

/// Each is as of a committed journal entry. Dropping one can take long, so that is never done under the lock.
#[derive(Default)]
pub(crate) struct Copies(Mutex<Vec<Copy>>);

struct Copy {
    key: RunKey,
    loaded: Loaded,
    idle_patrols: u32,
}

impl Copies {
    pub(crate) fn get(&self, key: RunKey) -> Option<Loaded> {
        self.lock().iter().find(|copy| copy.key == key).map(|copy| copy.loaded.clone())
    }

    pub(crate) fn keep(&self, key: RunKey, loaded: Loaded) {
        let mut copies = self.lock();
        let oldest = (copies.len() >= MAX_COPIES).then_some(0);
        let replaced = copies.iter().position(|copy| copy.key == key).or(oldest).map(|index| copies.remove(index));
        copies.push(Copy { key, loaded, idle_patrols: 0 });
        drop((copies, replaced));
    }

    /// Counts a patrol, and takes out those that have been idle for long.
    pub(crate) fn expire(&self) -> Vec<Loaded> {
        let mut copies = self.lock();
        copies.iter_mut().for_each(|copy| copy.idle_patrols += 1);
        copies.extract_if(.., |copy| copy.idle_patrols > IDLE_PATROLS).map(|copy| copy.loaded).collect()
    }

    fn lock(&self) -> MutexGuard<'_, Vec<Copy>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
