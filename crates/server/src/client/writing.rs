//! The calls that change something. Each asks afresh what the server is before it relies on one of our fields.

use flowstate_api::buffa::{Inline, MessageField};
use flowstate_api::pb::node::Kind;
use flowstate_api::{Code, Status, pb, time};
use flowstate_service::Definition;
use tokio::time::Instant;

use super::dialect::Dialect;
use super::{Client, reading};

type Field<M> = MessageField<M, Inline<M>>;

pub(super) async fn run(client: &Client, mut request: pb::RunRequest) -> Result<pb::RunResponse, Status> {
    compile_if_needed(client, &mut request.workflow, &mut request.source, &mut request.files).await?;
    let (began, wait) = (Instant::now(), request.wait.as_option().and_then(time::from_duration));
    let mut started: pb::RunResponse = client.transport.call_waiting("Run", &request, wait.unwrap_or_default()).await?;
    if let Some(run) = started.run.as_option_mut() {
        reading::withhold_unless_redacted(run);
    } else if let Some(wait) = wait {
        let run = await_started(client, &started, time::duration(wait.saturating_sub(began.elapsed()))).await;
        (started.status, started.run) = (run.status, run.into());
    }
    Ok(started)
}

/// An error here would hide the run's id, and invite a second start.
async fn await_started(client: &Client, started: &pb::RunResponse, wait: pb::Duration) -> pb::GetResponse {
    let (workflow_id, run_id) = (started.workflow_id.clone(), started.run_id.clone());
    let named = Some(run_id.clone()).filter(|id| !id.is_empty());
    let request =
        pb::GetRequest { workflow_id: workflow_id.clone(), run_id: named, wait: wait.into(), ..Default::default() };
    reading::get(client, request).await.unwrap_or_else(|status| {
        let notice = format!("the run has started, but could not be read: {}", status.message);
        pb::GetResponse { workflow_id, run_id, status: started.status, notice, ..Default::default() }
    })
}

pub(super) async fn signal(client: &Client, mut request: pb::SignalRequest) -> Result<pb::SignalResponse, Status> {
    if !request.gate.is_empty() && client.probe().await?.0 == Dialect::Base {
        let message = format!(
            "the server at {} cannot hold a signal to one gate, so none was sent; leave `gate` out, and the signal \
             answers whichever step waits for it next",
            client.url()
        );
        return Err(Status::new(Code::FailedPrecondition, message));
    }
    omit_if_empty(&mut request.payload);
    client.transport.call("Signal", &request).await
}

pub(super) async fn signal_with_start(
    client: &Client,
    mut request: pb::SignalWithStartRequest,
) -> Result<pb::SignalWithStartResponse, Status> {
    compile_if_needed(client, &mut request.workflow, &mut request.source, &mut request.files).await?;
    omit_if_empty(&mut request.payload);
    client.transport.call("SignalWithStart", &request).await
}

pub(super) async fn create_schedule(
    client: &Client,
    mut request: pb::CreateScheduleRequest,
) -> Result<pb::CreateScheduleResponse, Status> {
    compile_if_needed(client, &mut request.workflow, &mut request.source, &mut request.files).await?;
    client.transport.call("CreateSchedule", &request).await
}

/// Flowstate in Go refuses a payload that is there and empty.
fn omit_if_empty(payload: &mut Field<pb::node::Outputs>) {
    *payload = payload.take().filter(|payload| !payload.named_values.is_empty()).into();
}

/// Puts `workflow` in the place of `source` and `files`, for a server that cannot compile them.
async fn compile_if_needed(
    client: &Client,
    workflow: &mut Field<pb::Workflow>,
    source: &mut String,
    files: &mut Vec<pb::SourceFile>,
) -> Result<(), Status> {
    let (Dialect::Base, described) = client.probe().await? else { return Ok(()) };
    if workflow.is_unset() {
        let compiled =
            Definition::compile(&std::mem::take(source), std::mem::take(files), &client.read_catalog(described)?);
        *workflow = compiled.map_err(|fault| Status::new(Code::InvalidArgument, fault))?.into();
    }
    spell_out_defaults(&mut workflow.get_or_insert_default().steps);
    Ok(())
}

/// Flowstate in Go refuses a `for_each` without `as`, and a `retry` without `backoff`.
fn spell_out_defaults(steps: &mut [pb::Node]) {
    for step in steps {
        let retry = step.policy.as_option_mut().and_then(|policy| policy.retry.as_option_mut());
        if let Some(retry) = retry.filter(|retry| retry.backoff_coefficient == 0.0) {
            retry.backoff_coefficient = 2.0;
        }
        match &mut step.kind {
            Some(Kind::ForEach(each)) => {
                if each.iterator.is_empty() {
                    each.iterator = "item".into();
                }
                spell_out_defaults(&mut each.body);
            }
            Some(Kind::Loop(looping)) => spell_out_defaults(&mut looping.body),
            Some(Kind::Parallel(parallel)) => {
                parallel.branches.iter_mut().for_each(|it| spell_out_defaults(&mut it.steps))
            }
            Some(Kind::Switch(switch)) => {
                switch.cases.iter_mut().for_each(|case| spell_out_defaults(&mut case.steps));
                switch.default.as_option_mut().into_iter().for_each(|default| spell_out_defaults(&mut default.steps));
            }
            Some(Kind::Call(call)) => spell_out_defaults(&mut call.workflow.get_or_insert_default().steps),
            Some(Kind::Task(_) | Kind::Wait(_) | Kind::Value(_)) | None => {}
        }
    }
}
