//! The promises about what callers send to a run: signals, cancels and terminations.

use flowstate_cel::{Timestamp, Value};
use flowstate_engine::{Address, Delivery, Event, Run, TimerKind};

use super::{Commit, Log};
use crate::simulation::{Verdict, ensure};

#[derive(Default)]
pub(in crate::simulation) struct Inbox {
    pub(in crate::simulation) was_asked_to_cancel: bool,
    pub(in crate::simulation) was_asked_to_terminate: bool,
    /// By the number in their payload.
    signals: Vec<Signal>,
    /// What the last commit left for the run's executor.
    waiting: Vec<Event>,
    is_cancelled: bool,
}

struct Signal {
    gate: Option<Address>,
    place: Place,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Place {
    Sent,
    Refused,
    /// It was accepted no later than this, and waits for an executor.
    Waiting(Timestamp),
    Delivered,
}

impl Inbox {
    /// Notes a signal that is about to be sent, and gives its number.
    pub(in crate::simulation) fn send_signal(&mut self, gate: Option<Address>) -> i64 {
        self.signals.push(Signal { gate, place: Place::Sent });
        (self.signals.len() - 1).try_into().unwrap()
    }

    pub(super) fn signal_answered(&mut self, number: i64, is_accepted: bool) -> Verdict {
        let place = &mut self.signals[usize::try_from(number).unwrap()].place;
        if is_accepted {
            ensure!(*place != Place::Sent, "signal {number} was acknowledged, and is not on disk");
        } else {
            ensure!(*place == Place::Sent, "signal {number} was refused, and is on disk");
            *place = Place::Refused;
        }
        Ok(())
    }

    pub(super) fn is_empty(&self) -> bool {
        self.waiting.is_empty()
    }

    pub(super) fn has_signals(&self) -> bool {
        self.waiting.iter().any(|event| number_of(event).is_some())
    }

    pub(super) fn has_cancel(&self) -> bool {
        self.is_cancelled || self.waiting.contains(&Event::Cancel)
    }

    /// Checks an event that `run` is about to be given.
    pub(super) fn check_event(&mut self, event: &Event, run: &Run) -> Verdict {
        match event {
            Event::Accepted { gate, .. } => {
                let number = number_of(event).ok_or("a signal lost its payload")?;
                let first =
                    self.waiting.iter().filter_map(number_of).find(|&it| self.signals[it].place != Place::Delivered);
                ensure!(first.is_none_or(|first| first == number), "signal {number} overtook signal {first:?}");
                let signal = &mut self.signals[number];
                ensure!(signal.gate == *gate, "signal {number} was for {:?}, and went to {gate:?}", signal.gate);
                let place = std::mem::replace(&mut signal.place, Place::Delivered);
                ensure!(
                    matches!(place, Place::Sent | Place::Waiting(_)),
                    "signal {number} came after it was {place:?}"
                );
            }
            Event::Unread(delivery) => {
                let number = number_in(delivery).ok_or("a signal lost its payload")?;
                let signal = &mut self.signals[number];
                let in_time = Event::Accepted { delivery: delivery.clone(), gate: signal.gate.clone() };
                ensure!(run.check(run.now(), &in_time).is_err(), "signal {number} was left unread, and was in time");
                let place = std::mem::replace(&mut signal.place, Place::Delivered);
                ensure!(
                    matches!(place, Place::Sent | Place::Waiting(_)),
                    "signal {number} was left unread after it was {place:?}"
                );
            }
            Event::TimerFired(address) => {
                let Some(timer) = run.timer(address).filter(|timer| timer.kind == TimerKind::Gate) else {
                    return Ok(());
                };
                let was_in_time = |signal: &Signal| matches!(signal.place, Place::Waiting(at) if at < timer.due);
                ensure!(!self.signals.iter().any(was_in_time), "{address} lapsed ahead of a signal that was in time");
            }
            Event::Cancel => {
                ensure!(self.was_asked_to_cancel, "nobody asked to cancel it");
                self.is_cancelled = true;
            }
            Event::Terminate(_) => {
                ensure!(self.was_asked_to_terminate, "nobody asked to terminate it");
            }
            Event::Started
            | Event::Continue
            | Event::ClockSet { .. }
            | Event::TaskFinished { .. }
            | Event::TaskLost { .. } => {}
            Event::Signal(_) | Event::Decided { .. } | Event::TimeOut(_) | Event::Outgrown(_) | Event::Resumed => {
                return Err(format!("nothing caused {event:?}"));
            }
        }
        Ok(())
    }

    /// Checks that every event which left the inbox went into the journal.
    pub(super) fn check_waiting(
        &mut self,
        waiting: Vec<Event>,
        commit: &Commit,
        has_ended: bool,
        log: &mut Log,
    ) -> Verdict {
        let had_cancel = self.has_cancel();
        self.waiting = waiting;
        ensure!(!had_cancel || self.has_cancel() || has_ended, "a cancel was accepted, and dropped");
        for (number, signal) in self.signals.iter_mut().enumerate() {
            match (signal.place, self.waiting.iter().any(|event| number_of(event) == Some(number))) {
                (Place::Sent, true) => {
                    log.count("signals that waited in the inbox", format_args!("{number} at {}", commit.now));
                    signal.place = Place::Waiting(commit.latest);
                }
                (Place::Waiting(_), false) => return Err(format!("signal {number} was accepted, and dropped")),
                (place @ (Place::Refused | Place::Delivered), true) => {
                    return Err(format!("signal {number} is in the inbox after it was {place:?}"));
                }
                _ => {}
            }
        }
        Ok(())
    }
}

fn number_of(event: &Event) -> Option<usize> {
    let Event::Accepted { delivery, .. } = event else { return None };
    number_in(delivery)
}

fn number_in(delivery: &Delivery) -> Option<usize> {
    delivery.payload.field("n").and_then(Value::as_int)?.try_into().ok()
}
