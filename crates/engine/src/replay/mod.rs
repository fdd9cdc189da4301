//! Playing a run's journal again, with no effect: to load the run, to watch it, or to learn what it recorded.
//!
//! After an upgrade, the same events may give other effects. The journal has then *diverged*. Its task results, timers
//! and signals are still facts, so the replay goes on and gives each to its step when the run comes to that step.

mod facts;
mod review;

use std::sync::Arc;

use flowstate_cel::Timestamp;

use self::facts::Facts;
pub use self::review::Review;
use crate::run::state::Phase;
use crate::{Effect, EffectDigest, Effects, Event, Poll, Run, SnapshotError, Status, Trace};

/// How often a replay may yield. A run does some thousands of steps between two yields.
pub(crate) const MAX_YIELDS: u32 = 2000;
/// How many times a diverged run may continue past a yield, to reach the step that its next event is for.
const MAX_YIELDS_AHEAD: u32 = 64;

/// Everything that happened to a run. Nothing in it is redacted.
#[derive(Clone, Debug)]
pub struct Journal {
    /// The run before the first of the entries.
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
    /// What followed.
    pub effects: Effects,
}

/// Why a journal cannot be replayed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unreplayable {
    /// The event of this number, from 1, cannot be read.
    #[error("event {0} of its journal cannot be read: {1}")]
    Unreadable(usize, SnapshotError),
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

/// Something that happens in a replay.
#[derive(Clone, Copy, Debug)]
pub enum Seen<'a> {
    /// The run was given this event, and has yet to be polled.
    Event(&'a Event),
    /// The run asked for this.
    Effect(&'a Effect),
    /// A step did this.
    Trace(&'a Trace),
}

/// A journal being played. A clone shares the journal, and goes on from the same point by itself.
#[derive(Clone, Debug)]
pub struct Replay {
    run: Run,
    entries: Arc<[JournalEntry]>,
    status: Status,
    /// How many journal entries have been applied.
    applied: usize,
    /// Whether the run has yet to be polled until it is idle or yields.
    is_working: bool,
    /// The effects of the latest entry so far, until they have been compared with the recorded ones.
    effects: Option<EffectDigest>,
    /// The run as the latest entry left it, if the recorded run then started an `undo`.
    before_undo: Option<Run>,
    diverged_at: Option<usize>,
    unused: Facts,
    work_done: u64,
    yields: u32,
    yields_ahead: u32,
}

impl Replay {
    /// A replay that stands before the first event.
    pub fn new(Journal { start, entries, status }: Journal) -> Self {
        Self {
            run: start,
            entries,
            status,
            applied: 0,
            is_working: false,
            effects: None,
            before_undo: None,
            diverged_at: None,
            unused: Facts::default(),
            work_done: 0,
            yields: 0,
            yields_ahead: 0,
        }
    }

    /// The run as it stands.
    pub fn run(&self) -> &Run {
        &self.run
    }

    /// The number of the first event, from 1, after which this release did something other than what was recorded.
    pub fn diverged_at(&self) -> Option<usize> {
        self.diverged_at
    }

    /// How much the run has computed so far, in cost units.
    pub fn work_done(&self) -> u64 {
        self.work_done
    }

    /// Plays all that is left.
    pub fn play(&mut self) -> Result<(), Unreplayable> {
        while self.advance()? != Replayed::Ended {}
        Ok(())
    }

    /// The run, ready to go on. It keeps the recorded results of any steps that it has not come to.
    pub fn into_run(mut self) -> Run {
        for (address, result) in self.unused.into_results() {
            Arc::make_mut(&mut self.run.kept).results.insert(address, result);
        }
        self.run
    }

    /// Does the next small piece.
    pub fn advance(&mut self) -> Result<Replayed, Unreplayable> {
        self.advance_showing(&mut |_, _| {})
    }

    /// As [`advance`](Self::advance), and shows `see` what happens.
    pub fn advance_showing(&mut self, see: &mut impl FnMut(&Run, Seen<'_>)) -> Result<Replayed, Unreplayable> {
        if self.is_working {
            match self.run.poll() {
                Poll::Trace(trace) => {
                    see(&self.run, Seen::Trace(&trace));
                    return Ok(Replayed::Trace(trace));
                }
                Poll::Effect(effect) => {
                    self.effects.iter_mut().for_each(|effects| effects.add(&effect));
                    self.unused.note(&effect);
                    see(&self.run, Seen::Effect(&effect));
                }
                Poll::Yield => self.pause(true)?,
                Poll::Idle => self.pause(false)?,
            }
        } else if self.unused.give_next(&mut self.run) {
            self.is_working = true;
        } else if self.applied < self.entries.len() {
            self.apply_next(see)?;
        } else {
            // A different final status means that the replay diverged. The exception is a stalled run, which the store
            // terminates without writing an event.
            if self.run.status() != self.status && (self.status != Status::Terminated || self.run.has_ended()) {
                self.diverge();
            }
            return Ok(Replayed::Ended);
        }
        Ok(Replayed::Working)
    }

    fn apply_next(&mut self, see: &mut impl FnMut(&Run, Seen<'_>)) -> Result<(), Unreplayable> {
        let entry = self.entries[self.applied].clone();
        self.applied += 1;
        let event = Event::decode_from(&entry.event, self.run.source.as_ref())
            .map_err(|error| Unreplayable::Unreadable(self.applied, error))?;
        if self.run.check(entry.at, &event).is_err() {
            self.diverge();
        }
        if let Err(event) = self.run.apply_recorded(entry.at, event.clone()) {
            self.unused.hold(*event);
        }
        see(&self.run, Seen::Event(&event));
        self.before_undo = entry.effects.starts_undo.then(|| self.run.clone());
        self.effects = Some(EffectDigest::default());
        self.is_working = true;
        self.yields_ahead = 0;
        Ok(())
    }

    /// Deals with a run that has become idle or has yielded.
    fn pause(&mut self, has_yielded: bool) -> Result<(), Unreplayable> {
        if self.effects.take().is_some_and(|effects| effects.finish() != self.entries[self.applied - 1].effects) {
            self.diverge();
        }
        self.work_done += self.run.work_done();
        self.yields += u32::from(has_yielded);
        if self.yields > MAX_YIELDS {
            return Err(Unreplayable::TooLong);
        }
        let goes_forward = matches!(self.run.state.phase, Phase::Running | Phase::Completed(_));
        if let Some(before) = self.before_undo.take().filter(|_| goes_forward) {
            // The recorded run had begun to undo its steps, so the replay must fail too. It may not go on as if nothing
            // was undone.
            self.run = before;
            self.run.fail_as_recorded();
        } else if has_yielded && self.diverged_at.is_some() && self.may_run_ahead() {
            self.yields_ahead += 1;
            let _always_taken = self.run.apply(self.run.now(), Event::Continue);
        } else {
            self.is_working = false;
        }
        Ok(())
    }

    fn may_run_ahead(&self) -> bool {
        let next = self.entries.get(self.applied).map(|entry| Event::decode(&entry.event));
        self.yields_ahead < MAX_YIELDS_AHEAD && next != Some(Ok(Event::Continue))
    }

    fn diverge(&mut self) {
        self.diverged_at.get_or_insert(self.applied);
    }
}
