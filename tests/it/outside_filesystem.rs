//! The `publish` example, against the official filesystem server.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};

use crate::support::{Agent, Era, Project, assert_mentions, outside, repository};

fn flow_mcp(project: &Project) -> Command {
    let mut command = project.command(&["mcp", "--mcp-config"]);
    command.arg(repository("examples/publish/servers.json")).env("SITE", project.path("site"));
    command.envs(outside("node").get_envs().filter_map(|(name, value)| Some((name, value?))));
    command
}

/// Starts a run, kills `flow` at its gate, and approves it through another.
fn publish(project: &Project, page: &str) -> Value {
    let source = fs::read_to_string(repository("examples/publish/workflow.yaml")).unwrap();
    let mut agent = Agent::connect(&mut flow_mcp(project));
    let request = json!({"source": source, "inputs": {"page": page, "text": "Héllo"}, "wait": "50s"});
    let started = agent.call("flowstate_run", request).json();
    assert_eq!(started["run"]["progress"]["pendingWaits"][0]["prompt"], format!("Publish drafts/{page}.md?"));
    assert_eq!(read(project, &format!("drafts/{page}.md")).as_deref(), Some("Héllo"));
    agent.kill();

    // If the step that wrote the draft ran again, it would undo this.
    project.write(&format!("site/drafts/{page}.md"), "Héllo, as reviewed");
    let mut agent = Agent::connect_asking(&mut flow_mcp(project), Era::Handshake);
    let id = &started["workflowId"];
    let approval = json!({"workflowId": id, "name": "decision", "payload": {"approved": true}});
    let reply = json!({"action": "accept", "content": {"decision": "approve"}});
    assert!(!agent.call_replying("flowstate_signal", approval, reply).0.is_error);
    agent.call("flowstate_get", json!({"workflowId": id, "wait": "50s"})).json()
}

fn read(project: &Project, name: &str) -> Option<String> {
    fs::read_to_string(project.path("site").join(name)).ok()
}

#[test]
#[ignore = "needs the filesystem MCP server; .ci/run installs it"]
fn a_run_goes_through_a_gate_a_kill_and_an_undo() {
    let project = Project::new();
    project.write("site/index.md", "no place for a link\n");
    let failed = publish(&project, "first");
    assert_eq!(failed["error"]["kind"], "InvalidInput", "{failed}");
    assert_mentions(failed["error"]["message"].as_str().unwrap(), &["step \"list\"", "undid \"publish\""]);
    assert_eq!(
        (read(&project, "first.md"), read(&project, "drafts/first.md")),
        (None, Some("Héllo, as reviewed".into()))
    );

    project.write("site/index.md", "<!-- pages -->\n");
    assert_eq!(publish(&project, "second")["status"], "STATUS_COMPLETED");
    assert_eq!(read(&project, "second.md").as_deref(), Some("Héllo, as reviewed"));
    assert_eq!(read(&project, "index.md").as_deref(), Some("<!-- pages -->\n- second.md\n"));
}
