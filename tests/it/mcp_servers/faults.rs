//! Servers that are slow, hang, die or flood.

use std::process::Command;

use serde_json::json;

use super::{Served, assert_fails, hinted, tool, workflow};
use crate::support::{Agent, Server, assert_mentions, eventually};

const RETRY: &str = "retry: {attempts: 3, interval: 1ms}";

/// Makes the server do `script` the first time only.
fn once(script: &str) -> String {
    format!("if [ ! -f once ]; then : >once; {script}; fi")
}

fn is_alive(pid: &str) -> bool {
    let state = Command::new("ps").args(["-o", "stat=", "-p", pid]).output().unwrap().stdout;
    !matches!(state.trim_ascii(), [] | [b'Z', ..])
}

#[test]
fn only_a_call_that_needs_a_slow_server_waits_for_it() {
    let served = Served::with(json!([tool("get")]));
    served.before("initialize", "until [ -f go ]; do sleep 0.05; done");
    let mut agent = served.agent();
    let needy = workflow("[{id: a, s.get: {}}]");
    let other = workflow("[{id: a, log: {message: hi}}]");
    let call = json!({"name": "flowstate_run", "arguments": {"source": needy, "wait": "50s"}});
    agent.send(&json!({"jsonrpc": "2.0", "id": "needy", "method": "tools/call", "params": call}).to_string());
    assert!(!agent.run(&other).is_error);
    assert_eq!(
        agent.call("flowstate_run", json!({"source": other, "wait": "50s"})).json()["status"],
        "STATUS_COMPLETED"
    );
    assert_eq!(served.run("[{id: a, log: {message: hi}}]")["status"], "STATUS_COMPLETED");

    served.0.write("go", "");
    assert_mentions(&agent.receive().to_string(), &["needy", "STATUS_COMPLETED"]);
    assert_eq!(served.lines("starts").len(), 1);
}

#[test]
fn a_server_that_cannot_start_says_why_and_spoils_nothing_else() {
    let cases = [
        (json!({"command": "no-such-program"}), "", "cannot be started"),
        (json!({}), "echo 'set the key' >&2; exit 3", "ended (exit status: 3) as it started"),
        (json!({"startTimeout": "200ms"}), "sleep 600", "did not start within 200ms"),
        (json!({}), "yes", "flooded us"),
    ];
    for (settings, script, why) in cases {
        let served = Served::with(json!([tool("get")]));
        served.configure(settings);
        served.before("initialize", script);
        let mut agent = served.agent();
        let refused = agent.run(&workflow("[{id: a, s.get: {}}]"));
        assert_mentions(
            &refused.text,
            &["3:17: step `a`: the task `s.get` cannot be used now: the MCP server \"s\" ", why],
        );
        assert!(!agent.run(&workflow("[{id: a, log: {message: hi}}]")).is_error);
        assert_mentions(&served.flow("tasks").exits(0).stderr, &[why]);
        served.lines("starts").iter().for_each(|pid| eventually(|| !is_alive(pid)));
    }
}

