//! `flow timeline`.

use clap::Args;
use flowstate_api::{WorkflowService, json, pb};

use crate::deployment::{Deployment, TargetFlags};
use crate::failure::Outcome;
use crate::flags::{Format, Output, Reveal, WhichRun};
use crate::terminal::{self, table};

/// Show what happened in a durable run: attempts and their failures, timers, signals and the end
#[derive(Args)]
pub(crate) struct Timeline {
    #[command(flatten)]
    which: WhichRun,

    /// The most entries to show, up to 5000
    #[arg(long, value_name = "N", default_value_t = 500)]
    max_entries: i32,

    /// Go on after the entry with this id; needs --run-id
    #[arg(long, value_name = "ID", default_value_t = 0, hide_default_value = true)]
    after_event_id: i64,

    #[command(flatten)]
    output: Output,

    #[command(flatten)]
    reveal: Reveal,

    #[command(flatten)]
    target: TargetFlags,
}

impl Timeline {
    pub(crate) fn run(self) -> Outcome {
        let request = pb::GetTimelineRequest {
            workflow_id: self.which.workflow_id.clone(),
            run_id: self.which.run_id.unwrap_or_default(),
            max_entries: self.max_entries,
            after_event_id: self.after_event_id,
            reveal_sensitive: self.reveal.is_on(),
        };
        let (page, failure) = Deployment::visit(&self.target, async |deployment| {
            let page = deployment.service.get_timeline(request).await?;
            let get = pb::GetRequest {
                workflow_id: self.which.workflow_id.clone(),
                run_id: Some(page.run_id.clone()),
                reveal_sensitive: self.reveal.is_on(),
                ..Default::default()
            };
            let is_cut = page.truncated && self.output.format != Format::Json;
            let failure = if is_cut { failure(deployment.service.get(get).await?) } else { None };
            Ok((page, failure))
        })?;
        match self.output.format {
            Format::Json => return Format::Json.print(&json::Document::of(&page)),
            Format::Jsonl => {
                page.entries.iter().try_for_each(|entry| Format::Jsonl.print(&json::Document::of(entry)))?
            }
            Format::Text if page.entries.is_empty() => {}
            Format::Text => terminal::answer(table("", &Vec::from_iter(page.entries.iter().map(row))))?,
        }
        if let Some(last) = page.entries.last().filter(|_| page.truncated) {
            terminal::note(&format!(
                "there is more; go on with --run-id {} --after-event-id {}",
                page.run_id, last.event_id
            ));
        }
        if let Some(message) = failure {
            terminal::note(&format!("the run stopped with: {message}"));
        }
        Ok(())
    }
}

/// The message of a run that has failed, or is held after a failure.
fn failure(run: pb::GetResponse) -> Option<String> {
    match run.kind {
        Some(pb::get_response::Kind::Error(error)) => Some(error.message),
        _ => run.held.into_option().map(|error| error.message),
    }
}

fn row(entry: &pb::TimelineEntry) -> [String; 5] {
    let what = entry.kind.to_string().trim_start_matches("KIND_").to_lowercase().replace('_', " ");
    let step = if entry.address.is_empty() { &entry.step } else { &entry.address };
    let is_resume = entry.kind == pb::timeline_entry::Kind::KIND_RUN_RESUMED;
    let details = [
        (entry.attempt > 1).then(|| format!("attempt {}", entry.attempt)),
        (!entry.sender.is_empty()).then(|| format!("{} {}", if is_resume { "by" } else { "from" }, entry.sender)),
        is_resume.then(|| format!("after run {}", entry.resumed_run_id)),
        (!entry.failure.is_empty()).then(|| entry.failure.clone()),
    ];
    let details = Vec::from_iter(details.into_iter().flatten()).join(": ");
    [entry.event_id.to_string(), terminal::moment(entry.time.as_option()), what, step.clone(), details]
}
