//! `flow mcp --workflows`, when a workflow's tasks come from a server that is slow or down.

use serde_json::json;

use super::{Served, tool, workflow};
use crate::support::{Agent, assert_mentions};

const SERVE: &str = "mcp --workflows w.yaml";

/// Its server starts once the file `go` exists.
fn slow(steps: &str) -> Served {
    let served = Served::with(json!([tool("get")]));
    served.before("initialize", "until [ -f go ]; do sleep 0.05; done");
    served.0.write("w.yaml", workflow(steps));
    served
}

#[test]
fn the_tool_is_listed_before_its_server_is_up_and_a_withdrawn_call_starts_nothing() {
    let served = slow("[{id: a, s.get: {}}]");
    let mut agent = Agent::connect(&mut served.command(SERVE));
    assert_mentions(&agent.request("tools/list", json!({})).to_string(), &[r#""name":"sample""#]);
    agent.send(r#"{"jsonrpc": "2.0", "id": "early", "method": "tools/call", "params": {"name": "sample"}}"#);
    agent.send(r#"{"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": "early"}}"#);
    agent.call("flowstate_list", json!({}));

    served.0.write("go", "");
    assert_eq!(agent.call("sample", json!({})).json()["status"], "STATUS_COMPLETED");
    assert_eq!(agent.call("flowstate_list", json!({})).json()["runs"].as_array().unwrap().len(), 1);
}

#[test]
fn a_fault_that_only_the_server_can_reveal_stops_us_once_it_is_up() {
    let served = slow("[{id: a, s.gte: {}}]");
    let agent = Agent::connect(&mut served.command(SERVE));
    served.0.write("go", "");
    let (code, stderr) = agent.wait();
    assert_mentions(&stderr, &["w.yaml:3:17", "s.gte", "s.get"]);
    assert_eq!(code, Some(1));
}

#[test]
fn a_server_that_is_down_fails_only_its_tools_and_hides_no_other_fault() {
    let served = slow("[{id: a, s.get: {}}]");
    served.before("initialize", "exit 3");
    let mut agent = Agent::connect(&mut served.command(SERVE));
    let refused = agent.call("sample", json!({}));
    assert!(refused.is_error && refused.text.contains("exit status: 3"), "{refused:?}");
    assert!(!agent.call("flowstate_list", json!({})).is_error);
    assert_eq!(agent.hang_up().0, Some(0));

    served.0.write("w.yaml", workflow("[{id: a, s.get: {}}, {id: b, value: '${steps.c.value}'}]"));
    served.flow(SERVE).refuses(&["w.yaml:3:", "step `b`"]);
}
