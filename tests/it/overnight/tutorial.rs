//! docs/tutorial.md, with the test as the agent, the person and the tracker.

use serde_json::{Value, json};

use super::{Api, TOKEN};
use crate::support::{Project, assert_mentions, code_blocks};

const TUTORIAL: &str = include_str!("../../../docs/tutorial.md");
const README: &str = include_str!("../../../README.md");

fn workflow() -> &'static str {
    code_blocks(TUTORIAL, "yaml").next().unwrap()
}

fn commands(answer: &Value) -> Vec<&str> {
    answer["needs"].as_array().unwrap().iter().map(|need| need["command"].as_str().unwrap()).collect()
}

#[test]
fn its_workflow_needs_the_commands_that_it_shows() {
    let answer = Project::new().agent().must("validate", json!({"source": workflow()}));
    assert_eq!(answer["report"]["files"][0]["diagnostics"], Value::Null);
    let shown = format!("```sh\n{}\nflow up\n```", commands(&answer).join("\n"));
    assert_mentions(TUTORIAL, &[&shown]);
    assert_mentions(README, &[&shown]);
}

/// `.ci/play-tutorial` also runs this with each kind of installed `flow`.
#[test]
fn it_leads_from_a_fresh_home_to_a_notification() {
    let installed = std::env::var_os("INSTALLED_FLOW").zip(std::env::var_os("INSTALLED_PATH"));
    let project = installed.map_or_else(Project::new, |(flow, path)| Project::using(flow, path));
    let tracker = Api::answering(|_| (200, String::new(), r#"[{"id": 7}, {"id": 9}]"#.into()));
    let phone = Api::ok();

    project.type_in("setup claude-code --yes --file host.json").exits(0);
    let settings: Value = serde_json::from_slice(&std::fs::read(project.path("host.json")).unwrap()).unwrap();
    let entry = &settings["mcpServers"]["flowstate"];
    let version = std::process::Command::new(entry["command"].as_str().unwrap()).arg("version").output().unwrap();
    assert!(version.status.success() && entry["args"] == json!(["mcp"]), "{entry}");

    // The night comes each second.
    let source =
        workflow().replace("https://tracker.example.com", &tracker.url("")).replace("0 3 * * *", "* * * * * * *");
    let mut agent = project.agent();
    let saved = agent.must("save_workflow", json!({"source": source}));
    assert_eq!(agent.hang_up().0, Some(0));
    commands(&saved).into_iter().for_each(|command| drop(project.type_in(command).exits(0)));
    project.add_channel("ntfy", &phone, "--on gate.opened");
    let service = project.service();

    let message = &phone.messages(1)[0];
    assert_mentions(&message.to_string(), &["tidy waits for your answer", "Close these 2 issues?", "/gate/#"]);
    assert!(tracker.requests().iter().all(|request| request.method == "GET"));

    let id = project.read("list --filter waiting")["runs"][0]["workflowId"].take();
    let id = id.as_str().unwrap();
    project.flow(&["signal", id, "decision", "--data", r#"{"approved": true}"#]).exits(0);
    assert_eq!(project.ended(id)["status"], "STATUS_COMPLETED");
    let requests = tracker.requests();
    let closed = Vec::from_iter(requests.iter().filter(|it| it.method == "PUT").map(|it| it.target.as_str()));
    assert_eq!(closed, ["/issues/7/state", "/issues/9/state"]);
    assert!(requests.iter().all(|request| request.header("authorization") == format!("Bearer {TOKEN}")));
    service.stop();
}
