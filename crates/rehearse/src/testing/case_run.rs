//! One run of a case: the engine, its stubs, its scripted signals and the virtual clock.

use std::fmt::Write;
use std::sync::Arc;
use std::time::Duration;

use flowstate_api::pb;
use flowstate_cel::{Map, Value};
use flowstate_engine::{
    Address, Disclosure, ErrorKind, Redactor, Rejection, Run, Status, TaskError, TaskRequest, Trace, TraceKind,
};

use super::activity::Activity;
use super::answer::Stubs;
use super::call_stubs;
use super::case::Case;
use super::clock::{Clocked, Tick};
use super::faults::{Draw, Injector};
use super::judge::{self, Ending};
use super::script::{Fault, Signal, Stub, ids};
use super::secrecy::message;
use super::workflow::Compiled;

/// The most steps and attempts, together, that one case may make.
pub(crate) const MAX_MOVES: u64 = 1_000_000;

/// A case under way. It is deterministic, and a clone goes on from the same point by itself.
#[derive(Clone)]
pub struct CaseRun {
    case: Case,
    workflow: Arc<Compiled>,
    clocked: Clocked,
    stubs: Stubs,
    /// A warning for each signal that the run refused.
    refusals: Arc<Vec<pb::Diagnostic>>,
    activity: Arc<Activity>,
    pub(super) faults: Injector,
    is_stuck: bool,
    moves: u64,
    /// Why the run can go no further, if it cannot.
    halted: Option<Arc<str>>,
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

/// Like [`Advance`], but it also reports what the test driver itself did.
pub(super) enum Move {
    Engine(Advance),
    Answered {
        address: Address,
        attempt: u32,
        stub: Option<Arc<Stub>>,
        fault: Option<Arc<Fault>>,
        error: Option<TaskError>,
    },
    Sent {
        signal: Arc<Signal>,
        rejection: Option<Rejection>,
    },
}

impl CaseRun {
    pub(super) fn new(case: Case, workflow: Arc<Compiled>, run: Run, draw: Draw) -> Self {
        let mut faults = Injector::new(&case.script.faults, draw);
        let mut activity = Activity::default();
        let signals = faults.disturb(&case.script.signals, &mut activity);
        Self {
            stubs: Stubs::new(&case.script),
            clocked: Clocked::new(run, &signals, case.script.sender.clone(), case.started_at()),
            faults,
            is_stuck: false,
            case,
            workflow,
            refusals: Arc::default(),
            activity: activity.into(),
            moves: 0,
            halted: None,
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
        &self.clocked.run
    }

    /// How far the virtual clock has moved.
    pub fn elapsed(&self) -> Duration {
        self.clocked.elapsed
    }

    /// Withholds the case's secrets and the run's sensitive inputs and outputs so far, as `[redacted]`.
    pub(crate) fn redactor(&self) -> Redactor {
        let inputs = self.clocked.run.sensitive_inputs().iter().map(|(_, value)| value);
        let outputs =
            self.clocked.run.outputs().into_iter().flat_map(|outputs| self.workflow.sensitive_outputs(outputs));
        self.case.redactor(inputs.chain(outputs))
    }

    /// The case's result. Before the run has ended there is no verdict, and so never a pass.
    pub fn judge(&self) -> pb::TestCase {
        let redactor = self.redactor();
        let mut warnings = self.refusals.to_vec();
        warnings.extend(self.stubs.misfits());
        let may_park =
            self.case.script.expect.response.as_ref().is_some_and(|response| response.value.status == "running");
        if !(self.clocked.run.has_ended() || self.is_stuck && may_park) {
            let reason = self.halted.as_deref().unwrap_or("the run was abandoned before its end");
            let unjudged = self.case.verdict(&self.workflow, &redactor, Vec::new(), warnings);
            return pb::TestCase { passed: false, error: message(&redactor, reason), ..unjudged };
        }
        if self.clocked.run.status() == Status::Completed {
            warnings.extend(self.stubs.unused(&self.case.script));
            warnings.extend(self.clocked.reserved().map(|(gate, signal)| {
                signal.place.finding("signals", format!("no gate opened at {gate}; correct the signal's `gate`"))
            }));
        }
        let mut failures = judge::failures(&self.case, &self.workflow, &self.ending(), &redactor);
        failures.extend(self.faults.unreached());
        self.case.verdict(&self.workflow, &redactor, failures, warnings)
    }

    /// What is wrong with a run that `expect` does not describe, because its faults or its inputs were drawn.
    pub(super) fn violation(&self) -> Option<String> {
        let redactor = self.redactor();
        let ending = self.ending();
        let internal = ending.verdict.filter(|verdict| verdict.kind == Some(ErrorKind::Internal));
        let violation = match (&self.halted, internal) {
            (Some(reason), _) => reason.to_string(),
            (_, Some(verdict)) => format!("the run failed as Internal: {}", verdict.message),
            _ => judge::broken_invariants(&self.case, &self.workflow, &ending, &redactor).into_iter().next()?.message,
        };
        Some(message(&redactor, &violation))
    }

    /// Whether it ended, with a stub for every call.
    pub(super) fn was_fully_scripted(&self) -> bool {
        self.halted.is_none() && !self.stubs.has_missed
    }

    /// What `expect.check` sees; if `redacted`, with `vars` and `run.error` already redacted.
    pub(crate) fn check_scope(&self, redacted: bool) -> Map {
        if !redacted {
            return self.case.check_scope(&self.ending());
        }
        let redactor = self.redactor();
        let ending = self.ending();
        let error = ending.error.map(|error| redactor.text(error));
        let mut scope = self.case.check_scope(&Ending { error: error.as_deref(), ..ending });
        let vars = self.case.vars.values.iter().map(|(name, value)| (name.clone(), redactor.value(value)));
        scope.insert("vars", Value::Map(vars.collect()));
        scope
    }

    fn ending(&self) -> Ending<'_> {
        Ending {
            error: self.clocked.run.verdict().map(|verdict| verdict.message.as_str()),
            verdict: self.clocked.run.verdict(),
            record: self.clocked.run.transcript(),
            inputs: self.clocked.run.inputs().clone(),
            outputs: self.clocked.run.outputs().cloned().unwrap_or_default(),
            activity: self.activity.clone(),
            is_parked: self.is_stuck,
        }
    }

