//! One run of a case: the engine, its stubs, its scripted signals and the virtual clock.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::sync::Arc;
use std::time::Duration;

use flowstate_api::pb;
use flowstate_cel::{Map, Timestamp, Value};
use flowstate_engine::{
    Address, Delivery, Disclosure, Effect, Event, Poll, Redactor, Rejection, Run, Sender, Status, TaskError,
    TaskRequest, Timers, Trace, TraceKind,
};

use super::answer::Stubs;
use super::case::Case;
use super::judge::{self, Ending};
use super::script::{Signal, Stub};
use super::secrecy::message;
use super::workflow::Compiled;

/// The most steps and attempts, together, that one case may make.
pub const MAX_MOVES: u64 = 1_000_000;

/// When the virtual clock starts: 2020-01-01T00:00:00Z.
pub(super) fn start_time() -> Timestamp {
    Timestamp::UNIX_EPOCH.saturating_add(Duration::from_secs(1_577_836_800))
}

/// A case under way. It is deterministic, and a clone goes on from the same point by itself.
#[derive(Clone)]
pub struct CaseRun {
    case: Case,
    workflow: Arc<Compiled>,
    run: Run,
    stubs: Stubs,
    timers: Timers,
    elapsed: Duration,
    /// The signals still to send, the next one last.
    unsent: Vec<(Duration, Arc<Signal>)>,
    /// A warning for each signal that the run refused.
    refusals: Arc<Vec<pb::Diagnostic>>,
    compensated: Arc<BTreeSet<String>>,
    moves: u64,
    phase: Phase,
}

#[derive(Clone)]
enum Phase {
    New,
    Running,
    /// The run can go no further, for this reason.
    Halted(Arc<str>),
}

/// What [`CaseRun::advance`] came to.
#[derive(Clone, Debug, PartialEq)]
pub enum Advance {
    /// A step did something. [`TraceKind::Entering`] is a step boundary.
    Trace(Trace),
    /// A bounded piece of work was done: look for cancellation, and call again.
    Working,
    /// The run has ended, or never can. The case is ready to be judged.
    Ended,
}

/// An [`Advance`], with the driver's own part told too.
pub(super) enum Move {
    Engine(Advance),
    Answered { address: Address, attempt: u32, stub: Option<Arc<Stub>>, error: Option<TaskError> },
    Sent { signal: Arc<Signal>, rejection: Option<Rejection> },
}

impl CaseRun {
    pub(super) fn new(case: Case, workflow: Arc<Compiled>, mut run: Run) -> Self {
        run.trace();
        let signals = case.script.signals.iter().filter_map(|signal| Some((*signal.at.as_ref().ok()?, signal.clone())));
        let mut unsent: Vec<_> = signals.collect();
        unsent.sort_by_key(|(at, _)| *at);
        unsent.reverse();
        Self {
            stubs: Stubs::new(&case.script),
            case,
            workflow,
            run,
            timers: Timers::default(),
            elapsed: Duration::ZERO,
            unsent,
            refusals: Arc::default(),
            compensated: Arc::default(),
            moves: 0,
            phase: Phase::New,
        }
    }

    /// Does the next small piece of the case.
    pub fn advance(&mut self) -> Advance {
        match self.next_move() {
            Move::Engine(advance) => advance,
            Move::Answered { .. } | Move::Sent { .. } => Advance::Working,
        }
    }

    /// The engine's run.
    pub fn run(&self) -> &Run {
        &self.run
    }

    /// How far the virtual clock has moved.
    pub fn elapsed(&self) -> Duration {
        self.elapsed
    }

    /// Withholds the case's secrets and the run's sensitive inputs and outputs so far, as `[redacted]`.
    pub fn redactor(&self) -> Redactor {
        let inputs = self.run.sensitive_inputs().iter().map(|(_, value)| value);
        let outputs = self.run.outputs().into_iter().flat_map(|outputs| self.workflow.sensitive_outputs(outputs));
        self.case.redactor(inputs.chain(outputs))
    }

    /// The case's result. Before the run has ended there is no verdict, and so never a pass.
    pub fn judge(&self) -> pb::TestCase {
        let (redactor, mut warnings) = (self.redactor(), self.refusals.to_vec());
        warnings.extend(self.stubs.misfits());
        if !self.run.has_ended() {
            let reason = match &self.phase {
                Phase::Halted(reason) => reason,
                Phase::New | Phase::Running => "the run was abandoned before its end",
            };
            let unjudged = self.case.verdict(&self.workflow, &redactor, Vec::new(), warnings);
            return pb::TestCase { passed: false, error: message(&redactor, reason), ..unjudged };
        }
        if self.run.status() == Status::Completed {
            warnings.extend(self.stubs.unused(&self.case.script));
        }
        let failures = judge::failures(&self.case, &self.workflow, &self.ending(), &redactor);
        self.case.verdict(&self.workflow, &redactor, failures, warnings)
    }

    /// What `expect.check` sees; if `redacted`, with `vars` and `run.error` already redacted.
    pub fn check_scope(&self, redacted: bool) -> Map {
        if !redacted {
            return self.case.check_scope(&self.ending());
        }
        let (redactor, ending) = (self.redactor(), self.ending());
        let error = ending.error.map(|error| redactor.text(error));
        let mut scope = self.case.check_scope(&Ending { error: error.as_deref(), ..ending });
        let vars = self.case.vars.values.iter().map(|(name, value)| (name.clone(), redactor.value(value)));
        scope.insert("vars", Value::Map(vars.collect()));
        scope
    }

