//! The results that a resumed run keeps from earlier runs.
//!
//! A resumed run begins again at its first step. At each task or wait it looks up the earlier result by address, and
//! uses that in place of doing the work, if the step's inputs are what they were. If they are not, a task that had no
//! effect runs again, and any other stops the run.

use std::collections::BTreeMap;
use std::sync::Arc;

use flowstate_cel::{Map, Scope, Timestamp};

use super::Stepper;
use super::failure::Failure;
use super::kinds::Begun;
use super::notes::{Met, is_tolerated};
use super::state::{ActiveId, Outcome};
use crate::plan::{Gate, Task, Work};
use crate::snapshot::{Digested, InputDigest};
use crate::{Address, Delivery, ErrorKind, TaskError};

/// What became of one task or wait.
#[derive(Clone, Debug)]
pub(crate) enum Kept {
    /// Its last attempt succeeded, or failed and was tolerated.
    Task(Result<Map, TaskError>),
    /// It ended in this way, and had taken these signals.
    Wait(Outcome, Vec<Delivery>),
    /// A gate closed at this moment, with these signals. Its outputs are computed again.
    Closed(Timestamp, Vec<Delivery>),
    /// A quorum had taken these signals, and was undecided.
    Voting(Vec<Delivery>),
    /// It was asleep until this moment.
    Asleep(Timestamp),
}

/// What a task was given, or a gate asked, when it last began.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Basis {
    /// A task's name and evaluated inputs, or a gate's question.
    pub(crate) sent: InputDigest,
    /// How a task's response is made into the step's outputs.
    pub(crate) reading: InputDigest,
    /// Whether it changed something outside, or may have.
    pub(crate) had_effect: bool,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Keeping {
    pub(crate) results: BTreeMap<Address, Kept>,
    /// A step that failed has one too. A result that has none is used as it is.
    pub(crate) bases: BTreeMap<Address, Basis>,
    /// The effects that an edit may have moved to another address, by what was sent.
    pub(crate) strays: BTreeMap<InputDigest, Vec<Address>>,
    /// The gates whose latest answer was no.
    pub(crate) rejected: Vec<Address>,
}

impl Keeping {
    pub(crate) fn forget(&mut self, address: &Address) -> Option<Kept> {
        self.bases.remove(address);
        self.results.remove(address)
    }

    /// The step whose effect would be repeated by beginning the task at `address`, which sends `sent`.
    pub(crate) fn repeated_by<'a>(&'a self, address: &'a Address, sent: InputDigest) -> Option<&'a Address> {
        match self.bases.get(address) {
            Some(own) if own.had_effect => Some(address),
            Some(own) if own.sent == sent => None,
            _ => self
                .strays
                .get(&sent)?
                .iter()
                .rfind(|stray| self.bases.get(stray).is_some_and(|basis| basis.had_effect)),
        }
    }
}

