//! Finds the gates that the new version removes, or makes easier to pass.

use flowstate_api::pb::{self, node, wait};
use flowstate_yaml::quote;

use super::{Break, Place};
use crate::diagram::{cel, is_agent};
use crate::tools::graph::bodies;

/// A place where a run waits for a signal, or where an agent's calls wait for a person.
struct Gate {
    id: String,
    /// The step of the first file that it is, or is called from.
    own_step: String,
    signal: String,
    approvals: u32,
    /// What decides whether the run comes to it, and whether its answer counts.
    conditions: Vec<String>,
}

pub(super) fn compare(old: &pb::Workflow, new: &pb::Workflow) -> Vec<Break> {
    let mut breaks = Vec::new();
    let mut remaining = gates(&new.steps, &[], None);
    let mut before = gates(&old.steps, &[], None);
    // Those that kept their ids are paired first. A gate that was only renamed still has its signal.
    before.sort_by_key(|gate| remaining.iter().all(|it| it.id != gate.id));
    for gate in before {
        let id = quote(&gate.id);
        let found = remaining
            .iter()
            .position(|it| it.id == gate.id)
            .or_else(|| remaining.iter().position(|it| it.signal == gate.signal));
        let after = found.map(|index| remaining.remove(index));
        let message = match &after {
            None => format!("the gate {id} was removed, so the run no longer waits there"),
            Some(after) if after.approvals < gate.approvals => {
                format!("the gate {id} needed {} approvals, and now needs {}", gate.approvals, after.approvals)
            }
            Some(after) => match after.conditions.iter().find(|condition| !gate.conditions.contains(condition)) {
                Some(condition) => format!("the gate {id} can now be passed by, under {}", quote(condition)),
                None if policy(old, &gate.signal).is_some_and(|before| policy(new, &after.signal) != Some(before)) => {
                    format!("the policy that says who may answer the gate {id} was changed or removed")
                }
                None => continue,
            },
        };
        breaks.push(Break {
            place: Place::Step(after.unwrap_or(gate).own_step),
            message: format!("{message}; check that this is meant"),
        });
    }
    breaks
}

fn policy(workflow: &pb::Workflow, signal: &str) -> Option<pb::SignalPolicy> {
    let policy = workflow.signals.get(signal)?.clone();
    let predicate = flowstate_cel::parse(&policy.predicate).map(|ast| ast.to_string()).unwrap_or_default();
    Some(pb::SignalPolicy { predicate, allow_source: None, ..policy })
}

fn gates(steps: &[pb::Node], outer: &[String], caller: Option<&str>) -> Vec<Gate> {
    let mut found = Vec::new();
    for step in steps {
        let mut conditions = outer.to_vec();
        conditions.extend(step.condition.as_option().map(|condition| format!("if: {}", cel(condition))));
        conditions.extend(step.policy.continue_on_error.then(|| "continue_on_error".into()));
        let own_step = caller.unwrap_or(&step.id);
        let mut gate = |signal: &str, approvals, conditions| {
            found.push(Gate {
                id: step.id.clone(),
                own_step: own_step.into(),
                signal: signal.into(),
                approvals,
                conditions,
            })
        };
        match &step.kind {
            Some(node::Kind::Wait(wait)) => match &wait.kind {
                Some(wait::Kind::Signal(signal)) => gate(&signal.name, 1, conditions),
                Some(wait::Kind::SignalBatch(batch)) => gate(&batch.name, batch.quorum.approve.max(1), conditions),
                _ => {}
            },
            Some(node::Kind::Call(call)) if is_agent(call) => {
                let approve = call
                    .arguments
                    .get("approve_tools")
                    .or(call.arguments.get("approve"))
                    .map_or("\"writes\"".into(), cel);
                // An agent that is skipped calls nothing, so only `approve` matters.
                match approve.as_str() {
                    "\"none\"" => {}
                    "\"all\"" => gate("approve_tool", 1, Vec::new()),
                    _ => gate("approve_tool", 1, vec![format!("approve: {approve}")]),
                }
            }
            Some(node::Kind::Call(call)) => found.extend(gates(&call.workflow.steps, &conditions, Some(own_step))),
            kind => {
                if let Some(node::Kind::Switch(switch)) = kind {
                    conditions.push(format!("switch: {}", cel(&switch.value)));
                }
                bodies(step).into_iter().for_each(|body| found.extend(gates(body, &conditions, caller)));
            }
        }
    }
    found
}
