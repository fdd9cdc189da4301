//! A run: a deterministic state machine that takes events and gives effects.

mod admission;
mod attempts;
mod block;
mod clock;
mod ending;
mod evaluate;
pub(crate) mod failure;
mod inspect;
pub(crate) mod kept;
mod kinds;
mod largest;
mod launch;
pub(crate) mod ledger;
pub(crate) mod notes;
mod position;
mod requests;
mod response;
mod scope;
mod sensitive;
mod settings;
pub(crate) mod state;
mod stepper;
pub(crate) mod table;
mod unread;
pub(crate) mod waits;

use std::cell::Cell;
use std::collections::VecDeque;
use std::sync::{Arc, OnceLock};

use flowstate_cel::Timestamp;

pub use self::attempts::MAX_IN_FLIGHT;
pub(crate) use self::attempts::keepable;
pub use self::clock::CLOCK_TOLERANCE;
pub use self::inspect::Frame;
use self::kept::Keeping;
pub use self::launch::MAX_WORKFLOW_BYTES;
pub use self::ledger::MAX_STATE_BYTES;
pub use self::notes::Attempt;
use self::notes::Notes;
pub use self::requests::Request;
pub use self::response::{Disclosure, MAX_GATES_SHOWN};
pub use self::scope::StepScope;
pub use self::settings::Concurrency;
pub use self::state::Verdict;
use self::state::{Outgoing, Phase, Stage, State};
use self::stepper::Stepper;
use crate::{Address, Delivery, Effect, Event, OpenGate, Plan, Poll, Redactor, Rejection, Status, Trace, ValueSource};

/// How much work, in cost units, a run does before it yields: some thousands of simple steps.
const SLICE: u64 = 100_000;

/// One run of a workflow.
///
/// A driver [applies](Self::apply) an event, then [polls](Self::poll) until the run is idle or yields. The same
/// events then give the same effects and the same state, on any machine. A driver that instead answers each
/// task as soon as it is polled sees concurrent work one piece after another, in written order.
///
/// A clone shares everything with the original until one of them moves.
#[derive(Clone, Debug)]
pub struct Run {
    pub(crate) plan: Arc<Plan>,
    pub(crate) state: Arc<State>,
    /// The results kept from before a resume, for the steps that this run has not reached yet.
    pub(crate) kept: Arc<Keeping>,
    pub(crate) traces: Option<VecDeque<Trace>>,
    pub(crate) notes: Option<Box<Notes>>,
    pub(crate) redactor: OnceLock<Arc<Redactor>>,
    /// Where the large values of its journal are.
    pub(crate) source: Option<Arc<dyn ValueSource>>,
}

impl Run {
    pub(crate) fn from_state(plan: Arc<Plan>, state: State) -> Self {
        let (kept, redactor) = Default::default();
        Self { plan, state: Arc::new(state), kept, traces: None, notes: None, redactor, source: None }
    }

    /// Tells the run that `event` happened at `now`. A `now` that is earlier than the latest by up to
    /// [`CLOCK_TOLERANCE`] counts as the latest.
    pub fn apply(&mut self, now: Timestamp, event: Event) -> Result<(), Rejection> {
        self.check(now, &event)?;
        self.apply_unchecked(now, event);
        Ok(())
    }

    /// Applies an event from a journal, or returns it if the run is not waiting for it yet.
    ///
    /// The event really happened, so it is applied even if this release would expect another attempt number or timer
    /// length, or would refuse the signal under its policy.
    pub(crate) fn apply_recorded(&mut self, now: Timestamp, mut event: Event) -> Result<(), Box<Event>> {
        if let Event::TaskFinished { address, attempt, .. } | Event::TaskLost { address, attempt, .. } = &mut event
            && let Some(call) = self.state.calls.get(address)
        {
            *attempt = call.attempt;
        }
        if let Event::Signal(delivery) = event {
            event = Event::Accepted { delivery, gate: None };
        }
        if self.check(Timestamp::MAX, &event).is_err() {
            return Err(event.into());
        }
        self.apply_unchecked(now, event);
        Ok(())
    }

    /// Fails the run because the journal shows that it began to compensate, although this release found no failure in
    /// the replay.
    pub(crate) fn fail_as_recorded(&mut self) {
        let mut stepper = self.stepper();
        // The recorded run had no task in flight, or it would not have begun to compensate.
        stepper.state.calls.clear();
        stepper.state.in_flight = 0;
        let message = "the run failed under an earlier release, which began to compensate; see its timeline";
        stepper.stop(Verdict::imposed(Status::Failed, message));
        stepper.conclude();
    }

    fn apply_unchecked(&mut self, now: Timestamp, event: Event) {
        if let Event::Unread(delivery) = event {
            return self.leave_unread(delivery);
        }
        let mut stepper = self.stepper();
        if let Event::ClockSet { since, from, to } = event {
            stepper.move_with_clock(since, from, to);
        }
        if stepper.state.is_ahead_of(now) {
            stepper.set_clock_back(now);
        }
        stepper.state.now = stepper.state.now.max(now);
        stepper.state.worked = 0;
        stepper.apply(event);
    }

