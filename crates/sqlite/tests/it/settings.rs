//! A workflow's `concurrency`, `on_failure`, `labels` and `debug`, across processes.

use flowstate_api::Code;
use flowstate_contract::{Client, eventually, file};
use serde_json::{Value, json};

use crate::machine::Machine;

/// A run records its `tag`, and waits. It fails if the answer says so.
fn keyed(on_conflict: &str, key: &str, tag: &str) -> Value {
    let body = format!(
        "inputs: {{key: {{type: string}}, tag: {{type: string}}}}
concurrency: {{key: '${{inputs.key}}', on_conflict: {on_conflict}}}
steps:
  - {{id: a, work: {{key: '${{inputs.tag}}'}}}}
  - {{id: gate, wait_for_signal: go}}
  - {{id: b, if: '${{has(steps.gate.payload.bad)}}', work: {{key: bad, fail: InvalidInput}}}}"
    );
    json!({"source": file("main", &body), "inputs": {"key": key, "tag": tag}})
}

async fn start(client: &Client, on_conflict: &str, key: &str, tag: &str) -> String {
    client.call("Run", keyed(on_conflict, key, tag)).await["workflowId"].as_str().unwrap().into()
}

fn named(id: &str) -> Value {
    json!({"workflowId": id})
}

#[tokio::test]
async fn a_queue_moves_on_however_a_run_ends_and_whichever_process_is_up() {
    let machine = Machine::new();
    let terminal = machine.terminal();
    let mut ids = Vec::new();
    for tag in ["1", "2", "3", "4", "5", "6"] {
        ids.push(start(&terminal, "queue", "shop", tag).await);
    }
    let first = machine.worker();
    terminal.settled(&ids[0]).await;
    terminal.settled(&start(&terminal, "queue", "blog", "other").await).await;
    terminal.calls_reach(&["1", "other"]).await;
    first.stop().await;

    terminal.call("Cancel", named(&ids[2])).await;
    terminal.call("Terminate", named(&ids[0])).await;
    let _workers = [machine.worker(), machine.worker()];
    terminal.calls_reach(&["1", "other", "2"]).await;
    assert_eq!(terminal.ended(&ids[2]).await["status"], "STATUS_CANCELED");
    terminal.call("Cancel", named(&ids[1])).await;
    terminal.calls_reach(&["1", "other", "2", "4"]).await;
    terminal.signal(&ids[3], "go", json!({"bad": true})).await;
    terminal.calls_reach(&["1", "other", "2", "4", "bad", "5"]).await;

    // A resumed run joins the end of the queue.
    terminal.call("ResumeRun", named(&ids[3])).await;
    terminal.signal(&ids[4], "go", json!({})).await;
    terminal.calls_reach(&["1", "other", "2", "4", "bad", "5", "6"]).await;
    terminal.signal(&ids[5], "go", json!({})).await;
    terminal.calls_reach(&["1", "other", "2", "4", "bad", "5", "6", "bad"]).await;
}

#[tokio::test]
async fn latest_keeps_only_the_newest_that_waits() {
    let machine = Machine::new();
    let worker = machine.worker();
    let first = start(&worker, "latest", "shop", "1").await;
    let second = start(&worker, "latest", "shop", "2").await;
    start(&worker, "latest", "shop", "3").await;
    assert_eq!(worker.ended(&second).await["status"], "STATUS_TERMINATED");
    worker.signal(&first, "go", json!({})).await;
    worker.calls_reach(&["1", "3"]).await;
}

#[tokio::test]
async fn a_second_run_is_rejected_joins_or_takes_over() {
    let machine = Machine::new();
    let worker = machine.worker();
    let id = start(&worker, "reject", "shop", "1").await;
    worker.settled(&id).await;
    worker.refused("Run", keyed("reject", "shop", "2"), Code::AlreadyExists, &id).await;
    worker.refused("Run", keyed("reject", "", "2"), Code::InvalidArgument, "concurrency key").await;
    let joined = worker.call("Run", keyed("join", "shop", "3")).await;
    assert_eq!((&joined["workflowId"], &joined["joined"]), (&json!(id), &json!(true)));
    start(&worker, "terminate_other", "shop", "4").await;
    worker.calls_reach(&["1", "4"]).await;
    start(&worker.as_caller("someone", "other-tenant"), "reject", "shop", "5").await;
    worker.calls_reach(&["1", "4", "5"]).await;
}

const HOLDS: &str = "on_failure: hold
concurrency: {key: one, on_conflict: queue}
steps:
  - {id: a, work: {key: a}, undo: {work: {key: undo}}}
  - {id: b, work: {key: b, fail: InvalidInput}}";

async fn held(client: &Client, id: &str) -> Value {
    eventually("the hold", async || Some(client.get(id).await).filter(|run| run["held"].is_object())).await
}

#[tokio::test]
async fn a_held_run_undoes_nothing_and_keeps_its_key_until_it_is_cancelled() {
    let machine = Machine::new();
    let first = machine.worker();
    let id = first.start(HOLDS).await;
    let run = held(&first, &id).await;
    assert_eq!((&run["status"], &run["held"]["kind"]), (&json!("STATUS_RUNNING"), &json!("InvalidInput")));
    first.start(HOLDS).await;
    first.stop().await;

    let worker = machine.worker();
    assert_eq!(worker.runs("held").await.len(), 1);
    worker.call("ResumeRun", named(&id)).await;
    worker.calls_reach(&["a", "b", "b"]).await;
    held(&worker, &id).await;
    worker.call("Cancel", named(&id)).await;
    worker.calls_reach(&["a", "b", "b", "undo", "a", "b"]).await;
}

#[tokio::test]
async fn runs_are_listed_by_a_label_that_comes_from_their_inputs_unless_that_is_sensitive() {
    let machine = Machine::new();
    let worker = machine.worker();
    let source = |sensitive: bool| {
        let inputs = format!("inputs: {{who: {{type: string, sensitive: {sensitive}}}}}");
        file(
            "main",
            &format!("{inputs}\nlabels: {{customer: 'c-${{inputs.who}}', kind: bill}}\nsteps: [{{id: a, value: 1}}]"),
        )
    };
    for who in ["north", "south"] {
        worker.call("Run", json!({"source": source(false), "inputs": {"who": who}})).await;
    }
    let found = worker.runs("labels.customer == 'c-south'").await;
    assert_eq!(
        Vec::from_iter(found.iter().map(|run| &run["labels"])),
        [&json!({"customer": "c-south", "kind": "bill"})]
    );
    worker
        .refused("Run", json!({"source": source(true), "inputs": {"who": "x"}}), Code::InvalidArgument, "sensitive")
        .await;
}

#[tokio::test]
async fn allow_guards_starting_and_debugging() {
    let machine = Machine::new();
    let worker = machine.worker();
    let body = "debug: {allow: \"${sender.identity.subject == 'oncall'}\"}
triggers: [{manual: {allow: \"${sender.identity.claims.?role.orValue('') == 'lead' || sender.identity.subject == 'bot'}\"}}]
steps: [{id: a, work: {key: a, fail: InvalidInput}}]";
    worker.refused("Run", json!({"source": file("main", body)}), Code::PermissionDenied, "allow").await;
    let id = worker.as_caller("bot", "").start(body).await;
    worker.ended(&id).await;
    for (method, request) in
        [("ExportTest", named(&id)), ("DebugRun", json!({"workflowId": id, "commands": ["continue"]}))]
    {
        worker.refused(method, request.clone(), Code::PermissionDenied, "debug").await;
        worker.as_caller("oncall", "").call(method, request).await;
    }
}
