//! Decides in which order, and at which times, a durable run gets the events that arrived while no executor was running it.

use std::collections::VecDeque;

use flowstate_cel::Timestamp;

use crate::{Event, Rejection, Run, Timers};

/// An event that is waiting to be applied, with any extra data of the driver's.
#[derive(Clone, Debug)]
pub struct Arrival<T = ()> {
    /// When it happened. In an arrival that a [`Backlog`] returns, this is the time at which to apply it.
    pub at: Timestamp,
    /// What happened.
    pub event: Event,
    /// Whether it is a signal that has not passed `Run::admit` yet.
    pub is_unjudged: bool,
    /// Data that the driver keeps with the event, such as a task's log records.
    pub extra: T,
}

impl<T: Default> Arrival<T> {
    /// An arrival that does not need to pass `Run::admit`.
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

/// A queue of events that a run has not been given yet. Each comes after the timers that were due before it arrived.
///
/// An event's arrival time only decides its order. It is applied with the current time, so a `sleep: 1h` that begins
/// after downtime still lasts an hour. There is one exception: if that would make a signal miss its gate, or end the
/// run before the signal, the events before the signal are applied with the signal's arrival time.
///
/// Temporal's histories are replayed through this, so a change here needs an upgrade step.
pub struct Backlog<T = ()> {
    now: Timestamp,
    arrivals: VecDeque<Arrival<T>>,
    /// One time for each signal: it and the events before it are applied with that time. Any other event is applied
    /// with `now`.
    signal_times: Vec<Timestamp>,
    fates: Vec<Fate>,
}

impl<T: Default> Backlog<T> {
    /// What has arrived for `run` by `now`.
    pub fn new(now: Timestamp, arrivals: impl IntoIterator<Item = Arrival<T>>, run: &Run, timers: &Timers) -> Self {
        Self::as_of_now(now, arrivals).backdated_for_gates(run, timers).backdated_for_accepted_signals(run, timers)
    }

    fn as_of_now(now: Timestamp, arrivals: impl IntoIterator<Item = Arrival<T>>) -> Self {
        Self { now, arrivals: arrivals.into_iter().collect(), signal_times: Vec::new(), fates: Vec::new() }
    }

    /// With the current time, a gate with a fixed deadline may time out as soon as it opens. If a signal would miss its
    /// gate that way, the events before each signal are applied with that signal's arrival time instead.
    fn backdated_for_gates(mut self, run: &Run, timers: &Timers) -> Self {
        if let Some(times) = self.times_of_late_signals() {
            let fates = |times| self.fates_under(times, run.clone(), timers.clone());
            if fates(&[]).into_iter().zip(fates(&times)).any(|(present, past)| present < past) {
                self.signal_times = times;
            }
        }
        self
    }

    /// Keeps the run from ending before a signal that was already accepted.
    ///
    /// Each signal was accepted after a dry run that applied the earlier events with that signal's arrival time. If the
    /// times chosen so far would drop a signal, this uses those of the latest such dry run that drops none.
    fn backdated_for_accepted_signals(mut self, run: &Run, timers: &Timers) -> Self {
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

    /// The arrival time of each signal, or `None` if all of them arrived at `now`.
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
