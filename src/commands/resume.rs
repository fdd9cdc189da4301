//! `flow resume`.

use clap::Args;
use flowstate_api::{WorkflowService, pb};
use flowstate_runtime::Role;

use super::run::Launch;
use crate::deployment::TargetFlags;
use crate::failure::Outcome;
use crate::flags::{Given, Policy, WhichRun};

/// Have a failed or terminated run go on from the step that stopped it, and follow it to its end
///
/// Every recorded result is kept, so no finished step runs again. The run keeps its id, its starter and its profile:
/// give the --profile or the policy flags that it was started with for this command to execute it. It is refused once any `undo` has run.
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

    #[command(flatten)]
    policy: Given<Policy>,

    #[command(flatten)]
    launch: Launch,

    #[command(flatten)]
    target: TargetFlags,
}

impl Resume {
    pub(crate) fn run(self) -> Outcome {
        let target = self.target.choose()?;
        let profile = target.profile(&self.policy, Role::Terminal)?;
        let request = pb::ResumeRunRequest {
            workflow_id: self.which.workflow_id,
            run_id: self.which.run_id.unwrap_or_default(),
            confirm_unknown_outcome: self.confirm_unknown_outcome,
            reason: self.reason,
            ..Default::default()
        };
        self.launch
            .go(&target, profile, "resumed", async |deployment| Ok(deployment.service.resume_run(request).await?))
    }
}
