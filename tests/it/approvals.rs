//! Answering a question from a terminal, with the commands that `flow` prints.

use std::path::Path;
use std::process::Command;

use serde_json::json;

use crate::support::{Agent, Project, assert_mentions, flowfile};

const QUESTIONS: &str = "steps:
  - id: each
    for_each:
      items: ${['staging', 'prod']}
      steps:
        - {id: ask, wait_for_signal: {name: go, prompt: 'Delete ${item}?'}}
";

/// Runs `command` in a shell that knows nothing of the project, and says whether it succeeded.
fn paste(command: &str) -> bool {
    let home = Project::new();
    let folder = Path::new(env!("CARGO_BIN_EXE_flow")).parent().unwrap();
    let mut shell = Command::new("/bin/sh");
    shell.args(["-c", command]).env_clear().env("PATH", folder).env("HOME", home.path("")).current_dir(home.path(""));
    shell.output().unwrap().status.success()
}

#[test]
fn a_printed_command_answers_its_own_question_and_no_other() {
    let project = Project::new();
    let place = ["--db", "it's here.db", "--as-namespace", "red"];
    let flow = |words: &[&str]| project.flow(&[words, &place].concat());
    let mut agent = Agent::connect(&mut project.command(&[&["mcp"], &place[..]].concat()));
    let started = agent.call("flowstate_run", json!({"source": flowfile(QUESTIONS), "wait": 50})).json();
    let id = started["workflowId"].as_str().unwrap();
    let printed = |label: &str| {
        let said = flow(&["get", id, "--wait", "50s"]).stderr;
        said.lines().find_map(|line| line.trim().strip_prefix(label)).expect(&said).to_owned()
    };
    let approve = printed("To approve: ");
    assert!(paste(&approve), "{approve}");
    assert!(!paste(&approve), "a second click approved the next question");
    flow(&["signal", id, "go", "--data", r#"{"approved": true}"#]).refuses(&["each[1]/ask", "Delete prod?"]);
    assert!(paste(&printed("To reject: ")));
    assert_mentions(&flow(&["get", id, "--wait", "50s"]).stderr, &["\"Delete prod?\" was rejected"]);
}

#[test]
fn the_card_and_the_agent_are_told_how_a_command_reaches_the_store() {
    let project = Project::new();
    let mut agent = Agent::connect(&mut project.command(&["mcp", "--signals-from", "terminal"]));
    let id =
        agent.call("flowstate_run", json!({"source": flowfile(QUESTIONS), "wait": 50})).json()["workflowId"].take();
    let read = agent.request("tools/call", json!({"name": "flowstate_get", "arguments": {"workflowId": id}}));
    let flags = read["_meta"]["picatz.github.io/flowstate.commandFlags"].as_str().unwrap();
    assert!(paste(&format!("flow signal {id} go --gate 'each[0]/ask'{flags}")), "{flags}");

    let get = json!({"name": "flowstate_get", "arguments": {"workflowId": id, "wait": 50}});
    let next = agent.request("tools/call", get);
    let note = next["structuredContent"]["note"].as_str().unwrap_or_else(|| panic!("{next}"));
    let approve = note.split('`').nth(1).unwrap();
    assert!(approve.contains("'each[1]/ask'") && paste(approve), "{note}");
}

#[test]
fn a_local_run_stops_at_a_rejection() {
    let project = Project::with(flowfile(QUESTIONS));
    let rejected = project.run(&["--signal", r#"go={"approved": false}"#]).exits(1);
    assert_mentions(&rejected.stderr, &["\"Delete staging?\" was rejected"]);
    project.run(&["--signal", r#"go={"approved": "no"}"#]).refuses(&["must be true or false"]);
}
