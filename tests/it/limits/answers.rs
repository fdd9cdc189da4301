//! A run that keeps as many small values as it may is shown by every route.

use serde_json::{Value, json};

use super::{capped, flow};
use crate::support::{Agent, Project, Server, assert_mentions, flowfile};

/// An empty map is two bytes to the run, and hundreds in a tree of protojson.
const ROW: &str = "\
steps:
  - {id: row, value: '${lists.range(1000).map(x, {})}'}
";
const COUNT: usize = 1_000_000;
const ROWS: &str = "'${lists.range(999).map(x, steps.row.value)}'";

fn in_steps() -> String {
    flowfile(&format!("{ROW}  - {{id: rows, value: {ROWS}}}\n"))
}

fn in_outputs() -> String {
    flowfile(&format!("{ROW}outputs:\n  rows: {{value: {ROWS}}}\n  small: {{value: 1}}\n"))
}

#[test]
fn the_command_line_prints_them_all() {
    let project = Project::with(in_steps());
    for line in ["run local w.yaml", "run w.yaml -o jsonl"] {
        let printed = flow(&project, line).exits(0).stdout;
        assert_eq!(printed.matches("[{}").count() + printed.matches(",{}").count(), COUNT, "{line}");
    }
    assert_eq!(flow(&project, "run local w.yaml --raw").exits(0).stdout.matches("mapValue").count(), COUNT);
}

#[test]
fn an_rpc_gives_them_all() {
    let project = Project::new();
    let server = Server::spawn(&mut capped(&Server::command(&project, &["dev"])));
    let answer = server.rpc("", "Run", &json!({"source": in_steps(), "wait": "50s"})).send().unwrap();
    assert_eq!(answer.text().unwrap().matches("mapValue").count(), COUNT);
}

#[test]
fn a_tool_gives_what_fits() {
    let project = Project::new();
    project.write("flows/w.yaml", in_outputs());
    let mut agent = Agent::connect(&mut capped(&project.command(&["mcp", "--workflows", "flows"])));
    let ran =
        agent.call("flowstate_run", json!({"source": in_steps(), "wait": "50s", "steps": ["row", "rows"]})).json();
    let steps = ran["run"]["outputs"]["steps"].as_object().unwrap();
    assert_eq!(Vec::from_iter(steps.keys()), ["row"]);

    let tools = agent.request("tools/list", json!({}))["tools"].take();
    let is_ours = |name: &&str| !name.starts_with("flowstate_");
    let name = tools.as_array().unwrap().iter().filter_map(|tool| tool["name"].as_str()).find(is_ours).unwrap();
    let called = agent.call(name, json!({})).json();
    assert_eq!(called["outputs"], json!({"small": 1}));
    let read = agent.call("flowstate_get", json!({"workflowId": called["workflowId"]})).json();
    assert_eq!((&read["status"], &read["runOutputs"]), (&json!("STATUS_COMPLETED"), &Value::Null));
    assert_mentions(&agent.run(&in_outputs()).text, &["STATUS_COMPLETED", "outputs were dropped"]);
}
