//! `flow mcp` as other people's software meets it: a browser behind the official Apps bridge, and the official clients.

use std::process::Command;

use crate::support::{Ran, assert_mentions, outside, repository};

fn passes(command: &mut Command) -> Ran {
    let output = command.env("FLOW", env!("CARGO_BIN_EXE_flow")).current_dir(repository("outside")).output().unwrap();
    let ran = Ran::from(output);
    assert!(ran.code == Some(0), "{}\n{}", ran.stdout, ran.stderr);
    ran
}

pub(crate) fn node_tests(file: &str) {
    let ran = passes(outside("node").args(["--test", "--test-reporter=tap", file]));
    assert_mentions(&ran.stdout, &["\nok 2 - ", "\n# skipped 0\n"]);
}

#[test]
#[ignore = "needs Chromium and Node.js; .ci/run installs them"]
fn the_card_sends_answers_and_says_what_became_of_them() {
    node_tests("card/answers.test.js");
}

#[test]
#[ignore = "needs Chromium and Node.js; .ci/run installs them"]
fn the_card_shows_runs_and_follows_its_host() {
    node_tests("card/display.test.js");
}

#[test]
#[ignore = "needs Node.js; .ci/run installs it"]
fn the_typescript_client_takes_a_workflow_from_text_to_outputs() {
    node_tests("clients/journey.test.js");
}

#[test]
#[ignore = "needs Node.js; .ci/run installs it"]
fn the_tasks_client_follows_and_cancels_a_workflow() {
    node_tests("clients/tasks.test.js");
}

#[test]
#[ignore = "needs Python's mcp package; .ci/run installs it"]
fn the_python_client_takes_a_workflow_from_text_to_outputs() {
    assert_mentions(&passes(outside("python").arg("clients/test_journey.py")).stderr, &["Ran 2 tests"]);
}

#[test]
#[ignore = "needs Node.js; .ci/run installs it"]
fn the_inspector_accepts_every_schema() {
    node_tests("clients/inspector.test.js");
}
