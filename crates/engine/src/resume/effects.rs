//! The effects that a resumed run would repeat, and the compensations that it still owes.

use std::collections::BTreeSet;

use super::record::Record;
use super::survey::{Sighting, Survey};
use super::{Blocker, Reason, Versions};
use crate::run::notes::Met;
use crate::run::state::{Compensation, State};
use crate::snapshot::Digested;
use crate::{Address, StepIndex};

/// Finds the effects that would be repeated. After an edit, it also notes those that the run must look out for at
/// other addresses.
pub(super) fn repeated(versions: &Versions, record: &mut Record, survey: &Survey, is_edited: bool) -> Vec<Blocker> {
    let kept = &mut record.kept;
    let mut blockers = Vec::new();
    if is_edited {
        kept.strays.clear();
    }
    for (address, basis) in kept.bases.iter().filter(|(_, basis)| basis.had_effect) {
        let sighting = survey.at(address);
        if is_edited && !sighting.is_some_and(|sighting| sighting.is_certain && matches!(sighting.met, Met::Kept)) {
            kept.strays.entry(basis.sent).or_default().push(address.clone());
        }
        let reason = match sighting {
            Some(Sighting { met: Met::Kept, .. }) => continue,
            _ if survey.is_gone(address) => continue,
            _ if !kept.results.contains_key(address) => Reason::UnknownOutcome,
            Some(Sighting { is_certain: true, .. }) => Reason::WouldRunAgain,
            _ if versions.is_work_edited(address) => Reason::WouldRunAgain,
            _ => continue,
        };
        blockers.push(Blocker { reason, address: address.clone() });
    }
    let blocked = BTreeSet::from_iter(blockers.iter().map(|blocker| blocker.address.clone()));
    for Digested { request, sent, .. } in survey.certain_requests() {
        let earlier = kept.repeated_by(&request.address, *sent);
        let moved = earlier.filter(|earlier| **earlier != request.address && !blocked.contains(*earlier));
        blockers.extend(moved.map(|address| Blocker { reason: Reason::Moved, address: address.clone() }));
    }
    blockers
}

/// Registers the owed compensations in `state` at once, since the run could fail before it comes to their steps.
pub(super) fn carry_undo(versions: &Versions, record: &Record, survey: &Survey, state: &mut State) -> Vec<Blocker> {
    let Versions { old, new } = versions;
    let mut blockers = Vec::new();
    for (address, &(position, undo)) in &record.undo {
        let mut block = |reason| blockers.push(Blocker { reason, address: address.clone() });
        // A position is a block's index and a step's number, in turns.
        let renumber = |(index, &part): (usize, &u32)| match index % 2 {
            0 => Some(part),
            _ => new.counterpart(old, StepIndex(part)).map(|step| step.0),
        };
        let position: Option<Vec<_>> = position.iter().enumerate().map(renumber).collect();
        let step = new.find(address).filter(|&step| !new.get(step).undo.is_empty() && !survey.is_gone(address));
        let Some((step, position)) = step.zip(position) else {
            block(Reason::UndoIsGone);
            continue;
        };
        let undo = match survey.undo_of(address) {
            Some(registered) => registered.clone(),
            None if new.get(step).undo == old.get(undo.step).undo => Compensation { step, ..undo.clone() },
            None => {
                block(Reason::UndoIsOutOfReach);
                continue;
            }
        };
        state.owe(position, undo);
    }
    blockers
}

impl Versions<'_> {
    fn is_work_edited(&self, address: &Address) -> bool {
        self.both(address).is_none_or(|(old, new)| old.work != new.work)
    }
}
