//! How a run begins and ends: its vars and outputs, stopping its work, and compensation.

use std::fmt::Write;
use std::time::Duration;

use flowstate_cel::Map;

use super::Stepper;
use super::failure::Failure;
use super::ledger::{Bytes, kept_size};
use super::response::MAX_SHOWN_BYTES;
use super::state::{Call, Inbox, Outgoing, Phase, ROOT, Ready, Role, Stage, Undoing, Verdict};
use crate::plan::Retry;
use crate::{Address, ErrorKind, SideEffect, Status, StepIndex, TaskError, Trace, TraceKind};

/// The time that all compensations have together when a run is stopped from outside.
const STOPPED_UNDO_BUDGET: Duration = Duration::from_mins(2);

/// Once a verdict is this long, it no longer says why each further compensation failed.
const MAX_DETAILED_BYTES: usize = 2 << 20;

impl Verdict {
    /// Whether a resumed run stopped because it would have repeated an effect.
    pub(crate) fn is_repeat(&self) -> bool {
        self.kind.as_ref().is_some_and(|kind| kind.as_str() == ErrorKind::WOULD_REPEAT)
    }

    pub(super) fn imposed(status: Status, message: impl Into<String>) -> Self {
        Self { status, message: message.into(), kind: None, address: None }
    }
}

