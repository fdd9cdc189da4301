//! `flowstate_test`, and the tests that come with the examples and the manual.

use std::fs;
use std::time::Duration;

use flowstate_mcp::{MAX_RESULT_BYTES, MIN_RESULT_BYTES};
use serde_json::{Map, Value, json};

use crate::client::{Client, flowfile, server};

const ENDLESS: &str = "
steps:
  - id: outer
    loop:
      max_iterations: 100000
      until: 'false'
      steps: [{id: spin, value: '${size(lists.range(9000).map(x, x * x))}'}]
";

#[tokio::test]
async fn a_report_tells_failures_from_errors_and_refusals() {
    let mut client = Client::new(server()).await;
    let workflow = flowfile("steps: [{id: a, call: child.yaml}]\noutputs: {n: {value: '${steps.a.n}'}}");
    let child =
        flowfile("steps: [{id: get, http: {url: 'https://a.example.com'}}]\noutputs: {n: {value: '${steps.get.n}'}}");
    let arguments = |tests: &str| json!({"workflow": workflow, "tests": tests, "files": {"child.yaml": child}});
    let case = |expect| {
        format!(
            "tests:\n- {{name: a, workflow: ignored.yaml, stubs: [{{task: http, returns: {{n: 1}}}}], expect: {expect}}}"
        )
    };

    let passed = client.call("test", arguments(&case("{outputs: {n: 1}}"))).await;
    assert!(!passed.is_error(), "{}", passed.text());
    assert_eq!(&passed.json(), passed.plain());
    assert_eq!(
        (&passed.json()["file"], &passed.json()["coverage"][0]["stepsReached"]),
        (&json!("<submitted>"), &json!(1))
    );

    for (tests, pointer, words) in [
        (case("{outputs: {n: 2}}"), "/cases/0/failures/0/message", "expected 2, got 1"),
        (case("{ran: [b]}"), "/cases/0/error", "no step \"b\""),
        (case("{run: []}"), "/refused", "2:86: unknown key `run`"),
    ] {
        let result = client.call("test", arguments(&tests)).await;
        let report = result.json();
        assert!(result.is_error() && report.pointer(pointer).unwrap().as_str().unwrap().contains(words), "{report}");
    }
    assert!(client.call("test", arguments(" \n")).await.refusal().starts_with("`tests` is blank"));
}

#[tokio::test]
async fn running_out_of_time_gives_no_verdict() {
    let mut client = Client::new(server().test_timeout(Duration::from_millis(50))).await;
    let result = client
        .call("test", json!({"workflow": flowfile(ENDLESS), "tests": "tests: [{name: a, expect: {failed: true}}]"}))
        .await;
    assert!(result.refusal().starts_with("no verdict: the call was still running after 50ms"), "{}", result.text());
}

#[tokio::test]
async fn a_call_reports_progress_and_stops_when_its_client_leaves() {
    let mut client = Client::new(server().test_timeout(Duration::from_hours(1))).await;
    let arguments = json!({"workflow": flowfile(ENDLESS), "tests": "tests: [{name: a, inputs: {x: 1}}, {name: b}]"});
    let id = client
        .send("tools/call", json!({"name": "flowstate_test", "arguments": arguments, "_meta": {"progressToken": "t"}}))
        .await;
    while client.receive().await["params"]["message"] != "1 of 2 cases have ended" {}
    let answer = client.close().await.into_iter().find(|message| message["id"] == id).unwrap();
    assert_eq!(answer["result"]["content"][0]["text"], "the call was cancelled, so there is no verdict");
}

#[tokio::test]
async fn a_large_report_fits_the_bound_and_is_still_an_error() {
    let workflow = flowfile("steps: [{id: a, log: {message: hi}}]");
    let rows = Vec::from_iter((0..500).map(|row| format!("{{name: row {row}}}"))).join(", ");
    let tests = format!(
        "tests: [{{name: t, stubs: [{{task: log, fails: {{message: {}}}}}], cases: [{rows}]}}]",
        "é".repeat(3000)
    );
    for (bound, lists_all) in [(MAX_RESULT_BYTES, true), (MIN_RESULT_BYTES, false)] {
        let mut client = Client::new(server().max_result_bytes(bound)).await;
        let result = client.call("test", json!({"workflow": workflow, "tests": tests})).await;
        assert!(result.is_error() && result.size() <= bound);
        let report = result.json();
        let (last, others) = report["cases"].as_array().unwrap().split_last().unwrap();
        let rest = format!("left out for size: 0 passed, {} failed", 500 - others.len());
        assert_eq!(last["name"], if lists_all { "t/row 499" } else { &rest });
        assert_eq!(others[0]["name"], "t/row 0");
    }
}

#[tokio::test]
async fn every_example_has_tests_that_pass_and_reach_all_of_it() {
    let mut client = Client::new(server()).await;
    for folder in fs::read_dir("workflows").unwrap().map(Result::unwrap) {
        let name = folder.file_name().into_string().unwrap();
        let files = fs::read_dir(folder.path()).unwrap().map(Result::unwrap);
        let files: Map<_, _> = files
            .map(|file| (file.file_name().into_string().unwrap(), fs::read_to_string(file.path()).unwrap().into()))
            .collect();
        let page = client.call("docs", json!({"topic": format!("examples/{name}")})).await;
        assert!(files.values().all(|text| page.text().contains(text.as_str().unwrap())), "{name}");

        let arguments =
            json!({"workflow": files["workflow.yaml"], "tests": files["workflow.test.yaml"], "files": files});
        let result = client.call("test", arguments).await;
        assert!(!result.is_error(), "{name}: {}", result.text());
        let report = result.json();
        let coverage = &report["coverage"][0];
        assert!(
            coverage["gaps"].is_null()
                && coverage["stepsReached"] == coverage["stepsTotal"]
                && coverage["arms"].as_array().into_iter().flatten().all(|arm| arm["reached"] == true),
            "{name}: {coverage}"
        );
        let warnings =
            report["cases"].as_array().unwrap().iter().filter_map(|case| case["warnings"].as_array()).flatten();
        assert_eq!(
            Vec::from_iter(warnings.filter(|warning| warning["field"] != "signals")),
            Vec::<&Value>::new(),
            "{name}"
        );
    }
}

#[tokio::test]
async fn the_tests_in_the_manual_and_the_description_pass() {
    let mut client = Client::new(server()).await;
    let topic = client.call("docs", json!({"topic": "testing"})).await;
    let description =
        client.tools().await.into_iter().find(|tool| tool["name"] == "flowstate_test").unwrap()["description"].take();
    let shipping = "
inputs: {parcel: {type: string}}
steps: [{id: book, http: {url: 'https://a.example.com', parse_json: true}}, {id: pickup, wait_for_signal: {name: collected}}]
outputs: {label: {value: '${steps.book.json.label}'}}";
    let paying = "
inputs: {cents: {type: int}}
steps: [{id: gate, wait_for_signal: {name: review}}, {id: pay, http: {url: 'https://a.example.com', method: POST, parse_json: true}}]
outputs: {receipt: {value: '${steps.pay.json.id}'}}";
    let in_manual = topic.text().split("```").nth(1).unwrap().trim_start_matches("yaml");
    for (workflow, tests) in
        [(shipping, in_manual), (paying, description.as_str().unwrap().split("\n\n").nth(1).unwrap())]
    {
        let result = client.call("test", json!({"workflow": flowfile(workflow), "tests": tests})).await;
        assert!(!result.is_error(), "{}", result.text());
    }
}
