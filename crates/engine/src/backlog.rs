//! The order and the times in which a durable run is given what happened while nothing was moving it.

use std::collections::VecDeque;

use flowstate_cel::Timestamp;

use crate::{Event, Rejection, Run, Timers};

/// Something that happened, with whatever its driver keeps beside it.
#[derive(Clone, Debug)]
pub struct Arrival<T = ()> {
    /// When it happened; or, as a [`Backlog`] gives it, the time as of which to apply it.
    pub at: Timestamp,
    /// What happened.
    pub event: Event,
    /// Whether it is a signal that the run has yet to admit.
    pub is_unjudged: bool,
    /// The driver's own.
    pub extra: T,
}

impl<T: Default> Arrival<T> {
    /// An event that needs no judging.
    pub fn new(at: Timestamp, event: Event) -> Self {
        Self { at, event, is_unjudged: false, extra: T::default() }
    }

    /// Whether it is a signal.
    pub fn is_signal(&self) -> bool {
        matches!(self.event, Event::Accepted { .. })
    }
}

/// What becomes of a signal, from worst to best.
#[derive(PartialEq, PartialOrd)]
enum Fate {
    Dropped,
    Queued,
    Taken,
}

/// Arrivals that a run has yet to be given, each after the timers that came due before it.
///
/// An arrival's own time only gives its place. It is applied as of the present, so that a wait that begins after downtime
/// has its whole length ahead of it. The exception is a signal that this would cost its gate or its run: what precedes
/// the signal is then applied as of the signal's time.
///
/// Temporal's histories are replayed through this, so a change here needs an upgrade step.
pub struct Backlog<T = ()> {
    now: Timestamp,
    arrivals: VecDeque<Arrival<T>>,
    /// What precedes each signal is applied as of its entry here, and the rest as of `now`.
    signal_times: Vec<Timestamp>,
    fates: Vec<Fate>,
}

impl<T: Default> Backlog<T> {
    /// What has arrived for `run` by `now`.
    pub fn new(now: Timestamp, arrivals: impl IntoIterator<Item = Arrival<T>>, run: &Run, timers: &Timers) -> Self {
        Self::as_of_now(now, arrivals).sparing_signals(run, timers).keeping_accepted_signals(run, timers)
    }

    fn as_of_now(now: Timestamp, arrivals: impl IntoIterator<Item = Arrival<T>>) -> Self {
        Self { now, arrivals: arrivals.into_iter().collect(), signal_times: Vec::new(), fates: Vec::new() }
    }

    /// As of the present, a gate with a fixed deadline may have lapsed before it opens. If that would cost a signal
    /// its gate, what precedes each signal is applied as of that signal's time instead.
    fn sparing_signals(mut self, run: &Run, timers: &Timers) -> Self {
        if let Some(times) = self.times_of_late_signals() {
            let fates = |times| self.fates_under(times, run.clone(), timers.clone());
            if fates(&[]).into_iter().zip(fates(&times)).any(|(present, past)| present < past) {
                self.signal_times = times;
            }
        }
        self
    }

    /// Each signal was accepted by playing those before it as of its own time. If the run would now end ahead of
    /// one, they are played as they were for a signal that found room for all.
    fn keeping_accepted_signals(mut self, run: &Run, timers: &Timers) -> Self {
        if self.arrivals.iter().any(|it| it.is_unjudged) {
            return self;
        }
        let Some(times) = self.times_of_late_signals() else { return self };
        let keeps_all = |times: &[_]| !self.fates_under(times, run.clone(), timers.clone()).contains(&Fate::Dropped);
        if !keeps_all(&self.signal_times) {
            let as_judged = |nth: usize| [&vec![times[nth]; nth], &times[nth..]].concat();
            if let Some(judged) = (0..times.len()).rev().map(as_judged).find(|times| keeps_all(times)) {
                self.signal_times = judged;
            }
        }
        self
    }

    /// When each signal arrived, unless all did just now.
    fn times_of_late_signals(&self) -> Option<Vec<Timestamp>> {
        let times = Vec::from_iter(self.arrivals.iter().filter(|it| it.is_signal()).map(|it| it.at));
        times.iter().any(|&at| at != self.now).then_some(times)
    }

    fn fates_under(&self, signal_times: &[Timestamp], mut run: Run, mut timers: Timers) -> Vec<Fate> {
        let bare = |it: &Arrival<T>| Arrival { is_unjudged: it.is_unjudged, ..Arrival::new(it.at, it.event.clone()) };
        let mut trial: Backlog = Backlog::as_of_now(self.now, self.arrivals.iter().map(bare));
        trial.signal_times = signal_times.into();
        while let Some(next) = trial.next(&run, &mut timers) {
            if next.and_then(|next| run.apply(next.at, next.event)).is_ok() {
                timers.drive(&mut run, |_, _| ());
            }
        }
        trial.fates
    }

    /// What to apply next, or why the run does not admit an unjudged signal. Apply each before asking again.
    pub fn next(&mut self, run: &Run, timers: &mut Timers) -> Option<Result<Arrival<T>, Rejection>> {
        let at = self.arrivals.front()?.at;
        if let Some(address) = timers.pop_due(at) {
            // The clock may have been set back since `at`.
            return Some(Ok(Arrival::new(self.as_of().max(at), Event::TimerFired(address))));
        }
        let next = self.arrivals.pop_front()?;
        if let Event::Accepted { delivery, gate } = &next.event {
            let verdict =
                if next.is_unjudged { run.admit(delivery, gate.as_ref()) } else { run.check(self.now, &next.event) };
            self.fates.push(match verdict {
                Err(_) => Fate::Dropped,
                Ok(()) if run.has_open_gate(&delivery.name) => Fate::Taken,
                Ok(()) => Fate::Queued,
            });
            // One that the run has ended ahead of was accepted all the same, and its driver records it as unread.
            if let (Err(rejection), true) = (verdict, next.is_unjudged)
                && rejection != Rejection::Ended
            {
                return Some(Err(rejection));
            }
        }
        Some(Ok(Arrival { at: self.as_of(), ..next }))
    }

    fn as_of(&self) -> Timestamp {
        self.signal_times.get(self.fates.len()).copied().unwrap_or(self.now)
    }
}
