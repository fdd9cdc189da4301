//! Which calls a server may finish on the thread that read them.

use std::pin::pin;

use flowstate_contract::{Client, file};
use flowstate_service::effort::while_brief;
use serde_json::{Value, json};

use crate::machine::Machine;

/// The answer, and whether the call announced long work.
async fn call(client: &Client, method: &str, request: Value) -> (Value, bool) {
    let mut call = pin!(client.call(method, request));
    match while_brief(call.as_mut()).await {
        Some(answer) => (answer, false),
        None => (call.await, true),
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_known_text_runs_briefly_unless_it_has_much_to_check_or_show() {
    let machine = Machine::new();
    let worker = machine.worker();
    for (body, is_long) in [
        ("steps: [{id: a, log: {message: hi}}]", false),
        ("inputs: {n: {type: int, default: 1, must: this > 0}}\nsteps: [{id: a, value: 1}]", true),
        ("inputs: {key: {type: string, sensitive: true}}\nsteps: [{id: a, value: 1}]", true),
        ("steps: [{id: a, value: lists.range(20000)}]", true),
        ("steps: [{id: a, value: 1}]\noutputs: {many: {value: lists.range(20000)}}", true),
    ] {
        let request = json!({"source": file("main", body), "wait": "50s"});
        assert!(call(&worker, "Run", request.clone()).await.1, "compiling is long: {body}");
        let (started, was_long) = call(&worker, "Run", request).await;
        assert_eq!((started["status"].as_str(), was_long), (Some("STATUS_COMPLETED"), is_long), "{body}");
        let with_logs = json!({"workflowId": started["workflowId"], "include": ["logs"]});
        assert!(call(&worker, "Get", with_logs).await.1);
    }
}
