//! The size bound, and the ladder of `flowstate_run_local`.

use flowstate_mcp::{MAX_RESULT_BYTES, MIN_RESULT_BYTES};
use serde_json::{Value, json};

use crate::client::{Client, ToolResult, flowfile, server};

const LIMIT: usize = 16_000;

/// An expression that yields `bytes` letters.
fn text(bytes: usize) -> String {
    format!("lists.range({}).map(n, '{}').join()", bytes / 100, "x".repeat(100))
}

fn step(id: &str, value: &str) -> String {
    format!("  - id: {id}\n    value: ${{{value}}}\n")
}

fn output(value: &str) -> String {
    format!("outputs:\n  result:\n    value: ${{{value}}}\n")
}

/// Runs the steps, and asks for the values of all.
async fn run(limit: usize, rest: &[String]) -> ToolResult {
    let source = flowfile(&format!("steps:\n{}", rest.concat()));
    let steps = Vec::from_iter(source.split("id: ").skip(1).filter_map(|rest| rest.split([',', '\n']).next()));
    let arguments = json!({"source": source, "steps": steps});
    let result = Client::new(server().max_result_bytes(limit)).await.call("run_local", arguments).await;
    assert!(result.size() <= limit, "{} bytes", result.size());
    result
}

/// The run and the note of an answer that must have been reduced.
fn reduced(result: &ToolResult) -> (Value, String) {
    let answer = result.json();
    assert!(result.0.get("structuredContent").is_none_or(|plain| *plain == answer));
    (answer["run"].clone(), answer["note"].as_str().unwrap().to_owned())
}

fn ids(steps: &Value) -> Vec<&String> {
    steps.as_object().unwrap().keys().collect()
}

#[tokio::test]
async fn structured_content_comes_only_when_both_fit() {
    assert!(run(LIMIT, &[step("a", &text(7_000))]).await.0.get("structuredContent").is_some());
    let large = run(LIMIT, &[step("a", &text(9_000))]).await;
    assert!(large.0.get("structuredContent").is_none() && large.json().get("note").is_none());
}

#[tokio::test]
async fn logs_go_first() {
    let say = format!("  - id: say\n    log:\n      message: ${{{}}}\n", text(3_000));
    let result = run(LIMIT, &[step("a", &text(14_000)), say]).await;
    let (run, note) = reduced(&result);
    assert!(result.json().get("logs").is_none());
    assert_eq!(ids(&run["outputs"]["steps"]), ["a", "say"]);
    assert!(note.starts_with("To fit 16000 bytes, the logs were dropped. "), "{note}");
}

#[tokio::test]
async fn then_the_largest_steps_of_a_completed_or_a_failed_run() {
    let steps = [step("large", &text(12_000)), step("small", "1"), step("middle", &text(6_000))].concat();
    for (last, transcript) in [(step("last", "7"), "outputs"), (step("last", "1 / 0"), "partialOutputs")] {
        let (run, note) = reduced(&run(LIMIT, &[steps.clone(), last]).await);
        assert_eq!(ids(&run[transcript]["steps"]), ["last", "middle", "small"]);
        assert_eq!(run[transcript]["steps"]["middle"]["value"].as_str().unwrap().len(), 6_000);
        assert!(note.contains("bytes, 3 of 4 steps were kept. "), "{note}");
    }
}

#[tokio::test]
async fn then_the_declared_outputs() {
    let result = run(LIMIT, &[step("a", "1"), output(&text(17_000))]).await;
    let (run, note) = reduced(&result);
    assert!(!result.is_error());
    assert_eq!((&run["runOutputs"], &run["outputs"]["runOutputs"]), (&Value::Null, &Value::Null));
    assert_eq!(run["outputs"]["steps"]["a"]["value"], 1);
    assert!(note.contains("bytes, the declared outputs were dropped. "), "{note}");
}

#[tokio::test]
async fn then_the_end_of_the_error() {
    let undone = "  - id: each
    for_each:
      items: lists.range(1000)
      steps:
        - {id: reserve_one_of_the_seats, log: {message: held}, undo: {log: {message: freed}}}
";
    for (limit, cap) in [(32 << 10, 4096), (LIMIT, 2000)] {
        let result = run(limit, &[undone.into(), step("fails", "1 / 0")]).await;
        let (run, note) = reduced(&result);
        let marker = format!("... (truncated, exceeded {cap} bytes)");
        let kept = run["error"]["message"].as_str().unwrap().strip_suffix(&marker).unwrap();
        assert_eq!(kept.len(), cap);
        assert!(result.is_error() && note.contains("the error message was cut"), "{note}");
    }
}

#[tokio::test]
async fn text_is_cut_on_a_whole_character() {
    let result = Client::new(server()).await.call("docs", json!({"topic": "€".repeat(100)})).await;
    let shown = format!("unknown topic \"{}... (truncated, exceeded 128 bytes)\"", "€".repeat(42));
    assert!(result.refusal().starts_with(&shown), "{}", result.text());
}

#[tokio::test]
async fn step_values_are_truncated_and_the_outputs_kept_if_that_makes_room() {
    let say = "  - {id: say, log: {message: hello}}\n".to_owned();
    let result = run(MAX_RESULT_BYTES, &[step("huge", &text(400_000)), say, output("size(steps.huge.value)")]).await;
    let (run, note) = reduced(&result);
    assert_eq!(run["outputs"]["steps"], json!({"huge": {"value": "[omitted: 400008 bytes]"}}));
    assert_eq!(run["runOutputs"]["result"], 400_000);
    assert_eq!(result.json()["logs"][0]["message"], "hello");
    assert!(note.contains("step values were replaced by their sizes") && !note.contains("dropped"), "{note}");
}

#[tokio::test]
async fn even_the_lowest_bound_holds_an_answer_about_the_run() {
    let values: String = (0..300).map(|index| step(&format!("s{index}"), "[1, 2, 3]")).collect();
    let logs: String = (0..300).map(|index| format!("  - {{id: s{index}, log: {{message: hi}}}}\n")).collect();
    for steps in [values, logs] {
        let (run, note) = reduced(&run(MIN_RESULT_BYTES, &[steps]).await);
        assert_eq!(run["status"], "STATUS_COMPLETED");
        assert!(note.contains(&format!("{} of 300 steps were kept", ids(&run["outputs"]["steps"]).len())), "{note}");
    }
}

#[tokio::test]
async fn an_answer_without_a_ladder_is_refused_with_its_size() {
    let mut client = Client::new(server().max_result_bytes(0)).await;
    let steps: String = (0..50).map(|index| step(&format!("s{index}"), "1")).collect();
    let file = json!({"name": "a.yaml", "source": flowfile(&format!("steps:\n{steps}"))});
    for (tool, arguments) in [("compile", json!({"file": file})), ("docs", json!({"topic": "all"}))] {
        let result = client.call(tool, arguments).await;
        assert!(result.refusal().contains(" bytes, over the limit of 2048; ask for "), "{}", result.text());
    }
}

#[tokio::test]
async fn error_results_are_bounded_too() {
    let steps: String = (0..200).map(|index| step(&format!("s{index}"), "nobody")).collect();
    let arguments = json!({"source": flowfile(&format!("steps:\n{steps}"))});
    let result = Client::new(server().max_result_bytes(MIN_RESULT_BYTES)).await.call("run_local", arguments).await;
    assert!(result.size() <= MIN_RESULT_BYTES);
    assert!(result.refusal().starts_with("5:") && result.text().ends_with(" bytes)"), "{}", result.text());
}
