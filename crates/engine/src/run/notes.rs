//! What a replay notes of a run as it goes, for the debugger, an export and a resume.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use flowstate_cel::Map;

use super::Stepper;
use super::kept::{Keeping, Kept};
use super::state::{ActiveId, Call, Compensation, Outcome, Phase, Wait};
use crate::plan::Work;
use crate::snapshot::Digested;
use crate::{Address, Delivery, ErrorKind, Plan, SideEffect, StepIndex, TaskError, TraceKind};

/// One recorded attempt of a task or a compensation.
#[derive(Clone, Debug, PartialEq)]
pub struct Attempt {
    /// The occurrence.
    pub address: Address,
    /// The step.
    pub step: StepIndex,
    /// The task's name.
    pub task: Arc<str>,
    /// The outputs, or why it failed.
    pub result: Result<Map, TaskError>,
}

/// How it is known that a task which is to be tried again may have had its effect.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum UnknownOutcome {
    /// The task said so.
    Reported,
    /// It was cut short, or its response could not be used. That matters only if it is unsafe to repeat.
    Inferred,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Notes {
    pub(crate) kept: Keeping,
    /// The latest request of each task step.
    pub(crate) requests: BTreeMap<Address, Digested>,
    /// The tasks and waits whose failure nothing tolerates, which a resumed run does again.
    pub(crate) fatal: BTreeSet<Address>,
    /// The answers of the gates among those that failed in an expression.
    pub(crate) unusable_answers: BTreeMap<Address, Kept>,
    pub(crate) unknown_outcomes: BTreeMap<Address, UnknownOutcome>,
    pub(crate) attempts: Vec<Attempt>,
    /// Each signal that a gate took, in the order of their taking.
    pub(crate) answers: Vec<(Address, Delivery)>,
    /// The same, for each gate that is still open.
    pub(crate) taken: BTreeMap<Address, Vec<Delivery>>,
    /// The signals that were still queued at the end.
    pub(crate) unread: Vec<Delivery>,
    /// The compensations that were still owed at the end.
    pub(crate) undo: BTreeMap<Vec<u32>, Compensation>,
    pub(crate) survey: Option<Sightings>,
}

/// What a run comes to when it starts no work, and goes on with a guess at each result that is not kept.
#[derive(Clone, Debug, Default)]
pub(crate) struct Sightings {
    /// What each task gave before. Any other step is taken to give nothing.
    pub(crate) guesses: BTreeMap<Address, Map>,
    pub(crate) met: Vec<(Address, StepIndex, Met)>,
}

/// A task or a gate in a survey.
#[derive(Clone, Debug)]
pub(crate) enum Met {
    Kept,
    /// The task would run.
    Task(Box<Digested>),
    /// The gate would open.
    Gate,
    /// It would open with the votes that it had.
    Voting,
}

