//! Shows a run: what it does as it goes, and how it ended.

use std::collections::BTreeMap;
use std::io::{self, IsTerminal};

use clap::builder::styling::Style;
use flowstate_api::pb::{self, EnumValue, get_response, run_response::Status};
use flowstate_api::{json, time};
use flowstate_rehearse::Progress;

use super::{ERROR, FAINT, NOTE, SUCCESS, Safe, WARNING, table, tell};
use crate::failure::{Failure, Outcome};
use crate::flags::{Format, View};

/// A declared output is cut to this many characters on stderr. Stdout has it whole.
const MAX_OUTPUT_CHARS: usize = 200;

/// Writes one line to stderr for something that a local run did.
pub(crate) fn show_progress(progress: &Progress, verbose: bool) {
    match progress {
        Progress::Log(record) => tell(log_line(&record.level.to_string(), &record.message, &record.fields)),
        Progress::GateOpened(gate) => {
            let flag = format!("--signal '{}={{}}'", Safe(&gate.signal_name));
            let advice = "A local run takes signals only at its start. To answer, run again with";
            tell(format_args!("{}\n  {advice} {flag}", gate_lines(gate)));
        }
        Progress::TaskStarted(address) if verbose => {
            tell(format_args!("{FAINT}starting {}{FAINT:#}", Safe(address.as_str())))
        }
        Progress::TaskStarted(_) => {}
    }
}

/// A log record on one line.
pub(crate) fn log_line(level: &str, message: &str, fields: &BTreeMap<String, String>) -> String {
    let style = match level {
        "WARN" => WARNING,
        "ERROR" => ERROR,
        _ => NOTE,
    };
    let fields: String =
        fields.iter().map(|(name, value)| format!(" {FAINT}{}={FAINT:#}{}", Safe(name), Safe(value))).collect();
    let gap = if fields.is_empty() { "" } else { " " };
    format!("{style}{}{style:#} {}{gap}{fields}", Safe(level), Safe(message))
}

pub(super) fn gate_lines(gate: &pb::PendingWait) -> String {
    let address = Safe(&gate.address);
    let signal = Safe(&gate.signal_name);
    let limit = match gate.deadline.as_option().and_then(time::from_timestamp) {
        Some(deadline) => format!("until {deadline}"),
        None => "with no timeout".into(),
    };
    let waiting = format!("{WARNING}waiting{WARNING:#} at step \"{address}\" for signal \"{signal}\", {limit}");
    match gate.prompt.as_str() {
        "" => waiting,
        prompt => format!("{waiting}\n  {}", Safe(prompt)),
    }
}

/// Prints a run that has ended, and fails unless it completed.
pub(crate) fn show_run(name: &str, run: &pb::GetResponse, format: Format, view: &View) -> Outcome {
    let completed = run.status == Status::STATUS_COMPLETED;
    let mut shown_whole = false;
    if format == Format::Text {
        show_status(name, run);
        shown_whole = show_outputs(&run.run_outputs);
    }
    match &run.kind {
        _ if view.raw || format != Format::Text => format.print(&view.document(run))?,
        _ if shown_whole && io::stdout().is_terminal() => {}
        Some(get_response::Kind::Outputs(outputs)) => format.print(&json::Document::of(&**outputs).plain())?,
        _ => {}
    }
    show_omissions(run);
    match &run.kind {
        _ if completed => Ok(()),
        Some(get_response::Kind::Error(error)) => Err(Failure::new(&error.message)),
        _ => Err(Failure::Shown),
    }
}

/// A status in words, and its style.
pub(crate) fn status_word(status: EnumValue<Status>) -> (Style, &'static str) {
    match status.as_known() {
        Some(Status::STATUS_RUNNING) => (NOTE, "running"),
        Some(Status::STATUS_COMPLETED) => (SUCCESS, "completed"),
        Some(Status::STATUS_CANCELED) => (WARNING, "cancelled"),
        Some(Status::STATUS_TERMINATED) => (WARNING, "terminated"),
        Some(Status::STATUS_TIMED_OUT) => (ERROR, "timed out"),
        _ => (ERROR, "failed"),
    }
}

fn show_status(name: &str, run: &pb::GetResponse) {
    let (style, status) = status_word(run.status);
    let [start, close] = [&run.start_time, &run.close_time].map(|at| at.as_option().and_then(time::from_timestamp));
    let millis = start.zip(close).map_or(0, |(start, close)| close.since(start).as_millis());
    let took = std::time::Duration::from_millis(u64::try_from(millis).unwrap_or(u64::MAX).max(1));
    let tokens = run
        .usage
        .as_option()
        .map(|it| format!(", with {} tokens in and {} out", it.input_tokens, it.output_tokens))
        .unwrap_or_default();
    tell(format_args!(
        "{style}{status}{style:#} {} {FAINT}in {}{tokens}{FAINT:#}",
        Safe(name),
        flowstate_cel::format_duration(took)
    ));
}

/// Lists declared outputs on stderr, and says whether none had to be cut.
fn show_outputs(outputs: &pb::RunOutputs) -> bool {
    let mut whole = true;
    let mut rows = Vec::new();
    for (name, value) in &outputs.values {
        let mut text = json::Document::of(value).plain().to_string();
        if let Some((end, _)) = text.char_indices().nth(MAX_OUTPUT_CHARS) {
            text.replace_range(end.., "...");
            whole = false;
        }
        rows.push([name.clone(), text]);
    }
    if !rows.is_empty() {
        tell(table("  ", &rows));
    }
    whole
}

/// Names the steps whose outputs were too large to be in the answer.
fn show_omissions(run: &pb::GetResponse) {
    if let Some(first) = run.omitted_steps.keys().next() {
        let (steps, id) = (Vec::from_iter(run.omitted_steps.keys().map(String::as_str)).join(", "), &run.workflow_id);
        // A local run has no id, and is gone by now.
        let remedy =
            if id.is_empty() { String::new() } else { format!("; read one with `flow get {id} --step {first}`") };
        super::note(&format!("the outputs of {steps} are too large to show here{remedy}"));
    }
}
