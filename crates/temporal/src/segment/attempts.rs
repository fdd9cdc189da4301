//! Which of a run's attempts become activities, and when.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use flowstate_engine::{Address, Effect, ErrorKind, Event, MAX_IN_FLIGHT, Run, SideEffect, TaskError, TaskRequest};

use super::commands::{Command, Commands, Purpose};
use crate::errands::FETCH;
use crate::payloads::{Call, Limit, MAX_PAYLOAD_BYTES, Parked, SegmentInput, pack};
use crate::protos::common::Payload;

/// The most bytes of activity inputs that one workflow task may schedule. Temporal limits a message to 4 MB.
const MAX_WORKFLOW_TASK_BYTES: usize = 3 << 20;
/// Limits the activities in flight, by assuming that each report will be as large as the largest so far. So few reports
/// have to be parked.
const MAX_EXPECTED_BYTES: u64 = 24 << 20;
/// The room in the history that the activities in flight share for their reports, and the least that each gets. Temporal
/// suggests a new segment at 4 MB, and terminates a run at 50 MB.
const SHARED_ROOM: u64 = 16 << 20;
const MIN_ROOM: u64 = 32 << 10;
/// How much of the parked reports may be on its way into the history at once.
const MAX_FETCHED_BYTES: u64 = 4 << 20;
/// How much of all reports a segment takes if it cannot continue as new.
const MAX_REPORT_BYTES: u64 = 28 << 20;

/// An open activity that will give an attempt's report.
pub(super) struct Flying {
    pub(super) address: Address,
    pub(super) attempt: u32,
    /// The most that it adds to the history.
    room: u64,
    is_fetch: bool,
}

#[derive(Default)]
pub(super) struct Attempts {
    /// The attempts that the engine counts as in flight, but that are not scheduled as activities yet.
    held: VecDeque<TaskRequest>,
    /// Those that have ended, and whose reports are yet to be fetched.
    pub(super) parked: VecDeque<Parked>,
    /// By the activity's number.
    pub(super) flying: BTreeMap<u32, Flying>,
    pub(super) largest_report: u64,
    pub(super) report_bytes: u64,
    turn_bytes: usize,
    has_objects: bool,
}

impl Attempts {
    /// Those of a run at the start of a segment.
    pub(super) fn take_from(carry: &mut SegmentInput, run: &Run) -> Self {
        let parked = VecDeque::from(std::mem::take(&mut carry.parked));
        let held =
            run.tasks_in_flight().filter(|request| parked.iter().all(|it| it.address != request.address.as_str()));
        Self {
            held: held.collect(),
            parked,
            largest_report: carry.largest_report,
            has_objects: carry.has_objects,
            ..Self::default()
        }
    }

    pub(super) fn begin_workflow_task(&mut self) {
        self.turn_bytes = 0;
    }

    pub(super) fn ended(&mut self, number: u32, report: Option<&Payload>) {
        if self.flying.remove(&number).is_some() {
            let size = report.map_or(0, |report| report.data.len() as u64);
            self.largest_report = self.largest_report.max(size);
            self.report_bytes += size;
        }
    }

    /// Carries out `effect`. If it cancels an attempt that is not an activity yet, returns the event that ends that attempt.
    pub(super) fn carry_out(&mut self, effect: Effect, commands: &mut Commands) -> Option<Event> {
        match effect {
            Effect::StartTask(request) => self.held.push_back(request),
            Effect::CancelTask(address) => {
                if let Some(index) = self.held.iter().position(|request| request.address == address) {
                    return Some(unmade(self.held.remove(index)?, ErrorKind::Upstream, "cancelled".into()));
                }
                // An attempt whose report is parked has ended, and the run must still learn how.
                let number = *self.flying.iter().find(|(_, it)| it.address == address && !it.is_fetch)?.0;
                // If the activity was scheduled in this same workflow task, remove that command. Temporal's client
                // would otherwise resolve the cancellation itself, and the history would not show it.
                let Some(request) = commands.withdraw(number) else {
                    commands.push(Command::CancelActivity(number));
                    return None;
                };
                self.flying.remove(&number);
                return Some(unmade(request, ErrorKind::Upstream, "cancelled".into()));
            }
            _ => {}
        }
        None
    }

    /// Whether another attempt could be scheduled at the start of a new workflow task.
    pub(super) fn can_schedule(&self) -> bool {
        let most = (MAX_EXPECTED_BYTES / self.largest_report.max(1)).clamp(1, MAX_IN_FLIGHT.into());
        !self.held.is_empty() && (self.flying.len() as u64) < most
    }

    /// Schedules as many held attempts as the limits allow. At one that is too large to send, it stops and returns the
    /// event that fails it.
    pub(super) fn schedule(&mut self, run: &Run, commands: &mut Commands) -> Option<Event> {
        let limit = Limit { has_objects: self.has_objects };
        let mut free = SHARED_ROOM.saturating_sub(self.reserved(false));
        while self.can_schedule() && self.turn_bytes < MAX_WORKFLOW_TASK_BYTES {
            let room = (free / self.held.len() as u64).clamp(MIN_ROOM, MAX_PAYLOAD_BYTES as u64);
            let room = limit.in_history(room as usize) as u64;
            let call = pack(&Call::new(run, self.held.front()?.encode(), room, limit));
            let size = call.data.len();
            self.turn_bytes += limit.in_history(size);
            if size > limit.bytes() {
                let cause =
                    format!("its inputs are {size} bytes, over {limit}; pass large data by reference, such as a URL");
                return Some(unmade(self.held.pop_front()?, ErrorKind::LimitExceeded, cause));
            }
            if self.turn_bytes <= MAX_WORKFLOW_TASK_BYTES {
                let request = self.held.pop_front()?;
                let flying =
                    Flying { address: request.address.clone(), attempt: request.attempt, room, is_fetch: false };
                free = free.saturating_sub(room);
                self.flying.insert(commands.schedule(Purpose::Attempt(request), call), flying);
            }
        }
        None
    }

    /// Fetches as many parked reports as there is room for. `is_last_segment` says that the run cannot continue as new.
    /// It then returns the event that fails an attempt whose report there will never be room for.
    pub(super) fn fetch(&mut self, is_last_segment: bool, commands: &mut Commands) -> Option<Event> {
        while self.reserved(true) + self.parked.front()?.size <= MAX_FETCHED_BYTES {
            let parked = self.parked.pop_front()?;
            let Parked { size, attempt, .. } = parked;
            let address = Address::from(parked.address.as_str());
            if is_last_segment && self.report_bytes + self.reserved(true) + size > MAX_REPORT_BYTES {
                let cause =
                    format!("the run's history has no room left for its result of {size} bytes; keep less of it");
                let result = Err(TaskError::new(ErrorKind::LimitExceeded, cause).with_side_effect(SideEffect::Unknown));
                return Some(Event::TaskFinished { address, attempt, took: Duration::ZERO, result });
            }
            let number = commands.schedule(Purpose::Errand(FETCH), pack(&parked));
            self.flying.insert(number, Flying { address, attempt, room: size, is_fetch: true });
        }
        None
    }

    fn reserved(&self, for_fetches: bool) -> u64 {
        self.flying.values().filter(|it| it.is_fetch == for_fetches).map(|it| it.room).sum()
    }
}

/// The end of an attempt that never became an activity.
fn unmade(TaskRequest { address, attempt, .. }: TaskRequest, kind: ErrorKind, cause: String) -> Event {
    let error = TaskError::new(kind, cause).with_side_effect(SideEffect::NotApplied);
    Event::TaskFinished { address, attempt, took: Duration::ZERO, result: Err(error) }
}
