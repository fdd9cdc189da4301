//! Both eras of the protocol, bad lines, faulty handlers and the end of a session.

use std::sync::{Arc, Barrier};

use serde_json::{Value, json};

use crate::client::{Client, ERAS, Era, OnGetCatalog, ToolResult, flowfile, server};

const SLEEPER: &str = "steps:\n  - {id: start, log: {message: going to bed}}\n  - {id: nap, sleep: 1h}";

fn run_local(body: &str) -> Value {
    json!({"name": "flowstate_run_local", "arguments": {"source": flowfile(body)}})
}

#[tokio::test]
async fn it_introduces_itself_in_both_eras() {
    let me = json!({"name": "flowstate", "version": "1.2.3"});
    for era in ERAS {
        let mut client = Client::connect(server(), era);
        let hello = client.greet().await;
        assert_eq!(hello["capabilities"], json!({"resources": {}, "tools": {}}));
        assert!(hello["instructions"].as_str().unwrap().chars().count() <= 2048);

        let list = client.result("tools/list", json!({})).await;
        let call = client.call("docs", json!({})).await.0;
        if era == Era::Handshake {
            assert_eq!((&hello["serverInfo"], &hello["protocolVersion"]), (&me, &json!("2025-11-25")));
            assert!(list.get("resultType").is_none() && call.get("_meta").is_none());
            continue;
        }
        assert!(hello["supportedVersions"].as_array().unwrap().contains(&json!("2026-07-28")));
        assert!(list["ttlMs"].is_u64() && list["cacheScope"].is_string());
        for result in [hello, list, call] {
            assert_eq!(result["resultType"], "complete");
            assert_eq!(result["_meta"]["io.modelcontextprotocol/serverInfo"], me);
        }
    }
}

