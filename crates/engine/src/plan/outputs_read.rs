//! Tells each step that calls a tool which of its outputs the workflow reads, so that a result need be kept only once.

use flowstate_api::pb;

use super::{Plan, StepIndex, Work, answers};
use crate::OutputsRead;

/// Up to this size a result is kept in every form.
const SMALL_RESULT_BYTES: u64 = 16 << 10;
const SMALL_REPEATED_RESULT_BYTES: u64 = 1 << 10;
const LONE_RESULT_BYTES: u64 = 1 << 20;

/// Whether the task `name` is served by another process.
pub(super) fn is_provided(name: &str) -> bool {
    name.contains('.') || name == crate::catalog::TOOL
}

pub(super) fn mark(plan: &mut Plan, workflow: &pb::Workflow) {
    let tasks =
        || plan.steps.iter().filter_map(|step| if let Work::Task(task) = &step.work { Some(task) } else { None });
    let sees_every_step = tasks().flat_map(|task| task.undo.iter().chain([&task.call])).any(|call| call.needs_scope);
    if sees_every_step || !tasks().any(|task| is_provided(&task.call.name)) {
        return;
    }
    for (step, names) in answers::outputs_read(workflow) {
        let keep_all_up_to = small_result_bytes(plan, step);
        if let Work::Task(task) = &mut plan.steps[step.0 as usize].work
            && task.call.handling.shape.is_none()
        {
            task.call.handling.outputs_read = Some(OutputsRead { names: Vec::from_iter(names), keep_all_up_to });
        }
    }
}

fn small_result_bytes(plan: &Plan, step: StepIndex) -> u64 {
    let mut around = std::iter::successors(plan.parent(step), |&step| plan.parent(step));
    if plan.steps.len() == 1 && plan.root().outputs.is_empty() {
        // The task is run by itself, for its outputs to be looked at.
        LONE_RESULT_BYTES
    } else if around.any(|step| matches!(plan[step].work, Work::ForEach(_) | Work::Loop(_))) {
        SMALL_REPEATED_RESULT_BYTES
    } else {
        SMALL_RESULT_BYTES
    }
}
