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

pub async fn a_signal_that_comes_during_the_last_task_starts_the_next_run(client: Client) {
    let source = file(
        "batch",
        "steps: [{id: event, wait_for_signal: add}, {id: done, wait_for_signal: finish}]\n\
         outputs: {n: {value: steps.event.payload.n}}",
    );
    let mut id = String::new();
    for n in 1..=3 {
        let request = json!({"entityKey": "k", "source": source, "name": "add", "payload": {"n": n}});
        id = client.call("SignalWithStart", request).await["workflowId"].as_str().unwrap().into();
    }
    let mut run_ids = Vec::new();
    for _ in 1..=3 {
        let run_id = crate::eventually("the next run", async || {
            let run = client.get(&id).await;
            (!run_ids.contains(&run["runId"])).then(|| run["runId"].clone())
        });
        let run_id = run_id.await;
        run_ids.push(run_id);
        client.signal(&id, "finish", json!({})).await;
    }
    for (run_id, n) in run_ids.iter().zip(1..) {
        let run =
            client.call("Get", json!({"workflowId": id, "runId": run_id, "wait": "50s", "waitForEnd": true})).await;
        let outcome = (&run["status"], run["runOutputs"]["n"].as_f64(), &run["unreadSignals"]);
        assert_eq!(outcome, (&json!("STATUS_COMPLETED"), Some(f64::from(n)), &json!([])), "{run}");
    }
    crate::eventually("all three in a listing", async || (client.runs("finished").await.len() == 3).then_some(()))
        .await;
}

pub async fn a_signal_that_is_never_read_shows_in_the_outcome(client: Client) {
    let body = "steps: [{id: first, wait_for_signal: go}, {id: never, if: 'false', wait_for_signal: spare}]";
    for ending in ["Signal", "Cancel", "Terminate"] {
        let id = client.start(body).await;
        client.signal(&id, "spare", json!({"order": "A-7"})).await;
        if ending == "Signal" {
            client.signal(&id, "go", json!({})).await;
        } else {
            client.settled(&id).await;
            client.call(ending, json!({"workflowId": id})).await;
        }
        let run = client.ended(&id).await;
        assert!(run["unreadSignals"].to_string().contains("A-7"), "{ending}: {run}");
        assert!(run["notice"].as_str().unwrap().contains("without reading 1 signal"), "{ending}: {run}");
    }
}

pub async fn signal_with_start_waits_for_a_run_that_is_ending(client: Client) {
    let source = file("once", "steps: [{id: event, wait_for_signal: add}]");
    let request = json!({"entityKey": "k", "source": source, "name": "add"});
    for _ in 0..4 {
        client.call("SignalWithStart", request.clone()).await;
    }
    crate::eventually("a run for each signal", async || (client.runs("finished").await.len() == 4).then_some(())).await;
}
