//! `flow signal`, `flow cancel` and `flow terminate`.

use clap::Args;
use flowstate_api::{Code, WorkflowService, pb, value};

use crate::deployment::{Deployment, TargetFlags};
use crate::failure::{Failure, Outcome};
use crate::flags::{Output, WhichRun, payload};
use crate::terminal::{self, Receipt};

/// Send a signal to a durable run, for example to answer a gate
///
/// The sender is the --as-* identity, or on a server the token's, which the workflow's `signals:` policy may refuse.
/// An accepted signal is never lost: it waits for its step, and for something to execute the run.
#[derive(Args)]
#[command(after_help = r#"Example:
  flow signal ID approval --gate review --data '{"approved": true}'"#)]
pub(crate) struct Signal {
    #[command(flatten)]
    target: Target,

    /// The signal's name
    name: String,

    /// The payload, a JSON object
    #[arg(long, alias = "payload", value_name = "JSON", default_value = "", hide_default_value = true, help_heading = None)]
    data: String,

    /// Refuse the signal unless the gate at this address is open; needed once a prompt has taken an answer of this name
    #[arg(long, value_name = "ADDRESS", default_value = "", hide_default_value = true, help_heading = None)]
    gate: String,
}

/// Ask a durable run to stop and undo its steps
#[derive(Args)]
pub(crate) struct Cancel {
    #[command(flatten)]
    target: Target,
}

/// End a durable run at once, and undo nothing
#[derive(Args)]
pub(crate) struct Terminate {
    /// Why; it is kept with the run
    #[arg(long, value_name = "TEXT", default_value = "", hide_default_value = true)]
    reason: String,

    #[command(flatten)]
    target: Target,
}

#[derive(Args)]
struct Target {
    #[command(flatten)]
    which: WhichRun,

    #[command(flatten)]
    output: Output,

    #[command(flatten)]
    place: TargetFlags,
}

impl Target {
    /// Makes a call with the run's ids, and prints `receipt` with them.
    fn call(
        &self,
        receipt: Receipt<'_>,
        call: impl AsyncFnOnce(&Deployment<'_>, String, String) -> Outcome,
    ) -> Outcome {
        let workflow_id = self.which.workflow_id.as_str();
        let run_id = self.which.run_id.as_deref().unwrap_or_default();
        Deployment::visit(&self.place, async |deployment| call(deployment, workflow_id.into(), run_id.into()).await)?;
        Receipt { workflow_id, run_id, ..receipt }.print(self.output.format)
    }
}

impl Signal {
    pub(crate) fn run(self) -> Outcome {
        let payload = payload(&self.name, &self.data, "--data '")?;
        let payload = pb::node::Outputs { named_values: value::named(&payload) }.into();
        let receipt = Receipt { verb: "signal", signal_name: &self.name, result: "delivered", ..Receipt::default() };
        self.target.call(receipt, async |deployment, workflow_id, run_id| {
            let request = pb::SignalRequest {
                from_agent: false,
                workflow_id,
                run_id,
                name: self.name.clone(),
                payload,
                gate: self.gate,
            };
            let notice = match deployment.service.signal(request).await {
                Err(status) if status.code == Code::PermissionDenied && deployment.address().is_none() => {
                    return Err(Failure::new(format!("{}; name the sender with the --as-* flags", status.message)));
                }
                answer => answer?.notice,
            };
            if !notice.is_empty() {
                terminal::note(&notice);
            }
            Ok(())
        })
    }
}

impl Cancel {
    pub(crate) fn run(self) -> Outcome {
        let receipt = Receipt { verb: "cancel", result: "requested", ..Receipt::default() };
        self.target.call(receipt, async |deployment, workflow_id, run_id| {
            deployment.service.cancel(pb::CancelRequest { workflow_id: workflow_id.clone(), run_id }).await?;
            deployment.tell_notice(&workflow_id).await;
            Ok(())
        })
    }
}

impl Terminate {
    pub(crate) fn run(self) -> Outcome {
        let receipt = Receipt { verb: "terminate", result: "applied", ..Receipt::default() };
        self.target.call(receipt, async |deployment, workflow_id, run_id| {
            deployment.service.terminate(pb::TerminateRequest { workflow_id, run_id, reason: self.reason }).await?;
            Ok(())
        })
    }
}