    /// Says whether [`apply`](Self::apply) would take `event`, and changes nothing.
    pub fn check(&self, now: Timestamp, event: &Event) -> Result<(), Rejection> {
        let state = &*self.state;
        let expected = match event {
            Event::Unread(_) => true,
            _ if self.has_ended() => return Err(Rejection::Ended),
            Event::Signal(delivery) => return self.admit(delivery, None),
            Event::Accepted { delivery, gate } => return state.can_receive(&self.plan, delivery, gate.as_ref()),
            Event::Started => matches!(state.phase, Phase::New),
            Event::TaskFinished { address, attempt, .. } | Event::TaskLost { address, attempt, .. } => {
                let call = state.calls.get(address);
                call.is_some_and(|call| call.attempt == *attempt && call.stage == Stage::InFlight)
            }
            Event::Resumed => matches!(state.phase, Phase::Held(_)),
            Event::Decided { need, .. } => state.waiting_for(need).next().is_some(),
            Event::TimerFired(address) => state.timer_due(address).is_some_and(|due| due <= now.max(state.now)),
            Event::Continue
            | Event::ClockSet { .. }
            | Event::Cancel
            | Event::TimeOut(_)
            | Event::Terminate(_)
            | Event::Outgrown(_) => true,
        };
        if expected { Ok(()) } else { Err(Rejection::Stale) }
    }

    /// Judges a signal by its name, the policies, its `approved` and the room left, and by the `gate` that it names.
    pub fn admit(&self, delivery: &Delivery, gate: Option<&Address>) -> Result<(), Rejection> {
        self.state.admit(&self.plan, delivery, gate, |address| {
            let shown = self.pending_wait(address, Disclosure::Redacted)?;
            Some(OpenGate { address: shown.address, prompt: shown.prompt })
        })
    }

    /// Moves the run on until it has something for its driver.
    pub fn poll(&mut self) -> Poll {
        loop {
            if let Some(trace) = self.traces.as_mut().and_then(VecDeque::pop_front) {
                return Poll::Trace(trace);
            }
            if !self.state.outbox.is_empty() {
                match self.take_effect() {
                    Some(effect) => return Poll::Effect(effect),
                    None => continue,
                }
            }
            let Some(&ready) = self.state.ready.last() else { return Poll::Idle };
            if self.state.worked >= SLICE {
                return Poll::Yield;
            }
            let stepper = self.stepper();
            stepper.state.ready.pop();
            stepper.advance(ready);
            self.update_redactor();
        }
    }

    /// Makes [`poll`](Self::poll) report what each step does, and so return at each step boundary.
    pub fn trace(&mut self) {
        self.traces.get_or_insert_default();
    }

    /// Whether the gate that would take `signal` now also takes those that are queued.
    pub fn would_drain(&self, signal: &str) -> bool {
        self.state
            .gate_for(&self.plan, signal, None)
            .is_some_and(|(.., gate)| gate.batch.is_some() && gate.quorum().is_none())
    }

    /// Queues an admitted signal even if a gate is open. On a virtual clock, this lets signals of one moment be one batch.
    pub fn queue_signal(&mut self, delivery: Delivery) {
        let mut stepper = self.stepper();
        if stepper.receive(&delivery) {
            stepper.queue(delivery);
        }
    }

    /// How many pieces of concurrent work could move next.
    pub fn runnable(&self) -> usize {
        self.state.ready.len()
    }

    /// Lets the piece of work at `index`, below [`runnable`](Self::runnable), move next, to explore another order.
    pub fn prefer(&mut self, index: usize) {
        if let Some(later) = Arc::make_mut(&mut self.state).ready.get_mut(index..).filter(|later| !later.is_empty()) {
            later.rotate_left(1);
        }
    }

    /// The next effect, unless it was to start a task that the run has since given up.
    fn take_effect(&mut self) -> Option<Effect> {
        let state = Arc::make_mut(&mut self.state);
        Some(match state.outbox.pop_front()? {
            Outgoing::StartTask(address) => Effect::StartTask(state.calls.get(&address)?.request(&self.plan, &address)),
            Outgoing::CancelTask(address) => Effect::CancelTask(address),
            Outgoing::SetTimer(timer) => Effect::SetTimer(timer),
            Outgoing::CancelTimer(address) => Effect::CancelTimer(address),
            Outgoing::GateOpened(address) => Effect::GateOpened(address),
            Outgoing::Held => Effect::Held,
            Outgoing::Finished => Effect::Finished,
        })
    }

    fn stepper(&mut self) -> Stepper<'_> {
        let Self { plan, state, kept, traces, notes, .. } = self;
        Stepper {
            plan,
            state: Arc::make_mut(state),
            kept,
            traces,
            notes,
            cost: Cell::new(0),
            gained: Cell::new(0),
            uncharged: Cell::new(0),
        }
    }
}
