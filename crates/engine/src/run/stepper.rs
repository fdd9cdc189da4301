//! The `Stepper`, which makes one indivisible move of a run: it applies an event, or advances one block or step.

use std::cell::Cell;
use std::collections::VecDeque;
use std::sync::Arc;

use flowstate_cel::format_duration;

use super::attempts::Attempted;
use super::kept::Keeping;
use super::notes::Notes;
use super::state::{ActiveId, BlockId, Phase, Ready, State, Verdict};
use crate::{ErrorKind, Event, Plan, Status, StepIndex, Trace, TraceKind};

/// What one move of a run costs beside its expressions.
const MOVE_COST: u64 = 10;

/// A run while it moves. The plan is borrowed apart from the state, so a step can read one and change the other.
pub(super) struct Stepper<'a> {
    pub(super) plan: &'a Plan,
    pub(super) state: &'a mut State,
    pub(super) kept: &'a mut Arc<Keeping>,
    pub(super) traces: &'a mut Option<VecDeque<Trace>>,
    pub(super) notes: &'a mut Option<Box<Notes>>,
    /// What this move's expressions have cost.
    pub(super) cost: Cell<u64>,
    /// The most that the budget of one of them gained for a large input.
    pub(super) gained: Cell<u64>,
    /// Weight (see `ledger.rs`) that is not charged to any step or block yet. It comes from the values that this move
    /// built, and from the blocks and steps that it ended.
    pub(super) uncharged: Cell<u64>,
}

impl Stepper<'_> {
    /// Applies an event that the run has accepted.
    pub(super) fn apply(mut self, event: Event) {
        let running = matches!(self.state.phase, Phase::New | Phase::Running);
        match event {
            Event::Started => self.start(),
            Event::TaskFinished { address, took, result, .. } => {
                self.end_attempt(address, Attempted::Reported(took, result))
            }
            Event::TaskLost { address, repeatable, .. } => self.end_attempt(address, Attempted::Lost { repeatable }),
            Event::TimerFired(address) if self.restore_deadline(&address) => {}
            Event::TimerFired(address) => match self.state.waits.remove(&address) {
                Some(wait) => self.wake(wait),
                None => self.end_delay(address),
            },
            Event::Decided { need, is_granted } => self.decide(&need, is_granted),
            Event::Signal(delivery) => self.deliver(delivery, None),
            Event::Accepted { delivery, gate } => self.deliver(delivery, gate.as_ref()),
            Event::Cancel if running => self.stop(Verdict::imposed(Status::Canceled, "STATUS_CANCELED")),
            Event::Cancel => self.cancel_held(),
            Event::Resumed => self.hand_over(),
            Event::TimeOut(limit) if running => {
                let message = format!("timed out: the run exceeded {}", format_duration(limit));
                self.stop(Verdict::imposed(Status::TimedOut, message));
            }
            Event::Terminate(reason) => self.terminate(&reason),
            Event::Outgrown(message) if running => {
                self.stop(Verdict { kind: Some(ErrorKind::LimitExceeded), ..Verdict::imposed(Status::Failed, message) })
            }
            Event::Continue | Event::ClockSet { .. } | Event::TimeOut(_) | Event::Outgrown(_) | Event::Unread(_) => {}
        }
        self.conclude();
    }

    pub(super) fn advance(mut self, ready: Ready) {
        match ready {
            Ready::Block(id) => self.advance_block(id),
            Ready::Active(id) => self.advance_step(id),
        }
        self.conclude();
    }

    pub(super) fn conclude(mut self) {
        if matches!(self.state.phase, Phase::Running)
            && let Err(failure) = self.check_size()
        {
            let place = self.state.current_step(self.plan);
            let failure = match place {
                Some(step) => failure.within(format_args!("step {:?}", self.plan[step].id)),
                None => failure,
            };
            self.stop(failure.into_verdict());
        }
        self.wind_down();
        self.dispatch();
        self.state.worked = self.state.worked.saturating_add(MOVE_COST + self.cost.get());
    }

    pub(super) fn trace(&mut self, block: BlockId, step: StepIndex, kind: impl FnOnce() -> TraceKind) {
        if let Some(traces) = self.traces {
            traces.push_back(Trace { address: self.state.address(self.plan, block, step), step, kind: kind() });
        }
    }

    pub(super) fn trace_step(&mut self, id: ActiveId, kind: impl FnOnce() -> TraceKind) {
        let active = &self.state.actives[id];
        self.trace(active.block, active.step, kind);
    }
}
