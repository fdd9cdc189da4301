//! Which of a run's attempts become activities, and when.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use flowstate_engine::{Address, Effect, ErrorKind, Event, MAX_IN_FLIGHT, Run, SideEffect, TaskError, TaskRequest};

use super::Command;
use crate::payloads::{Call, MAX_PAYLOAD_BYTES, cut, pack};
use crate::protos::common::Payload;

/// The inputs of the activities of one workflow task, against Temporal's 4 MB for a message.
const MAX_TURN_BYTES: usize = 3 << 20;
/// What the reports in flight would hold if each were the largest so far, against Temporal's 50 MB for a history.
const MAX_EXPECTED_BYTES: u64 = 24 << 20;

/// An attempt, ready to be scheduled.
pub(crate) struct Activity {
    pub(crate) number: u32,
    pub(crate) request: TaskRequest,
    pub(crate) call: Payload,
}

#[derive(Default)]
pub(super) struct Attempts {
    /// Those that the run counts as in flight, and that are no activities yet.
    pub(super) held: VecDeque<TaskRequest>,
    /// The address and attempt of each open activity, by its number.
    pub(super) flying: BTreeMap<u32, (Address, u32)>,
    pub(super) largest_report: u64,
    scheduled: u32,
    turn_bytes: usize,
}

impl Activity {
    /// Its number, by which a history is read, and its address, for people.
    pub(crate) fn id(&self) -> String {
        cut(&format!("{} {}", self.number, self.request.address)).into()
    }
}

impl Attempts {
    pub(super) fn begin_workflow_task(&mut self) {
        self.turn_bytes = 0;
    }

    pub(super) fn ended(&mut self, number: u32, report: Option<&Payload>) {
        self.flying.remove(&number);
        self.largest_report = self.largest_report.max(report.map_or(0, |report| report.data.len() as u64));
    }

    /// Carries out `effect`. An attempt that is stopped before it is an activity ends at once, with the event given.
    pub(super) fn carry_out(&mut self, effect: Effect, commands: &mut Vec<Command>) -> Option<Event> {
        match effect {
            Effect::StartTask(request) => self.held.push_back(request),
            Effect::CancelTask(address) => {
                if let Some(index) = self.held.iter().position(|request| request.address == address) {
                    return Some(failed(self.held.remove(index)?, ErrorKind::Upstream, "cancelled".into()));
                }
                let number = *self.flying.iter().find(|(_, (flying, _))| *flying == address)?.0;
                // Temporal's client would answer the cancelling of an unsent command itself, outside the history.
                let is_unsent = |command: &Command| matches!(command, Command::Schedule(it) if it.number == number);
                let Some(index) = commands.iter().position(is_unsent) else {
                    commands.push(Command::CancelActivity(number));
                    return None;
                };
                self.flying.remove(&number);
                if let Command::Schedule(activity) = commands.remove(index) {
                    return Some(failed(activity.request, ErrorKind::Upstream, "cancelled".into()));
                }
            }
            _ => {}
        }
        None
    }

    /// Whether another could be scheduled, were this a fresh workflow task.
    pub(super) fn can_schedule(&self) -> bool {
        let room = (MAX_EXPECTED_BYTES / self.largest_report.max(1)).clamp(1, MAX_IN_FLIGHT.into());
        !self.held.is_empty() && (self.flying.len() as u64) < room
    }

    /// Schedules what there is room for. It stops at an attempt that is too large to send, and gives its end.
    pub(super) fn schedule(&mut self, run: &Run, commands: &mut Vec<Command>) -> Option<Event> {
        while self.can_schedule() && self.turn_bytes < MAX_TURN_BYTES {
            let call = pack(&Call::new(run, self.held.front()?.encode()));
            let size = call.data.len();
            self.turn_bytes += size;
            if size > MAX_PAYLOAD_BYTES {
                let cause = format!(
                    "its inputs are {size} bytes, over Temporal's limit of {MAX_PAYLOAD_BYTES}; \
                     pass large data by reference, such as a URL"
                );
                return Some(failed(self.held.pop_front()?, ErrorKind::LimitExceeded, cause));
            }
            if self.turn_bytes <= MAX_TURN_BYTES {
                let request = self.held.pop_front()?;
                self.scheduled += 1;
                self.flying.insert(self.scheduled, (request.address.clone(), request.attempt));
                commands.push(Command::Schedule(Activity { number: self.scheduled, request, call }.into()));
            }
        }
        None
    }
}

/// The end of an attempt that never became an activity.
fn failed(TaskRequest { address, attempt, .. }: TaskRequest, kind: ErrorKind, cause: String) -> Event {
    let error = TaskError::new(kind, cause).with_side_effect(SideEffect::NotApplied);
    Event::TaskFinished { address, attempt, took: Duration::ZERO, result: Err(error) }
}
