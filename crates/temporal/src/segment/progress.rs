//! Giving a run what has happened, in the order of its times.

use flowstate_api::pb;
use flowstate_cel::Timestamp;
use flowstate_engine::{Effect, Event, Poll, Rejection, Run, Timers};
use flowstate_service::timeline;

/// How often a run may yield and go on within one workflow task, which Temporal times.
const MAX_SLICES: u32 = 4;

/// Something that happened.
#[derive(Clone)]
pub(super) struct Posted {
    pub(super) at: Timestamp,
    pub(super) event: Event,
    /// Whether it is a signal that the run has yet to admit.
    pub(super) is_unjudged: bool,
}

/// What moving a run has produced.
#[derive(Default)]
pub(super) struct Moved {
    pub(super) effects: Vec<Effect>,
    pub(super) timeline: Vec<pb::TimelineEntry>,
    /// Why each signal that was not taken was not.
    pub(super) refusals: Vec<String>,
    slices: u32,
}

/// What becomes of a signal, from worst to best.
#[derive(PartialEq, PartialOrd)]
enum Fate {
    Dropped,
    Queued,
    Taken,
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
        let mut timers = Timers::default();
        run.timers().for_each(|timer| timers.set(timer));
        let yielded = run.poll() == Poll::Yield;
        Self { run, timers, yielded }
    }

    /// Applies `posted` and the timers that are due, and lets the run do a bounded share of work.
    ///
    /// Events are applied as of `now`, so that a wait that begins after downtime has its whole length ahead of it.
    /// If a fixed deadline would then cost a signal its gate, what precedes each signal is applied as of its time.
    pub(super) fn catch_up(&mut self, now: Timestamp, posted: &[Posted], moved: &mut Moved) {
        let signal_times = Vec::from_iter(posted.iter().filter(|it| it.is_signal()).map(|it| it.at));
        let fates = |times| self.clone().apply_in_order(now, posted, times, &mut Moved::default());
        let has_others = posted.len() > signal_times.len() || self.timers.next_due().is_some_and(|due| due <= now);
        let costs_a_signal = has_others
            && !signal_times.is_empty()
            && fates(&[]).into_iter().zip(fates(&signal_times)).any(|(present, past)| present < past);
        self.apply_in_order(now, posted, if costs_a_signal { &signal_times } else { &[] }, moved);
        while moved.slices < MAX_SLICES {
            match self.timers.pop_due(now) {
                Some(address) => self.apply(now, Event::TimerFired(address), moved),
                None if self.yielded => self.apply(now, Event::Continue, moved),
                None => break,
            }
        }
    }

    fn apply_in_order(
        &mut self,
        now: Timestamp,
        posted: &[Posted],
        times: &[Timestamp],
        moved: &mut Moved,
    ) -> Vec<Fate> {
        let mut fates = Vec::new();
        let as_of = |signals_so_far: usize| times.get(signals_so_far).copied().unwrap_or(now);
        for next in posted {
            while let Some(address) = self.timers.pop_due(next.at) {
                self.apply(as_of(fates.len()).max(next.at), Event::TimerFired(address), moved);
            }
            if let Event::Accepted { delivery, gate } = &next.event {
                let verdict = if next.is_unjudged { self.run.admit(delivery, gate.as_ref()) } else { Ok(()) };
                if let Err(rejection) = verdict {
                    moved.refusals.extend((rejection != Rejection::Ended).then(|| rejection.to_string()));
                    fates.push(Fate::Dropped);
                    continue;
                }
                fates.push(if self.run.has_open_gate(&delivery.name) { Fate::Taken } else { Fate::Queued });
            }
            self.apply(as_of(fates.len()), next.event.clone(), moved);
        }
        fates
    }

    /// Applies one event, unless the run no longer waits for it, and lets the run work until it waits or yields.
    pub(super) fn apply(&mut self, now: Timestamp, event: Event, moved: &mut Moved) {
        let entry = timeline::of_event(&self.run, now, &event);
        if self.run.apply(now, event).is_err() {
            self.yielded &= !self.run.has_ended();
            return;
        }
        moved.timeline.extend(entry);
        self.yielded = loop {
            let effect = match self.run.poll() {
                Poll::Effect(effect) => effect,
                Poll::Trace(_) => continue,
                Poll::Yield => break true,
                Poll::Idle => break false,
            };
            moved.timeline.extend(timeline::of_effect(&self.run, &effect));
            match effect {
                Effect::SetTimer(timer) => self.timers.set(timer),
                Effect::CancelTimer(address) => self.timers.cancel(&address),
                other => moved.effects.push(other),
            }
        };
        moved.slices += u32::from(self.yielded);
    }
}

impl Posted {
    pub(super) fn new(at: Timestamp, event: Event) -> Self {
        Self { at, event, is_unjudged: false }
    }

    fn is_signal(&self) -> bool {
        matches!(self.event, Event::Accepted { .. })
    }
}
