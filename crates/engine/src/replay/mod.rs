//! Playing a run's journal again, with no effect: to watch it, or to learn what it recorded.

mod review;

use std::sync::Arc;

use flowstate_cel::Timestamp;

pub use self::review::{Resumption, Review, Unresumable};
use crate::{Effect, EffectDigest, Event, Poll, Run, Status, Trace};

/// How often a replay may yield. A run does some thousands of steps between two yields.
const MAX_YIELDS: u32 = 2000;

/// Everything that happened to a run. Nothing in it is redacted.
#[derive(Clone, Debug)]
pub struct Journal {
    /// The run before its first event.
    pub start: Run,
    /// Its events, oldest first.
    pub entries: Arc<[JournalEntry]>,
    /// How it stands after them, as its back end has it.
    pub status: Status,
}

/// One event of a journal.
#[derive(Clone, Debug)]
pub struct JournalEntry {
    /// When it was applied.
    pub at: Timestamp,
    /// As [`Event::encode`] wrote it.
    pub event: Vec<u8>,
    /// The [`EffectDigest`] of what followed.
    pub effects: u32,
}

/// Why a journal cannot be replayed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unreplayable {
    /// The event of this number, from 1, is not taken or has other effects.
    #[error(
        "its journal does not fit what this release does with the workflow, from event {0} on; use the release that \
         executed it, or start a new run"
    )]
    Diverged(usize),
    /// It takes too much work.
    #[error("it ran millions of steps, which is more than a replay may; read its timeline, or start a new run")]
    TooLong,
}

/// What [`Replay::advance`] came to.
#[derive(Clone, Debug, PartialEq)]
pub enum Replayed {
    /// A step did something; only after [`Run::trace`] on the journal's start.
    Trace(Trace),
    /// A bounded piece of work was done.
    Working,
    /// The journal is over.
    Ended,
}

/// A journal being played. A clone shares the journal, and goes on from the same point by itself.
#[derive(Clone, Debug)]
pub struct Replay {
    run: Run,
    entries: Arc<[JournalEntry]>,
    status: Status,
    /// How many entries have been applied.
    applied: usize,
    /// The effects of the last of those so far, until the run has settled.
    effects: Option<EffectDigest>,
    yields: u32,
    has_compensated: bool,
}

impl Replay {
    /// A replay that stands before the first event.
    pub fn new(Journal { start, entries, status }: Journal) -> Self {
        Self { run: start, entries, status, applied: 0, effects: None, yields: 0, has_compensated: false }
    }

    /// The run as it stands.
    pub fn run(&self) -> &Run {
        &self.run
    }

    /// Does the next small piece, and checks it against the journal.
    pub fn advance(&mut self) -> Result<Replayed, Unreplayable> {
        let Some(effects) = &mut self.effects else { return self.apply_next() };
        match self.run.poll() {
            Poll::Trace(trace) => return Ok(Replayed::Trace(trace)),
            Poll::Effect(effect) => {
                self.has_compensated |= matches!(&effect, Effect::StartTask(request) if request.is_undo);
                effects.add(&effect);
            }
            rest @ (Poll::Yield | Poll::Idle) => {
                if self.effects.take().map(EffectDigest::finish) != Some(self.entries[self.applied - 1].effects) {
                    return Err(Unreplayable::Diverged(self.applied));
                }
                self.yields += u32::from(rest == Poll::Yield);
                if self.yields > MAX_YIELDS {
                    return Err(Unreplayable::TooLong);
                }
            }
        }
        Ok(Replayed::Working)
    }

    fn apply_next(&mut self) -> Result<Replayed, Unreplayable> {
        let Some(entry) = self.entries.get(self.applied) else {
            // A stalled run is terminated without an event.
            let agrees =
                self.run.status() == self.status || (self.status == Status::Terminated && !self.run.has_ended());
            return if agrees { Ok(Replayed::Ended) } else { Err(Unreplayable::Diverged(self.applied)) };
        };
        self.applied += 1;
        let diverged = Unreplayable::Diverged(self.applied);
        self.run.apply(entry.at, Event::decode(&entry.event).map_err(|_| diverged)?).map_err(|_| diverged)?;
        self.effects = Some(EffectDigest::default());
        Ok(Replayed::Working)
    }
}
