//! What a worker logs, counts and traces of a workflow task.

use flowstate_api::pb;
use flowstate_backend::audit::LogMark;
use flowstate_backend::{AuditLine, Milestone, RUN_METRICS, traces};
use flowstate_engine::{Disclosure, Effect, Run};

use super::OnLog;
use crate::segment::{Input, Segment, WorkflowTask};

/// A run before a workflow task.
pub(super) struct Before {
    gates: Vec<pb::PendingWait>,
    was_held: bool,
    had_ended: bool,
}

impl Before {
    pub(super) fn of(run: &Run) -> Self {
        Self {
            gates: run.pending_waits(Disclosure::Redacted),
            was_held: run.held().is_some(),
            had_ended: run.has_ended(),
        }
    }
}

/// Call it before the workflow task is answered. If the worker then dies, another reports the same again.
pub(super) fn report(segment: &Segment, task: &WorkflowTask, before: &Before, on_log: &OnLog) {
    let run = segment.run();
    let origin = run.origin();
    let is_resumed = segment.carry.resumption.is_some();
    let has_begun = !segment.carry.continued && task.inputs.iter().any(|input| matches!(input, Input::Began));
    if has_begun && !is_resumed && origin.trigger.kind == "schedule" {
        let mark = LogMark::now();
        AuditLine::of_firing(run).write();
        let _an_unread_log_stops_no_run = mark.is_written();
    }
    for mut record in segment.notes.fresh_logs() {
        run.redactor().log(&mut record.message, &mut record.fields);
        on_log(&origin.workflow_id, record);
    }
    let mut gates = run.pending_waits(Disclosure::Redacted);
    gates.retain(|gate| before.gates.iter().all(|before| before.address != gate.address));
    let mut milestones = Vec::from_iter(gates.iter().map(|gate| Milestone::of_gate(run, gate)));
    if run.held().is_some() && !before.was_held {
        milestones.extend(Milestone::of_effect(run, &Effect::Held));
    }
    if run.has_ended() && !before.had_ended {
        milestones.push(Milestone::of_end(run));
        RUN_METRICS.count_end(run.status());
        traces::end_run(run, is_resumed);
    }
    for Milestone { needs_attention, text } in milestones {
        let level = if needs_attention { "WARN" } else { "INFO" }.into();
        let time = flowstate_api::time::timestamp(task.now).into();
        on_log(&origin.workflow_id, pb::LogRecord { level, message: text, time, ..Default::default() });
    }
}
