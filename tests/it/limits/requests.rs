//! Tool calls and RPCs past a limit. One process takes them all, so each shows that the last did no harm.

use serde_json::{Value, json};

use super::{ONE_STEP, capped};
use crate::support::{Agent, Project, Server, assert_mentions, flowfile};

/// A JSON list of `count` and one more.
fn list(element: &str, count: usize) -> String {
    format!("[{}{element}]", format!("{element},").repeat(count))
}

/// An RPC, its tool, its request, and what its refusal says.
fn refused_by_every_route() -> [(&'static str, &'static str, Value, &'static str); 7] {
    let source = flowfile(ONE_STEP);
    let long = |length| "a".repeat(length);
    let long_id = flowfile(&format!("steps: [{{id: {}, value: 1}}]", long(129)));
    [
        ("Get", "get", json!({"workflowId": long(257)}), "at most 256"),
        ("Get", "get", json!({"workflowId": "a", "wait": "51s"}), "at most 50s"),
        ("List", "list", json!({"filter": long(4_097)}), "at most 4096"),
        ("Run", "run", json!({"source": long((1 << 20) + 1)}), "at most 1048576"),
        ("Run", "run", json!({"source": source, "reason": long(513)}), "at most 512"),
        ("Run", "run", json!({"source": long_id}), "128"),
        ("Validate", "validate", json!({"files": vec![json!({"name": "a", "source": ""}); 65]}), "at most 64"),
    ]
}

#[test]
fn a_tool_call_past_a_limit_is_refused() {
    let project = Project::new();
    let mut agent = Agent::connect(&mut capped(&project.command(&["mcp"])));
    let cases = [
        (format!("\"{}\"", "x".repeat(16 << 20)), "over 16 MiB"),
        (list("{\"\":0}", 1_000_000), "2000000 values"),
        (json!(format!("{{\"a\": {}}}", list("[0]", 1_000_000))).to_string(), "2000000 values"),
        ("[".repeat(100_000), "128 deep"),
    ];
    for (inputs, words) in cases {
        let call = format!(r#"{{"name": "flowstate_run", "arguments": {{"source": "", "inputs": {inputs}}}}}"#);
        agent.send(&format!(r#"{{"jsonrpc": "2.0", "id": "large", "method": "tools/call", "params": {call}}}"#));
        assert_mentions(&agent.receive().to_string(), &[words]);
    }
    for (_, tool, arguments, words) in refused_by_every_route() {
        let answer = agent.call(&format!("flowstate_{tool}"), arguments);
        assert!(answer.is_error, "{answer:?}");
        assert_mentions(&answer.text, &[words]);
    }
    assert!(!agent.run(&flowfile(ONE_STEP)).is_error);
}

#[test]
fn an_rpc_past_a_limit_is_refused() {
    let project = Project::new();
    let server = Server::spawn(&mut capped(&Server::command(&project, &["dev"])));
    let steps = |count| format!(r#"{{"workflow": {{"steps": {}}}}}"#, list("0", count));
    let cases = [(steps(2_000_000), "2000000 values"), ("[".repeat(1_000_000), "flatten")];
    for (body, words) in cases {
        let answer = server.rpc("", "Run", &Value::Null).body(body).send().unwrap();
        assert_mentions(&answer.text().unwrap(), &["invalid_argument", words]);
    }
    for (method, _, request, words) in refused_by_every_route() {
        assert_mentions(&server.call("", method, request).to_string(), &["invalid_argument", words]);
    }
    let ran = server.call("", "Run", json!({"source": flowfile(ONE_STEP), "wait": "50s"}));
    assert_eq!(ran["status"], "STATUS_COMPLETED");
}