impl Stepper<'_> {
    pub(super) fn is_surveying(&self) -> bool {
        self.notes.as_ref().is_some_and(|notes| notes.survey.is_some())
    }

    /// Notes a step in a survey, and gives the guess at its outputs.
    pub(super) fn meet(&mut self, id: ActiveId, address: &Address, met: Met) -> Map {
        let Some(survey) = self.notes.as_mut().and_then(|notes| notes.survey.as_mut()) else { return Map::default() };
        survey.met.push((address.clone(), self.state.actives[id].step, met));
        survey.guesses.get(address).cloned().unwrap_or_default()
    }

    /// Records, in the trace and the notes, that the gate `id` took `delivery`.
    pub(super) fn answered(&mut self, id: ActiveId, delivery: &Delivery) {
        self.trace_step(id, || TraceKind::Answered(delivery.payload.clone()));
        if let Some(notes) = self.notes {
            let address = self.state.address_of(self.plan, id);
            notes.taken.entry(address.clone()).or_default().push(delivery.clone());
            notes.answers.push((address, delivery.clone()));
        }
    }

    /// Notes whether the question of the gate `id` was answered with no.
    pub(super) fn note_answer(&mut self, id: ActiveId, is_rejection: bool) {
        let Some(notes) = self.notes else { return };
        let address = self.state.address_of(self.plan, id);
        notes.kept.rejected.retain(|gate| *gate != address);
        notes.kept.rejected.extend(is_rejection.then_some(address));
    }

    /// Notes how an attempt ended, before the engine decides whether there is another.
    pub(super) fn note_attempt(&mut self, address: &Address, call: &Call, result: &Result<Map, TaskError>) {
        let Some(notes) = self.notes else { return };
        if result.as_ref().is_err_and(|error| error.is_deferred) {
            return;
        }
        let request = call.request(self.plan, address);
        let task = request.task.clone();
        notes.attempts.push(Attempt { address: address.clone(), step: call.step, task, result: result.clone() });
        if call.owner.is_none() {
            return;
        }
        notes.requests.insert(address.clone(), request.into());
        let Err(error) = result else {
            notes.unknown_outcomes.remove(address);
            return;
        };
        let is_retried_on_resume =
            matches!(self.state.phase, Phase::Stopping(_)) || !is_tolerated(self.plan, call.step, &error.kind);
        if is_retried_on_resume && error.side_effect != SideEffect::NotApplied {
            let is_reported = error.kind == ErrorKind::UpstreamUnknown;
            let outcome = if is_reported { UnknownOutcome::Reported } else { UnknownOutcome::Inferred };
            notes.unknown_outcomes.insert(address.clone(), outcome);
        }
    }

    /// Notes the attempts that a terminate leaves in flight.
    pub(super) fn note_abandoned(&mut self) {
        let Some(notes) = self.notes else { return };
        for (address, call) in self.state.calls.iter().filter(|(_, call)| call.owner.is_some()) {
            notes.requests.insert(address.clone(), call.request(self.plan, address).into());
            notes.unknown_outcomes.entry(address.clone()).or_insert(UnknownOutcome::Inferred);
        }
    }

    /// Notes the result of a step's last attempt.
    pub(super) fn note_task(&mut self, address: &Address, step: StepIndex, result: &Result<Map, TaskError>) {
        let Some(notes) = self.notes else { return };
        match result {
            Err(error) if !is_tolerated(self.plan, step, &error.kind) => drop(notes.fatal.insert(address.clone())),
            _ => drop(notes.kept.results.insert(address.clone(), Kept::Task(result.clone()))),
        }
    }

    /// Notes the outcome of the step `id`, if it is a wait.
    pub(super) fn note_wait(&mut self, id: ActiveId, outcome: &Outcome) {
        let Some(notes) = self.notes else { return };
        let step = self.state.actives[id].step;
        let work = &self.plan[step].work;
        if !matches!(work, Work::Sleep(_) | Work::WaitUntil(_) | Work::Gate(_)) {
            return;
        }
        let address = self.state.address_of(self.plan, id);
        let taken = notes.taken.remove(&address).unwrap_or_default();
        let is_answered = !taken.is_empty();
        // A gate that failed with no answer may never have opened, so it cannot be closed again.
        let kept = match work {
            Work::Gate(_) if is_answered || outcome.failure.is_none() => Kept::Closed(self.state.now, taken),
            _ => Kept::Wait(outcome.clone(), taken),
        };
        match &outcome.failure {
            Some(failure) if !is_tolerated(self.plan, step, &failure.kind) => {
                if is_answered && failure.kind == ErrorKind::Expression {
                    notes.unusable_answers.insert(address.clone(), kept);
                }
                notes.fatal.insert(address);
            }
            _ => drop(notes.kept.results.insert(address, kept)),
        }
    }

    /// Notes when each sleep was to end, and the votes of each quorum.
    /// A gate's deadline is not kept, as nobody can answer a run that has stopped.
    pub(super) fn note_sleeps(&mut self) {
        let Some(notes) = self.notes else { return };
        for (address, Wait { owner, deadline, .. }) in self.state.waits.iter() {
            let results = &mut notes.kept.results;
            results.extend(notes.taken.remove(address).map(|cast| (address.clone(), Kept::Voting(cast))));
            let is_gate = matches!(self.plan[self.state.actives[*owner].step].work, Work::Gate(_));
            results.extend(deadline.filter(|_| !is_gate).map(|due| (address.clone(), Kept::Asleep(due))));
        }
    }
}

/// Whether `step`, or one that holds it, lets the run go on after a failure of this kind.
pub(super) fn is_tolerated(plan: &Plan, step: StepIndex, kind: &ErrorKind) -> bool {
    plan.and_ancestors(step).any(|step| plan[step].tolerates.covers(kind))
}
