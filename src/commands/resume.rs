//! `flow resume`.

use clap::Args;
use flowstate_api::{WorkflowService, pb};
use flowstate_sqlite::Duty;

use super::run::show_detached;
use crate::deployment::{Deployment, Purpose, TargetFlags};
use crate::failure::Outcome;
use crate::flags::{Following, Given, Output, Policy, Role, View, WhichRun};
use crate::follow::Follower;
use crate::runtime;
use crate::terminal::{self, SUCCESS, Safe};

/// Have a failed or terminated run go on from the step that stopped it, and follow it to its end
///
/// Every recorded result is kept, so no finished step runs again. The run keeps its id, its starter and its settings:
/// give the policy flags that it was started with for this command to execute it. It is refused once any `undo` has run.
#[derive(Args)]
pub(crate) struct Resume {
    #[command(flatten)]
    which: WhichRun,

    /// Try again a step that may already have had its effect
    #[arg(long)]
    confirm_unknown_outcome: bool,

    /// Why it is resumed; a workflow may require this
    #[arg(long, value_name = "TEXT", default_value = "", hide_default_value = true)]
    reason: String,

    /// Print the run's id and leave, for `flow worker` or `flow watch` to execute it
    #[arg(long)]
    detach: bool,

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

impl Resume {
    pub(crate) fn run(self) -> Outcome {
        let target = self.target.choose()?;
        let (rights, format) = (target.rights(&self.policy, Role::Person)?, self.output.format);
        let request = pb::ResumeRunRequest {
            workflow_id: self.which.workflow_id,
            run_id: self.which.run_id.unwrap_or_default(),
            confirm_unknown_outcome: self.confirm_unknown_outcome,
            reason: self.reason,
            ..Default::default()
        };
        if self.detach {
            return Deployment::with(&target, Purpose::with(rights, Duty::None), async |deployment| {
                show_detached(deployment, &deployment.service.resume_run(request).await?, format).await
            });
        }
        let (follower, purpose) = Follower::new(&self.following, format, &self.view, rights);
        Deployment::with(&target, purpose, async |deployment| {
            let leave = runtime::leave_on_interrupt()?;
            let pb::RunResponse { workflow_id, run_id, .. } = deployment.service.resume_run(request).await?;
            terminal::tell(format_args!("{SUCCESS}resumed{SUCCESS:#} {}", Safe(&workflow_id)));
            let request = pb::GetRequest { workflow_id, run_id: Some(run_id), ..Default::default() };
            follower.follow(deployment, request, &leave).await
        })
    }
}
