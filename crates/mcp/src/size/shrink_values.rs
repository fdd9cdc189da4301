//! Ways to make the answer about a run smaller, from which the ladders of tools are built.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use flowstate_api::pb::get_response::Kind;
use flowstate_api::pb::{self, Message};
use flowstate_api::{json, value};
use flowstate_engine::Redactor;

use crate::size::bound::cut;

type Steps = BTreeMap<String, pb::node::Outputs>;

/// The steps of a completed run, or those that any other had recorded.
fn steps(run: &mut pb::GetResponse) -> Option<&mut Steps> {
    match &mut run.kind {
        Some(Kind::Outputs(outputs)) => Some(&mut outputs.step_values),
        _ => run.partial_outputs.as_option_mut().map(|outputs| &mut outputs.step_values),
    }
}

fn step_values(run: &mut pb::GetResponse) -> impl Iterator<Item = &mut pb::Value> {
    steps(run).into_iter().flat_map(Steps::values_mut).flat_map(|step| step.named_values.values_mut())
}

pub(crate) fn step_count(run: &mut pb::GetResponse) -> usize {
    steps(run).map_or(0, |steps| steps.len())
}

/// Keeps the steps with these ids.
pub(crate) fn keep_named(run: &mut pb::GetResponse, ids: &[String]) {
    let ids = BTreeSet::from_iter(ids);
    steps(run).into_iter().for_each(|steps| steps.retain(|id, _| ids.contains(id)));
}

/// Keeps the smallest steps that fit in `budget` as plain JSON. Gives the size and id of each other, largest first.
pub(crate) fn keep_small(run: &mut pb::GetResponse, budget: usize) -> Vec<(usize, String)> {
    const PUNCTUATION: usize = r#""":,"#.len();
    let Some(steps) = steps(run) else { return Vec::new() };
    let measured = |(id, outputs): (&String, _)| (json::Document::of(outputs).brief().to_string().len(), id.clone());
    let mut sizes = Vec::from_iter(steps.iter().map(measured));
    sizes.sort();
    let mut spent = 0;
    sizes.retain(|(size, id)| {
        spent += size + id.len() + PUNCTUATION;
        spent > budget && steps.remove(id).is_some()
    });
    sizes.reverse();
    sizes
}

/// A completed run has its declared outputs in two fields. This leaves them in `run_outputs` alone.
pub(crate) fn keep_outputs_once(run: &mut pb::GetResponse) {
    if let Some(Kind::Outputs(completed)) = &mut run.kind {
        let repeated = completed.run_outputs.take();
        run.run_outputs = run.run_outputs.take().or(repeated).into();
    }
}

/// Keeps the smallest steps that have values, unchanged, while they fit in `budget`; and always one.
pub(crate) fn transcript(run: &mut pb::GetResponse, budget: usize) {
    let Some(steps) = steps(run) else { return };
    let with_values = steps.iter().filter(|(_, outputs)| !outputs.named_values.is_empty());
    let mut sizes: Vec<_> = with_values.map(|(id, outputs)| (id.len() + size(outputs), id.clone())).collect();
    if sizes.is_empty() {
        return;
    }
    sizes.sort();
    let mut spent = 0;
    let fitting = sizes.iter().take_while(|(size, _)| {
        spent += size;
        spent <= budget
    });
    let kept = fitting.count().max(1);
    *steps = sizes[..kept].iter().filter_map(|(_, id)| steps.remove_entry(id)).collect();
}

/// Keeps the first half of the steps, and says whether there were at least two.
pub(crate) fn halve(run: &mut pb::GetResponse) -> bool {
    let Some(steps) = steps(run).filter(|steps| steps.len() > 1) else { return false };
    let kept = steps.len() / 2;
    *steps = std::mem::take(steps).into_iter().take(kept).collect();
    true
}

/// Replaces each step value by its size, and says whether there was any.
pub(crate) fn truncate(run: &mut pb::GetResponse) -> bool {
    step_values(run).map(|value| *value = value::literal(&format!("[omitted: {} bytes]", size(value)).into())).count()
        > 0
}

/// Sets the declared outputs in both places that show them, and gives back what they were.
pub(crate) fn replace_outputs(run: &mut pb::GetResponse, outputs: Option<pb::RunOutputs>) -> Option<pb::RunOutputs> {
    if let Some(Kind::Outputs(completed)) = &mut run.kind {
        completed.run_outputs = outputs.clone().into();
    }
    std::mem::replace(&mut run.run_outputs, outputs.into()).into_option()
}

/// Replaces the outputs that are `withheld` by markers, and then the steps' values too. Says how many there were.
pub(crate) fn withhold_outputs(run: &mut pb::GetResponse, withheld: impl Fn(&str) -> bool) -> usize {
    let marker = |name: &str| value::literal(&Redactor::marker(name).into());
    let repeated = match &run.kind {
        Some(Kind::Outputs(completed)) => completed.run_outputs.as_option(),
        _ => None,
    };
    let Some(mut outputs) = run.run_outputs.as_option().or(repeated).cloned() else { return 0 };
    let chosen = outputs.values.iter_mut().filter(|(name, _)| withheld(name));
    let count = chosen.map(|(name, value)| *value = marker(name)).count();
    if count > 0 {
        replace_outputs(run, Some(outputs));
        step_values(run).for_each(|value| *value = marker(Redactor::TRANSCRIPT));
    }
    count
}

/// Keeps the first half of the open gates, and says whether there was any.
pub(crate) fn halve_gates(run: &mut pb::GetResponse) -> bool {
    let Some(progress) = run.progress.as_option_mut().filter(|progress| !progress.pending_waits.is_empty()) else {
        return false;
    };
    progress.pending_waits.truncate(progress.pending_waits.len() / 2);
    progress.pending_waits_truncated = true;
    true
}

/// Cuts the error's message after `bytes`, and says whether it was longer.
pub(crate) fn cap_error(run: &mut pb::GetResponse, bytes: usize) -> bool {
    let Some(Kind::Error(error)) = &mut run.kind else { return false };
    let Cow::Owned(capped) = cut(&error.message, bytes) else { return false };
    error.message = capped;
    true
}

/// No more than its size as plain JSON, in which a value takes over a quarter of its binary form.
pub(crate) fn least_json_size(message: &impl Message) -> usize {
    size(message) / 4
}

/// In the binary form.
pub(crate) fn size(message: &impl Message) -> usize {
    message.encoded_len() as usize
}
