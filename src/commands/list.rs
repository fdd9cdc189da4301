//! `flow list`.

use clap::Args;
use flowstate_api::{WorkflowService, json, pb};

use crate::deployment::{Deployment, TargetFlags};
use crate::failure::Outcome;
use crate::flags::{Format, Output};
use crate::terminal::{self, shell_word, table};

const MAX_PAGE_SIZE: u16 = 1000;

/// List durable runs, newest first
#[derive(Args)]
#[command(
    after_help = r#"A filter sees workflow_id, run_id, name, starter, status, labels, finished, waiting, start_time and close_time.

Examples:
  flow list --filter waiting
  flow list --filter 'name == "deploy" && status == "FAILED"' --all"#
)]
pub(crate) struct List {
    /// Show the runs for which this CEL condition holds
    #[arg(long, value_name = "CEL", default_value = "", hide_default_value = true)]
    filter: String,

    /// The most runs to show, up to 1000
    #[arg(long, value_name = "N", default_value_t = 50, value_parser = clap::value_parser!(u16).range(..=i64::from(MAX_PAGE_SIZE)))]
    page_size: u16,

    /// Go on from where an earlier listing stopped
    #[arg(long, value_name = "TOKEN", default_value = "", hide_default_value = true)]
    page_token: String,

    /// Show every page
    #[arg(long)]
    all: bool,

    #[command(flatten)]
    output: Output,

    #[command(flatten)]
    target: TargetFlags,
}

impl List {
    pub(crate) fn run(self) -> Outcome {
        let listing = Deployment::visit(&self.target, async |deployment| self.gather(deployment).await)?;
        match self.output.format {
            Format::Json => return Format::Json.print(&json::Document::of(&listing)),
            Format::Jsonl => listing.runs.iter().try_for_each(|run| Format::Jsonl.print(&json::Document::of(run)))?,
            Format::Text if listing.runs.is_empty() => {}
            Format::Text => {
                let rows = Vec::from_iter(listing.runs.iter().map(row));
                let mut header = ["ID", "NAME", "STATUS", "STARTED", "WAITING FOR", "FAILURE"].map(String::from);
                for column in (0..header.len()).filter(|&column| rows.iter().all(|row| row[column].is_empty())) {
                    header[column].clear();
                }
                terminal::answer(table("", &Vec::from_iter([header].into_iter().chain(rows))))?;
                terminal::note_each(listing.runs.iter().map(|run| &run.notice));
            }
        }
        if !listing.next_page_token.is_empty() {
            terminal::note(&format!(
                "there may be more; use --all, or --page-token {}",
                shell_word(&listing.next_page_token)
            ));
        }
        Ok(())
    }

    /// One call looks at only so many runs, so a filter may take several to fill a page.
    async fn gather(&self, deployment: &Deployment<'_>) -> Outcome<pb::ListResponse> {
        let mut listing = pb::ListResponse { runs: Vec::new(), next_page_token: self.page_token.clone() };
        loop {
            let page_size =
                if self.all { MAX_PAGE_SIZE.into() } else { i32::from(self.page_size) - listing.runs.len() as i32 };
            let request = pb::ListRequest {
                page_size,
                page_token: listing.next_page_token,
                filter: self.filter.clone(),
                ..Default::default()
            };
            let page = deployment.service.list(request).await?;
            listing.runs.extend(page.runs);
            listing.next_page_token = page.next_page_token;
            if listing.next_page_token.is_empty() || (!self.all && listing.runs.len() >= self.page_size.into()) {
                return Ok(listing);
            }
        }
    }
}

fn row(run: &pb::RunSummary) -> [String; 6] {
    let started = terminal::moment(run.start_time.as_option());
    [
        run.workflow_id.clone(),
        run.name.clone(),
        terminal::state(run),
        started,
        terminal::waits(run),
        terminal::failure(run),
    ]
}
