//! Trying a task until it succeeds, fails for good, or runs out of attempts or time.

use std::time::Duration;

use flowstate_cel::{Map, Value, format_duration};

use super::Stepper;
use super::failure::Failure;
use super::ledger::{Bytes, MAX_STATE_BYTES};
use super::state::{ActiveId, Arguments, Call, Outgoing, Phase, Stage};
use crate::catalog::LLM;
use crate::expression::storable;
use crate::plan::{Retry, Task, TaskCall, Work};
use crate::{Address, ErrorKind, Plan, StepIndex, TaskError, TaskRequest, Timer, TimerKind, Usage};

/// The most tasks of one run that are in flight at once.
pub const MAX_IN_FLIGHT: u32 = 256;

/// The longest wait that a task may ask for before its next attempt. Such a wait is not charged to the retry budget.
const MAX_RETRY_AFTER: Duration = Duration::from_hours(24);

/// How an attempt ended.
pub(super) enum Attempted {
    Reported(Duration, Result<Map, TaskError>),
    Lost { repeatable: bool },
}

impl Call {
    pub(super) fn new(owner: Option<ActiveId>, step: StepIndex, arguments: Arguments, budget: Duration) -> Self {
        Self {
            owner,
            step,
            arguments,
            attempt: 1,
            budget,
            spent: Duration::ZERO,
            stage: Stage::Queued,
            last_failure: String::new(),
            need: None,
        }
    }

    fn task<'p>(&self, plan: &'p Plan) -> &'p Task {
        match &plan[self.step].work {
            Work::Task(task) => task,
            _ => unreachable!("only a task step makes a call"),
        }
    }

    /// What is called, and how it is retried. A compensation has the default policy, not its step's.
    fn callee<'p>(&self, plan: &'p Plan) -> (&'p TaskCall, Retry) {
        let task = self.task(plan);
        match (self.owner, &task.undo) {
            (None, Some(undo)) => (undo, Retry::DEFAULT),
            _ => (&task.call, task.retry),
        }
    }

    fn timeout(&self, retry: &Retry) -> Duration {
        retry.timeout.min(self.budget.saturating_sub(self.spent))
    }

    pub(super) fn request(&self, plan: &Plan, address: &Address) -> TaskRequest {
        let (callee, retry) = self.callee(plan);
        let inputs = callee.inputs.iter().filter_map(|(name, input)| {
            Some((name.to_string(), input.for_attempt(self.arguments.inputs.field(name))?))
        });
        TaskRequest {
            address: address.clone(),
            step: plan[self.step].id.clone(),
            is_undo: self.owner.is_none(),
            in_callee: plan[self.step].in_callee(),
            task: callee.name.clone(),
            plugin: plan.plugin_of(&callee.name),
            attempt: self.attempt,
            inputs: inputs.collect(),
            scope: self.arguments.captured.clone(),
            timeout: self.timeout(&retry),
            handling: callee.handling.clone(),
        }
    }

    /// The delay before the next attempt, or the error to end with.
    fn delay(&self, retry: &Retry, mut error: TaskError) -> Result<(Duration, TaskError), TaskError> {
        if error.is_deferred && error.need.is_some() {
            return Ok((super::requests::PATIENCE, error));
        }
        if error.is_deferred {
            return Ok((error.retry_after.unwrap_or_default(), error));
        }
        if retry.is_budget_written && self.spent >= self.budget && error.kind.is_retried() {
            return Err(self.out_of_time(retry, error));
        }
        if !retry.covers(&error.kind) || self.attempt >= retry.attempts {
            return Err(error);
        }
        let delay = error.retry_after.unwrap_or_else(|| retry.delay_after(self.attempt));
        if error.retry_after.is_some_and(|asked| asked > MAX_RETRY_AFTER) {
            let asked = format_duration(delay);
            let limit = format_duration(MAX_RETRY_AFTER);
            error.cause += &format!("; it asked for a wait of {asked}, over the limit of {limit}; resume the run then");
            return Err(error);
        }
        if self.spent.saturating_add(charged(delay, retry, &error)) >= self.budget {
            return Err(self.out_of_time(retry, error));
        }
        Ok((delay, error))
    }

    /// The error of a call that has no time for another attempt after `last`.
    fn out_of_time(&self, retry: &Retry, last: TaskError) -> TaskError {
        let budget = format_duration(self.budget);
        let (kind, what) = match retry.is_budget_written {
            true => (ErrorKind::Timeout, format!("schedule-to-close timeout of {budget} reached (`total_timeout`)")),
            false => (last.kind.clone(), format!("timed out: every attempt together exceeded {budget}")),
        };
        TaskError { kind, cause: format!("{what}; the last failed with: {}", last.cause), ..last }
    }
}

