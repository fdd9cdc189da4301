//! A run in memory: read back from the store, and moved on by events that become journal entries.

use std::panic::{AssertUnwindSafe, catch_unwind};

use flowstate_api::pb;
use flowstate_backend::{Applied, Driver, timeline};
use flowstate_engine::{Arrival, Disclosure, Effect, Event, Journal, LargeValues, Replay, Run, Unloadable};
use rusqlite::Connection;

use crate::error::{Error, Result};
use crate::store::Shared;
use crate::tables::inbox::{self, Posted};
use crate::tables::journal::{self, Head, Snapshot};
use crate::tables::runs::{self, Header};
use crate::tables::{EntryId, Moment};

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
    /// Set for a large run.
    pub(crate) large: Option<LargeValues>,
    /// Whether its journal diverged on replay, and the rebuilt state has not been written to the store yet.
    is_rebuilt: bool,
    replay_cost: usize,
    snapshot_bytes: usize,
}

/// What moving a run has produced, with the log records of each event.
pub(crate) type Moved = flowstate_backend::Moved<Vec<pb::LogRecord>>;

/// What is to be written of a run that has moved.
pub(crate) struct Encoded {
    /// One for each event that it took.
    pub(crate) events: Vec<Vec<u8>>,
    pub(crate) snapshot: Option<Snapshot>,
    pub(crate) gates: Option<Vec<u8>>,
}

impl Loaded {
    /// A run that is not large, as the first entry of its journal has it.
    pub(crate) fn begun(run: Run, first: EntryId, snapshot_bytes: usize) -> Self {
        let head = Head { id: first, timeline_end: 0 };
        Self { driver: Driver::new(run), head, large: None, is_rebuilt: false, replay_cost: 0, snapshot_bytes }
    }

    /// Restores the run's snapshot, or starts from a reader's copy if that is newer, and replays its journal from there.
    pub(crate) fn read(db: &Connection, shared: &Shared, header: &Header) -> Result<Self> {
        let plan = shared.plans.get(db, &header.workflow).map_err(Error::localized)?;
        let head = journal::head(db, header.head).map_err(Error::localized)?;
        let copy = header
            .large
            .as_ref()
            .and_then(|_| shared.copies.get(header.key))
            .filter(|copy| copy.head.id <= head.id && !copy.is_rebuilt);
        let known = copy.as_ref().map(|copy| copy.head.id);
        let (snapshot, entries) =
            journal::since_snapshot(db, header.key, header.head, known).map_err(Error::localized)?;
        let bytes: usize = entries.iter().map(|entry| entry.event.len() + ENTRY_COST).sum();
        guarded(|| {
            let (start, earlier_cost, snapshot_bytes) = match (snapshot, copy) {
                (Some(Snapshot { state, cost }), _) => {
                    (Run::restore_from(plan, &state, shared.values_of(header)).map_err(Error::unreadable)?, 0, cost)
                }
                (None, Some(copy)) => (copy.driver.run, copy.replay_cost, copy.snapshot_bytes),
                (None, None) => return Err(Error::unreadable("it has no snapshot")),
            };
            let status = header.state.status.as_known().unwrap_or_default().into();
            let mut replay = Replay::new(Journal { start, entries: entries.into(), status });
            replay.play().map_err(Error::unreadable)?;
            let replay_cost = earlier_cost + bytes + (replay.work_done() / WORK_PER_COST) as usize;
            let is_rebuilt = replay.diverged_at().is_some();
            let driver = Driver::new(replay.into_run());
            let large = header.large.as_ref().map(|_| LargeValues::default());
            Ok(Self { driver, head, large, is_rebuilt, replay_cost, snapshot_bytes })
        })
    }

    /// As [`read`](Self::read), for a reader's connection. A large run is kept for the next read.
    pub(crate) fn read_and_keep(db: &Connection, shared: &Shared, header: &Header) -> Result<Self> {
        let loaded = Self::read(db, shared, header)?;
        if loaded.large.is_some() {
            shared.copies.keep(header.key, loaded.clone());
        }
        Ok(loaded)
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

    /// Applies the run's inbox and its due timers, as its executor will. Nothing is written.
    pub(crate) fn dry_run(mut self, db: &Connection, shared: &Shared, header: &Header, now: Moment) -> Result<Self> {
        let waiting = inbox::read(db, header.key, inbox::ALL, shared.values_of(header).as_ref())?;
        guarded(|| {
            let mut unwritten = Moved::default();
            self.catch_up(now, waiting, &mut unwritten);
            while self.driver.fire_timer(now.timestamp(), &mut unwritten) {}
            Ok(self)
        })
    }

    /// Encodes the events that the run took, and a snapshot if one is due. With `is_brief`, a large run gets no
    /// snapshot that it can do without.
    pub(crate) fn encode(&mut self, moved: &Moved, is_brief: bool) -> Encoded {
        let mut events = Vec::with_capacity(moved.applied.len());
        for Applied { event, work, .. } in &moved.applied {
            let event = self.large.as_mut().map_or_else(|| event.encode(), |large| event.encode_apart(large));
            self.replay_cost += event.len() + ENTRY_COST + (work / WORK_PER_COST) as usize;
            events.push(event);
        }
        let is_skipped = is_brief && self.large.is_some() && !self.is_rebuilt;
        let snapshot = if is_skipped { None } else { self.due_snapshot() };
        Encoded { events, snapshot, gates: runs::stored_gates(self.run().pending_waits(Disclosure::Redacted)) }
    }

    /// Whether it needs no executor until a timer is due or an event is posted.
    pub(crate) fn is_parked(&self) -> bool {
        !self.driver.has_yielded() && !self.run().has_tasks_in_flight()
    }

    /// Whether it is worth keeping in memory while it is parked.
    pub(crate) fn is_costly_to_read(&self) -> bool {
        self.large.is_some() || self.snapshot_cost() > SMALL_SNAPSHOT_COST
    }

    fn snapshot_cost(&self) -> usize {
        match self.large {
            Some(_) => self.snapshot_bytes,
            None => self.snapshot_bytes.max((self.run().size() / SIZE_PER_COST) as usize),
        }
    }

    /// A snapshot, if one is due. When a run with a costly snapshot parks, its journal entries are all that is written.
    fn due_snapshot(&mut self) -> Option<Snapshot> {
        let is_cheap = self.snapshot_cost() <= SMALL_SNAPSHOT_COST;
        let must_be_current = self.is_rebuilt || self.run().has_ended() || (self.is_parked() && is_cheap);
        let limit = if must_be_current { 0 } else { self.snapshot_cost().max(MIN_REPLAY_COST) };
        if self.replay_cost <= limit {
            return None;
        }
        let run = &self.driver.run;
        let snapshot = match &mut self.large {
            Some(large) => Snapshot::new(run.snapshot_apart(large), large.effort()),
            None => Snapshot::new(run.snapshot(), 0),
        };
        self.is_rebuilt = false;
        self.replay_cost = 0;
        self.snapshot_bytes = snapshot.cost;
        Some(snapshot)
    }
}

/// Runs `work` on one run, so that a panic in the engine, or a damaged value, stalls that run and no other.
pub(crate) fn guarded<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    match catch_unwind(AssertUnwindSafe(|| Unloadable::catch(work))) {
        Ok(Ok(done)) => done,
        Ok(Err(Unloadable::Unavailable(cause))) => Err(Error::Unavailable(cause)),
        Ok(Err(damaged)) => Err(Error::unreadable(damaged)),
        Err(_) => Err(Error::unreadable("the engine hit an internal error")),
    }
}