impl Stepper<'_> {
    /// Begins a step with what is kept for it. Gives nothing if the step must do its work.
    pub(super) fn recall(&mut self, id: ActiveId) -> Option<Begun> {
        if self.kept.results.is_empty() && self.kept.bases.is_empty() && self.notes.is_none() {
            return None;
        }
        let plan = self.plan;
        let address = || self.state.address_of(plan, id);
        match &plan[self.state.actives[id].step].work {
            Work::Task(task) => self.recall_task(id, address(), task),
            Work::Gate(gate) => self.recall_gate(id, address(), gate),
            Work::Sleep(_) | Work::WaitUntil(_) => self.recall_sleep(id, &address()),
            _ => None,
        }
    }

    fn recall_task(&mut self, id: ActiveId, address: Address, task: &Task) -> Option<Begun> {
        let step = self.state.actives[id].step;
        let basis = self.kept.bases.get(&address).copied();
        let has_result = self.kept.results.contains_key(&address);
        if basis.is_none() && !has_result && self.kept.strays.is_empty() && !self.is_surveying() {
            return None;
        }
        let call = |stepper: &Self| stepper.first_call(id, task);
        let call = match if basis.is_some() { call(self) } else { self.unmetered(call) } {
            Ok(call) => call,
            Err(failure) => return Some(Err(failure)),
        };
        let request = call.request(self.plan, &address);
        let sent = request.sent_digest();
        let is_same = basis.is_none_or(|basis| basis.sent == sent && basis.reading == request.reading_digest());
        let result = match self.kept.results.get(&address) {
            Some(Kept::Task(Err(error))) if basis.is_some() && !is_tolerated(self.plan, step, &error.kind) => None,
            Some(Kept::Task(result)) if is_same => Some(result.clone()),
            _ => None,
        };
        if let Some(result) = result {
            self.take_kept(&address);
            self.meet(id, &address, Met::Kept);
            self.note_task(&address, step, &result);
            self.note_attempt(&address, &call, &result);
            self.end_task(id, &address, task, result.map_err(|error| Failure::task(&task.call.name, error)));
            return Some(Ok(None));
        }
        if self.is_surveying() {
            let scope = request.scope.clone();
            let mut digested = Digested::from(request);
            if basis.is_some_and(|basis| basis.had_effect) {
                // Its expressions may yet be given the recorded response.
                digested.request.scope = scope;
            }
            let guess = self.meet(id, &address, Met::Task(digested.into()));
            self.end_task(id, &address, task, Ok(guess));
            return Some(Ok(None));
        }
        if let Some(earlier) = self.kept.repeated_by(&address, sent) {
            let cause = format!(
                "it would repeat the effect of `{earlier}`, so the run is held with nothing undone; resume it with \
                 that step's inputs as they were, or name that step in `rerun`"
            );
            return Some(Err(Failure { kind: ErrorKind::WOULD_REPEAT.into(), ..Failure::internal(cause) }));
        }
        self.take_kept(&address);
        None
    }

    fn recall_gate(&mut self, id: ActiveId, address: Address, gate: &Gate) -> Option<Begun> {
        let asked = self.unmetered(|stepper| stepper.question_digest(id, gate));
        let is_same = self.kept.bases.get(&address).is_none_or(|basis| basis.sent == asked);
        let kept = self.take_kept(&address).filter(|_| is_same);
        if let Some(notes) = self.notes {
            notes.kept.bases.insert(address.clone(), Basis { sent: asked, ..Basis::default() });
        }
        let outcome = match kept.clone() {
            Some(Kept::Closed(at, deliveries)) => self.close_again(id, gate, at, deliveries).into(),
            Some(Kept::Wait(outcome, deliveries)) => {
                deliveries.iter().for_each(|delivery| self.answered(id, delivery));
                outcome
            }
            kept if self.is_surveying() => {
                let met = if kept.is_some() { Met::Voting } else { Met::Gate };
                return Some(Ok(Some(self.meet(id, &address, met))));
            }
            Some(Kept::Voting(cast)) => return Some(self.begin_gate(id, gate, cast)),
            _ => return None,
        };
        self.meet(id, &address, Met::Kept);
        self.finish(id, outcome);
        // The notes must have the moment at which it really closed.
        if let Some((noted, kept)) = self.notes.as_mut().and_then(|it| it.kept.results.get_mut(&address)).zip(kept) {
            *noted = kept;
        }
        Some(Ok(None))
    }

    fn recall_sleep(&mut self, id: ActiveId, address: &Address) -> Option<Begun> {
        match self.take_kept(address) {
            Some(Kept::Wait(outcome, _)) => {
                self.finish(id, outcome);
                Some(Ok(None))
            }
            _ if self.is_surveying() => Some(self.sleep_until(id, self.state.now)),
            Some(Kept::Asleep(deadline)) => Some(self.sleep_until(id, deadline)),
            _ => None,
        }
    }

    fn take_kept(&mut self, address: &Address) -> Option<Kept> {
        if let Some(notes) = self.notes {
            notes.kept.forget(address);
        }
        let is_kept = self.kept.results.contains_key(address) || self.kept.bases.contains_key(address);
        is_kept.then(|| Arc::make_mut(self.kept).forget(address))?
    }

    /// What a gate asks, and of whom. The time is left out, since it always differs.
    fn question_digest(&self, id: ActiveId, gate: &Gate) -> InputDigest {
        let now = [("now", Timestamp::UNIX_EPOCH.into())];
        let scope = self.scope(id).with(&now);
        let mut parts = Vec::from_iter(gate.prompt.as_ref().and_then(|prompt| self.evaluate(prompt, &scope).ok()));
        if let Some(quorum) = gate.quorum() {
            parts.extend(quorum.exclude.iter().filter_map(|who| self.evaluate(who, &scope).ok()));
        }
        // A callee's policy may name its approvers by its inputs.
        let step = &self.plan[self.state.actives[id].step];
        if step.in_callee() && self.plan[step.workflow].policies.contains_key(&gate.signal) {
            parts.extend(scope.get("inputs"));
        }
        InputDigest::of(&parts)
    }

    /// Does `work` at no cost to the run, which must yield at the same points with or without notes.
    fn unmetered<T>(&self, work: impl FnOnce(&Self) -> T) -> T {
        let cost = self.cost.get();
        let uncharged = self.uncharged.get();
        let done = work(self);
        self.cost.set(cost);
        self.uncharged.set(uncharged);
        done
    }
}