impl Stepper<'_> {
    /// Begins to try a step's task, or with no `owner`, its compensation.
    pub(super) fn call(
        &mut self,
        address: Address,
        owner: Option<ActiveId>,
        step: StepIndex,
        arguments: Arguments,
        budget: Duration,
    ) {
        self.state.calls.insert(address.clone(), Call::new(owner, step, arguments, budget));
        self.state.queue.push_back(address);
    }

    /// Starts as many queued calls as there is room for.
    pub(super) fn dispatch(&mut self) {
        while self.state.in_flight < MAX_IN_FLIGHT
            && let Some(address) = self.state.queue.pop_front()
        {
            if let Some(call) = self.state.calls.get_mut(&address) {
                call.stage = Stage::InFlight;
                self.state.in_flight += 1;
                self.state.outbox.push_back(Outgoing::StartTask(address));
            }
        }
    }

    /// Queues the next attempt of a call whose delay is over.
    pub(super) fn retry(&mut self, address: Address) {
        if let Some(call) = self.state.calls.get_mut(&address) {
            call.stage = Stage::Queued;
            self.state.queue.push_back(address);
        }
    }

    /// Deals with the end of the attempt in flight at `address`.
    pub(super) fn end_attempt(&mut self, address: Address, attempted: Attempted) {
        let Some(mut call) = self.state.calls.remove(&address) else { return };
        self.state.in_flight -= 1;
        let (callee, retry) = call.callee(self.plan);
        let result = match attempted {
            Attempted::Reported(took, result) => {
                if !result.as_ref().is_err_and(|error| error.is_deferred) {
                    call.spent += took.min(call.timeout(&retry));
                }
                result.and_then(keepable)
            }
            // How long it ran is unknown, and downtime is never charged.
            Attempted::Lost { repeatable } => Err(TaskError::lost(repeatable)),
        };
        if *callee.name == *LLM
            && let Some(usage) = result.as_ref().map_or_else(|error| error.usage, Usage::among)
        {
            self.state.usage = Some(self.state.usage.unwrap_or_default() + usage);
        }
        self.note_attempt(&address, &call, &result);
        if let (Err(error), Phase::Stopping(_)) = (&result, &self.state.phase) {
            return self.report_cut_short(&address, error);
        }
        let result = match result.map_err(|error| call.delay(&retry, error)) {
            Ok(outputs) => Ok(outputs),
            Err(Err(error)) => Err(error),
            Err(Ok((delay, error))) => return self.postpone(address, call, delay, error),
        };
        if call.owner.is_some() {
            self.note_task(&address, call.step, &result);
        }
        let result = result.map_err(|error| Failure::task(&callee.name, error));
        match call.owner {
            Some(owner) => self.end_task(owner, &address, call.task(self.plan), result),
            None => self.end_compensation(address, &call, result.err()),
        }
    }

    fn postpone(&mut self, address: Address, mut call: Call, delay: Duration, error: TaskError) {
        let due = self.state.now.saturating_add(delay);
        call.attempt += u32::from(!error.is_deferred);
        call.spent += charged(delay, &call.callee(self.plan).1, &error);
        call.stage = Stage::DelayedUntil(due);
        call.need = error.need.clone().filter(|_| error.is_deferred);
        let failure = Failure::task(&call.callee(self.plan).0.name, error).recorded();
        if let Some(owner) = call.owner {
            self.refund(owner, Bytes::working(call.last_failure.len() as u64));
            self.charge(owner, Bytes::working(failure.len() as u64));
        }
        call.last_failure = failure;
        self.state.outbox.push_back(Outgoing::SetTimer(Timer {
            address: address.clone(),
            due,
            kind: TimerKind::Retry,
        }));
        self.state.calls.insert(address, call);
    }
}

/// How much of the `delay` after `error` counts toward the retry budget.
fn charged(delay: Duration, retry: &Retry, error: &TaskError) -> Duration {
    if error.retry_after.is_some() && !retry.is_budget_written || error.is_deferred { Duration::ZERO } else { delay }
}

/// Checks a task's outputs against the limits on a result. This applies to stubbed tasks too.
pub(crate) fn keepable(outputs: Map) -> Result<Map, TaskError> {
    let size = outputs.measure().bytes;
    if size > MAX_STATE_BYTES {
        let cause = format!("its outputs are {size} bytes, over the limit of {MAX_STATE_BYTES}");
        return Err(TaskError::new(ErrorKind::LimitExceeded, cause));
    }
    match storable(Value::Map(outputs)) {
        Ok(value) => Ok(value.as_map().cloned().unwrap_or_default()),
        Err(cause) => Err(TaskError::new(ErrorKind::Expression, cause)),
    }
}
