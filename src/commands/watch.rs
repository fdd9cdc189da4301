//! `flow watch`.

use clap::Args;
use flowstate_api::pb;
use flowstate_runtime::Role;

use crate::deployment::{Deployment, TargetFlags};
use crate::failure::Outcome;
use crate::flags::{Following, Given, Output, Policy, View, WhichRun};
use crate::follow::Follower;
use crate::runtime;

/// Follow a durable run to its end
///
/// If the run was accepted under the profile that this command has, the command also executes it.
/// Leaving with Ctrl-C does not stop the run.
#[derive(Args)]
pub(crate) struct Watch {
    #[command(flatten)]
    which: WhichRun,

    #[command(flatten)]
    output: Output,

    #[command(flatten)]
    policy: Given<Policy>,

    #[command(flatten)]
    following: Following,

    #[command(flatten)]
    view: View,

    #[command(flatten)]
    target: TargetFlags,
}

impl Watch {
    pub(crate) fn run(self) -> Outcome {
        let target = self.target.choose()?;
        let profile = target.profile(&self.policy, Role::Terminal)?;
        let (mut follower, purpose) = Follower::new(&self.following, self.output.format, &self.view, profile);
        let WhichRun { workflow_id, run_id } = self.which;
        Deployment::with(&target, purpose, async |deployment| {
            let leave = runtime::leave_on_interrupt()?;
            deployment.help_with(&workflow_id, run_id.clone()).await?;
            follower.follow(deployment, pb::GetRequest { workflow_id, run_id, ..Default::default() }, &leave).await
        })
    }
}