#[tokio::test]
async fn an_unknown_tool_or_resource_is_a_protocol_error_with_the_near_name() {
    for (era, not_found) in [(Era::Handshake, -32002), (Era::Stateless, -32602)] {
        let mut client = Client::open(server(), era).await;
        let tool = client.request("tools/call", json!({"name": "flowstate_valdate"})).await;
        assert_eq!(tool["error"]["code"], -32602);
        assert!(tool["error"]["message"].as_str().unwrap().ends_with(r#"did you mean "flowstate_validate"?"#));

        let resource = client.request("resources/read", json!({"uri": "flowstate://docs/examples/sagas"})).await;
        assert_eq!(resource["error"]["code"], not_found);
        assert_eq!(resource["error"]["data"], json!({"uri": "flowstate://docs/examples/sagas"}));
        assert!(resource["error"]["message"].as_str().unwrap().ends_with(r#"examples/saga"?"#));
    }
}

#[tokio::test]
async fn a_bad_line_gets_an_error_and_serving_goes_on() {
    let around = |params: &str| format!(r#"{{"method":"tools/call","params":{params},"jsonrpc":"2.0","id":"x"}}"#);
    let overlong = format!(r#"{{"id":1,"text":"}}\"{}"}}"#, "a".repeat(17 << 20));
    let cases: [(Vec<u8>, i64, Value); 9] = [
        ("hello".into(), -32700, Value::Null),
        (r#"{"jsonrpc":"2.0","id":"#.into(), -32700, Value::Null),
        (b"\xff\xfe".into(), -32700, Value::Null),
        ("[1]".into(), -32600, Value::Null),
        (r#"{"id":7,"method":"ping"}"#.into(), -32600, json!(7)),
        (around(r#"{"name":"\uzzzz"}"#).into(), -32700, json!("x")),
        (around(&format!("{}{}", "[".repeat(20_000), "]".repeat(20_000))).into(), -32700, json!("x")),
        (around(&overlong).into(), -32600, json!("x")),
        (vec![b'a'; 17 << 20], -32600, Value::Null),
    ];
    let mut client = Client::connect(server(), Era::Handshake);
    for (index, (line, code, id)) in cases.into_iter().enumerate() {
        client.write([line, b"\n".into()].concat()).await;
        let response = client.receive().await;
        assert_eq!((&response["error"]["code"], &response["id"]), (&json!(code), &id), "case {index}: {response}");
        if index == 0 {
            client.greet().await;
        }
        assert_eq!(client.result("ping", json!({})).await, json!({}));
    }
}

#[tokio::test]
async fn blank_lines_stray_responses_a_byte_order_mark_and_crlf_do_no_harm() {
    let mut client = Client::connect(server(), Era::Handshake);
    client.write("\r\n  \n{\"jsonrpc\":\"2.0\",\"id\":9,\"result\":{}}\n").await;
    client.write("\u{feff}{\"jsonrpc\":\"2.0\",\"id\":\"a\",\"method\":\"ping\"}\r\n").await;
    client.write(r#"{"jsonrpc":"2.0","id":"no newline","method":"ping"}"#).await;
    let answered: Vec<_> = client.close().await.into_iter().map(|response| response["id"].clone()).collect();
    assert_eq!(answered, ["a", "no newline"]);
}

#[tokio::test]
async fn a_handler_that_panics_gives_an_error_result_and_serving_goes_on() {
    for era in ERAS {
        let mut client = Client::open(server().service(OnGetCatalog(|| panic!("out of cheese"))), era).await;
        let result = client.call("get_catalog", json!({})).await;
        assert!(result.refusal().starts_with("flowstate_get_catalog stopped on an internal error (out of cheese)"));
        assert!(!client.call("docs", json!({})).await.is_error());
    }
}

#[tokio::test]
async fn a_handler_that_holds_its_thread_holds_up_nothing_else() {
    let barrier = Arc::new(Barrier::new(2));
    let held = barrier.clone();
    let mut client = Client::new(server().service(OnGetCatalog(move || _ = held.wait()))).await;
    let slow = client.send("tools/call", json!({"name": "flowstate_get_catalog"})).await;
    assert!(!client.call("docs", json!({})).await.is_error());
    barrier.wait();
    assert_eq!(client.receive().await["id"], slow);
}

#[tokio::test]
async fn a_long_call_reports_progress_and_is_never_answered_once_cancelled() {
    for era in ERAS {
        let mut client = Client::open(server(), era).await;
        let mut call = run_local("steps:\n  - {id: gate, wait_for_signal: go}");
        call["_meta"] = json!({"progressToken": "t"});
        let id = client.send("tools/call", call).await;

        let progress = client.receive().await;
        assert_eq!(progress["method"], "notifications/progress");
        let expected =
            json!({"progressToken": "t", "progress": 1.0, "message": r#"step `gate` is waiting for the signal "go""#});
        assert_eq!(progress["params"], expected);

        client.notify("notifications/cancelled", json!({"requestId": id})).await;
        assert_eq!(client.close().await, [] as [Value; 0]);
    }
}

#[tokio::test]
async fn at_the_end_of_input_quick_calls_are_answered_and_slow_ones_cancelled() {
    let mut client = Client::new(server()).await;
    client.send("tools/call", run_local(SLEEPER)).await;
    client.send("tools/call", run_local("steps:\n  - {id: nap, sleep: 20ms}")).await;
    let status = |response: Value| ToolResult(response["result"].clone()).json()["run"]["status"].clone();
    let statuses: Vec<_> = client.close().await.into_iter().map(status).collect();
    assert_eq!(statuses, ["STATUS_COMPLETED", "STATUS_CANCELED"]);
}

#[tokio::test]
async fn a_client_may_leave_without_a_word() {
    assert_eq!(Client::connect(server(), Era::Handshake).close().await, [] as [Value; 0]);
}

#[tokio::test]
async fn a_batch_gets_one_answer_in_the_revision_that_has_batches() {
    let ping = |id: u32| json!({"jsonrpc": "2.0", "id": id, "method": "ping"});
    let mut client = Client::new(server()).await;
    client.write(format!("{}\n", json!([ping(7)]))).await;
    assert_eq!(client.receive().await["error"]["code"], -32600);

    let mut client = Client::connect(server(), Era::Handshake);
    let hello =
        json!({"protocolVersion": "2025-03-26", "capabilities": {}, "clientInfo": {"name": "t", "version": "0"}});
    assert_eq!(client.result("initialize", hello).await["protocolVersion"], "2025-03-26");
    let slow = json!({"jsonrpc": "2.0", "id": 9, "method": "tools/call", "params": run_local(SLEEPER)});
    let lines = [
        json!([{"jsonrpc": "2.0", "method": "notifications/initialized"}]),
        json!([]),
        json!([ping(7), 1, ping(8), ping(8), slow]),
        json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 9}}),
    ];
    client.write(lines.map(|line| format!("{line}\n")).concat()).await;
    assert_eq!(client.receive().await["error"]["code"], -32600);
    let answers = client.receive().await;
    let outline = |answer: &Value| format!("{} {}", answer["id"], answer["error"]["code"]);
    let mut answers = Vec::from_iter(answers.as_array().unwrap().iter().map(outline));
    answers.sort();
    assert_eq!(answers, ["7 null", "8 -32600", "8 null", "null -32600"]);
    assert_eq!(client.close().await, [] as [Value; 0]);
}

#[tokio::test]
async fn a_local_run_is_answered_before_a_host_gives_up() {
    let minute = std::time::Duration::from_mins(1);
    assert!(flowstate_mcp::DEFAULT_RUN_LOCAL_TIMEOUT < minute && flowstate_mcp::DEFAULT_TEST_TIMEOUT < minute);
    // The only turn is taken, so the run has not ended when the call is 55 seconds old.
    let hang = flowstate_mcp::Declaration::new("hang", "Never answers.", json!({"type": "object"})).unwrap();
    let server = server().calls_at_once(1).tool(hang, async |call: flowstate_mcp::Call| {
        call.report("holding");
        call.cancelled().await;
        Ok(flowstate_mcp::Answer::text("cancelled"))
    });
    let mut client = Client::new(server).await;
    client.send("tools/call", json!({"name": "hang", "_meta": {"progressToken": 1}})).await;
    assert_eq!(client.receive().await["params"]["message"], "holding");
    client.send("tools/call", run_local(SLEEPER)).await;
    client.result("ping", json!({})).await;
    tokio::time::pause();
    tokio::time::advance(std::time::Duration::from_secs(56)).await;
    tokio::time::resume();
    let mut response = client.receive().await;
    while response["id"].is_null() {
        response = client.receive().await;
    }
    let answer = ToolResult(response["result"].take());
    assert!(answer.refusal().contains("had not ended after 55s"), "{}", answer.refusal());
}
