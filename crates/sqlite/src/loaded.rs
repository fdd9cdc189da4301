//! A run in memory: read back from the store, and moved on by events that become journal entries.

use std::panic::{AssertUnwindSafe, catch_unwind};

use flowstate_api::pb;
use flowstate_backend::{Applied, Driver, timeline};
use flowstate_engine::{Arrival, Effect, Event, Journal, Replay, Run};
use rusqlite::Connection;

use crate::error::{Error, Result};
use crate::plans::Plans;
use crate::tables::Moment;
use crate::tables::inbox::Posted;
use crate::tables::journal::{self, Entry, Head};
use crate::tables::runs::Header;

/// A snapshot is written once replaying the journal since the last one would cost more than reading this many bytes,
/// and more than the snapshot itself. So the bytes written for each step do not grow with the run.
const MIN_REPLAY_COST: usize = 16 << 10;
/// A snapshot's cost is at least `Run::size` divided by this. It stores equal values once, so its length can understate
/// the time to write it.
const SIZE_PER_COST: u64 = 32;
const ENTRY_COST: usize = 64;
/// Replaying this many cost units of computation takes as long as reading one byte.
const WORK_PER_COST: u64 = 2;
/// Up to this cost, a snapshot is written whenever the run parks.
const SMALL_SNAPSHOT_COST: usize = 8 << 10;

#[derive(Clone)]
pub(crate) struct Loaded {
    pub(crate) driver: Driver,
    /// The latest journal entry that has been applied to it.
    pub(crate) head: Head,
    /// Whether its journal diverged on replay, and the rebuilt state has not been written to the store yet.
    is_rebuilt: bool,
    replay_cost: usize,
    snapshot_bytes: usize,
}

/// What moving a run has produced, with the log records of each event.
pub(crate) type Moved = flowstate_backend::Moved<Vec<pb::LogRecord>>;

impl Loaded {
    /// Restores the run's snapshot, and replays its journal from there.
    pub(crate) fn read(db: &Connection, plans: &Plans, header: &Header) -> Result<Self> {
        let plan = plans.get(db, &header.workflow).map_err(Error::localized)?;
        let head = journal::head(db, header.head).map_err(Error::localized)?;
        let (snapshot, entries) = journal::since_snapshot(db, header.key, header.head).map_err(Error::localized)?;
        let bytes: usize = entries.iter().map(|entry| entry.event.len() + ENTRY_COST).sum();
        guarded(|| {
            let start = Run::restore(plan, &snapshot).map_err(Error::unreadable)?;
            let status = header.state.status.as_known().unwrap_or_default().into();
            let mut replay = Replay::new(Journal { start, entries: entries.into(), status });
            replay.play().map_err(Error::unreadable)?;
            let replay_cost = bytes + (replay.work_done() / WORK_PER_COST) as usize;
            let is_rebuilt = replay.diverged_at().is_some();
            let driver = Driver::new(replay.into_run());
            Ok(Self { driver, head, is_rebuilt, replay_cost, snapshot_bytes: snapshot.len() })
        })
    }

    pub(crate) fn run(&self) -> &Run {
        &self.driver.run
    }

    /// If rebuilding a diverged run ended it, adds a journal entry for that end. No later event would record it.
    pub(crate) fn note_rebuilt_end(&self, now: Moment, moved: &mut Moved) {
        if self.is_rebuilt && self.run().has_ended() {
            moved.applied.push(Applied {
                at: now.timestamp(),
                event: Event::Continue,
                extra: Vec::new(),
                effects: Default::default(),
                timeline: Vec::from_iter(timeline::of_effect(self.run(), &Effect::Finished)),
                work: 0,
            });
        }
    }

    /// Applies what was `posted`, each after the timers that came due before it.
    pub(crate) fn catch_up(&mut self, now: Moment, posted: Vec<Posted>, moved: &mut Moved) {
        let arrival = |Posted { at, event, logs }| Arrival { extra: logs, ..Arrival::new(at.timestamp(), event) };
        self.driver.catch_up(now.timestamp(), posted.into_iter().map(arrival), moved);
    }

    /// The journal entry for an event, which counts towards the next snapshot.
    pub(crate) fn entry(&mut self, applied: Applied<Vec<pb::LogRecord>>) -> Entry {
        let Applied { at, event, extra: logs, effects, timeline, work } = applied;
        let event = event.encode();
        self.replay_cost += event.len() + ENTRY_COST + (work / WORK_PER_COST) as usize;
        Entry { at: at.into(), event, effects: effects.finish(), timeline, logs }
    }

    /// Whether it needs no executor until a timer is due or an event is posted.
    pub(crate) fn is_parked(&self) -> bool {
        !self.driver.has_yielded() && !self.run().has_tasks_in_flight()
    }

    /// Whether a snapshot costs too much to write, and to read back, each time that the run parks.
    pub(crate) fn is_large(&self) -> bool {
        self.snapshot_cost() > SMALL_SNAPSHOT_COST
    }

    fn snapshot_cost(&self) -> usize {
        self.snapshot_bytes.max((self.run().size() / SIZE_PER_COST) as usize)
    }

    /// A snapshot, if one is due. When a large run parks, its journal entries are all that is written.
    pub(crate) fn due_snapshot(&mut self) -> Option<Vec<u8>> {
        let must_be_current = self.is_rebuilt || self.run().has_ended() || (self.is_parked() && !self.is_large());
        let limit = if must_be_current { 0 } else { self.snapshot_cost().max(MIN_REPLAY_COST) };
        let snapshot = (self.replay_cost > limit).then(|| self.run().snapshot())?;
        self.is_rebuilt = false;
        self.replay_cost = 0;
        self.snapshot_bytes = snapshot.len();
        Some(snapshot)
    }
}

/// Runs `work` on one run, so that a panic in the engine stalls that run and no other.
pub(crate) fn guarded<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| Err(Error::unreadable("the engine hit an internal error")))
}
