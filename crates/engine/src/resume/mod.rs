//! The run that goes on from one that stopped, on the same workflow or on a corrected one.
//!
//! 1. `record` gathers what the stopped run can hand on.
//! 2. `survey` plays the new run with those results, and with guesses for the steps that would really run.
//! 3. `effects` finds from that what would be repeated, and `gates` what must be asked again.
//!
//! A guess can be wrong, so the resumed run checks each result again when it comes to the step (`run/kept.rs`).

mod effects;
mod gates;
mod record;
mod start;
mod survey;

use std::collections::BTreeSet;
use std::sync::Arc;

use flowstate_api::Refusal;
use flowstate_cel::{Map, Timestamp, nearest};

use self::record::Record;
use self::survey::Survey;
use crate::plan::Outline;
use crate::{Address, Identity, Plan, Review, Run, Status, TaskRequest, Verdict};

/// What only the tasks can say of their own requests. In these, a digest stands for each input of over 1 KiB.
pub trait TaskFacts {
    /// Whether a success changes anything outside the run.
    fn has_effect(&self, request: &TaskRequest) -> bool;

    /// Whether it may be made again when its outcome is unknown.
    fn is_repeatable(&self, request: &TaskRequest) -> bool;

    /// What `new` makes of the `response` to `old`, if it would send the same and accepts that response.
    fn reread(&self, old: &TaskRequest, new: &TaskRequest, response: &Map) -> Option<Map>;
}

/// How a resumed run is to differ from the one that stopped.
#[derive(Clone, Debug, Default)]
pub struct Changes {
    /// A corrected workflow.
    pub edit: Option<Edit>,
    /// The steps whose results are given up, by id or by address.
    pub rerun: Vec<String>,
    /// Whether a task may be tried again although it may have had its effect.
    pub confirms_unknown_outcomes: bool,
}

/// A corrected workflow.
#[derive(Clone, Debug)]
pub struct Edit {
    /// Its plan.
    pub plan: Arc<Plan>,
    /// Who submits it, and so becomes the run's starter.
    pub by: Identity,
}

/// A run that goes on from one that stopped.
#[derive(Clone, Debug)]
pub struct Resumption {
    /// It has not started. It has the first run's ids, so `run.run_id` stays what earlier steps saw.
    pub run: Run,
    /// Why it must not start.
    pub blockers: Vec<Blocker>,
    /// The tasks and gates whose results it keeps, as far as can be told before it runs.
    pub kept: Vec<Address>,
    /// The tasks and waits that it begins with.
    pub first: Vec<Address>,
    /// The gates that were answered, and open again.
    pub asks_again: Vec<Address>,
    /// Its error, if it fails before any task or wait. It is redacted.
    pub failure: Option<String>,
}

/// Why a step stands in the way of a resume.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Blocker {
    /// What is the matter.
    pub reason: Reason,
    /// The step, as the stopped run knew it.
    pub address: Address,
}

/// What is the matter with a step.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reason {
    /// It failed or was cut short, may have had its effect, and would be tried again.
    UnknownOutcome,
    /// It had an effect, and its result no longer fits it.
    WouldRunAgain,
    /// It had an effect, and a step at another address would send the same.
    Moved,
    /// It registered an `undo`, and it or that `undo` is gone.
    UndoIsGone,
    /// Its `undo` was edited, and the run could fail before it has registered the new one.
    UndoIsOutOfReach,
    /// It is a gate that was rejected, and it was edited, removed or skipped.
    Rejected,
}

/// Why a run cannot be resumed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unresumable {
    /// It has not ended.
    #[error("it is running, perhaps because it has been resumed already; read it to see where it stands")]
    Open,
    /// It has nothing left to do.
    #[error("it has completed")]
    Completed,
    /// It was cancelled, or timed out.
    #[error("it was cancelled, and only a failed or terminated run goes on; start a new run")]
    Canceled,
    /// Some `undo` has begun.
    #[error(
        "compensation has run, so the results that it recorded no longer hold; start a new run (with \
         `on_failure: hold`, a failed run waits to be mended)"
    )]
    Compensated,
    /// Its failure follows from what it recorded.
    #[error(
        "its failure came from the workflow itself and from no task or wait, so it would fail the same way again; \
         resume it with the corrected Flowfile, or name in `rerun` the step whose result was bad"
    )]
    Unmendable,
    /// The changes do not fit it.
    #[error("{0}")]
    Unfit(String),
}

impl Unresumable {
    /// Refuses any status but those of a run that failed or was terminated.
    pub fn check(status: Status) -> Result<(), Self> {
        match status {
            Status::Failed | Status::Terminated => Ok(()),
            Status::Running => Err(Self::Open),
            Status::Completed => Err(Self::Completed),
            Status::Canceled | Status::TimedOut => Err(Self::Canceled),
        }
    }
}

