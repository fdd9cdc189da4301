//! Plays a resumed run ahead of time, with no effect, to learn which results it would use.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use flowstate_cel::Timestamp;

use super::record::Record;
use crate::plan::{Outline, Work};
use crate::replay::MAX_YIELDS;
use crate::run::notes::{Met, Notes, Sightings};
use crate::run::state::Compensation;
use crate::snapshot::Digested;
use crate::{Address, Effect, Event, Poll, Run, StepIndex, TraceKind};

pub(super) struct Survey<'a> {
    outline: &'a Outline<'a>,
    met: BTreeMap<Address, Sighting>,
    /// The steps of any kind that ended or were skipped, and whether that was before the first guess.
    ended: BTreeMap<Address, bool>,
    /// The steps for which a result was guessed.
    guessed: BTreeSet<StepIndex>,
    /// The steps that depend on such a guess.
    unsure: BTreeSet<StepIndex>,
    /// What was registered, by the address of the step that it undoes.
    undo: BTreeMap<Address, Compensation>,
}

pub(super) struct Sighting {
    pub(super) met: Met,
    /// Whether it depends on no guess.
    pub(super) is_certain: bool,
}

impl<'a> Survey<'a> {
    pub(super) fn of(start: &Run, record: &Record, outline: &'a Outline<'a>, now: Timestamp) -> Self {
        let survey = Some(Sightings { guesses: record.outputs(), met: Vec::new() });
        let notes = Some(Box::new(Notes { survey, ..Notes::default() }));
        let mut run = Run { kept: Arc::new(record.kept.clone()), notes, ..start.clone() };
        run.trace();
        // Each address comes with how many tasks and gates had been met by then.
        let mut ended = Vec::new();
        play(&mut run, now, |run, poll| {
            if let Poll::Trace(trace) = poll
                && matches!(
                    trace.kind,
                    TraceKind::Skipped | TraceKind::Completed(_) | TraceKind::Failed { tolerated: true, .. }
                )
            {
                let survey = run.notes.as_ref().and_then(|notes| notes.survey.as_ref());
                ended.push((trace.address, survey.map_or(0, |survey| survey.met.len())));
            }
        });
        let notes = run.notes.take().unwrap_or_default();
        let met = notes.survey.unwrap_or_default().met;
        let first_guess = met.iter().position(|(.., met)| !matches!(met, Met::Kept)).unwrap_or(met.len());
        let guessed = BTreeSet::from_iter(met.iter().filter(|(.., met)| !matches!(met, Met::Kept)).map(|it| it.1));
        let unsure = outline.depending_on(guessed.clone());
        let met = met.into_iter().enumerate().map(|(index, (address, step, met))| {
            (address, Sighting { met, is_certain: index <= first_guess || !unsure.contains(&step) })
        });
        let undo = notes.undo.into_values().chain(run.state.undo.values().cloned());
        Self {
            outline,
            met: met.collect(),
            ended: ended.into_iter().map(|(address, count)| (address, count <= first_guess)).collect(),
            undo: undo.map(|undo| (undo.address.undone(), undo)).collect(),
            guessed,
            unsure,
        }
    }

    pub(super) fn at(&self, address: &Address) -> Option<&Sighting> {
        self.met.get(address)
    }

    /// The requests that the run is sure to make.
    pub(super) fn certain_requests(&self) -> impl Iterator<Item = &Digested> {
        self.met.values().filter_map(|sighting| match &sighting.met {
            Met::Task(request) if sighting.is_certain => Some(&**request),
            _ => None,
        })
    }

    /// Whether the run will certainly not come to `address`.
    pub(super) fn is_gone(&self, address: &Address) -> bool {
        let Some(step) = self.outline.find(address) else { return true };
        let is_sure = |is_before_guess: &bool| *is_before_guess || !self.unsure.contains(&step);
        !self.met.contains_key(address) && address.and_ancestors().any(|it| self.ended.get(&it).is_some_and(is_sure))
    }

    /// False if the run will certainly not use the result at `address`.
    pub(super) fn may_keep(&self, address: &Address) -> bool {
        self.at(address).map_or(!self.is_gone(address), |it| matches!(it.met, Met::Kept) || !it.is_certain)
    }

    /// Whether every occurrence of `step` is certain to be kept or skipped.
    pub(super) fn is_done(&self, step: StepIndex) -> bool {
        let plan = self.outline.plan;
        let repeats = |step: &StepIndex| matches!(plan[*step].work, Work::ForEach(_) | Work::Loop(_));
        let outermost = plan.and_ancestors(step).filter(repeats).last().unwrap_or(step);
        let ended = |step| self.ended.get(&self.outline.get(step).path.as_str().into());
        let is_sure = |is_before_guess: &bool| *is_before_guess || !self.unsure.contains(&step);
        !self.guessed.contains(&step) && plan.and_ancestors(outermost).any(|step| ended(step).is_some_and(is_sure))
    }

    /// The compensation that the kept step at `address` is certain to register.
    pub(super) fn undo_of(&self, address: &Address) -> Option<&Compensation> {
        self.undo.get(address).filter(|_| self.at(address).is_some_and(|sighting| sighting.is_certain))
    }
}

/// The tasks and waits that `start` begins with, or its failure if there are none.
pub(super) fn first_work(start: &Run, now: Timestamp) -> (Vec<Address>, Option<String>) {
    let mut run = start.clone();
    let mut first = Vec::new();
    play(&mut run, now, |_, poll| match poll {
        Poll::Effect(Effect::StartTask(request)) if !request.is_undo => first.push(request.address),
        Poll::Effect(Effect::SetTimer(timer)) => first.push(timer.address),
        Poll::Effect(Effect::GateOpened(address)) => first.push(address),
        _ => {}
    });
    first.dedup();
    (first, run.state.phase.verdict().map(|verdict| run.redactor().text(&verdict.message)))
}

/// Starts `run`, and moves it until it needs something from outside.
fn play(run: &mut Run, now: Timestamp, mut observe: impl FnMut(&Run, Poll)) {
    let events = std::iter::once(Event::Started).chain((0..MAX_YIELDS).map(|_| Event::Continue));
    for event in events {
        let _always_taken = run.apply(now, event);
        loop {
            match run.poll() {
                Poll::Idle => return,
                Poll::Yield => break,
                poll => observe(run, poll),
            }
        }
    }
}
