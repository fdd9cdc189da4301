//! `flow run`: a durable run.

mod local;

use std::path::PathBuf;

use clap::{Args, Subcommand, ValueHint};
use flowstate_api::{WorkflowService, json, pb, value};
use flowstate_sqlite::Duty;

pub(crate) use self::local::Local;
use crate::deployment::{Deployment, Purpose, TargetFlags};
use crate::failure::Outcome;
use crate::files::Bundle;
use crate::flags::{Following, Format, Given, Inputs, Output, Policy, Role, View};
use crate::follow::Follower;
use crate::runtime;
use crate::terminal::{self, SUCCESS, Safe};

/// Run a workflow durably, and follow it to its end
///
/// The run is kept in the store, so it outlasts this command, a crash or a reboot. Leaving with Ctrl-C does not
/// stop it: `flow watch` or `flow worker` carries on with it, and `flow cancel` stops it. Only a process with the
/// same settings ever executes it. With no egress policy, `http` steps reach public addresses only.
#[derive(Args)]
#[command(args_conflicts_with_subcommands = true, subcommand_negates_reqs = true)]
#[command(after_help = "Examples:
  flow run workflow.yaml --input region=north
  flow run workflow.yaml --detach
  flow run workflow.yaml --address localhost:9233
  flow run local workflow.yaml")]
pub(crate) struct Run {
    #[command(subcommand)]
    place: Option<Place>,

    /// The Flowfile; `-` is stdin
    #[arg(required = true, value_hint = ValueHint::FilePath)]
    file: Option<PathBuf>,

    /// Print the run's id and leave, for `flow worker` or `flow watch` to execute it
    #[arg(long)]
    detach: bool,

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
    output: Output,

    #[command(flatten)]
    inputs: Inputs,

    #[command(flatten)]
    policy: Given<Policy>,

    #[command(flatten)]
    following: Following,

    #[command(flatten)]
    view: View,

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
        let rights = target.rights(&self.policy, Role::Person)?;
        let file = self.file.unwrap_or_default();
        let (workflow, bundle) = Bundle::read(&file, &target.catalog_for(&file, &rights)?)?;
        let request = pb::RunRequest {
            inputs: value::named(&self.inputs.values(&workflow)?),
            workflow: bundle.compiled.into(),
            source: bundle.source,
            files: bundle.files,
            reason: self.reason,
            request_id: self.request_id,
            entity_key: self.entity_key,
            ..Default::default()
        };
        let format = self.output.format;
        if self.detach {
            return Deployment::with(&target, Purpose::with(rights, Duty::None), async |deployment| {
                let started = deployment.service.run(request).await?;
                show_detached(deployment, &started, format).await
            });
        }
        let (follower, purpose) = Follower::new(&self.following, format, &self.view, rights);
        Deployment::with(&target, purpose, async |deployment| {
            let leave = runtime::leave_on_interrupt()?;
            let started = deployment.service.run(request).await?;
            terminal::tell(format_args!("{SUCCESS}{}{SUCCESS:#} {}", how(&started), Safe(&started.workflow_id)));
            let request =
                pb::GetRequest { workflow_id: started.workflow_id, run_id: Some(started.run_id), ..Default::default() };
            follower.follow(deployment, request, &leave).await
        })
    }
}

fn how(started: &pb::RunResponse) -> &'static str {
    match (started.joined, started.reused) {
        (true, _) => "joined",
        (_, true) => "already started",
        _ => "started",
    }
}

pub(super) async fn show_detached(deployment: &Deployment<'_>, started: &pb::RunResponse, format: Format) -> Outcome {
    match format {
        Format::Text => terminal::answer(Safe(&started.workflow_id))?,
        Format::Json | Format::Jsonl => format.print(&json::Document::of(started))?,
    }
    if started.joined || started.reused {
        terminal::note(&format!("{}: no new run began", how(started)));
    }
    deployment.tell_notice(&started.workflow_id).await;
    Ok(())
}