impl Stepper<'_> {
    pub(super) fn start(&mut self) {
        self.state.phase = Phase::Running;
        self.state.started_at.get_or_insert(self.state.now);
        let evaluated = match self.evaluate_vars(&self.plan.root().vars, &()) {
            Ok(vars) => vars,
            Err(failure) => return self.stop(failure.into_verdict()),
        };
        self.charge_block(ROOT, Bytes::kept(kept_size(evaluated.measure())));
        if let Role::Workflow { vars, .. } = &mut self.state.blocks[ROOT].role {
            *vars = evaluated;
        }
        self.state.ready.push(Ready::Block(ROOT));
    }

    /// Ends a run whose top-level steps are over.
    pub(super) fn close_run(&mut self) {
        match self.run_outputs() {
            Ok(outputs) => self.end(Phase::Completed(outputs)),
            Err(failure) => self.stop(failure.into_verdict()),
        }
    }

    fn run_outputs(&mut self) -> Result<Option<Map>, Failure> {
        if let Some(failure) = self.state.blocks[ROOT].failure.take() {
            return Err(failure);
        }
        let workflow = self.plan.root();
        if workflow.outputs.is_empty() {
            return Ok(None);
        }
        let outputs = self.declared_outputs(ROOT, workflow)?;
        let size = kept_size(outputs.measure());
        if size > MAX_SHOWN_BYTES
            && let Some((name, _)) = outputs.iter().max_by_key(|(_, value)| kept_size(value.measure()))
        {
            return Err(Failure::internal(format!(
                "the outputs are {size} bytes, over the limit of {MAX_SHOWN_BYTES}, and the largest is {:?}; send large data to where it is needed with a task",
                name.to_string()
            )));
        }
        self.discard_signals();
        self.state.held += Bytes::kept(size);
        self.check_size()?;
        Ok(Some(outputs))
    }

    /// Starts nothing more. Compensation follows once the tasks in flight have reported.
    pub(super) fn stop(&mut self, verdict: Verdict) {
        self.withdraw_work();
        self.state.phase = Phase::Stopping(verdict);
    }

    /// Adds to a stopping run's verdict that a task was cancelled and may already have had its side effect.
    pub(super) fn report_cut_short(&mut self, address: &Address, error: &TaskError) {
        let Phase::Stopping(verdict) = &mut self.state.phase else { return };
        let effect = match error.side_effect {
            SideEffect::NotApplied => return,
            SideEffect::Applied => "after it had taken effect",
            SideEffect::Unknown => "and whether it took effect is unknown",
        };
        let _infallible = write!(verdict.message, "; step {:?} was cut short, {effect}", address.as_str());
    }

    /// Moves a run that is stopping or compensating on, if it is not waiting for a task.
    pub(super) fn wind_down(&mut self) {
        if let Phase::Stopping(verdict) = &self.state.phase {
            // A task that reports now makes its block ready, but a stopping run must begin no further step.
            self.state.ready.clear();
            if self.state.in_flight > 0 {
                return;
            }
            let verdict = verdict.clone();
            self.collapse();
            if self.would_hold(&verdict) {
                return self.hold_run(verdict);
            }
            self.state.phase = Phase::Undoing(Undoing { verdict, reported: 0, spent: Duration::ZERO });
        }
        while let Phase::Undoing(undoing) = &self.state.phase
            && self.state.calls.is_empty()
        {
            let Some((_, next)) = self.state.undo.pop_last() else {
                return self.end(Phase::Unsuccessful(undoing.verdict.clone()));
            };
            let budget = match undoing.verdict.status {
                Status::Failed => Retry::DEFAULT.budget,
                _ => STOPPED_UNDO_BUDGET.saturating_sub(undoing.spent),
            };
            if budget.is_zero() {
                let error = "not attempted: the compensation budget for a cancelled run was already spent";
                self.report_compensation(next.address, next.step, Some(error.into()));
            } else {
                self.call(next.address, None, next.step, next.arguments, budget);
            }
        }
    }

    /// A failure with no kind is one that a journal shows to have been compensated.
    fn would_hold(&self, verdict: &Verdict) -> bool {
        let is_asked = self.plan.settings.holds_on_failure || verdict.is_repeat() || self.is_surveying();
        is_asked && verdict.status == Status::Failed && verdict.kind.is_some()
    }

    /// Nobody can resume or cancel a local run later, so that one ends.
    fn hold_run(&mut self, verdict: Verdict) {
        if self.state.origin.local {
            return self.end(Phase::Unsuccessful(verdict));
        }
        self.state.phase = Phase::Held(verdict);
        self.state.outbox.push_back(Outgoing::Held);
    }

    /// Makes a run that is held, or about to be, compensate.
    pub(super) fn cancel_held(&mut self) {
        if let Phase::Held(failure) | Phase::Stopping(failure) = &self.state.phase
            && self.would_hold(failure)
        {
            let message = format!("STATUS_CANCELED: it was held after a failure: {}", failure.message);
            self.state.phase = Phase::Stopping(Verdict::imposed(Status::Canceled, message));
        }
    }

    /// Ends a held run. The run that resumes it has its queued signals, and registers its compensations again.
    pub(super) fn hand_over(&mut self) {
        if let Phase::Held(verdict) = self.state.phase.clone() {
            self.end(Phase::Unsuccessful(verdict));
            self.state.unread.clear();
        }
    }

    pub(super) fn end_compensation(&mut self, address: Address, call: &Call, failure: Option<Failure>) {
        if let Phase::Undoing(undoing) = &mut self.state.phase {
            undoing.spent = undoing.spent.saturating_add(call.spent);
        }
        self.report_compensation(address, call.step, failure.map(|failure| failure.recorded()));
    }

    fn report_compensation(&mut self, address: Address, step: StepIndex, error: Option<String>) {
        let Phase::Undoing(Undoing { verdict, reported, .. }) = &mut self.state.phase else { return };
        let lead = if *reported == 0 { "; compensation ran in reverse order: " } else { ", " };
        *reported = reported.saturating_add(1);
        let id = &self.plan[step].id;
        let _infallible = match &error {
            None => write!(verdict.message, "{lead}undid {id:?}"),
            Some(_) if verdict.message.len() > MAX_DETAILED_BYTES => {
                write!(verdict.message, "{lead}could not undo {id:?}")
            }
            Some(error) => write!(verdict.message, "{lead}could not undo {id:?}: {error}"),
        };
        if let Some(traces) = self.traces {
            traces.push_back(Trace { address, step, kind: TraceKind::Undone(error) });
        }
    }

    pub(super) fn terminate(&mut self, reason: &str) {
        let message =
            if reason.is_empty() { "STATUS_TERMINATED".into() } else { format!("STATUS_TERMINATED: {reason}") };
        self.withdraw_work();
        self.note_abandoned();
        self.state.calls.clear();
        self.state.in_flight = 0;
        self.collapse();
        self.end(Phase::Unsuccessful(Verdict::imposed(Status::Terminated, message)));
    }

    /// Withdraws every timer and queued call, and tells the tasks in flight to stop.
    fn withdraw_work(&mut self) {
        self.note_sleeps();
        let state = &mut *self.state;
        state.ready.clear();
        state.queue.clear();
        let timed = state.waits.take_all().into_iter().filter(|(_, wait)| wait.deadline.is_some());
        state.outbox.extend(timed.map(|(address, _)| Outgoing::CancelTimer(address)));
        state.calls.retain(|address, call| {
            state.outbox.extend(match call.stage {
                Stage::Queued => None,
                Stage::InFlight => Some(Outgoing::CancelTask(address.clone())),
                Stage::DelayedUntil(_) => Some(Outgoing::CancelTimer(address.clone())),
            });
            call.stage == Stage::InFlight
        });
    }

    /// Drops the blocks and steps under way, and keeps the outputs that they have recorded.
    fn collapse(&mut self) {
        let unmerged: Vec<_> = self.state.unmerged_records().cloned().collect();
        for records in unmerged {
            self.merge(ROOT, records);
        }
        self.state.actives.rows.clear();
        self.state.blocks.rows.retain(|id, _| *id == ROOT);
        self.state.blocks[ROOT].launched.clear();
        self.trim_transcript();
    }

    fn discard_signals(&mut self) {
        let Inbox { bytes, deliveries } = std::mem::take(&mut self.state.inbox);
        if !self.state.origin.local {
            self.state.unread.splice(..0, deliveries.iter().cloned());
        }
        if let Some(notes) = self.notes {
            notes.unread.extend(deliveries);
        }
        self.state.held -= Bytes::kept(bytes);
    }

    fn end(&mut self, phase: Phase) {
        self.discard_signals();
        let owed = std::mem::take(&mut self.state.undo);
        if let Some(notes) = self.notes {
            notes.undo = owed;
        }
        self.state.started_at.get_or_insert(self.state.now);
        self.state.phase = phase;
        self.state.outbox.push_back(Outgoing::Finished);
    }
}
