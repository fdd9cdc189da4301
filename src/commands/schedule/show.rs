//! Schedules as text.

use flowstate_api::{json, pb, value};
use serde_json::Value;

use crate::failure::Outcome;
use crate::flags::Format;
use crate::terminal::{self, moment, table};

/// How many coming firings the text shows.
const NEXT_SHOWN: usize = 5;

fn state(paused: bool) -> String {
    if paused { "paused" } else { "live" }.into()
}

pub(super) fn summaries(schedules: &[pb::ScheduleSummary]) -> Outcome {
    if schedules.is_empty() {
        return Ok(());
    }
    terminal::note_each(schedules.iter().map(|schedule| &schedule.notice));
    let rows = schedules.iter().map(|it| {
        let last = it.last_run.as_option().map(terminal::result).unwrap_or_default();
        [it.name.clone(), state(it.paused), moment(it.next_run_time.as_option()), it.note.clone(), last]
    });
    let last = if schedules.iter().any(|it| it.last_run.is_set()) { "LAST RESULT" } else { "" };
    let header = ["NAME", "STATE", "NEXT", "NOTE", last].map(String::from);
    terminal::answer(table("", &Vec::from_iter([header].into_iter().chain(rows))))
}

/// Prints `schedule` as text, or `response`, which holds it, as JSON.
pub(super) fn description(schedule: &pb::ScheduleDescription, response: &Value, format: Format) -> Outcome {
    if !schedule.notice.is_empty() {
        terminal::note(&schedule.notice);
    }
    if format != Format::Text {
        return format.print(response);
    }
    let inputs = value::from_named(&schedule.inputs).unwrap_or_default();
    let firings = format!(
        "{} started, {} skipped as overlapping, {} missed",
        schedule.num_actions, schedule.num_actions_skipped_overlap, schedule.num_actions_missed_catchup_window
    );
    let facts = [
        ("name", vec![schedule.name.clone()]),
        ("workflow", vec![schedule.workflow_name.clone()]),
        ("state", vec![[state(schedule.paused), schedule.note.clone()].join("  ")]),
        ("trigger", vec![json::to_sparse_json(&*schedule.trigger).to_string()]),
        (
            "inputs",
            inputs.iter().map(|(name, value)| format!("{} = {value}", name.as_str().unwrap_or_default())).collect(),
        ),
        ("firings", vec![firings]),
        ("last", schedule.last_run.as_option().map(terminal::result).into_iter().collect()),
        ("next", schedule.next_run_times.iter().take(NEXT_SHOWN).map(|at| moment(Some(at))).collect()),
        ("recent", schedule.recent_runs.iter().map(|run| run.workflow_id.clone()).collect()),
    ];
    let rows = facts.into_iter().flat_map(|(label, lines)| {
        lines.into_iter().enumerate().map(move |(index, line)| [if index == 0 { label } else { "" }.to_owned(), line])
    });
    terminal::answer(table("", &Vec::from_iter(rows)))
}
