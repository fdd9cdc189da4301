//! Keeps literal patterns compiled, as far as the process has room for them.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use super::pattern::Pattern;

/// A short pattern can compile to megabytes, and a workflow can hold thousands.
const MAX_KEPT_BYTES: usize = 128 << 20;

static KEPT_BYTES: AtomicUsize = AtomicUsize::new(0);

/// A literal pattern, compiled on first use. If `MAX_KEPT_BYTES` is used up, it is compiled for each evaluation
/// instead. The budget is charged the same either way.
#[derive(Debug, Default)]
pub(crate) struct CompiledOnce(OnceLock<Box<(Arc<Pattern>, Room)>>);

impl CompiledOnce {
    pub(super) fn get(&self) -> Option<&Arc<Pattern>> {
        self.0.get().map(|kept| &kept.0)
    }

    pub(super) fn keep(&self, pattern: &Arc<Pattern>) {
        if let Some(room) = Room::take(pattern.most_bytes()) {
            self.0.get_or_init(|| Box::new((pattern.clone(), room)));
        }
    }
}

#[derive(Debug)]
struct Room(usize);

impl Room {
    fn take(bytes: usize) -> Option<Self> {
        let room = Self(bytes);
        (KEPT_BYTES.fetch_add(bytes, Relaxed) + bytes <= MAX_KEPT_BYTES).then_some(room)
    }
}

impl Drop for Room {
    fn drop(&mut self) {
        KEPT_BYTES.fetch_sub(self.0, Relaxed);
    }
}
