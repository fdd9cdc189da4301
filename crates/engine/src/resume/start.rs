//! The state that a resumed run starts with.

use std::collections::BTreeSet;
use std::sync::Arc;

use flowstate_api::Refusal;
use flowstate_cel::Map;

use super::Edit;
use crate::run::ledger::Bytes;
use crate::run::state::Inbox;
use crate::{Delivery, Origin, Plan, Review, Run};

/// The run, with no results and no compensations yet.
pub(super) fn state_for(review: &Review, edit: Option<&Edit>) -> Result<Run, Refusal> {
    let end = review.end();
    let mut run = match edit {
        Some(edit) => edited(end, edit)?,
        None => Run::from_state(end.plan.clone(), (*review.journal().start.state).clone()),
    };
    let is_still_meant = |delivery: &Delivery| edit.is_none_or(|edit| may_carry_over(end.plan(), &edit.plan, delivery));
    let (queued, unread): (Vec<_>, Vec<_>) = review.unread().iter().cloned().partition(is_still_meant);
    let state = Arc::make_mut(&mut run.state);
    state.started_at = end.state.started_at;
    // The resumed run may show a kept result long before it reaches the callee that marks the value as sensitive.
    for sensitive in std::mem::replace(&mut state.sensitive, end.state.sensitive.clone()) {
        if !end.state.sensitive.iter().any(|(_, value)| *value == sensitive.1) {
            state.sensitive.push(sensitive);
        }
    }
    state.has_untracked_sensitive |= end.state.has_untracked_sensitive;
    state.usage = end.state.usage;
    state.answered.clone_from(&end.state.answered);
    state.delivery_ids.clone_from(&end.state.delivery_ids);
    let bytes = queued.iter().map(|delivery| delivery.payload.measure().bytes).sum();
    state.held -= Bytes::kept(state.inbox.bytes);
    state.held += Bytes::kept(bytes);
    state.inbox = Inbox { deliveries: queued.into(), bytes };
    if end.held().is_some() {
        // A held run lists nothing once it has handed over.
        state.unread.clone_from(&end.state.unread);
    }
    state.unread.extend(unread);
    std::mem::take(&mut state.undo).values().for_each(|undo| state.held -= undo.size());
    // Making the run may have cached a redactor, which lacks the values that were added since.
    Ok(Run::from_state(run.plan.clone(), (*run.state).clone()))
}

/// A run of the corrected workflow with the inputs of `end`, under the name of whoever submits it.
fn edited(end: &Run, Edit { plan, by }: &Edit) -> Result<Run, Refusal> {
    let (old, new) = (end.plan.name(), plan.name());
    if old != new {
        return Err(format!("it is a run of {old:?}, and the Flowfile is named {new:?}; keep the name").into());
    }
    if end.plan.has_sensitive_output() && !plan.has_sensitive_output() {
        return Err("it has a sensitive output, which withholds its steps' values; keep that output".into());
    }
    let declared = BTreeSet::from_iter(plan.root().inputs.iter().map(|input| input.name()));
    let inputs = end.inputs().iter().filter(|(name, _)| name.as_str().is_some_and(|name| declared.contains(name)));
    let inputs = Map::from_iter(inputs.map(|(name, value)| (name.clone(), value.clone())));
    let mut origin = Origin { identity: by.clone(), starter: Some(by.clone()), ..end.origin().clone() };
    origin.trigger.principal.clone_from(&by.subject);
    let mut run = Run::new(plan.clone(), &inputs, origin).map_err(|fault| {
        format!("its inputs stay as they were, and do not fit the Flowfile: {}", end.redactor().text(&fault.0))
    })?;
    let starters = end.state.former_starters.iter().chain(&end.origin().starter);
    Arc::make_mut(&mut run.state).former_starters = starters.filter(|starter| *starter != by).cloned().collect();
    Ok(run)
}

/// A queued signal is still good after an edit if it approves nothing, and the same policy would admit it.
fn may_carry_over(old: &Plan, new: &Plan, delivery: &Delivery) -> bool {
    let policy = |plan: &Plan| plan.root().policies.get(&delivery.name).map(ToString::to_string);
    let mut gates = new.gates_for(&delivery.name).peekable();
    gates.peek().is_some() && gates.all(|(_, gate)| !gate.takes_approvals()) && policy(old) == policy(new)
}
