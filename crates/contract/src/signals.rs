//! Gates and signals.

use flowstate_api::Code;
use serde_json::json;
use tokio::task::JoinSet;

use crate::{Client, file};

pub async fn a_gate_is_reported_and_answered(client: Client) {
    let id = client
        .start(
            "signals: {go: {allow: [{subject: 'flowstate:local#reviewer'}]}}
steps: [{id: a, work: {}}, {id: gate, wait_for_signal: {name: go, timeout: 1h, prompt: Ship it?}}]
outputs: {answer: {value: steps.gate}}",
        )
        .await;
    let open = client.settled(&id).await;
    let gate = &open["progress"]["pendingWaits"][0];
    assert_eq!(
        json!([gate["signalName"], gate["prompt"], gate["policed"], gate["address"]]),
        json!(["go", "Ship it?", true, "gate"])
    );
    assert_eq!((&open["progress"]["stepId"], gate["deadline"].is_string()), (&json!("gate"), true));
    let still_open = client.call("Get", json!({"workflowId": id, "wait": "0.05s", "waitForEnd": true})).await;
    assert_eq!(still_open["status"], "STATUS_RUNNING");

    client.as_caller("reviewer", "").signal(&id, "go", json!({"approved": true})).await;
    let answer = &client.settled(&id).await["runOutputs"]["answer"];
    assert_eq!((&answer["payload"], &answer["timed_out"]), (&json!({"approved": true}), &json!(false)));
    assert_eq!(
        (&answer["sender"]["identity"]["subject"], &answer["sender"]["local"]),
        (&json!("reviewer"), &json!(true))
    );
    assert!(answer["sender"]["accepted_at"].as_str().unwrap().ends_with('Z'));
}

pub async fn early_signals_wait_in_order(client: Client) {
    let id = client
        .start(
            "steps:
  - {id: a, work: {hold: true}}
  - {id: each, for_each: {items: lists.range(3), steps: [{id: gate, wait_for_signal: go}]}}
outputs: {got: {value: 'steps.each.results.map(r, r.gate.payload.n)'}}",
        )
        .await;
    for n in 1..=4 {
        client.signal(&id, "go", json!({"n": n})).await;
    }
    client.work.release();
    assert_eq!(client.settled(&id).await["runOutputs"]["got"], json!([1, 2, 3]));
}

pub async fn a_named_gate_takes_one_answer(client: Client) {
    let id = client
        .start(
            "steps: [{id: each, for_each: {items: lists.range(2), max_parallel: 2, steps: [{id: gate, wait_for_signal: go}]}}]
outputs: {got: {value: 'steps.each.results.map(r, r.gate.payload.n)'}}",
        )
        .await;
    client.settled(&id).await;
    let answer =
        |n: u32| json!({"workflowId": id, "name": "go", "gate": format!("each[{n}]/gate"), "payload": {"n": n}});
    client.call("Signal", answer(1)).await;
    client.refused("Signal", answer(1), Code::FailedPrecondition, "each[1]/gate").await;
    client.call("Signal", answer(0)).await;
    assert_eq!(client.ended(&id).await["runOutputs"]["got"], json!([0, 1]));
}

pub async fn a_refused_signal_says_why(client: Client) {
    let id = client
        .start(
            "signals: {approve: {allow: [{subject: 'flowstate:local#local-user'}], distinct_from_starter: true}}
steps: [{id: a, wait_for_signal: approve}, {id: b, wait_for_signal: note}]",
        )
        .await;
    let send =
        |name: &str, bytes: usize| json!({"workflowId": id, "name": name, "payload": {"text": "x".repeat(bytes)}});
    client.refused("Signal", send("approve", 0), Code::PermissionDenied, "distinct_from_starter").await;
    client.refused("Signal", send("aprove", 0), Code::InvalidArgument, "did you mean \"approve\"").await;
    client.refused("Signal", send("note", 70_000), Code::InvalidArgument, "over the limit of 65536").await;
    for _ in 0..17 {
        client.call("Signal", send("note", 60_000)).await;
    }
    client.refused("Signal", send("note", 60_000), Code::ResourceExhausted, "queued signals").await;
    client.call("Terminate", json!({"workflowId": id})).await;
    client.refused("Signal", send("note", 0), Code::FailedPrecondition, "has ended").await;
}

pub async fn signal_with_start_makes_one_run(client: Client) {
    let source = file(
        "main",
        "steps: [{id: each, for_each: {items: lists.range(8), steps: [{id: gate, wait_for_signal: add}]}}]
outputs: {got: {value: 'steps.each.results.map(r, r.gate.payload.n).sort()'}}",
    );
    let request =
        |name: &str, n: u32| json!({"entityKey": "cart-7", "source": source, "name": name, "payload": {"n": n}});
    client
        .refused("SignalWithStart", request("drop", 0), Code::InvalidArgument, "waits for a signal named \"drop\"")
        .await;
    let senders = (0..8).map(|n| (client.clone(), request("add", n)));
    let answers = JoinSet::from_iter(
        senders.map(|(client, request)| async move { client.call("SignalWithStart", request).await }),
    );
    let answers = answers.join_all().await;
    assert_eq!(answers.iter().filter(|answer| answer["created"] == true).count(), 1);
    assert!(answers.iter().all(|answer| answer["runId"] == answers[0]["runId"]));
    assert_eq!(client.ended("flowstate-entity-_cart-7").await["runOutputs"]["got"], json!([0, 1, 2, 3, 4, 5, 6, 7]));
}
