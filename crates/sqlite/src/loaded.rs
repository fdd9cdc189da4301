//! A run in memory: read back from the store, and moved on by events that become journal entries.

use std::panic::{AssertUnwindSafe, catch_unwind};

use flowstate_api::pb;
use flowstate_engine::{Arrival, Backlog, Effect, EffectDigest, Event, Journal, Poll, Replay, Run, Timers};
use flowstate_service::timeline;
use rusqlite::Connection;

use crate::error::{Error, Result};
use crate::plans::Plans;
use crate::tables::Moment;
use crate::tables::inbox::Posted;
use crate::tables::journal::{self, Entry, Head};
use crate::tables::runs::Header;

/// A snapshot is due when replaying the journal since the last would cost as much as reading this many bytes, or
/// the last snapshot itself if that is larger. So the bytes written for each step do not grow with the run.
const MIN_REPLAY_COST: usize = 16 << 10;
/// A snapshot holds equal values once, but takes as long to write as one of this part of the run's size.
const SIZE_PER_COST: u64 = 32;
const ENTRY_COST: usize = 64;
/// How many cost units of computing take as long to replay as one byte takes to read.
const WORK_PER_COST: u64 = 2;
/// Up to this cost, a snapshot is written whenever the run parks.
const SMALL_SNAPSHOT_COST: usize = 8 << 10;

#[derive(Clone)]
pub(crate) struct Loaded {
    pub(crate) run: Run,
    /// The journal entry that it is as of.
    pub(crate) head: Head,
    pub(crate) timers: Timers,
    /// Whether it has more to do without waiting for anything.
    pub(crate) yielded: bool,
    /// Whether its journal diverged, and the store has yet to hear of what the replay made of it.
    is_rebuilt: bool,
    replay_cost: usize,
    snapshot_bytes: usize,
}

/// What moving a run has produced, and is yet to be written and carried out.
#[derive(Default)]
pub(crate) struct Moved {
    pub(crate) entries: Vec<Entry>,
    pub(crate) effects: Vec<Effect>,
}

impl Loaded {
    /// Restores the run's snapshot, and replays its journal from there.
    pub(crate) fn read(db: &Connection, plans: &Plans, header: &Header) -> Result<Self> {
        let plan = plans.get(db, &header.workflow).map_err(Error::localized)?;
        let head = journal::head(db, header.head).map_err(Error::localized)?;
        let (snapshot, entries) = journal::since_snapshot(db, header.key, header.head).map_err(Error::localized)?;
        let bytes: usize = entries.iter().map(|entry| entry.event.len() + ENTRY_COST).sum();
        guarded(|| {
            let start = Run::restore(plan, &snapshot).map_err(Error::unreadable)?;
            let status = header.standing.status.as_known().unwrap_or_default().into();
            let mut replay = Replay::new(Journal { start, entries: entries.into(), status });
            replay.play().map_err(Error::unreadable)?;
            let replay_cost = bytes + (replay.work_done() / WORK_PER_COST) as usize;
            let is_rebuilt = replay.diverged_at().is_some();
            let mut run = replay.into_run();
            let timers = Timers::of(&run);
            let yielded = run.poll() == Poll::Yield;
            Ok(Self { run, head, timers, yielded, is_rebuilt, replay_cost, snapshot_bytes: snapshot.len() })
        })
    }

    /// Notes the end of a run that its rebuilding ended, which no event would.
    pub(crate) fn note_rebuilt_end(&self, now: Moment, moved: &mut Moved) {
        if self.is_rebuilt && self.run.has_ended() {
            let timeline = Vec::from_iter(timeline::of_effect(&self.run, &Effect::Finished));
            let event = Event::Continue.encode();
            moved.entries.push(Entry { at: now, event, effects: Default::default(), timeline, logs: Vec::new() });
        }
    }

    /// Applies what was `posted`, each after the timers that came due before it.
    pub(crate) fn catch_up(&mut self, now: Moment, posted: Vec<Posted>, moved: &mut Moved) {
        let arrival = |Posted { at, event, logs }| Arrival { extra: logs, ..Arrival::new(at.timestamp(), event) };
        let backlog = Backlog::new(now.timestamp(), posted.into_iter().map(arrival));
        let backlog = backlog.sparing_signals(&self.run, &self.timers);
        let mut backlog = backlog.keeping_accepted_signals(&self.run, &self.timers);
        // Every signal in the inbox has been judged, so none is refused here.
        while let Some(Ok(Arrival { at, event, extra: logs, .. })) = backlog.next(&self.run, &mut self.timers) {
            self.apply(at.into(), event, logs, moved);
        }
    }

    /// Fires the earliest timer as of `now`, if it was due by `until`.
    pub(crate) fn fire_timer(&mut self, until: Moment, now: Moment, moved: &mut Moved) -> bool {
        let Some(address) = self.timers.pop_due(until.timestamp()) else { return false };
        // The clock may have been set back since `until`.
        self.apply(now.max(until), Event::TimerFired(address), Vec::new(), moved);
        true
    }

    /// Applies one event, unless the run no longer waits for it, and lets the run work until it waits or yields.
    pub(crate) fn apply(&mut self, now: Moment, event: Event, logs: Vec<pb::LogRecord>, moved: &mut Moved) {
        let mut timeline = Vec::from_iter(timeline::of_event(&self.run, now.timestamp(), &event));
        let encoded = event.encode();
        if let Event::TimerFired(address) = &event {
            self.timers.cancel(address);
        }
        if self.run.apply(now.timestamp(), event).is_err() {
            return;
        }
        let mut digest = EffectDigest::default();
        self.yielded = self.timers.drive(&mut self.run, |run, effect| {
            digest.add(&effect);
            timeline.extend(timeline::of_effect(run, &effect));
            moved.effects.extend((!effect.is_on_timer()).then_some(effect));
        });
        self.replay_cost += encoded.len() + ENTRY_COST + (self.run.work_done() / WORK_PER_COST) as usize;
        moved.entries.push(Entry { at: now, event: encoded, effects: digest.finish(), timeline, logs });
    }

    /// Whether it needs no executor until a timer is due or an event is posted.
    pub(crate) fn is_parked(&self) -> bool {
        !self.yielded && !self.run.has_tasks_in_flight()
    }

    /// Whether a snapshot costs too much to write, and to read back, each time that the run parks.
    pub(crate) fn is_large(&self) -> bool {
        self.snapshot_cost() > SMALL_SNAPSHOT_COST
    }

    fn snapshot_cost(&self) -> usize {
        self.snapshot_bytes.max((self.run.size() / SIZE_PER_COST) as usize)
    }

    /// A snapshot, if one is due. When a large run parks, its journal entries are all that is written.
    pub(crate) fn due_snapshot(&mut self) -> Option<Vec<u8>> {
        let must_be_current = self.is_rebuilt || self.run.has_ended() || (self.is_parked() && !self.is_large());
        let limit = if must_be_current { 0 } else { self.snapshot_cost().max(MIN_REPLAY_COST) };
        let snapshot = (self.replay_cost > limit).then(|| self.run.snapshot())?;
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
