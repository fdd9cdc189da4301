//! The results that a resumed run keeps from earlier runs, and the notes from which a replay collects them.
//!
//! A resumed run begins again at its first step. At each task or wait it looks up the earlier result by address, and
//! uses that in place of doing the work. A workflow's path depends only on those results, so the run reaches the step
//! where it stopped without repeating any side effect.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use flowstate_cel::{Map, Timestamp};

use super::Stepper;
use super::failure::Failure;
use super::kinds::Begun;
use super::state::{ActiveId, Call, Outcome, Phase, Wait};
use crate::plan::Work;
use crate::{Address, Delivery, ErrorKind, Plan, SideEffect, StepIndex, TaskError, TaskRequest, TraceKind};

/// What became of one task or wait.
#[derive(Clone, Debug)]
pub(crate) enum Kept {
    /// Its last attempt succeeded, or failed and was tolerated.
    Task(Result<Map, TaskError>),
    /// It ended, and had taken these signals.
    Wait(Outcome, Vec<Delivery>),
    /// A quorum had taken these signals, and was undecided.
    Voting(Vec<Delivery>),
    /// It was asleep until this moment.
    Asleep(Timestamp),
}

pub(crate) type Keeping = BTreeMap<Address, Kept>;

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

/// A task that is to be tried again, and may have had its effect already.
#[derive(Clone, Debug, PartialEq)]
pub struct UnknownOutcome {
    /// Its last attempt.
    pub request: TaskRequest,
    /// Whether the task itself reported that it may have had its effect. If not, this matters only for a task that is
    /// unsafe to repeat.
    pub is_reported: bool,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Notes {
    pub(crate) kept: Keeping,
    /// The tasks and waits whose failure nothing tolerates, which a resumed run does again.
    pub(crate) fatal: BTreeSet<Address>,
    pub(crate) unknown_outcomes: BTreeMap<Address, UnknownOutcome>,
    pub(crate) attempts: Vec<Attempt>,
    /// Each signal that a gate took, in the order of their taking.
    pub(crate) answers: Vec<(Address, Delivery)>,
    /// The same, for each gate that is still open.
    pub(crate) taken: BTreeMap<Address, Vec<Delivery>>,
    /// The signals that were still queued at the end.
    pub(crate) unread: Vec<Delivery>,
}

impl Stepper<'_> {
    /// Takes what is kept for the step that is about to begin.
    pub(super) fn recall(&mut self, id: ActiveId) -> Option<(Address, Kept)> {
        let address = (!self.kept.is_empty()).then(|| self.state.address_of(self.plan, id))?;
        self.kept.contains_key(&address).then(|| Arc::make_mut(self.kept).remove_entry(&address))?
    }

    /// Begins a step by using its `kept` result in place of doing the work.
    pub(super) fn begin_kept(&mut self, id: ActiveId, address: Address, kept: Kept) -> Begun {
        let plan = self.plan;
        let step = self.state.actives[id].step;
        match (kept, &plan[step].work) {
            (Kept::Task(result), Work::Task(task)) => {
                if let Some(notes) = self.notes {
                    let address = address.clone();
                    let task = task.call.name.clone();
                    let result = result.clone();
                    notes.attempts.push(Attempt { address, step, task, result });
                }
                self.end_task(id, &address, task, result.map_err(|error| Failure::task(&task.call.name, error)));
                Ok(None)
            }
            (Kept::Wait(outcome, deliveries), Work::Sleep(_) | Work::WaitUntil(_) | Work::Gate(_)) => {
                deliveries.iter().for_each(|delivery| self.answered(id, delivery));
                self.finish(id, outcome);
                Ok(None)
            }
            (Kept::Voting(cast), Work::Gate(gate)) => self.begin_gate(id, gate, cast),
            (Kept::Asleep(deadline), Work::Sleep(_) | Work::WaitUntil(_)) => self.sleep_until(id, deadline),
            _ => Err(Failure::internal("the result that was kept for this step is of another kind of step")),
        }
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

    /// Notes how an attempt ended, before the engine decides whether there is another.
    pub(super) fn note_attempt(&mut self, address: &Address, call: &Call, result: &Result<Map, TaskError>) {
        let Some(notes) = self.notes else { return };
        if result.as_ref().is_err_and(|error| error.is_deferred) {
            return;
        }
        let request = call.request(self.plan, address);
        let address = address.clone();
        let task = request.task.clone();
        notes.attempts.push(Attempt { address, step: call.step, task, result: result.clone() });
        let Err(error) = result else {
            notes.unknown_outcomes.remove(&request.address);
            return;
        };
        let is_retried_on_resume =
            matches!(self.state.phase, Phase::Stopping(_)) || !is_tolerated(self.plan, call.step, &error.kind);
        if is_retried_on_resume && error.side_effect != SideEffect::NotApplied {
            let is_reported = error.kind == ErrorKind::UpstreamUnknown;
            notes.unknown_outcomes.insert(request.address.clone(), UnknownOutcome { request, is_reported });
        }
    }

    /// Notes the result of a step's last attempt.
    pub(super) fn note_task(&mut self, address: &Address, step: StepIndex, result: &Result<Map, TaskError>) {
        let Some(notes) = self.notes else { return };
        match result {
            Err(error) if !is_tolerated(self.plan, step, &error.kind) => drop(notes.fatal.insert(address.clone())),
            _ => drop(notes.kept.insert(address.clone(), Kept::Task(result.clone()))),
        }
    }

    /// Notes the outcome of the step `id`, if it is a wait.
    pub(super) fn note_wait(&mut self, id: ActiveId, outcome: &Outcome) {
        let Some(notes) = self.notes else { return };
        let step = self.state.actives[id].step;
        if !matches!(self.plan[step].work, Work::Sleep(_) | Work::WaitUntil(_) | Work::Gate(_)) {
            return;
        }
        let address = self.state.address_of(self.plan, id);
        let taken = notes.taken.remove(&address).unwrap_or_default();
        if outcome.failure.as_ref().is_some_and(|failure| !is_tolerated(self.plan, step, &failure.kind)) {
            notes.fatal.insert(address);
        } else {
            notes.kept.insert(address, Kept::Wait(outcome.clone(), taken));
        }
    }

    /// Notes when each sleep was to end, and the votes of each quorum.
    /// A gate's deadline is not kept, as nobody can answer a run that has stopped.
    pub(super) fn note_sleeps(&mut self) {
        let Some(notes) = self.notes else { return };
        for (address, Wait { owner, deadline, .. }) in &self.state.waits {
            notes.kept.extend(notes.taken.remove(address).map(|cast| (address.clone(), Kept::Voting(cast))));
            let is_gate = matches!(self.plan[self.state.actives[*owner].step].work, Work::Gate(_));
            notes.kept.extend(deadline.filter(|_| !is_gate).map(|due| (address.clone(), Kept::Asleep(due))));
        }
    }
}

/// Whether `step`, or one that holds it, lets the run go on after a failure of this kind.
fn is_tolerated(plan: &Plan, step: StepIndex, kind: &ErrorKind) -> bool {
    std::iter::successors(Some(step), |&step| plan.parent(step)).any(|step| plan[step].tolerates.covers(kind))
}