impl From<Refusal> for Unresumable {
    fn from(refusal: Refusal) -> Self {
        Self::Unfit(refusal.0)
    }
}

/// The stopped run's workflow and the resumed run's, which may be the same.
struct Versions<'a> {
    old: Outline<'a>,
    new: Outline<'a>,
}

impl Review {
    /// The steps that had an effect which was not undone, or may have. A new run would repeat those.
    pub fn effects(&self, tasks: &dyn TaskFacts) -> Vec<Address> {
        let undone = self.attempts().iter().filter(|attempt| attempt.address.is_undo() && attempt.result.is_ok());
        let undone = BTreeSet::from_iter(undone.map(|attempt| &attempt.address));
        let bases = Record::of(self, tasks).kept.bases.into_iter();
        bases.filter(|(address, basis)| basis.had_effect && !undone.contains(&address.undo())).map(|it| it.0).collect()
    }

    /// Builds the run that would go on from this one at `now`.
    pub fn resume(&self, changes: &Changes, tasks: &dyn TaskFacts, now: Timestamp) -> Result<Resumption, Unresumable> {
        self.check_resumable(changes)?;
        let mut run = start::state_for(self, changes.edit.as_ref())?;
        let plan = run.plan.clone();
        let versions = Versions { old: Outline::of(self.end().plan()), new: Outline::of(&plan) };
        let mut record = Record::of(self, tasks);
        let given_up = record.named_by(&changes.rerun)?;
        record.give_up(&given_up);
        if changes.edit.is_some() {
            record.distrust_unchecked();
        }
        let mut asks_again = gates::drop_edited(&versions, &mut record);
        asks_again.extend(given_up.iter().filter(|address| gates::is_question(&versions.new, address)).cloned());

        let mut survey = Survey::of(&run, &record, &versions.new, now);
        if record.reread_responses(&survey, tasks) {
            survey = Survey::of(&run, &record, &versions.new, now);
        }
        if changes.confirms_unknown_outcomes {
            record.confirm_unknown_outcomes();
        }
        let mut blockers = effects::repeated(&versions, &mut record, &survey, changes.edit.is_some());
        blockers.extend(effects::carry_undo(&versions, &record, &survey, Arc::make_mut(&mut run.state)));
        blockers.extend(gates::rejected(&versions, &record, &survey));
        blockers.sort();
        blockers.dedup();
        asks_again.extend(gates::drop_outdated(&versions, &mut record, &survey, &given_up));

        let kept = Vec::from_iter(record.results().filter(|address| survey.may_keep(address)).cloned());
        run.kept = Arc::new(record.kept);
        let (first, failure) = survey::first_work(&run, now);
        Ok(Resumption { run, blockers, kept, first, asks_again: Vec::from_iter(asks_again), failure })
    }

    fn check_resumable(&self, changes: &Changes) -> Result<(), Unresumable> {
        let end = self.end();
        if end.held().is_none() {
            Unresumable::check(self.journal().status)?;
        }
        if self.journal().entries.iter().any(|entry| entry.effects.starts_undo) {
            return Err(Unresumable::Compensated);
        }
        let failure = end.verdict().or(end.held()).filter(|verdict| verdict.status == Status::Failed);
        let would_recur = |failure: &Verdict| {
            // The blockers say what such a run needs.
            !failure.is_repeat() && failure.address.as_ref().is_none_or(|at| !self.notes.fatal.contains(at))
        };
        if changes.edit.is_none() && changes.rerun.is_empty() && failure.is_some_and(would_recur) {
            return Err(Unresumable::Unmendable);
        }
        Ok(())
    }
}

impl Record<'_> {
    /// The recorded steps that `names` stand for: an address with all inside it, or each occurrence of an id.
    fn named_by(&self, names: &[String]) -> Result<BTreeSet<Address>, Refusal> {
        let recorded = || self.kept.results.keys().chain(self.kept.bases.keys());
        let mut named = BTreeSet::new();
        for name in names {
            let is_meant = |address: &&Address| address.is_within(name) || address.step_ids().any(|id| id == name);
            let mut meant = recorded().filter(is_meant).cloned().peekable();
            if meant.peek().is_none() {
                let ids = BTreeSet::from_iter(recorded().flat_map(Address::step_ids));
                let advice = nearest(name, ids).map(|near| format!("; did you mean {near:?}?")).unwrap_or_default();
                let name = flowstate_api::quoted(name);
                return Err(format!("`rerun` names {name}, and the run recorded no such task or wait{advice}").into());
            }
            named.extend(meant);
        }
        Ok(named)
    }
}
