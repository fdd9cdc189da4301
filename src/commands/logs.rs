//! `flow logs`.

use clap::Args;
use flowstate_api::{WorkflowService, json, pb};
use serde_json::json;

use crate::deployment::{Deployment, TargetFlags};
use crate::failure::Outcome;
use crate::flags::{Format, Output, Reveal, WhichRun};
use crate::terminal::{self, FAINT};

/// Show the latest 200 records that a durable run's `log` steps wrote
#[derive(Args)]
pub(crate) struct Logs {
    #[command(flatten)]
    which: WhichRun,

    #[command(flatten)]
    output: Output,

    #[command(flatten)]
    reveal: Reveal,

    #[command(flatten)]
    target: TargetFlags,
}

impl Logs {
    pub(crate) fn run(self) -> Outcome {
        let request = pb::GetRequest {
            workflow_id: self.which.workflow_id,
            run_id: self.which.run_id,
            reveal_sensitive: self.reveal.is_on(),
            include: vec!["logs".into()],
            ..Default::default()
        };
        let run = Deployment::visit(&self.target, async |deployment| Ok(deployment.service.get(request).await?))?;
        if run.logs.is_empty() && !run.notice.is_empty() {
            terminal::note(&run.notice);
        }
        match self.output.format {
            Format::Json => Format::Json.print(&json!({"logs": Vec::from_iter(run.logs.iter().map(json::to_json))})),
            Format::Jsonl => run.logs.iter().try_for_each(|record| Format::Jsonl.print(&json::Document::of(record))),
            Format::Text => run.logs.iter().try_for_each(|record| {
                let line = terminal::log_line(&record.level, &record.message, &record.fields);
                terminal::answer(format_args!("{FAINT}{}{FAINT:#} {line}", terminal::moment(record.time.as_option())))
            }),
        }
    }
}