    fn ending(&self) -> Ending<'_> {
        Ending {
            error: self.run.verdict().map(|verdict| verdict.message.as_str()),
            record: self.run.transcript(),
            inputs: self.run.inputs().clone(),
            outputs: self.run.outputs().cloned().unwrap_or_default(),
            compensated: self.compensated.clone(),
        }
    }

    pub(super) fn workflow(&self) -> &Compiled {
        &self.workflow
    }

    /// Lets another piece of concurrent work go next.
    pub(super) fn prefer(&mut self, index: usize) {
        self.run.prefer(index);
    }

    pub(super) fn next_move(&mut self) -> Move {
        if self.moves > MAX_MOVES && matches!(self.phase, Phase::Running) {
            self.halt(format!(
                "the run was stopped after {MAX_MOVES} steps and attempts; look for a loop or a retry that does not end, \
                 or give the case smaller inputs"
            ));
        }
        match self.phase {
            Phase::Halted(_) => return Move::Engine(Advance::Ended),
            _ if self.has_signal_to_queue() => return self.send_signal(),
            Phase::New => {
                self.phase = Phase::Running;
                self.apply(Event::Started);
            }
            Phase::Running => {}
        }
        match self.run.poll() {
            Poll::Trace(trace) => return Move::Engine(Advance::Trace(self.note(trace))),
            Poll::Effect(Effect::StartTask(request)) => return self.answer(request),
            Poll::Effect(Effect::SetTimer(timer)) => self.timers.set(timer),
            Poll::Effect(Effect::CancelTimer(address)) => self.timers.cancel(&address),
            Poll::Effect(Effect::CancelTask(_) | Effect::GateOpened(_) | Effect::Finished) => {}
            Poll::Yield => self.apply(Event::Continue),
            Poll::Idle if self.run.has_ended() => return Move::Engine(Advance::Ended),
            Poll::Idle => return self.pass_time(),
        }
        Move::Engine(Advance::Working)
    }

    fn now(&self) -> Timestamp {
        start_time().saturating_add(self.elapsed)
    }

    fn apply(&mut self, event: Event) {
        // A rejected event is one that the run no longer waits for.
        let _stale = self.run.apply(self.now(), event);
    }

    fn note(&mut self, trace: Trace) -> Trace {
        match trace.kind {
            TraceKind::Entering | TraceKind::Skipped => self.moves += 1,
            TraceKind::Undone(None) => {
                Arc::make_mut(&mut self.compensated).insert(self.workflow.plan[trace.step].id().to_owned());
            }
            _ => {}
        }
        trace
    }

    fn answer(&mut self, request: TaskRequest) -> Move {
        self.moves += 1;
        let (stub, result) = self.stubs.answer(&self.case, &self.workflow, &self.run, &request);
        let TaskRequest { address, attempt, .. } = request;
        let error = result.as_ref().err().cloned();
        self.apply(Event::TaskFinished { address: address.clone(), attempt, took: Duration::ZERO, result });
        Move::Answered { address, attempt, stub, error }
    }

    /// Whether the next signal is due and has no open gate. It then joins the queue before the run moves, so that
    /// a gate with no time to wait finds it.
    fn has_signal_to_queue(&self) -> bool {
        self.unsent.last().is_some_and(|(at, signal)| {
            *at <= self.elapsed
                && self.run.pending_waits(Disclosure::Revealed).iter().all(|gate| gate.signal_name != signal.name)
        })
    }

    /// Moves the clock to the next signal or timer. A signal wins a tie.
    fn pass_time(&mut self) -> Move {
        let timer = self.timers.next_due().map(|due| due.since(start_time()));
        match (self.unsent.last(), timer) {
            (Some((at, _)), timer) if timer.is_none_or(|timer| *at <= timer) => {
                return self.send_signal();
            }
            (_, Some(timer)) => {
                self.elapsed = self.elapsed.max(timer);
                if let Some(address) = self.timers.pop_due(self.now()) {
                    self.apply(Event::TimerFired(address));
                }
            }
            (_, None) => self.halt(self.deadlock()),
        }
        Move::Engine(Advance::Working)
    }

    fn send_signal(&mut self) -> Move {
        let Some((at, signal)) = self.unsent.pop() else { return Move::Engine(Advance::Working) };
        self.elapsed = self.elapsed.max(at);
        let identity = signal.sender.as_ref().or(self.case.script.sender.as_ref());
        let sender = Sender::local(identity.map(|identity| (**identity).clone()).unwrap_or_default());
        let delivery = Delivery { name: signal.name.clone(), payload: signal.payload.clone(), sender };
        let rejection = self.run.apply(self.now(), Event::Signal(delivery)).err();
        if let Some(refusal @ (Rejection::Denied { .. } | Rejection::TooMuch { .. })) = &rejection {
            Arc::make_mut(&mut self.refusals).push(signal.place.finding("signals", refusal.to_string()));
        }
        Move::Sent { signal, rejection }
    }

    fn halt(&mut self, reason: String) {
        self.phase = Phase::Halted(reason.into());
    }

    fn deadlock(&self) -> String {
        const MAX_NAMED: usize = 5;
        let mut text = String::from("the case can never finish: ");
        for gate in self.run.pending_waits(Disclosure::Revealed).iter().take(MAX_NAMED) {
            let _infallible =
                write!(text, "step {:?} waits for signal {:?} with no timeout; ", gate.address, gate.signal_name);
        }
        for refusal in self.refusals.iter().take(MAX_NAMED) {
            let _infallible = write!(text, "{}; ", refusal.message);
        }
        text + "script a signal that it accepts under `signals`, or give the wait a `timeout`"
    }
}
