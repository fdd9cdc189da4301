//! What an agent pays for: the size of the tools' list and of their answers, and the number of calls.

use serde_json::json;

use super::{Api, steps};
use crate::support::{DOUBLE, Project, assert_mentions, flowfile};

#[test]
fn a_count_of_five_hundred_rows_is_a_short_answer_and_the_rows_can_be_fetched() {
    let row = |id| json!({"id": id, "name": format!("Customer number {id}"), "city": "Lisbon", "active": true});
    let api = Api::answering(move |_| (200, String::new(), json!(Vec::from_iter((0..500).map(row))).to_string()));
    let get = format!("{{id: get, http: {{url: '{}', parse_json: true}}}}", api.url("/rows"));
    let source = steps(&[&get]) + "outputs: {count: {value: size(steps.get.json)}}";
    let project = Project::new();
    project.type_in(&format!("allow {}", api.host)).exits(0);
    let mut agent = project.agent();
    for (tool, mut arguments) in [
        ("flowstate_run", json!({"source": source, "wait": "30s"})),
        ("flowstate_run_local", json!({"source": source})),
    ] {
        let answer = agent.call(tool, arguments.clone());
        assert!(answer.text.len() < 1000, "{answer:?}");
        assert_eq!(answer.json()["run"]["runOutputs"], json!({"count": 500}));
        arguments["steps"] = json!(["get"]);
        assert_eq!(agent.call(tool, arguments).json()["run"]["outputs"]["steps"]["get"]["json"][499], row(499));
    }
}

#[test]
fn every_tool_takes_a_flowfile_as_source_and_files() {
    let source =
        steps(&["{id: twice, call: double.yaml, with: {n: 2}}"]) + "triggers: [{schedule: {cron: '0 3 1 1 *'}}]";
    let tests = "tests: [{name: runs, expect: {ran: [twice]}}]";
    let project = Project::new();
    let mut agent = project.agent();
    for files in [json!({"double.yaml": DOUBLE}), json!([{"name": "double.yaml", "source": DOUBLE}])] {
        for (tool, mut arguments, sign) in [
            ("validate", json!({}), "workflow.yaml"),
            ("compile", json!({}), "\"workflow\""),
            ("test", json!({"tests": tests}), "\"passed\":true"),
            ("debug", json!({"tests": tests, "commands": ["continue"]}), "\"passed\":true"),
            ("run_local", json!({}), "STATUS_COMPLETED"),
            ("run", json!({"wait": "30s"}), "STATUS_COMPLETED"),
            ("create_schedule", json!({"name": "own", "replace": true}), "own"),
            ("save_workflow", json!({}), "sample"),
        ] {
            (arguments["source"], arguments["files"]) = (source.as_str().into(), files.clone());
            let answer = agent.must(tool, arguments).to_string();
            assert!(answer.contains(sign) && !answer.contains("diagnostics"), "{tool}: {answer}");
        }
    }
    let fired = agent.must("trigger_schedule", json!({"name": "sample", "wait": "30s"}));
    assert_eq!(fired["run"]["status"], "STATUS_COMPLETED", "{fired}");
}

#[test]
fn a_firing_that_starts_no_run_says_why() {
    let source = steps(&["{id: ask, wait_for_signal: go}"]) + "triggers: [{schedule: {cron: '0 3 1 1 *'}}]";
    let project = Project::new();
    let mut agent = project.agent();
    agent.must("save_workflow", json!({"source": source}));
    let mut fire = || agent.must("trigger_schedule", json!({"name": "sample", "wait": "30s"}));
    assert_eq!(fire()["run"]["progress"]["pendingWaits"][0]["signalName"], "go");
    assert_mentions(&fire()["notice"].to_string(), &["skipped"]);
}

#[test]
fn an_object_that_looks_tagged_is_plain_wherever_an_object_fits() {
    let tagged = json!({"literal": {"stringValue": "x"}});
    let project = Project::new();
    let mut agent = project.agent();
    for (ty, expected) in [("struct", &tagged), ("'map(string, dyn)'", &tagged), ("string", &json!("x"))] {
        let source = flowfile(&format!(
            "inputs: {{it: {{type: {ty}}}}}\nsteps: [{{id: a, value: 1}}]\noutputs: {{it: {{value: inputs.it}}}}"
        ));
        agent.must("save_workflow", json!({"source": source}));
        for (key, given) in [("source", source.as_str()), ("workflowName", "sample")] {
            let answer = agent.must("run", json!({key: given, "inputs": {"it": tagged}, "wait": "30s"}));
            assert_eq!(answer["run"]["runOutputs"]["it"], *expected, "{ty} by {key}");
        }
    }
}
