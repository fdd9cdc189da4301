//! Advances a stored run. This is the part of a driver that both back ends share.

use flowstate_api::pb;
use flowstate_cel::Timestamp;
use flowstate_engine::{Arrival, Backlog, Effect, EffectDigest, Event, Poll, Rejection, Run, Timers};

use crate::timeline;

/// A run and its timers. A back end drives it in this order:
///
/// 1. [`catch_up`](Self::catch_up) with whatever has arrived.
/// 2. [`fire_timer`](Self::fire_timer), and [`apply`](Self::apply) `Event::Continue` after a yield, for as long as it has time.
/// 3. Make what is [`Moved`] durable.
/// 4. Only then, carry out the effects.
#[derive(Clone)]
pub struct Driver {
    /// The run.
    pub run: Run,
    timers: Timers,
    has_yielded: bool,
}

/// What moving a run has produced. `T` is what the back end keeps beside each event.
#[derive(Default)]
pub struct Moved<T = ()> {
    /// The events that the run took, in order.
    pub applied: Vec<Applied<T>>,
    /// What it asks for, except timers.
    pub effects: Vec<Effect>,
    /// Why each signal that it did not admit was refused.
    pub refusals: Vec<Rejection>,
    /// How often it yielded.
    pub yields: u32,
}

/// An event that a run took.
pub struct Applied<T> {
    /// When it was applied.
    pub at: Timestamp,
    /// The event.
    pub event: Event,
    /// What came with it.
    pub extra: T,
    /// A checksum of its effects.
    pub effects: EffectDigest,
    /// The timeline's entries for it and its effects.
    pub timeline: Vec<pb::TimelineEntry>,
    /// The cost of the work that followed from it.
    pub work: u64,
}

impl Driver {
    /// A driver for a run that has no effects waiting to be polled, such as one that was restored from a snapshot.
    pub fn new(mut run: Run) -> Self {
        let timers = Timers::of(&run);
        let has_yielded = run.poll() == Poll::Yield;
        Self { run, timers, has_yielded }
    }

    /// Whether the run has more to do without waiting for anything.
    pub fn has_yielded(&self) -> bool {
        self.has_yielded
    }

    /// When its earliest timer is due.
    pub fn next_due(&self) -> Option<Timestamp> {
        self.timers.next_due()
    }

    /// Applies `arrivals`, each after the timers that came due before it.
    pub fn catch_up<T: Default>(
        &mut self,
        now: Timestamp,
        arrivals: impl IntoIterator<Item = Arrival<T>>,
        moved: &mut Moved<T>,
    ) {
        let mut backlog = Backlog::new(now, arrivals, &self.run, &self.timers);
        while let Some(next) = backlog.next(&self.run, &mut self.timers) {
            match next {
                Ok(Arrival { at, event, extra, .. }) => self.apply_with(at, event, extra, moved),
                Err(rejection) => moved.refusals.push(rejection),
            }
        }
    }

    /// Fires the earliest timer, and says whether it was due.
    pub fn fire_timer<T: Default>(&mut self, now: Timestamp, moved: &mut Moved<T>) -> bool {
        let Some(address) = self.timers.pop_due(now) else { return false };
        self.apply(now, Event::TimerFired(address), moved);
        true
    }

    /// Applies one event, unless the run no longer waits for it, and lets the run work until it waits or yields. An
    /// accepted signal that it no longer waits for is applied as `Event::Unread`, so that the journal keeps it.
    pub fn apply<T: Default>(&mut self, at: Timestamp, event: Event, moved: &mut Moved<T>) {
        self.apply_with(at, event, T::default(), moved);
    }

    /// As [`apply`](Self::apply), and records `extra` with the event in `Applied`.
    pub fn apply_with<T>(&mut self, at: Timestamp, event: Event, extra: T, moved: &mut Moved<T>) {
        let mut timeline = Vec::from_iter(timeline::of_event(&self.run, at, &event));
        if let Event::TimerFired(address) = &event {
            self.timers.cancel(address);
        }
        if self.run.apply(at, event.clone()).is_err() {
            if let Event::Accepted { delivery, .. } = event {
                self.apply_with(at, Event::Unread(delivery), extra, moved);
            }
            self.has_yielded &= !self.run.has_ended();
            return;
        }
        let mut effects = EffectDigest::default();
        self.has_yielded = self.timers.drive(&mut self.run, |run, effect| {
            effects.add(&effect);
            timeline.extend(timeline::of_effect(run, &effect));
            if !effect.is_on_timer() {
                moved.effects.push(effect);
            }
        });
        moved.yields += u32::from(self.has_yielded);
        moved.applied.push(Applied { at, event, extra, effects, timeline, work: self.run.work_done() });
    }
}
