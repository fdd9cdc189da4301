//! Get and GetCatalog, whose answers show what the server left undone, for the client to do.

use std::collections::BTreeMap;
use std::time::Duration;

use flowstate_api::pb::get_response::Kind;
use flowstate_api::pb::run_response::Status::STATUS_RUNNING;
use flowstate_api::{Code, Status, nearest, pb, time, value};
use flowstate_engine::Redactor;
use tokio::time::{Instant, sleep};

use super::Client;
use super::dialect::Dialect;

/// The pause between two polls doubles from the first of these to the second.
const FIRST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

const WITHHELD: &str = "this server does not say which values are sensitive, so all are withheld; \
                        --reveal-sensitive shows them";

pub(super) async fn get(client: &Client, request: pb::GetRequest) -> Result<pb::GetResponse, Status> {
    let mut run = poll(client, request.clone()).await?;
    if run.redacted_by_declaration {
        return Ok(run);
    }
    if !request.steps.is_empty() {
        transcripts(&mut run).for_each(|steps| steps.step_values.retain(|id, _| request.steps.contains(id)));
    }
    if !request.include.is_empty() && (!request.reveal_sensitive || client.known_dialect().await? == Dialect::Base) {
        add_notice(&mut run, &format!("this server cannot give a run's {}", request.include.join(" or ")));
    }
    if !request.reveal_sensitive {
        withhold_unless_redacted(&mut run);
    }
    Ok(run)
}

/// A server that knows `wait` answers the first call with the run settled or the time up.
async fn poll(client: &Client, mut request: pb::GetRequest) -> Result<pb::GetResponse, Status> {
    let mut left = request.wait.as_option().and_then(time::from_duration).unwrap_or_default();
    let (deadline, mut pause) = (Instant::now() + left, FIRST_PAUSE);
    loop {
        let run: pb::GetResponse = client.transport.call_waiting("Get", &request, left).await?;
        let has_gate = !request.wait_for_end && !run.progress.pending_waits.is_empty();
        if request.wait.is_unset() || run.redacted_by_declaration || run.status != STATUS_RUNNING || has_gate {
            return Ok(run);
        }
        // Flowstate in Go carries a long run on under a new run id. The old one then reads as running for ever.
        let has_moved_on = run.progress.is_unset() && request.run_id.take().is_some();
        if !has_moved_on {
            if Instant::now() >= deadline {
                return Ok(run);
            }
            sleep(pause.min(deadline.saturating_duration_since(Instant::now()))).await;
            pause = LONGEST_PAUSE.min(pause * 2);
        }
        left = deadline.saturating_duration_since(Instant::now());
        request.wait = time::duration(left).into();
    }
}

/// Only the workflow's declarations tell what is sensitive, and a server that has not applied them does not send them.
pub(super) fn withhold_unless_redacted(run: &mut pb::GetResponse) {
    if run.redacted_by_declaration {
        return;
    }
    for transcript in transcripts(run) {
        transcript
            .step_values
            .values_mut()
            .for_each(|step| withhold(&mut step.named_values, Some(Redactor::TRANSCRIPT)));
        transcript.run_outputs.as_option_mut().into_iter().for_each(|outputs| withhold(&mut outputs.values, None));
    }
    if let Some(state) = run.entity_state.as_option_mut() {
        [&mut state.vars, &mut state.loop_state].into_iter().for_each(|values| withhold(values, None));
    }
    run.run_outputs.as_option_mut().into_iter().for_each(|outputs| withhold(&mut outputs.values, None));
    withhold(&mut run.inputs, None);
    run.logs.clear();
    run.source.clear();
    add_notice(run, WITHHELD);
}

/// The marker gives `reason`, or else each value's name.
fn withhold(values: &mut BTreeMap<String, pb::Value>, reason: Option<&str>) {
    for (name, value) in values {
        *value = value::literal(&Redactor::marker(reason.unwrap_or(name)).into());
    }
}

fn transcripts(run: &mut pb::GetResponse) -> impl Iterator<Item = &mut pb::workflow::StepOutputs> {
    let whole = if let Some(Kind::Outputs(outputs)) = &mut run.kind { Some(&mut **outputs) } else { None };
    whole.into_iter().chain(run.partial_outputs.as_option_mut())
}

fn add_notice(run: &mut pb::GetResponse, notice: &str) {
    run.notice.extend([if run.notice.is_empty() { "" } else { "; " }, notice]);
}

pub(super) async fn get_catalog(
    client: &Client,
    request: pb::GetCatalogRequest,
) -> Result<pb::GetCatalogResponse, Status> {
    let mut answer: pb::GetCatalogResponse = client.transport.call("GetCatalog", &request).await?;
    if request.task.is_empty() || flowstate_service::keep_task(&mut answer, &request.task) {
        return Ok(answer);
    }
    let near = nearest(&request.task, answer.catalog.tasks.iter().map(|task| task.name.as_str()));
    let advice = near.map_or("the catalog lists the tasks".into(), |near| format!("did you mean {near:?}?"));
    Err(Status::new(Code::NotFound, format!("there is no task named {:?}; {advice}", request.task)))
}
