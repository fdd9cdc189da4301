//! The commands about saved workflows.

mod save;

use clap::Args;
use flowstate_api::{WorkflowService, json, pb};

pub(crate) use self::save::Save;
use crate::deployment::{Deployment, TargetFlags};
use crate::failure::Outcome;
use crate::flags::{Format, Output};
use crate::terminal::{self, Safe, moment, table};

/// List the saved workflows, with their triggers, next firings and last results
#[derive(Args)]
pub(crate) struct Workflows {
    #[command(flatten)]
    output: Output,

    #[command(flatten)]
    target: TargetFlags,
}

impl Workflows {
    pub(crate) fn run(self) -> Outcome {
        let listing = Deployment::visit(&self.target, async |deployment| {
            Ok(deployment.service.list_workflows(pb::ListWorkflowsRequest {}).await?)
        })?;
        let all = &listing.workflows;
        terminal::note_each(all.iter().map(|workflow| &workflow.schedule.notice));
        match self.output.format {
            Format::Json => Format::Json.print(&json::Document::of(&listing)),
            Format::Jsonl => all.iter().try_for_each(|workflow| Format::Jsonl.print(&json::Document::of(workflow))),
            Format::Text if all.is_empty() => Ok(()),
            Format::Text => {
                let header = ["NAME", "VERSION", "PROFILE", "TRIGGERS", "NEXT", "LAST RESULT"].map(String::from);
                terminal::answer(table("", &Vec::from_iter([header].into_iter().chain(all.iter().map(row)))))
            }
        }
    }
}

fn row(workflow: &pb::SavedWorkflow) -> [String; 6] {
    let schedule = workflow.schedule.as_option().map(|it| if it.paused { "schedule (paused)" } else { "schedule" });
    let triggers = schedule.into_iter().chain(workflow.webhooks.iter().map(String::as_str));
    [
        workflow.name.clone(),
        workflow.version.to_string(),
        format!("{}{}", workflow.profile, if workflow.offered { " (offered)" } else { "" }),
        Vec::from_iter(triggers).join(", "),
        moment(workflow.schedule.next_run_time.as_option()),
        workflow.last_run.as_option().map(terminal::result).unwrap_or_default(),
    ]
}

/// Print the text of a saved workflow
#[derive(Args)]
pub(crate) struct Show {
    /// The workflow's name
    name: String,

    /// An earlier version, in place of the latest
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(i32).range(1..))]
    version: Option<i32>,

    #[command(flatten)]
    output: Output,

    #[command(flatten)]
    target: TargetFlags,
}

impl Show {
    pub(crate) fn run(self) -> Outcome {
        let request = pb::GetWorkflowRequest { name: self.name, version: self.version.unwrap_or(0) };
        let saved =
            Deployment::visit(&self.target, async |deployment| Ok(deployment.service.get_workflow(request).await?))?;
        if self.output.format != Format::Text {
            return self.output.format.print(&json::Document::of(&saved));
        }
        if !saved.files.is_empty() {
            terminal::note(&format!(
                "it calls {}, which `-o json` shows",
                terminal::count(saved.files.len(), "other file")
            ));
        }
        terminal::answer_source(&saved.source)
    }
}

/// Delete a saved workflow, with its versions and its triggers; its open runs go on
#[derive(Args)]
pub(crate) struct Unsave {
    /// The workflow's name
    name: String,

    #[command(flatten)]
    target: TargetFlags,
}

impl Unsave {
    pub(crate) fn run(self) -> Outcome {
        let request = pb::DeleteWorkflowRequest { name: self.name.clone() };
        Deployment::visit(&self.target, async |deployment| Ok(deployment.service.delete_workflow(request).await?))?;
        terminal::answer(format_args!("deleted {}", Safe(&self.name)))
    }
}
