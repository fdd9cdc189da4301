//! `flow schedule create`.

use std::path::PathBuf;

use clap::{Args, ValueHint};
use flowstate_api::{WorkflowService, json, pb, time, value};
use flowstate_runtime::{ExecutorMode, Role};

use super::{Common, show};
use crate::deployment::{Deployment, Purpose};
use crate::failure::Outcome;
use crate::files::Bundle;
use crate::flags::{Given, Inputs, Policy};

/// Make a workflow's `schedule` trigger fire, and show its next firings
///
/// The workflow, its inputs and these settings are frozen now. To change the first two, delete the
/// schedule and create it again.
#[derive(Args)]
pub(super) struct Create {
    /// The Flowfile; `-` is stdin
    #[arg(value_hint = ValueHint::FilePath)]
    file: PathBuf,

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
        let (workflow, bundle) = Bundle::read(&self.file, &target.catalog_for(&self.file, &profile)?)?;
        let request = pb::CreateScheduleRequest {
            inputs: value::named(&self.inputs.values(&workflow)?),
            workflow: bundle.compiled.into(),
            source: bundle.source,
            files: bundle.files,
            name: self.name,
            paused: self.paused,
            backfill: self.backfill,
            reason: self.reason,
        };
        let created = Deployment::with(&target, Purpose::with(profile, ExecutorMode::None), async |deployment| {
            Ok(deployment.service.create_schedule(request).await?)
        })?;
        show::description(&created.schedule, &json::to_json(&created), self.common.output.format)
    }
}

fn backfill(text: &str) -> Result<pb::ScheduleBackfill, &'static str> {
    let moment = |text: &str| text.trim().parse().ok().map(time::timestamp);
    let (start, end) = (text.split_once("..").and_then(|(start, end)| moment(start).zip(moment(end))))
        .ok_or("write two times with their zones, such as 2027-03-01T00:00:00Z..2027-03-08T00:00:00Z")?;
    Ok(pb::ScheduleBackfill { start_at: start.into(), end_at: end.into(), ..Default::default() })
}
