//! `flow schedule create`.

use std::path::PathBuf;

use clap::{Args, ValueHint};
use flowstate_api::{WorkflowService, json, pb, time, value};
use flowstate_runtime::{ExecutorMode, Role};

use super::{Common, show};
use crate::deployment::{Deployment, Purpose, Submitted};
use crate::failure::Outcome;
use crate::flags::{Given, Inputs, Policy};
use crate::terminal;

/// Make a workflow's `schedule` trigger fire, and show its next firings
///
/// The workflow and its inputs are frozen now, until --replace changes them. `flow save` makes a schedule that follows
/// each new version of a file.
#[derive(Args)]
pub(super) struct Create {
    /// The Flowfile; `-` is stdin
    #[arg(required_unless_present = "workflow", value_hint = ValueHint::FilePath)]
    file: Option<PathBuf>,

    /// Schedule this saved workflow as it is now, in place of a file
    #[arg(long, value_name = "NAME", conflicts_with = "file")]
    workflow: Option<String>,

    /// Change the schedule of this name in place, if there is one. It keeps its history
    #[arg(long)]
    replace: bool,

    /// The schedule's name [default: the workflow's]
    #[arg(long, default_value = "", hide_default_value = true)]
    name: String,

    /// Create it paused, to see its firings first
    #[arg(long)]
    paused: bool,

    /// Also run each past time after START and up to END, both RFC 3339; repeat for more
    #[arg(long, value_name = "START..END", value_parser = backfill)]
    backfill: Vec<pb::ScheduleBackfill>,

    /// Why, for a workflow whose `manual:` rules require a reason; it becomes the schedule's note
    #[arg(long, value_name = "TEXT", default_value = "", hide_default_value = true)]
    reason: String,

    #[command(flatten)]
    inputs: Inputs,

    #[command(flatten)]
    policy: Given<Policy>,

    #[command(flatten)]
    common: Common,
}

impl Create {
    pub(super) fn run(self) -> Outcome {
        let target = self.common.target.choose()?;
        let profile = target.profile(&self.policy, Role::Terminal)?;
        profile.insist_on_secret_rules()?;
        let submitted = Submitted::read(&target, self.file.as_deref(), self.workflow, &self.inputs, &profile)?;
        let created = Deployment::with(&target, Purpose::with(profile, ExecutorMode::None), async |deployment| {
            let (workflow_name, bundle, inputs) = submitted.complete(deployment).await?;
            let request = pb::CreateScheduleRequest {
                inputs: value::named(&inputs),
                workflow: bundle.compiled.into(),
                source: bundle.source,
                files: bundle.files,
                workflow_name,
                name: self.name,
                paused: self.paused,
                backfill: self.backfill,
                reason: self.reason,
                replace: self.replace,
            };
            Ok(deployment.service.create_schedule(request).await?)
        })?;
        terminal::show_needs(&created.needs);
        terminal::note_each(Some(&created.notice).filter(|_| created.schedule.notice.is_empty()));
        show::description(&created.schedule, &json::to_json(&created), self.common.output.format)
    }
}

fn backfill(text: &str) -> Result<pb::ScheduleBackfill, &'static str> {
    let moment = |text: &str| text.trim().parse().ok().map(time::timestamp);
    let (start, end) = (text.split_once("..").and_then(|(start, end)| moment(start).zip(moment(end))))
        .ok_or("write two times with their zones, such as 2027-03-01T00:00:00Z..2027-03-08T00:00:00Z")?;
    Ok(pb::ScheduleBackfill { start_at: start.into(), end_at: end.into(), ..Default::default() })
}
