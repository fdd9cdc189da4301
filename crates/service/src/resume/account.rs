//! A resume in words: what it keeps, what stands in its way, and what a new run would repeat.

use std::collections::BTreeMap;

use flowstate_api::pb;
use flowstate_engine::{Address, Blocker, Reason, Resumption};

/// The most steps that one list names.
const MAX_NAMED: usize = 30;
/// A step with more occurrences than this is named by its first, with a count.
const MAX_OCCURRENCES: usize = 3;

pub(super) fn plan(resumption: &Resumption) -> pb::ResumePlan {
    let Resumption { blockers, kept, first, asks_again, failure, .. } = resumption;
    pb::ResumePlan {
        kept: names(kept),
        first: names(first),
        asks_again: names(asks_again),
        blockers: sentences(blockers),
        failure: failure.clone().unwrap_or_default(),
        effects: Vec::new(),
    }
}

/// What ends each refusal.
pub(super) fn of_effects(effects: &[Address]) -> String {
    match effects {
        [] => "A new run would repeat no effect.".into(),
        _ => format!("A new run would repeat the effects of {}.", listed(effects)),
    }
}

pub(super) fn names<'a>(addresses: impl IntoIterator<Item = &'a Address>) -> Vec<String> {
    named(addresses, "")
}

fn listed<'a>(addresses: impl IntoIterator<Item = &'a Address>) -> String {
    named(addresses, "`").join(", ")
}

fn named<'a>(addresses: impl IntoIterator<Item = &'a Address>, quote: &str) -> Vec<String> {
    let mut by_step = BTreeMap::<_, Vec<_>>::new();
    addresses.into_iter().for_each(|address| by_step.entry(address.without_iterations()).or_default().push(address));
    let mut names = Vec::new();
    for occurrences in by_step.into_values() {
        match &occurrences[..] {
            [first, others @ ..] if occurrences.len() > MAX_OCCURRENCES => {
                names.push(format!("{quote}{first}{quote} and {} more of that step", others.len()));
            }
            few => names.extend(few.iter().map(|address| format!("{quote}{address}{quote}"))),
        }
    }
    if names.len() > MAX_NAMED {
        let more = names.drain(MAX_NAMED..).count();
        names.push(format!("{more} more"));
    }
    names
}

/// One for each reason. `blockers` are sorted.
fn sentences(blockers: &[Blocker]) -> Vec<String> {
    let sentence = |alike: &[Blocker]| {
        let steps = listed(alike.iter().map(|blocker| &blocker.address));
        match alike[0].reason {
            Reason::UnknownOutcome => format!(
                "the outcome of {steps} is unknown, so trying again could repeat an effect; if that is safe, confirm it \
                 with `confirm_unknown_outcome`"
            ),
            Reason::WouldRunAgain => format!(
                "{steps} had an effect, and would run again because its task, inputs or `outputs` changed; write those as \
                 they were, or name the step in `rerun` to repeat it"
            ),
            Reason::Moved => format!(
                "{steps} had an effect, and the same request would be sent from another address; give the step its old \
                 id and place, or name it in `rerun` to repeat it"
            ),
            Reason::UndoIsGone => format!(
                "{steps} registered an `undo`, and the step or its `undo` is gone or skipped; put it back, or name the \
                 step in `rerun` to give up its result and its `undo`"
            ),
            Reason::UndoIsOutOfReach => format!(
                "the `undo` of {steps} changed, and the run could fail before it has registered the new one; write it \
                 as it was"
            ),
            Reason::Rejected => format!(
                "the gate {steps} was rejected, so it cannot be edited, removed or skipped; write it as it was, to ask \
                 again"
            ),
        }
    };
    blockers.chunk_by(|one, next| one.reason == next.reason).map(sentence).collect()
}
