//! Which of a run's attempts become activities, and when.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use flowstate_engine::{Address, Effect, ErrorKind, Event, MAX_IN_FLIGHT, Run, SideEffect, TaskError, TaskRequest};

use super::Command;
use crate::payloads::{Call, MAX_PAYLOAD_BYTES, cut, pack};
use crate::protos::common::Payload;

/// The most bytes of activity inputs that one workflow task may schedule. Temporal limits a message to 4 MB.
const MAX_WORKFLOW_TASK_BYTES: usize = 3 << 20;
/// Limits the activities in flight, by assuming that each report will be as large as the largest so far. Temporal
/// limits a history to 50 MB.
const MAX_EXPECTED_BYTES: u64 = 24 << 20;

/// An attempt, ready to be scheduled.
pub(crate) struct Activity {
    pub(crate) number: u32,
    pub(crate) request: TaskRequest,
    pub(crate) call: Payload,
}

#[derive(Default)]
pub(super) struct Attempts {
    /// The attempts that the engine counts as in flight, but that are not scheduled as activities yet.
    pub(super) held: VecDeque<TaskRequest>,
    /// The address and attempt of each open activity, by its number.
    pub(super) flying: BTreeMap<u32, (Address, u32)>,
    pub(super) largest_report: u64,
    scheduled: u32,
    turn_bytes: usize,
}

impl Activity {
    /// The activity's id: its number, which identifies it when a history is read, and its address, which is for people.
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

    /// Carries out `effect`. If it cancels an attempt that is not an activity yet, returns the event that ends that attempt.
    pub(super) fn carry_out(&mut self, effect: Effect, commands: &mut Vec<Command>) -> Option<Event> {
        match effect {
            Effect::StartTask(request) => self.held.push_back(request),
            Effect::CancelTask(address) => {
                if let Some(index) = self.held.iter().position(|request| request.address == address) {
                    return Some(failed(self.held.remove(index)?, ErrorKind::Upstream, "cancelled".into()));
                }
                let number = *self.flying.iter().find(|(_, (flying, _))| *flying == address)?.0;
                // If the activity was scheduled in this same workflow task, remove that command. Temporal's client
                // would otherwise resolve the cancellation itself, and the history would not show it.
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

    /// Whether another attempt could be scheduled at the start of a new workflow task.
    pub(super) fn can_schedule(&self) -> bool {
        let room = (MAX_EXPECTED_BYTES / self.largest_report.max(1)).clamp(1, MAX_IN_FLIGHT.into());
        !self.held.is_empty() && (self.flying.len() as u64) < room
    }

    /// Schedules as many held attempts as the limits allow. At one that is too large to send, it stops and returns the
    /// event that fails it.
    pub(super) fn schedule(&mut self, run: &Run, commands: &mut Vec<Command>) -> Option<Event> {
        while self.can_schedule() && self.turn_bytes < MAX_WORKFLOW_TASK_BYTES {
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
            if self.turn_bytes <= MAX_WORKFLOW_TASK_BYTES {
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
