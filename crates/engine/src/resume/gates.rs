//! Which answers and waits still hold after an edit. An approval covers the workflow that was approved.

use std::collections::{BTreeMap, BTreeSet};

use super::record::Record;
use super::survey::{Sighting, Survey};
use super::{Blocker, Reason, Versions};
use crate::plan::{Outline, Work, Written};
use crate::run::kept::Kept;
use crate::run::notes::Met;
use crate::{Address, Plan, StepIndex};

impl Versions<'_> {
    /// The step at `address` as it was written, and as it is now.
    pub(super) fn both(&self, address: &Address) -> Option<(&Written, &Written)> {
        Some((self.old.get(self.old.find(address)?), self.new.get(self.new.find(address)?)))
    }
}

pub(super) fn is_question(outline: &Outline, address: &Address) -> bool {
    outline
        .find(address)
        .is_some_and(|step| matches!(&outline.plan[step].work, Work::Gate(gate) if gate.takes_approvals()))
}

/// Drops the results of the waits whose own text has changed, and gives the questions among them.
pub(super) fn drop_edited(versions: &Versions, record: &mut Record) -> BTreeSet<Address> {
    let has_new_outputs = |address| versions.both(address).is_some_and(|(old, new)| old.outputs != new.outputs);
    let mended = record.notes.unusable_answers.iter().filter(|(address, _)| has_new_outputs(*address));
    record.kept.results.extend(mended.map(|(address, answer)| (address.clone(), answer.clone())));

    let mut asks_again = BTreeSet::new();
    record.kept.results.retain(|address, kept| {
        let is_unchanged = |(old, new): (&Written, &Written)| {
            old.work == new.work
                && match &*kept {
                    // It lapsed, and might not have under another timeout.
                    Kept::Closed(_, signals) if signals.is_empty() => old.question == new.question,
                    Kept::Wait(..) => {
                        (&old.entry, &old.question, &old.outputs) == (&new.entry, &new.question, &new.outputs)
                    }
                    _ => true,
                }
        };
        let holds = matches!(kept, Kept::Task(_)) || versions.both(address).is_some_and(is_unchanged);
        asks_again.extend((!holds && is_question(&versions.new, address)).then(|| address.clone()));
        holds
    });
    asks_again
}

/// Drops the approvals that no longer cover what follows them, and gives all the gates that were answered and ask again.
pub(super) fn drop_outdated(
    versions: &Versions,
    record: &mut Record,
    survey: &Survey,
    given_up: &BTreeSet<Address>,
) -> Vec<Address> {
    let Versions { old, new } = versions;
    let plan = new.plan;
    let rerun = given_up.iter().filter_map(|address| new.find(address)).collect();
    let is_still_to_run = |step: &StepIndex| matches!(plan[*step].work, Work::Task(_)) && !survey.is_done(*step);
    let changed = Vec::from_iter(new.changed_since(old, &rerun).into_iter().filter(is_still_to_run));
    let mut is_outdated = BTreeMap::new();
    let mut asks_again = Vec::new();
    record.kept.results.retain(|address, kept| {
        let Some(gate) = new.find(address).filter(|_| !matches!(kept, Kept::Task(_)) && is_question(new, address))
        else {
            return true;
        };
        let asks_another = matches!(survey.at(address), Some(Sighting { met: Met::Gate, is_certain: true }));
        let covered = || changed.iter().any(|&task| covers(plan, gate, task));
        let holds = !asks_another && !*is_outdated.entry(gate).or_insert_with(covered);
        asks_again.extend((!holds && !survey.is_gone(address)).then(|| address.clone()));
        holds
    });
    asks_again
}

/// Whether `task` can run after `gate`. The gate of an agent approves one call, and nothing else.
fn covers(plan: &Plan, gate: StepIndex, task: StepIndex) -> bool {
    if plan.is_agents(gate) {
        return plan[gate].list == plan[task].list;
    }
    let repeats = |step: &StepIndex| matches!(plan[*step].work, Work::ForEach(_) | Work::Loop(_));
    task > plan.and_ancestors(gate).filter(repeats).last().unwrap_or(gate)
}

/// The rejected gates that the edit would get around.
pub(super) fn rejected(versions: &Versions, record: &Record, survey: &Survey) -> Vec<Blocker> {
    let Versions { old, new } = versions;
    let is_unchanged = |address: &Address| {
        let gates = old.find(address).zip(new.find(address));
        let is_same = |(before, after): (StepIndex, StepIndex)| {
            old.get(before).entry == new.get(after).entry && old.plan[before].tolerates == new.plan[after].tolerates
        };
        gates.is_some_and(|(before, after)| {
            old.plan.and_ancestors(before).zip(new.plan.and_ancestors(after)).all(is_same)
        }) && versions.both(address).is_some_and(|(old, new)| {
            (&old.work, &old.question, &old.outputs) == (&new.work, &new.question, &new.outputs)
        })
    };
    let evaded = record.kept.rejected.iter().filter(|address| !is_unchanged(address) || survey.is_gone(address));
    evaded.map(|address| Blocker { reason: Reason::Rejected, address: address.clone() }).collect()
}
