//! From what Temporal delivers to the run's events.

use flowstate_cel::Timestamp;
use flowstate_engine::{Arrival, Event};

use super::Segment;
use crate::layout::{NUDGE, SIGNAL};
use crate::payloads::{Parked, Report, SignalInput, Successor, Unreadable, unpack};
use crate::protos::common::Payload;
use crate::time;

/// Something in a segment's history that it has to act on.
#[derive(Clone, Debug)]
pub(crate) enum Input {
    Began,
    Signal(Option<Payload>),
    Cancel,
    /// The activity of this number ended, with its report unless Temporal ended it.
    Activity(u32, Option<Payload>),
    /// The run's turn may have come.
    Nudge,
    Timer,
}

impl Input {
    /// For a Temporal signal of this name.
    pub(crate) fn of_signal(name: &str, payload: Option<Payload>) -> Self {
        if name == NUDGE { Self::Nudge } else { Self::Signal(payload.filter(|_| name == SIGNAL)) }
    }
}

/// The inputs of one workflow task, decoded.
#[derive(Default)]
pub(super) struct DecodedInputs {
    pub(super) posted: Vec<Arrival>,
    pub(super) logs: Vec<Vec<u8>>,
    pub(super) refusals: Vec<String>,
    pub(super) parked: Vec<Parked>,
    /// That of the first `Event::Resumed`.
    pub(super) successor: Option<Successor>,
}

impl Segment {
    /// Decodes the inputs of a workflow task. A worker gets them in another order than the history has them, so the
    /// result depends only on the order of the signals.
    pub(super) fn sort(&self, now: Timestamp, inputs: &[Input]) -> Result<DecodedInputs, Unreadable> {
        let mut mail = DecodedInputs::default();
        let mut attempts = Vec::new();
        let mut latest_signal = Timestamp::MIN;
        for input in inputs {
            match input {
                Input::Activity(number, report) => attempts.push((*number, report)),
                Input::Signal(letter) => match self.signal(letter.as_ref()) {
                    Ok((at, event, successor)) => {
                        mail.successor = mail.successor.or(successor);
                        latest_signal = latest_signal.max(at.unwrap_or(now).min(now));
                        mail.posted.push(Arrival { is_unjudged: true, ..Arrival::new(latest_signal, event) });
                    }
                    Err(Unreadable::NoObjects) => return Err(Unreadable::NoObjects),
                    Err(cause) => mail.refusals.push(format!("a signal could not be used: {cause}")),
                },
                Input::Began | Input::Cancel | Input::Timer | Input::Nudge => {}
            }
        }
        attempts.sort_by_key(|(number, _)| *number);
        for (number, report) in attempts {
            self.attempt(now, number, report.as_ref(), &mut mail)?;
        }
        mail.posted.sort_by_key(|posted| posted.at);
        if inputs.iter().any(|input| matches!(input, Input::Began)) && !self.carry.continued {
            let signal = self.carry.signal.as_deref().map(Event::decode).transpose()?;
            let at = mail.posted.first().map_or(now, |first| first.at);
            let start = (!self.errands.awaits_turn()).then_some(Event::Started);
            mail.posted.splice(..0, signal.into_iter().chain(start).map(|event| Arrival::new(at, event)));
        }
        if inputs.iter().any(|input| matches!(input, Input::Cancel)) {
            mail.posted.push(Arrival::new(now, Event::Cancel));
        }
        Ok(mail)
    }

    fn signal(&self, letter: Option<&Payload>) -> Result<(Option<Timestamp>, Event, Option<Successor>), Unreadable> {
        let letter: SignalInput = unpack(letter)?;
        let event = Event::decode(&letter.event)?;
        match &event {
            Event::Accepted { delivery, .. } if delivery.starts_run || letter.run_id == self.carry.run_id => {
                Ok((delivery.sender.accepted_at, event, None))
            }
            Event::Resumed if letter.run_id == self.carry.run_id && letter.successor.is_some() => {
                Ok((None, event, letter.successor))
            }
            _ => Err(Unreadable::damaged("it was meant for an earlier run under this id")),
        }
    }

    fn attempt(
        &self,
        now: Timestamp,
        number: u32,
        report: Option<&Payload>,
        mail: &mut DecodedInputs,
    ) -> Result<(), Unreadable> {
        let Some(flying) = self.attempts.flying.get(&number) else { return Ok(()) };
        let address = flying.address.clone();
        let attempt = flying.attempt;
        let mut report = unpack::<Report>(report);
        if let Some(parked) = report.as_mut().ok().and_then(|report| report.parked.take()) {
            mail.parked.push(Parked { address: address.to_string(), attempt, ..parked });
            return Ok(());
        }
        let read = report.and_then(|report| Ok((Event::decode(&report.event)?, report)));
        mail.posted.push(match read {
            Ok((event @ (Event::TaskFinished { .. } | Event::TaskLost { .. }), report)) => {
                mail.logs.extend(report.logs);
                Arrival::new(time::read(report.at).unwrap_or(now).min(now), event)
            }
            Err(cause @ (Unreadable::Newer | Unreadable::NoObjects)) => return Err(cause),
            _ => Arrival::new(now, Event::TaskLost { address, attempt, repeatable: false }),
        });
        Ok(())
    }
}