#[test]
fn a_call_that_is_lost_is_made_again_only_if_the_tool_says_that_is_safe() {
    let losses = ["kill -9 $$", "sleep 600 & exit", r#"yes '{"jsonrpc":"2.0","id":7,"method":"ping"}'"#, "yes noise"];
    for script in losses {
        for (tool, is_safe) in
            [(tool("t"), false), (hinted("t", "readOnlyHint"), true), (hinted("t", "idempotentHint"), true)]
        {
            let served = Served::with(json!([tool]));
            served.before("t", &once(script));
            let run = served.run(&format!("[{{id: a, {RETRY}, s.t: {{}}}}]"));
            if is_safe {
                assert_eq!(run["status"], "STATUS_COMPLETED", "{script}: {run}");
            } else {
                assert_fails(&run, "UpstreamUnknown", "whether it took effect is unknown");
            }
            let times = 1 + usize::from(is_safe);
            assert_eq!((served.calls().len(), served.lines("starts").len()), (times, times), "{script}");
        }
    }
}

#[test]
fn a_server_that_hangs_fails_its_step_and_is_replaced() {
    let served = Served::with(json!([tool("stuck"), tool("get")]));
    served.before("stuck", "sleep 600");
    let steps =
        "[{id: up, s.get: {}}, {id: a, timeout: 300ms, continue_on_error: true, s.stuck: {}}, {id: b, s.get: {}}]";
    let steps = served.run(steps)["outputs"]["steps"].take();
    assert_mentions(steps["a"]["error"].as_str().unwrap(), &["UpstreamUnknown", "timed out"]);
    assert_eq!((&steps["b"]["text"], served.lines("starts").len()), (&json!("done"), 2));
}

#[test]
fn a_server_that_only_leaves_one_call_unanswered_is_told_so_and_kept() {
    let served = Served::with(json!([tool("slow"), tool("get")]));
    served.before("slow", "sleep 1");
    let steps =
        "[{id: up, s.get: {}}, {id: a, timeout: 300ms, continue_on_error: true, s.slow: {}}, {id: b, s.get: {}}]";
    assert_eq!(served.run(steps)["status"], "STATUS_COMPLETED");
    assert_mentions(&served.lines("heard").concat(), &["notifications/cancelled"]);
    assert_eq!(served.lines("starts").len(), 1);
}

#[test]
fn a_result_that_is_too_large_fails_only_its_step() {
    let served = Served::with(json!([tool("big"), tool("get")]));
    served.say("big", &"x".repeat(81 << 20));
    let run = served.run("[{id: a, continue_on_error: true, s.big: {}}, {id: b, s.get: {}}]");
    assert_mentions(
        run["outputs"]["steps"]["a"]["error"].as_str().unwrap(),
        &["LimitExceeded", "the answer is over the limit"],
    );
    assert_eq!(run["outputs"]["steps"]["b"]["text"], "done");
}

#[test]
fn a_result_of_32_mib_is_read_whole() {
    let served = Served::with(json!([tool("big")]));
    served.say("big", &"x".repeat(32 << 20));
    let run = served.run("[{id: a, s.big: {}}, {id: b, value: size(steps.a.text)}]");
    assert_eq!(run["outputs"]["steps"]["b"]["value"], 32 << 20);
}

#[test]
fn after_we_are_killed_a_call_is_repeated_only_if_the_tool_says_that_is_safe() {
    for (tool, status, calls) in
        [(tool("t"), "STATUS_FAILED", 1), (hinted("t", "idempotentHint"), "STATUS_COMPLETED", 2)]
    {
        let served = Served::with(json!([tool]));
        served.before("t", &once("cat >/dev/null; exit"));
        let mut agent = served.agent();
        let source = workflow(&format!("[{{id: a, {RETRY}, s.t: {{}}}}]"));
        let id = agent.call("flowstate_run", json!({"source": source})).json()["workflowId"].take();
        eventually(|| served.0.path("once").exists());
        agent.kill();
        eventually(|| !is_alive(&served.lines("starts")[0]));

        // The store is back long before the server is.
        served.before("initialize", "sleep 0.5");
        let run = served.agent().call("flowstate_get", json!({"workflowId": id, "wait": "50s"})).json();
        assert_eq!((&run["status"], served.calls().len()), (&json!(status), calls), "{run}");
    }
}

#[test]
fn a_server_and_its_children_end_with_us() {
    let served = Served::with(json!([tool("get")]));
    served.before("get", "sleep 600 & echo $! >>starts");
    let mut agent = served.agent();
    assert!(!agent.run(&workflow("[{id: a, s.get: {}}]")).is_error);
    assert_eq!(Vec::from_iter(served.lines("starts").iter().map(|pid| is_alive(pid))), [true, true]);
    assert_eq!(agent.hang_up().0, Some(0));
    served.lines("starts").iter().for_each(|pid| eventually(|| !is_alive(pid)));
}

#[test]
fn a_server_that_ignores_every_hint_ends_even_if_we_are_killed() {
    let served = Served::with(json!([tool("get")]));
    served.before("get", "trap '' TERM; sleep 600 & echo $! >>starts; wait");
    let mut agent = served.agent();
    agent.call("flowstate_run", json!({"source": workflow("[{id: a, s.get: {}}]")}));
    eventually(|| served.lines("starts").len() == 2);
    agent.kill();
    served.lines("starts").iter().for_each(|pid| eventually(|| !is_alive(pid)));
}

#[test]
fn a_deployments_hung_server_holds_up_no_other_run_and_is_named_to_clients() {
    let served = Served::with(json!([tool("get")]));
    served.configure(json!({"startTimeout": "10m"}));
    served.before("initialize", "until [ -f go ]; do sleep 0.05; done");
    let server = Server::start(&served.0, &["dev", "--mcp-config", "servers.json"]);
    let run = |steps| served.0.write("w.yaml", workflow(steps)).flow(&["run", "w.yaml", "--address", &server.url]);
    run("[{id: a, log: {message: hi}}]").exits(0);
    run("[{id: a, s.get: {}}]").refuses(&["the server of `s.*` is still starting"]);

    served.0.write("go", "");
    let mut agent = Agent::connect(&mut served.0.command(&["mcp", "--workflows", "w.yaml", "--address", &server.url]));
    assert_mentions(&agent.call("sample", json!({})).text, &["STATUS_COMPLETED"]);
    assert_eq!(served.calls().len(), 1);
}

#[test]
fn a_server_that_has_no_handshake_is_spoken_to_without_one() {
    let served = Served::with(json!([tool("get")]));
    served.0.write("initialize.json", r#""error":{"code":-32601,"message":"no such method"}"#);
    let found = json!({"supportedVersions": ["2026-07-28"], "capabilities": {"tools": {}}, "resultType": "complete", "ttlMs": 0, "cacheScope": "private"});
    served.answer("discover", found);
    served.flow("task run s.get").exits(0);
    assert_eq!(served.calls()[0]["_meta"]["io.modelcontextprotocol/protocolVersion"], "2026-07-28");
}

#[test]
fn a_notification_counts_once_towards_a_flood() {
    let served = Served::with(json!([tool("get")]));
    served.before("get", r#"yes '{"jsonrpc":"2.0","method":"notifications/resources/list_changed"}' | head -n 12000"#);
    assert_eq!(served.run("[{id: a, s.get: {}}]")["status"], "STATUS_COMPLETED");
}
