//! `respond_within`: answers a delivery with what its run came to.

use std::time::Duration;

use flowstate_api::pb::get_response::Kind;
use flowstate_api::{WorkflowService, pb, time, value};
use flowstate_cel::json;
use flowstate_service::{Delivered, Service};
use serde_json::{Value, json};

const MAX_ANSWER_BYTES: usize = 1 << 20;

/// Waits up to `limit` for `run`, and adds its status to `body`. Says whether that is its end.
pub(super) async fn add_outcome(body: &mut Value, service: &Service, run: &Delivered, limit: Duration) -> bool {
    let request = pb::GetRequest {
        workflow_id: run.workflow_id.clone(),
        run_id: Some(run.run_id.clone()),
        wait: time::duration(limit).into(),
        wait_for_end: true,
        ..Default::default()
    };
    // The run has started, so an error here must not make the sender deliver again.
    let run = service.get(request).await.unwrap_or_default();
    let outcome = match (&run.kind, run.held.as_option()) {
        (Some(Kind::Outputs(_)), _) => {
            let outputs =
                value::from_named(&run.run_outputs.values).ok().and_then(|outputs| json::to_json(&outputs.into()));
            outputs.map(|outputs| ("completed", "outputs", outputs))
        }
        (Some(Kind::Error(error)), _) => Some(("failed", "error", json!({"message": error.message}))),
        (None, held) => held.map(|error| ("failed", "error", json!({"message": error.message}))),
    };
    let Some((status, key, value)) = outcome.filter(|(.., value)| value.to_string().len() <= MAX_ANSWER_BYTES) else {
        body["status"] = "running".into();
        return false;
    };
    body["status"] = status.into();
    body[key] = value;
    true
}
