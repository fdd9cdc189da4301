//! The two clocks of the simulated machine.

use std::time::{Duration, Instant};

use flowstate_cel::Timestamp;

pub(super) struct Clock {
    pub(super) instant: Instant,
    pub(super) now: Timestamp,
    /// The latest that `now` has ever been.
    pub(super) latest: Timestamp,
}

impl Clock {
    pub(super) fn new() -> Self {
        let now = Timestamp::UNIX_EPOCH.saturating_add(Duration::from_hours(500_000));
        Self { instant: Instant::now(), now, latest: now }
    }

    pub(super) fn pass(&mut self, length: Duration) {
        self.instant += length;
        self.jump_forward(length);
    }

    pub(super) fn jump_forward(&mut self, length: Duration) {
        self.now = self.now.saturating_add(length);
        self.latest = self.latest.max(self.now);
    }

    pub(super) fn jump_back(&mut self, length: Duration) {
        self.now = Timestamp::UNIX_EPOCH.saturating_add(self.now.since(Timestamp::UNIX_EPOCH) - length);
    }
}
