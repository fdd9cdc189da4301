//! `flow get`.

use std::time::Duration;

use clap::Args;
use flowstate_api::pb::run_response::Status;
use flowstate_api::{WorkflowService, pb, time};

use crate::deployment::{Deployment, TargetFlags};
use crate::failure::{Failure, Outcome};
use crate::flags::{Format, Output, View, WhichRun, positive_duration};
use crate::terminal::{self, NOTE, Safe};

/// Show a durable run: where it is and what it waits for, or how it ended
///
/// The exit code is 1 if the run has ended without completing.
#[derive(Args)]
pub(crate) struct Get {
    #[command(flatten)]
    which: WhichRun,

    /// First wait this long, at most 50s, for the run to end or open a gate
    #[arg(long, value_name = "DURATION", value_parser = positive_duration)]
    wait: Option<Duration>,

    /// Show the outputs of this step only; repeat for more
    #[arg(long, value_name = "STEP")]
    step: Vec<String>,

    /// Add this to the JSON document; repeat for more
    #[arg(long, value_name = "PART", value_parser = ["logs", "inputs", "source"])]
    include: Vec<String>,

    /// Print only the Flowfile that it was started from
    #[arg(long, conflicts_with_all = ["include", "step", "raw", "format"])]
    source: bool,

    #[command(flatten)]
    output: Output,

    #[command(flatten)]
    view: View,

    #[command(flatten)]
    target: TargetFlags,
}

impl Get {
    pub(crate) fn run(self) -> Outcome {
        // The text form has no place for the parts.
        let format = if self.output.format == Format::Text && !self.include.is_empty() {
            Format::Json
        } else {
            self.output.format
        };
        let request = pb::GetRequest {
            workflow_id: self.which.workflow_id,
            run_id: self.which.run_id,
            reveal_sensitive: self.view.reveal.is_on(),
            wait: self.wait.map(time::duration).into(),
            steps: self.step,
            include: if self.source { vec!["source".into()] } else { self.include },
            ..Default::default()
        };
        Deployment::visit(&self.target, async |deployment| {
            let run = deployment.service.get(request).await?;
            if !run.notice.is_empty() {
                terminal::note(&run.notice);
            }
            match format {
                _ if self.source && run.source.is_empty() => {
                    Err(Failure::new("no Flowfile is kept for this run, as it was started from a compiled workflow"))
                }
                _ if self.source => terminal::answer_source(&run.source),
                _ if run.status != Status::STATUS_RUNNING => {
                    terminal::show_run(&run.workflow_id, &run, format, &self.view)
                }
                _ if self.view.raw || format != Format::Text => format.print(&self.view.document(&run)),
                _ => {
                    terminal::tell(format_args!("{NOTE}running{NOTE:#} {}", Safe(&terminal::position(&run))));
                    for gate in &run.progress.pending_waits {
                        terminal::tell(deployment.gate_lines(&run.workflow_id, gate));
                    }
                    for request in &run.pending_permissions {
                        terminal::tell(terminal::request_lines(&run.workflow_id, request, &deployment.flags));
                    }
                    Ok(())
                }
            }
        })
    }
}
