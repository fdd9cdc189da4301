//! Shows what only a durable run has: a position, gates that can be answered, and receipts.

use flowstate_api::{pb, time};
use flowstate_cel::Timestamp;
use serde_json::json;

use super::{Safe, answer, run, shell_word};
use crate::failure::Outcome;
use crate::flags::Format;

/// Where an open run is, in words.
pub(crate) fn position(run: &pb::GetResponse) -> String {
    if let Some(error) = run.held.as_option() {
        return format!("held: {}", error.message);
    }
    let progress = &run.progress;
    if progress.step_id.is_empty() {
        return "before its first step".into();
    }
    let path = [std::slice::from_ref(&progress.step_id), &progress.path].concat().join(" > ");
    let mut words = format!("at step {path}, {} done", progress.completed_steps);
    if let Some(retry) = run.pending_activities.iter().find(|activity| !activity.last_failure.is_empty()) {
        let step = if retry.address.is_empty() { "a task" } else { &retry.address };
        words += &format!("; attempt {} of {step} follows: {}", retry.attempt, retry.last_failure);
    }
    words
}

/// A gate, with the commands that answer it. `flags` name the place, and `sender` says who would be signing.
pub(crate) fn open_gate_lines(workflow_id: &str, gate: &pb::PendingWait, flags: &str, sender: &str) -> String {
    let [id, signal, address] = [workflow_id, &gate.signal_name, &gate.address].map(shell_word);
    let command = |data: &str| format!("flow signal {id} {signal} --gate {address} --data '{data}'{flags}");
    let mut lines = if !gate.is_question() {
        vec![format!("To answer: {}", command(&gate.answer_template()))]
    } else {
        vec![
            format!("To approve: {}", command(&gate.answer_template())),
            format!("To reject: {}", command(r#"{"approved": false}"#)),
        ]
    };
    if !gate.payload.is_empty() {
        lines.push(format!(
            "It takes the fields {}.",
            Vec::from_iter(gate.payload.iter().map(|field| field.name.as_str())).join(", ")
        ));
    }
    if gate.approvals_needed > 0 {
        lines.push(format!("It has {} of the {} approvals that it needs.", gate.approvals, gate.approvals_needed));
    }
    if gate.policed {
        lines.push(format!("Only a sender that its `signals:` policy admits may answer; {sender}."));
    }
    format!("{}{}", run::gate_lines(gate), String::from_iter(lines.iter().map(|line| format!("\n  {}", Safe(line)))))
}

/// A moment to the second, or nothing.
pub(crate) fn moment(moment: Option<&pb::Timestamp>) -> String {
    let whole = moment.map(|moment| pb::Timestamp { nanos: 0, ..moment.clone() });
    whole.as_ref().and_then(time::from_timestamp).as_ref().map(Timestamp::to_string).unwrap_or_default()
}

/// The answer of a command whose RPC has none.
#[derive(Default)]
pub(crate) struct Receipt<'a> {
    pub(crate) verb: &'a str,
    pub(crate) workflow_id: &'a str,
    pub(crate) run_id: &'a str,
    pub(crate) schedule_name: &'a str,
    pub(crate) signal_name: &'a str,
    /// `delivered`, `requested` or `applied`.
    pub(crate) result: &'a str,
}

impl Receipt<'_> {
    pub(crate) fn print(&self, format: Format) -> Outcome {
        let Self { verb, workflow_id, run_id, schedule_name, signal_name, result } = *self;
        if format == Format::Text {
            let what = [verb, signal_name].join(" ");
            return answer(Safe(&format!("{} {result}: {workflow_id}{schedule_name}", what.trim_end())));
        }
        format.print(&json!({
            "verb": verb, "workflowId": workflow_id, "runId": run_id,
            "scheduleName": schedule_name, "signalName": signal_name, "result": result,
        }))
    }
}