    pub(super) fn workflow(&self) -> &Compiled {
        &self.workflow
    }

    /// Lets another piece of concurrent work go next.
    pub(super) fn prefer(&mut self, index: usize) {
        self.clocked.run.prefer(index);
    }

    pub(super) fn next_move(&mut self) -> Move {
        if self.moves > MAX_MOVES && self.halted.is_none() {
            self.halt(format!(
                "the run was stopped after {MAX_MOVES} steps and attempts; look for a loop or a retry that does not end, \
                 or give the case smaller inputs"
            ));
        }
        if self.halted.is_some() {
            return Move::Engine(Advance::Ended);
        }
        match self.clocked.tick() {
            Tick::Trace(trace) => return Move::Engine(Advance::Trace(self.note(trace))),
            Tick::Task(request) => return self.answer(request),
            Tick::Sent { signal, rejection } => return self.sent(signal, rejection),
            Tick::Ended => return Move::Engine(Advance::Ended),
            Tick::Stuck => {
                self.is_stuck = true;
                self.halt(self.deadlock());
            }
            Tick::Working => {}
        }
        Move::Engine(Advance::Working)
    }

    fn note(&mut self, trace: Trace) -> Trace {
        match &trace.kind {
            TraceKind::Entering | TraceKind::Skipped => self.moves += 1,
            TraceKind::Undone(error) => {
                let activity = Arc::make_mut(&mut self.activity);
                if error.is_none() { &mut activity.compensated } else { &mut activity.uncompensated }
                    .push(self.workflow.plan[trace.step].id().into());
            }
            _ => {}
        }
        trace
    }

    fn answer(&mut self, request: TaskRequest) -> Move {
        self.moves += 1;
        Arc::make_mut(&mut self.activity).note_attempt(&request);
        let fault = self.faults.at_attempt(&request);
        let (stub, result) = match fault.as_ref().and_then(|fault| fault.fails.clone()) {
            Some(error) => (None, Err(error)),
            None => self.ask_stubs(&request),
        };
        let error = result.as_ref().err().cloned();
        self.clocked.answer_after(fault.as_ref().map(|fault| fault.delay).unwrap_or_default(), &request, result);
        Move::Answered { address: request.address, attempt: request.attempt, stub, fault, error }
    }

    fn ask_stubs(&mut self, request: &TaskRequest) -> (Option<Arc<Stub>>, Result<Map, TaskError>) {
        let (stub, mut result) = self.stubs.answer(&self.case, &self.workflow, &self.clocked.run, request);
        match (&stub, &mut result, self.workflow.stubbed_callees.get(&*request.task)) {
            (None, ..) => self.stubs.note_unanswered(&self.case.script, request),
            (Some(stub), Ok(outputs), Some(callee)) => match call_stubs::fit(callee, outputs) {
                Ok(fitted) => *outputs = fitted,
                Err(fault) => self.halt(stub.place.error(format_args!("the stub for {}: {fault}", stub.target))),
            },
            _ => {}
        }
        (stub, result)
    }

    fn sent(&mut self, signal: Arc<Signal>, rejection: Option<Rejection>) -> Move {
        let is_denied = matches!(rejection, Some(Rejection::Denied { .. }));
        if is_denied {
            Arc::make_mut(&mut self.activity).denied.insert(signal.name.clone());
        }
        let is_expected =
            is_denied && ids(&self.case.script.expect.denied_signals).iter().any(|name| name.value == signal.name);
        if let Some(
            refusal @ (Rejection::Denied { .. }
            | Rejection::ApprovedIsNoBool { .. }
            | Rejection::Unfit { .. }
            | Rejection::TooMuch { .. }),
        ) = &rejection
            && !is_expected
        {
            Arc::make_mut(&mut self.refusals).push(signal.place.finding("signals", refusal.to_string()));
        }
        Move::Sent { signal, rejection }
    }

    fn halt(&mut self, reason: String) {
        self.halted = Some(reason.into());
    }

    fn deadlock(&self) -> String {
        const MAX_NAMED: usize = 5;
        let gates = self.clocked.run.pending_waits(Disclosure::Revealed);
        let signal = gates.first().map_or("", |gate| &gate.signal_name);
        let mut text = format!("stuck: the run waits for signal {signal:?} and nothing pending can deliver it; ");
        for gate in gates.iter().take(MAX_NAMED) {
            let _infallible =
                write!(text, "step {:?} waits for signal {:?} with no timeout; ", gate.address, gate.signal_name);
        }
        for refusal in self.refusals.iter().take(MAX_NAMED) {
            let _infallible = write!(text, "{}; ", refusal.message);
        }
        text + "script a signal that it accepts under `signals`, or give the wait a `timeout`"
    }
}
