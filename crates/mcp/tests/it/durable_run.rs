//! The ladder of the answers that hold a durable run.

use flowstate_api::pb::get_response::Kind;
use flowstate_api::{Reply, json, pb, value};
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
async fn a_reduced_run_says_how_to_fetch_the_rest_in_a_second_block() {
    let whole = ask("get", completed(&[10, 20], 10), MAX_RESULT_BYTES).await;
    assert_eq!((blocks(&whole).len(), &whole.plain()["runOutputs"]["text"]), (1, &json!("x".repeat(10))));

    let reduced = ask("get", completed(&[10, 300_000, 20], 10), MAX_RESULT_BYTES).await;
    let run = json::run_document(&json::from_json(&reduced.json()).unwrap());
    assert_eq!(Vec::from_iter(run["outputs"]["steps"].as_object().unwrap().keys()), ["s0", "s2"]);
    assert_eq!((&run["runOutputs"]["text"], reduced.0.get("structuredContent")), (&json!("x".repeat(10)), None));
    let announcement = blocks(&reduced)[1];
    assert!(
        ["262144", "2 of 3 steps", "`steps`", "`flow get`"].iter().all(|words| announcement.contains(words)),
        "{announcement}"
    );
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
            json::from_json::<pb::GetResponse>(if tool == "get" { &answer } else { &answer["run"] }).unwrap();
        }
    }
}
