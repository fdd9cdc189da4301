//! What a case's run did beside its outcome, and the expectations about that.

use std::collections::{BTreeMap, BTreeSet};

use flowstate_api::{Refusal, pb};
use flowstate_cel::{Map, Value};
use flowstate_engine::TaskRequest;
use flowstate_engine::catalog::TOOL;

use super::outline::{Placement, advice};
use super::script::{Expect, FaultTarget, Invocation, Placed, Script, Target, ids};
use super::workflow::Compiled;

#[derive(Clone, Debug, Default)]
pub(super) struct Activity {
    /// The steps whose `undo` succeeded, in order, and those whose `undo` did not.
    pub(super) compensated: Vec<String>,
    pub(super) uncompensated: Vec<String>,
    /// How many attempts each task had, and each of the workflow's own steps.
    by_task: BTreeMap<String, u64>,
    by_step: BTreeMap<String, u64>,
    /// Those steps, by their first attempts.
    order: Vec<String>,
    /// The names of the signals that a policy refused, and that a fault dropped or delayed.
    pub(super) denied: BTreeSet<String>,
    pub(super) dropped: BTreeSet<String>,
    pub(super) delayed: BTreeSet<String>,
}

impl Activity {
    pub(super) fn note_attempt(&mut self, request: &TaskRequest) {
        for task in BTreeSet::from([&request.task, &request.resolved().task]) {
            *self.by_task.entry(task.to_string()).or_default() += 1;
        }
        if !request.in_callee && !request.is_undo {
            let count = self.by_step.entry(request.step.to_string()).or_default();
            self.order.extend((*count == 0).then(|| request.step.to_string()));
            *count += 1;
        }
    }

    pub(super) fn attempts(&self, target: &Target) -> u64 {
        match target {
            Target::Task(name) => self.by_task.get(name),
            Target::Step(id) => self.by_step.get(id),
        }
        .copied()
        .unwrap_or(0)
    }

    /// What `run` has of it in a claim.
    pub(super) fn fields(&self) -> [(&'static str, Value); 4] {
        fn list<'a>(texts: impl IntoIterator<Item = &'a String>) -> Value {
            Value::List(texts.into_iter().map(|text| text.as_str().into()).collect())
        }
        let counts = |counts: &BTreeMap<String, u64>| {
            Value::Map(counts.iter().map(|(name, count)| (name.as_str(), Value::Int(*count as i64))).collect())
        };
        [
            ("compensated", list(&self.compensated)),
            ("uncompensated", list(&self.uncompensated)),
            ("invocations", Map::from_iter([("task", counts(&self.by_task)), ("step", counts(&self.by_step))]).into()),
            ("signals", Map::from_iter([("dropped", list(&self.dropped)), ("delayed", list(&self.delayed))]).into()),
        ]
    }

    /// The entries of `invocations` and `denied_signals` that do not hold.
    pub(super) fn failures(&self, expect: &Expect) -> Vec<pb::Diagnostic> {
        let invocations =
            expect.invocations.iter().flat_map(|entries| &entries.value).filter_map(|Placed { value, place }| {
                let message = match value {
                    Invocation::Count(target, range) => {
                        let count = Some(self.attempts(target)).filter(|count| !range.contains(count))?;
                        let wanted = match (*range.start(), *range.end()) {
                            (least, most) if least == most => least.to_string(),
                            (least, u64::MAX) => format!("at least {least}"),
                            (least, most) => format!("{least} to {most}"),
                        };
                        format!("{target} was invoked {count} time(s); expected {wanted}")
                    }
                    Invocation::Order(wanted) => {
                        let order = Some(Vec::from_iter(self.order.iter().filter(|id| wanted.contains(id))))
                            .filter(|order| !order.iter().copied().eq(wanted))?;
                        format!("the steps were first invoked in the order {order:?}; expected {wanted:?}")
                    }
                };
                Some(place.finding("expect.invocations", message))
            });
        let admitted = ids(&expect.denied_signals).iter().filter(|name| !self.denied.contains(&name.value));
        let admitted = admitted.map(|name| {
            name.place
                .finding("expect.denied_signals", format!("the policy of signal {:?} refused no delivery", name.value))
        });
        invocations.chain(admitted).collect()
    }
}

/// Finds the first name in `invocations`, `denied_signals` or `faults` that the workflow or the case lacks.
pub(super) fn check_names(script: &Script, workflow: &Compiled) -> Result<(), Refusal> {
    let check_target = |target: &Target| match target {
        Target::Task(name) if workflow.plan.tasks().any(|task| task == name || task == TOOL && name.contains('.')) => {
            Ok(())
        }
        Target::Task(name) => Err(format!(
            "no step runs the task {name:?}; {}",
            advice(name, BTreeSet::from_iter(workflow.plan.tasks()).iter().copied())
        )
        .into()),
        Target::Step(id) => {
            workflow.outline.check_exists(id).and_then(|()| match workflow.outline.tasks[id].is_empty() {
                true => Err(format!("step {id:?} runs no task, so it is never invoked; use `ran`").into()),
                false => Ok(()),
            })
        }
    };
    let check_ordered = |id: &String| match workflow.outline.nameable.get(id) {
        Some(Placement::Branch) => {
            Err(format!("step {id:?} is under `parallel`, so it has no fixed place in an order").into())
        }
        _ => check_target(&Target::Step(id.clone())),
    };
    let check_sent = |name: &String| match script.signals.iter().any(|signal| signal.name == *name) {
        true => Ok(()),
        false => Err(Refusal(format!("the case sends no signal {name:?}; add one under `signals`"))),
    };
    for Placed { value, place } in script.expect.invocations.iter().flat_map(|entries| &entries.value) {
        let checked = match value {
            Invocation::Count(target, _) => check_target(target),
            Invocation::Order(steps) => steps.iter().try_for_each(check_ordered),
        };
        checked.map_err(|fault| place.error(format_args!("expect.invocations: {fault}")))?;
    }
    for Placed { value: name, place } in ids(&script.expect.denied_signals) {
        let checked = if workflow.plan.has_policy(name) {
            check_sent(name)
        } else {
            Err(format!("signal {name:?} has no policy to deny it").into())
        };
        checked.map_err(|fault| place.error(format_args!("expect.denied_signals: {fault}")))?;
    }
    for fault in &script.faults {
        let checked = match &fault.target {
            FaultTarget::Call(target) => check_target(target),
            FaultTarget::Signal(name) => check_sent(name),
        };
        checked.map_err(|why| fault.place.error(format_args!("faults: {why}")))?;
    }
    Ok(())
}
