//! The README shows what really happens.

use serde_json::json;

use crate::support::{Agent, Project, assert_mentions, code_blocks};

const README: &str = include_str!("../../README.md");

#[test]
fn its_terminal_example_prints_what_it_shows() {
    let session = code_blocks(README, "console").next().unwrap();
    let (command, shown) = session.split_once('\n').unwrap();
    let arguments: Vec<_> = command.split_once(" -- ").unwrap().1.split(' ').collect();
    let output = Project::new().command(&arguments).current_dir(env!("CARGO_MANIFEST_DIR")).output().unwrap();
    let untimed =
        |text: &str| text.lines().map(|line| line.split(" in ").next().unwrap().to_owned()).collect::<Vec<_>>();
    assert_eq!(untimed(&String::from_utf8(output.stderr).unwrap()), untimed(shown));
}

#[test]
fn its_flowfile_runs_as_it_says() {
    let project = Project::with(code_blocks(README, "yaml").next().unwrap());
    let flags = ["--input", "cents=25000", "--signal", r#"decision={"approved": true}"#];
    assert_mentions(README, &flags);
    assert_eq!(project.run(&flags).outputs(), json!({"refunded": true}));
}

#[test]
fn the_tutorials_workflow_needs_the_commands_that_it_shows() {
    const TUTORIAL: &str = include_str!("../../docs/tutorial.md");
    let files = json!([{"name": "tidy.yaml", "source": code_blocks(TUTORIAL, "yaml").next().unwrap()}]);
    let project = Project::new();
    let answer =
        Agent::connect(&mut project.command(&["mcp"])).call("flowstate_validate", json!({"files": files})).json();
    assert_eq!(answer["report"]["files"], json!([{"file": "tidy.yaml"}]));
    let commands = answer["needs"].as_array().unwrap().iter().map(|need| need["command"].as_str().unwrap());
    let shown = format!("```sh\n{}\nflow up\n```", Vec::from_iter(commands).join("\n"));
    assert_mentions(TUTORIAL, &[&shown]);
    assert_mentions(README, &[&shown]);
}
