//! What a stopped run hands on: its results, what each rests on, and the compensations that it owes.

use std::collections::{BTreeMap, BTreeSet};

use flowstate_cel::Map;

use super::TaskFacts;
use super::survey::Survey;
use crate::run::kept::{Basis, Keeping, Kept};
use crate::run::notes::{Notes, UnknownOutcome};
use crate::run::state::Compensation;
use crate::snapshot::Digested;
use crate::{Address, ErrorKind, Review, SideEffect};

pub(super) struct Record<'a> {
    pub(super) notes: &'a Notes,
    pub(super) kept: Keeping,
    /// By the address of the step that it undoes, with its place in the order of compensation.
    pub(super) undo: BTreeMap<Address, (&'a [u32], &'a Compensation)>,
}

impl<'a> Record<'a> {
    pub(super) fn of(review: &'a Review, tasks: &dyn TaskFacts) -> Self {
        let notes = &review.notes;
        let undo = notes.undo.iter().map(|(position, undo)| (undo.address.undone(), (position.as_slice(), undo)));
        let undo = BTreeMap::from_iter(undo);
        let mut kept = notes.kept.clone();
        for (address, &Digested { ref request, sent, reading }) in &notes.requests {
            let had_effect = match (kept.results.get(address), notes.unknown_outcomes.get(address)) {
                (Some(Kept::Task(Ok(_))), _) => tasks.has_effect(request) || undo.contains_key(address),
                (Some(Kept::Task(Err(error))), _) => {
                    error.kind == ErrorKind::UpstreamUnknown
                        || error.side_effect != SideEffect::NotApplied && !tasks.is_repeatable(request)
                }
                (_, Some(UnknownOutcome::Reported)) => true,
                (_, Some(UnknownOutcome::Inferred)) => !tasks.is_repeatable(request),
                (_, None) => false,
            };
            kept.bases.insert(address.clone(), Basis { sent, reading, had_effect });
        }
        Self { notes, kept, undo }
    }

    /// The tasks and gates that have a result.
    pub(super) fn results(&self) -> impl Iterator<Item = &Address> {
        let results = self.kept.results.iter();
        results.filter(|(_, kept)| matches!(kept, Kept::Task(_) | Kept::Closed(..))).map(|(address, _)| address)
    }

    /// What each task gave, those that are to run again included.
    pub(super) fn outputs(&self) -> BTreeMap<Address, Map> {
        let outputs = self.notes.kept.results.iter().filter_map(|(address, kept)| match kept {
            Kept::Task(Ok(outputs)) => Some((address.clone(), outputs.clone())),
            _ => None,
        });
        outputs.collect()
    }

    pub(super) fn give_up(&mut self, addresses: &BTreeSet<Address>) {
        for address in addresses {
            self.kept.results.remove(address);
            self.kept.bases.entry(address.clone()).and_modify(|basis| basis.had_effect = false);
            self.undo.remove(address);
        }
    }

    pub(super) fn confirm_unknown_outcomes(&mut self) {
        let Keeping { results, bases, .. } = &mut self.kept;
        bases.iter_mut().filter(|(address, _)| !results.contains_key(address)).for_each(|it| it.1.had_effect = false);
    }

    /// A task whose inputs are not known, as after an upgrade, cannot be matched with a step of another workflow.
    pub(super) fn distrust_unchecked(&mut self) {
        for (address, _) in self.kept.results.iter().filter(|(_, kept)| matches!(kept, Kept::Task(_))) {
            self.kept.bases.entry(address.clone()).or_insert(Basis { had_effect: true, ..Basis::default() });
        }
    }

    /// Gives a result to each task that had its effect and failed on its response, if its step now accepts that
    /// response. Says whether there was one.
    pub(super) fn reread_responses(&mut self, survey: &Survey, tasks: &dyn TaskFacts) -> bool {
        let last_attempts = BTreeMap::from_iter(self.notes.attempts.iter().map(|it| (&it.address, &it.result)));
        let mut has_reread = false;
        for new in survey.certain_requests() {
            let address = &new.request.address;
            if self.kept.bases.get(address).is_some_and(|basis| basis.had_effect)
                && let Some(Err(error)) = last_attempts.get(address)
                && let Some(response) = error.response.as_ref().filter(|response| response.is_whole)
                && let Some(old) = self.notes.requests.get(address)
                && let Some(outputs) = tasks.reread(&old.request, &new.request, &response.fields)
                && let Ok(outputs) = crate::run::keepable(outputs)
            {
                let basis = Basis { sent: new.sent, reading: new.reading, had_effect: true };
                self.kept.bases.insert(address.clone(), basis);
                self.kept.results.insert(address.clone(), Kept::Task(Ok(outputs)));
                has_reread = true;
            }
        }
        has_reread
    }
}
