//! The ladder of the answers that hold a durable run.

use flowstate_api::pb::get_response::Kind;
use flowstate_api::{Reply, pb, value};
use flowstate_mcp::{MAX_RESULT_BYTES, MIN_RESULT_BYTES, WorkflowService};
use serde_json::{Value, json};

use crate::client::{Client, ToolResult, server};

/// Answers Get and Run with one run.
struct OneRun(pb::GetResponse);

impl WorkflowService for OneRun {
    fn serves(&self, method: &str) -> bool {
        matches!(method, "Get" | "Run")
    }

    fn get(&self, _: pb::GetRequest) -> Reply<'_, pb::GetResponse> {
        Box::pin(async { Ok(self.0.clone()) })
    }

    fn run(&self, _: pb::RunRequest) -> Reply<'_, pb::RunResponse> {
        Box::pin(async {
            Ok(pb::RunResponse { workflow_id: "the-id".into(), run: self.0.clone().into(), ..Default::default() })
        })
    }
}

fn values(bytes: usize) -> std::collections::BTreeMap<String, pb::Value> {
    [("text".to_owned(), value::literal(&"x".repeat(bytes).into()))].into()
}

fn completed(step_sizes: &[usize], output_size: usize) -> pb::GetResponse {
    let steps = step_sizes
        .iter()
        .enumerate()
        .map(|(index, &size)| (format!("s{index}"), pb::node::Outputs { named_values: values(size) }));
    let outputs = pb::RunOutputs { values: values(output_size) };
    let transcript = pb::workflow::StepOutputs { step_values: steps.collect(), run_outputs: outputs.clone().into() };
    pb::GetResponse {
        workflow_id: "the-id".into(),
        kind: Some(Kind::Outputs(transcript.into())),
        run_outputs: outputs.into(),
        ..Default::default()
    }
}

async fn ask(tool: &str, run: pb::GetResponse, limit: usize) -> ToolResult {
    let arguments = if tool == "get" { json!({"workflowId": "the-id"}) } else { json!({"source": "any"}) };
    Client::new(server().service(OneRun(run)).max_result_bytes(limit)).await.call(tool, arguments).await
}

fn blocks(result: &ToolResult) -> Vec<&str> {
    result.0["content"].as_array().unwrap().iter().map(|block| block["text"].as_str().unwrap()).collect()
}

#[tokio::test]
async fn large_steps_are_named_and_shown_when_they_are_asked_for() {
    let mut client = Client::new(server().service(OneRun(completed(&[10, 100_000, 20, 300_000], 10)))).await;
    for (tool, mut arguments, place) in
        [("get", json!({"workflowId": "the-id"}), ""), ("run", json!({"source": "any"}), "/run")]
    {
        let result = client.call(tool, arguments.clone()).await;
        assert_eq!((&result.json(), blocks(&result).len()), (result.plain(), 1));
        let mut run = json!({
        "outputs": {"steps": {"s0": {"text": "x".repeat(10)}, "s2": {"text": "x".repeat(20)}}},
        "runOutputs": {"text": "x".repeat(10)},
        "omittedSteps": {"s3": 300_011, "s1": 100_011},
        });
        if place.is_empty() {
            run["workflowId"] = "the-id".into();
        }
        let mut answer = result.json();
        assert_eq!(answer["workflowId"], "the-id");
        let note = answer.as_object_mut().unwrap().remove("note").unwrap();
        assert_eq!(answer.pointer(place), Some(&run));
        assert!(note.as_str().unwrap().contains("flowstate_get with `steps`"), "{note}");

        arguments["steps"] = json!(["s1"]);
        let named = client.call(tool, arguments.clone()).await.json();
        assert_eq!(named.pointer(place).unwrap()["outputs"]["steps"], json!({"s1": {"text": "x".repeat(100_000)}}));
        arguments["steps"] = json!(["s0", "s3"]);
        let reduced = client.call(tool, arguments).await.json();
        assert!(reduced["note"].as_str().unwrap().contains("262144 bytes, 1 of 2 steps were kept"), "{reduced}");
    }
}

#[tokio::test]
async fn a_failed_run_is_an_error_result_and_a_cancelled_one_is_not() {
    use pb::run_response::Status;
    for (status, is_error) in
        [(Status::STATUS_FAILED, true), (Status::STATUS_TIMED_OUT, true), (Status::STATUS_CANCELED, false)]
    {
        for tool in ["get", "run"] {
            let result =
                ask(tool, pb::GetResponse { status: status.into(), ..completed(&[], 1) }, MAX_RESULT_BYTES).await;
            assert_eq!((result.is_error(), &result.plain()["workflowId"]), (is_error, &json!("the-id")));
        }
    }
}

#[tokio::test]
async fn a_run_of_any_size_fits_and_keeps_its_id() {
    for seed in 0..60 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut size = |most: u32| 1_usize << rng.u32(0..most) >> 1;
        let mut run = completed(&Vec::from_iter((0..size(9)).map(|_| size(14))), size(19));
        if seed % 2 == 1 {
            let gate = pb::PendingWait { prompt: "?".repeat(size(12)), ..Default::default() };
            run.progress = pb::RunProgress { pending_waits: vec![gate; size(8)], ..Default::default() }.into();
            run.pending_activities =
                vec![pb::PendingActivity { last_failure: "\"".repeat(size(14)), ..Default::default() }; size(7)];
            run.entity_state = pb::EntityState { vars: values(size(19)), ..Default::default() }.into();
        }
        run.logs = vec![pb::LogRecord { message: "é".repeat(size(12)), ..Default::default() }; size(9)];
        (run.source, run.inputs) = ("#".repeat(size(20)), values(size(20)));
        let limit = (MIN_RESULT_BYTES * size(9)).clamp(MIN_RESULT_BYTES, MAX_RESULT_BYTES);
        for tool in ["get", "run"] {
            let result = ask(tool, run.clone(), limit).await;
            let size = blocks(&result).concat().len()
                + result.0.get("structuredContent").map_or(0, |plain| plain.to_string().len());
            assert!(size <= limit && !result.is_error(), "seed {seed}: {size} of {limit} bytes: {}", result.text());
            let answer: Value = result.json();
            assert_eq!(answer["workflowId"], "the-id", "seed {seed}");
            assert!(result.0.get("structuredContent").is_none_or(|plain| *plain == answer), "seed {seed}");
        }
    }
}
