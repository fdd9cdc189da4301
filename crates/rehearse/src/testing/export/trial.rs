//! Running the fixtures as a test would, with each task answered by its address, to learn the order of the calls.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use flowstate_cel::Map;
use flowstate_engine::{
    Address, Attempt, ErrorKind, Identity, Input, Origin, Plan, Review, Run, Status, TaskError, TaskRequest, TraceKind,
};

use super::fixtures::{Fixtures, Sending};
use crate::testing::MAX_MOVES;
use crate::testing::clock::{Clocked, Tick, start_time};

/// The largest input that a `where` compares. No other is kept.
const MAX_COMPARED_BYTES: u64 = 200;
const UNRECORDED: &str = "the run recorded no result for this call";

/// One call of a task, and its answer.
pub(super) struct Call {
    pub(super) address: Address,
    /// The id of its step, if a stub can target it by `step`. That is not possible inside a callee or for an `undo`.
    pub(super) step: Option<Arc<str>>,
    pub(super) task: Arc<str>,
    pub(super) result: Result<Map, TaskError>,
    pub(super) inputs: BTreeMap<String, Input>,
    /// False if the real run has no result for it.
    pub(super) is_recorded: bool,
}

pub(super) struct Trial {
    pub(super) sending: Sending,
    /// None if the inputs were refused.
    pub(super) run: Option<Run>,
    pub(super) calls: Vec<Call>,
    /// The ids of the steps whose `undo` succeeded.
    pub(super) compensated: BTreeSet<String>,
    /// The payloads that each gate took.
    answers: BTreeMap<Address, Vec<Map>>,
}

impl Trial {
    /// The first way of sending the signals that comes closest to the real run. None if cancelled.
    pub(super) fn best(review: &Review, fixtures: &Fixtures, is_cancelled: &dyn Fn() -> bool) -> Option<Self> {
        let closeness = |trial: &Self| {
            let outputs = trial.run.as_ref().map(Run::outputs);
            (trial.has_same_answers(fixtures), trial.ends_like(review), outputs == Some(review.end().outputs()))
        };
        let mut best = Self::run(review, fixtures, Sending::ByName, is_cancelled)?;
        for sending in [Sending::ToGates, Sending::ToGatesAtOnce] {
            if fixtures.signals.is_empty() || closeness(&best) == (true, true, true) {
                break;
            }
            let other = Self::run(review, fixtures, sending, is_cancelled)?;
            if closeness(&other) > closeness(&best) {
                best = other;
            }
        }
        Some(best)
    }

    fn run(review: &Review, fixtures: &Fixtures, sending: Sending, is_cancelled: &dyn Fn() -> bool) -> Option<Self> {
        let (calls, compensated, answers) = Default::default();
        let mut trial = Self { sending, run: None, calls, compensated, answers };
        let starter = Some(fixtures.starter.clone());
        let trigger = fixtures.trigger.clone();
        let plan = review.end().plan();
        let origin = Origin { starter, trigger, ..Origin::local(Identity::default()) };
        let Ok(run) = Run::new(plan.clone(), &fixtures.inputs, origin) else { return Some(trial) };
        let mut recorded: BTreeMap<_, Vec<_>> = BTreeMap::new();
        fixtures.attempts.iter().for_each(|attempt| recorded.entry(&attempt.address).or_default().push(attempt));
        let mut clocked =
            Clocked::new(run, &fixtures.signals(sending), None, fixtures.started_at.unwrap_or_else(start_time));
        let mut moves = 0;
        while moves <= MAX_MOVES {
            match clocked.tick() {
                _ if is_cancelled() => return None,
                Tick::Task(request) => {
                    moves += 1;
                    // Repeat the last recorded result if needed. A test may retry more often than the real run, because
                    // its attempts take no time.
                    let nth = |all: &Vec<&Attempt>| all[(request.attempt as usize).min(all.len()) - 1].result.clone();
                    let result = recorded.get(&request.address).map(nth);
                    let unrecorded = || Err(TaskError::new(ErrorKind::UpstreamUnknown, UNRECORDED));
                    let is_recorded = result.is_some();
                    let result = result.unwrap_or_else(unrecorded);
                    clocked.answer(&request, result.clone());
                    let TaskRequest { address, task, step, is_undo, in_callee, mut inputs, .. } = request;
                    inputs.retain(
                        |_, it| matches!(it, Input::Value(value) if value.measure().bytes <= MAX_COMPARED_BYTES),
                    );
                    let step = (!is_undo && !in_callee).then_some(step);
                    trial.calls.push(Call { address, step, task, inputs, result, is_recorded });
                }
                Tick::Trace(trace) => match trace.kind {
                    TraceKind::Entering | TraceKind::Skipped => moves += 1,
                    TraceKind::Answered(payload) => trial.answers.entry(trace.address).or_default().push(payload),
                    TraceKind::Undone(None) => drop(trial.compensated.insert(plan[trace.step].id().into())),
                    _ => {}
                },
                Tick::Sent { .. } | Tick::Working => {}
                Tick::Stuck | Tick::Ended => break,
            }
        }
        Some(Self { run: Some(clocked.run), ..trial })
    }

    /// For a trial that took another path than the real run: keeps only the calls that the real run made, and adds
    /// those that the trial missed.
    pub(super) fn keep_to_record(&mut self, plan: &Plan, fixtures: &Fixtures) {
        self.calls.retain(|call| call.is_recorded);
        let made = BTreeSet::from_iter(self.calls.iter().map(|call| call.address.clone()));
        let missed = fixtures.attempts.iter().filter(|attempt| !made.contains(&attempt.address)).cloned();
        self.calls.extend(missed.map(|Attempt { address, step, task, result }| {
            let step = (!address.is_undo() && !plan[step].in_callee()).then(|| plan[step].id().into());
            Call { address, step, task, result, inputs: BTreeMap::new(), is_recorded: true }
        }));
    }

    /// Whether each gate took the signal that it really took, and no other gate took one.
    pub(super) fn has_same_answers(&self, fixtures: &Fixtures) -> bool {
        let mut real = BTreeMap::<_, Vec<_>>::new();
        for signal in &fixtures.signals {
            signal.gate.iter().for_each(|gate| real.entry(gate.clone()).or_default().push(signal.payload.clone()));
        }
        real == self.answers
    }

    /// Whether it completed as the real run did, or failed at the same step.
    pub(super) fn ends_like(&self, review: &Review) -> bool {
        let ending = |run: &Run| match run.verdict().or(run.held()) {
            Some(verdict) => (verdict.status, verdict.address.clone(), verdict.kind.clone()),
            None => (run.status(), None, None),
        };
        self.run.as_ref().is_some_and(|run| run.status() != Status::Running && ending(run) == ending(review.end()))
    }
}
