//! A workflow as a tool of its own: a call starts a durable run, and follows it for a while.

mod declare;
mod report;
pub(crate) mod task;

use std::sync::Arc;
use std::time::Duration;

use flowstate_api::pb::run_response::Status::STATUS_RUNNING;
use flowstate_api::{Status, pb, time};
use serde_json::{Map, Value};
use tokio::time::Instant;

pub(crate) use self::declare::property;
use self::report::Report;
use super::{Outcome, Tool};
use crate::settings::ToolSettings;
use crate::tool::link::Link;
use crate::{Answer, Call, Declaration, Error, Workflow};

/// Progress is read from the run this often.
const LOOK_EVERY: Duration = Duration::from_secs(1);

pub(crate) const INSTRUCTIONS: &str = "\
Each tool whose name has no `flowstate` prefix is a workflow that the operator has reviewed. Its arguments are the \
workflow's inputs. A call starts a durable run, which has real effects and survives restarts. No tool here can write \
or start any other workflow.

If the answer's `status` is STATUS_RUNNING, do not call the tool again, which would start a second run: follow the \
run with flowstate_get, giving its `workflowId` and a `wait`. A run with `pendingWaits` is at a gate, waiting for a \
decision; call flowstate_get, and put the gate's `prompt` to the user. Pass any `notice` on to the user.";

/// A workflow that can be a tool.
pub(crate) struct Served {
    workflow: Workflow,
    declaration: Declaration,
}

impl Served {
    pub(crate) fn new(workflow: Workflow) -> Result<Self, Error> {
        Ok(Self { declaration: declare::declaration(workflow.interface())?, workflow })
    }

    pub(crate) fn tool(self, settings: &Arc<ToolSettings>) -> Tool {
        let Self { workflow, mut declaration } = self;
        let settings = settings.clone();
        declaration.description += &declare::usage(settings.workflow_wait);
        Tool::new(declaration, async move |arguments, call| answer(&workflow, &settings, arguments, call).await)
    }
}

async fn answer(
    workflow: &Workflow,
    settings: &ToolSettings,
    mut arguments: Map<String, Value>,
    call: Call,
) -> Outcome {
    let reason = declare::reason_argument(workflow.interface()).and_then(|name| arguments.remove(&name));
    let reason = reason.as_ref().and_then(Value::as_str).unwrap_or_default().to_owned();
    let request = pb::RunRequest { reason, ..workflow.request(&arguments) };
    // Wait here for MCP servers that are still starting, where the call can be cancelled. The service would wait too,
    // but a start cannot be cancelled, because the run's id would be lost.
    if settings.address.is_none() {
        let ready = call.cancel.run_until_cancelled(settings.tasks.get().catalogs().for_request(&request)).await;
        ready.ok_or("the call was cancelled, and no run was started")?;
    }
    let start = async { call.link.service()?.run(request).await };
    let pb::RunResponse { workflow_id, run_id, .. } = start.await.map_err(|status| status.to_string())?;
    let started = pb::GetResponse { workflow_id, run_id, status: STATUS_RUNNING.into(), ..Default::default() };

    let run =
        follow(started, if call.takes_tasks { Duration::ZERO } else { settings.workflow_wait }, settings, &call).await;
    let task = call.takes_tasks.then(|| task::describe(&run, settings));
    Ok(Answer { task, ..call.bound.fit(Report::new(run, settings, call.bound)) })
}

/// Waits until the run ends, opens a gate or has no executor, or for `patience`, and returns it.
///
/// Cancelling the call only stops the waiting, and not the run. Hosts cancel calls that take long, which is no reason
/// to undo work.
async fn follow(mut run: pb::GetResponse, patience: Duration, settings: &ToolSettings, call: &Call) -> pb::GetResponse {
    let began = Instant::now();
    loop {
        call.report(&format!("{} {}", run.workflow_id, doing(&run)));
        let left = patience.saturating_sub(began.elapsed());
        let reading = read(&call.link, settings, &run.workflow_id, left.min(LOOK_EVERY));
        match call.cancel.run_until_cancelled(reading).await {
            Some(Ok(read)) => run = read,
            Some(Err(status)) => run.notice = format!("the run has started, but could not be read: {}", status.message),
            None => return run,
        }
        let needs_somebody =
            !run.progress.pending_waits.is_empty() || !run.pending_permissions.is_empty() || !run.notice.is_empty();
        if run.status != STATUS_RUNNING || needs_somebody || left <= LOOK_EVERY {
            return run;
        }
    }
}

/// The run as the agent may see it, without its steps' values.
async fn read(
    link: &Link,
    settings: &ToolSettings,
    workflow_id: &str,
    wait: Duration,
) -> Result<pb::GetResponse, Status> {
    let request = pb::GetRequest {
        workflow_id: workflow_id.into(),
        wait: Some(wait).filter(|wait| !wait.is_zero()).map(time::duration).into(),
        steps: vec![NO_STEP.into()],
        reveal_sensitive: settings.reveals(),
        ..Default::default()
    };
    Ok(settings.redact(link.service()?.get(request).await?))
}

/// No step can have this id.
pub(crate) const NO_STEP: &str = ".";

fn doing(run: &pb::GetResponse) -> String {
    let pb::RunProgress { step_id, completed_steps, pending_waits, .. } = &*run.progress;
    match pending_waits.first() {
        Some(gate) => format!("is waiting at step `{}` for the signal {:?}", gate.step_id, gate.signal_name),
        None if step_id.is_empty() => "has started".to_owned(),
        None => format!("is at step `{step_id}`, with {completed_steps} done"),
    }
}
