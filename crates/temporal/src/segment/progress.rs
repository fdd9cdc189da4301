//! Moving a run within one workflow task.

use flowstate_api::pb;
use flowstate_cel::Timestamp;
use flowstate_engine::{Arrival, Backlog, Effect, Event, Poll, Rejection, Run, Timers};
use flowstate_service::timeline;

/// How often a run may yield and go on within one workflow task, which Temporal times.
const MAX_SLICES: u32 = 4;

/// What moving a run has produced.
#[derive(Default)]
pub(super) struct Moved {
    pub(super) effects: Vec<Effect>,
    pub(super) timeline: Vec<pb::TimelineEntry>,
    /// Why each signal that was not taken was not.
    pub(super) refusals: Vec<String>,
    slices: u32,
}

/// A run and its timers.
#[derive(Clone)]
pub(super) struct Progress {
    pub(super) run: Run,
    pub(super) timers: Timers,
    /// Whether it has more to do without waiting for anything.
    pub(super) yielded: bool,
}

impl Progress {
    pub(super) fn new(mut run: Run) -> Self {
        let timers = Timers::of(&run);
        let yielded = run.poll() == Poll::Yield;
        Self { run, timers, yielded }
    }

    /// Applies `posted` and the timers that are due, and lets the run do a bounded share of work.
    pub(super) fn catch_up(&mut self, now: Timestamp, posted: Vec<Arrival>, moved: &mut Moved) {
        // Recorded histories apply signals that come alone as of the present.
        let has_others = !posted.iter().all(Arrival::is_signal) || self.timers.next_due().is_some_and(|due| due <= now);
        let mut backlog = Backlog::new(now, posted);
        if has_others {
            backlog = backlog.sparing_signals(&self.run, &self.timers);
        }
        while let Some(next) = backlog.next(&self.run, &mut self.timers) {
            match next {
                Ok(Arrival { at, event, .. }) => self.apply(at, event, moved),
                Err(Rejection::Ended) => {}
                Err(rejection) => moved.refusals.push(rejection.to_string()),
            }
        }
        while moved.slices < MAX_SLICES {
            match self.timers.pop_due(now) {
                Some(address) => self.apply(now, Event::TimerFired(address), moved),
                None if self.yielded => self.apply(now, Event::Continue, moved),
                None => break,
            }
        }
    }

    /// Applies one event, unless the run no longer waits for it, and lets the run work until it waits or yields.
    pub(super) fn apply(&mut self, now: Timestamp, event: Event, moved: &mut Moved) {
        let entry = timeline::of_event(&self.run, now, &event);
        if self.run.apply(now, event).is_err() {
            self.yielded &= !self.run.has_ended();
            return;
        }
        moved.timeline.extend(entry);
        self.yielded = self.timers.drive(&mut self.run, |run, effect| {
            moved.timeline.extend(timeline::of_effect(run, &effect));
            moved.effects.extend((!effect.is_on_timer()).then_some(effect));
        });
        moved.slices += u32::from(self.yielded);
    }
}
