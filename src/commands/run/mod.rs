//! `flow run`: a durable run.

mod launch;
mod local;

use std::path::PathBuf;

use clap::{Args, Subcommand, ValueHint};
use flowstate_api::{WorkflowService, pb, value};
use flowstate_runtime::Role;

pub(crate) use self::launch::Launch;
pub(crate) use self::local::Local;
use crate::deployment::{Submitted, TargetFlags};
use crate::failure::Outcome;

use crate::flags::{Given, Inputs, Policy};

/// Run a workflow durably, and follow it to its end
///
/// The run is kept in the store, so it outlasts this command, a crash or a reboot. Leaving with Ctrl-C does not
/// stop it: `flow watch` or `flow worker` carries on with it, and `flow cancel` stops it. Only a process with the
/// same profile ever executes it. With no egress policy, `http` steps reach public addresses only.
#[derive(Args)]
#[command(args_conflicts_with_subcommands = true, subcommand_negates_reqs = true)]
#[command(after_help = "Examples:
  flow run workflow.yaml --input region=north
  flow run --name triage --detach
  flow run workflow.yaml --address localhost:9233
  flow run local workflow.yaml")]
pub(crate) struct Run {
    #[command(subcommand)]
    place: Option<Place>,

    /// The Flowfile; `-` is stdin
    #[arg(required_unless_present = "name", value_hint = ValueHint::FilePath)]
    file: Option<PathBuf>,

    /// Run this saved workflow, in place of a file
    #[arg(long, conflicts_with = "file")]
    name: Option<String>,

    /// Why it is started; a workflow may require this
    #[arg(long, value_name = "TEXT", default_value = "", hide_default_value = true)]
    reason: String,

    /// Make the command safe to repeat: the same id, workflow and inputs give the first run
    #[arg(long, value_name = "ID")]
    request_id: Option<String>,

    /// A business key; while a run with this key is open, that run is used and none starts
    #[arg(long, value_name = "KEY")]
    entity_key: Option<String>,

    #[command(flatten)]
    inputs: Inputs,

    #[command(flatten)]
    policy: Given<Policy>,

    #[command(flatten)]
    launch: Launch,

    #[command(flatten)]
    target: TargetFlags,
}

#[derive(Subcommand)]
enum Place {
    Local(Box<Local>),
}

impl Run {
    pub(crate) fn run(self, verbose: bool) -> Outcome {
        if let Some(Place::Local(command)) = self.place {
            return command.run(verbose);
        }
        let target = self.target.choose()?;
        let profile = target.profile(&self.policy, Role::Terminal)?;
        let submitted = Submitted::read(&target, self.file.as_deref(), self.name, &self.inputs, &profile)?;
        self.launch.go(&target, profile, "started", async |deployment| {
            let (workflow_name, bundle, inputs) = submitted.complete(deployment).await?;
            let request = pb::RunRequest {
                inputs: value::named(&inputs),
                workflow: bundle.compiled.into(),
                source: bundle.source,
                files: bundle.files,
                workflow_name,
                reason: self.reason,
                request_id: self.request_id,
                entity_key: self.entity_key,
                ..Default::default()
            };
            Ok(deployment.service.run(request).await?)
        })
    }
}
