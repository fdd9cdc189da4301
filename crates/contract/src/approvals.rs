//! Gates that ask a question, and who may answer or start what.

use flowstate_api::Code;
use serde_json::{Value, json};

use crate::{Client, eventually, file};

const TWO_QUESTIONS: &str = "steps:
  - {id: a, work: {key: a, hold: true}}
  - {id: staging, wait_for_signal: {name: go, prompt: Delete staging?}}
  - {id: prod, wait_for_signal: {name: go, prompt: Delete prod?}}";

fn answer(id: &str, gate: &str, approved: impl Into<Value>) -> Value {
    json!({"workflowId": id, "name": "go", "gate": gate, "payload": {"approved": approved.into()}})
}

async fn gate_opens(client: &Client, id: &str, address: &str) -> Value {
    eventually(&format!("the gate {address}"), async || {
        Some(client.settled(id).await["progress"]["pendingWaits"][0].take()).filter(|gate| gate["address"] == address)
    })
    .await
}

pub async fn an_unread_rejection_or_time_out_fails_the_run(client: Client) {
    let body = |timeout: &str| {
        format!(
            "inputs: {{db: {{type: string, default: prod}}}}
steps:
  - {{id: a, work: {{key: a}}, undo: {{work: {{key: undo}}}}}}
  - {{id: ask, wait_for_signal: {{name: go, prompt: 'Delete ${{inputs.db}}?', timeout: {timeout}}}}}
  - {{id: delete, work: {{key: '${{steps.ask.sender.identity.subject}}'}}}}"
        )
    };
    let id = client.start(&body("1h")).await;
    gate_opens(&client, &id, "ask").await;
    client.refused("Signal", answer(&id, "ask", "false"), Code::InvalidArgument, "must be true or false").await;
    client.as_caller("reviewer", "").call("Signal", answer(&id, "ask", false)).await;
    let rejected = client.ended(&id).await["error"].take();
    let unanswered = client.ended(&client.start(&body("100ms")).await).await["error"].take();
    for (error, kind, words) in [
        (rejected, "Rejected", r#""Delete prod?" was rejected by flowstate:local#reviewer"#),
        (unanswered, "Unanswered", r#"nobody answered the question "Delete prod?""#),
    ] {
        assert!(error["kind"] == kind && error["message"].as_str().unwrap().contains(words), "{error}");
    }
    assert_eq!(client.work.calls(), ["a", "undo", "a", "undo"]);
}

pub async fn a_repeated_answer_cannot_approve_the_next_question(client: Client) {
    let id = client.start(TWO_QUESTIONS).await;
    client.refused("Signal", answer(&id, "", "yes"), Code::InvalidArgument, "must be true or false").await;
    client.call("Signal", answer(&id, "", true)).await;
    client.refused("Signal", answer(&id, "", true), Code::FailedPrecondition, "none is open now").await;
    client.work.release();
    gate_opens(&client, &id, "prod").await;
    let question = r#"the open gate is "prod", which asks: Delete prod?"#;
    client.refused("Signal", answer(&id, "", true), Code::FailedPrecondition, question).await;
    client.refused("Signal", answer(&id, "staging", true), Code::FailedPrecondition, "was answered").await;
    client.call("Signal", answer(&id, "prod", true)).await;
    assert_eq!(client.ended(&id).await["status"], "STATUS_COMPLETED");
}

pub async fn a_queued_answer_cannot_approve_a_second_question(client: Client) {
    // A gate with no prompt waits for the same name, so a second signal is queued.
    let id = client.start(&format!("{TWO_QUESTIONS}\n  - {{id: data, wait_for_signal: go}}")).await;
    for _ in 0..2 {
        client.call("Signal", answer(&id, "", true)).await;
    }
    client.work.release();
    gate_opens(&client, &id, "prod").await;
    client.call("Signal", answer(&id, "prod", true)).await;
    assert_eq!(client.ended(&id).await["status"], "STATUS_COMPLETED");
}

pub async fn a_callees_policy_guards_its_gates(client: Client) {
    let callee = "inputs: {owner: {type: string, required: true}}
signals: {go: {allow: [{subject: '${inputs.owner}'}], distinct_from_starter: true}}
steps: [{id: ask, wait_for_signal: go}]
outputs: {by: {value: steps.ask.sender.identity.subject}}";
    let source =
        "steps: [{id: a, work: {hold: true}}, {id: c, call: child.yaml, with: {owner: 'flowstate:local#owner'}}]
outputs: {by: {value: steps.c.by}}";
    let files = [flowstate_api::json::to_json(&flowstate_api::pb::SourceFile {
        name: "child.yaml".into(),
        source: file("child", callee).into_bytes(),
    })];
    let started = client.call("Run", json!({"source": file("main", source), "files": files})).await;
    let id = started["workflowId"].as_str().unwrap();
    let intruder = client.as_caller("intruder", "");
    client.refused("Signal", answer(id, "", true), Code::PermissionDenied, "distinct_from_starter").await;
    // The callee's subject is not known yet, so this waits in the queue.
    intruder.call("Signal", answer(id, "", true)).await;
    client.work.release();
    assert_eq!(gate_opens(&client, id, "c(child)/ask").await["policed"], true);
    intruder.refused("Signal", answer(id, "c(child)/ask", true), Code::PermissionDenied, "no `allow` rule").await;
    client.as_caller("owner", "").call("Signal", answer(id, "", true)).await;
    assert_eq!(client.ended(id).await["runOutputs"]["by"], "owner");
}

pub async fn the_first_signal_of_signal_with_start_is_judged(client: Client) {
    let source = |distinct: bool| {
        let policy = format!("{{allow: [{{subject: 'flowstate:local#reviewer'}}], distinct_from_starter: {distinct}}}");
        file(
            "main",
            &format!("signals: {{go: {policy}}}\nsteps: [{{id: ask, wait_for_signal: {{name: go, prompt: Sure?}}}}]"),
        )
    };
    let request = |distinct: bool, approved: Value| json!({"entityKey": "k", "source": source(distinct), "name": "go", "payload": {"approved": approved}});
    let reviewer = client.as_caller("reviewer", "");
    client.refused("SignalWithStart", request(false, json!(true)), Code::PermissionDenied, "no `allow` rule").await;
    reviewer.refused("SignalWithStart", request(true, json!(true)), Code::PermissionDenied, "distinct_from").await;
    reviewer.refused("SignalWithStart", request(false, json!("no")), Code::InvalidArgument, "true or false").await;
    client.refused("Get", json!({"workflowId": "flowstate-entity-_k"}), Code::NotFound, "no such run").await;

    // The reviewer could not start this run, but may answer it once somebody else has.
    let started = client.call("Run", json!({"entityKey": "k", "source": source(true)})).await;
    let joined = reviewer.call("SignalWithStart", request(true, json!(true))).await;
    assert_eq!((&joined["created"], &joined["runId"]), (&json!(false), &started["runId"]));
    assert_eq!(client.ended("flowstate-entity-_k").await["status"], "STATUS_COMPLETED");
    assert_eq!(reviewer.call("SignalWithStart", request(false, json!(true))).await["created"], true);
}

pub async fn manual_rules_govern_schedules(client: Client) {
    let create = |name: &str, manual: &str, reason: &str| {
        let body = format!(
            "triggers: {{schedule: {{cron: '@yearly'}}, manual: {manual}}}\nsteps: [{{id: a, work: {{key: a}}}}]"
        );
        json!({"source": file(name, &body), "reason": reason})
    };
    let picky = "{require_reason: true, allowed_principals: 'flowstate:local#on-call'}";
    let trigger = |name: &str, reason: &str| json!({"name": name, "reason": reason});
    let on_call = client.as_caller("on-call", "");
    client
        .refused("CreateSchedule", create("picky", picky, "audit"), Code::PermissionDenied, "allowed_principals")
        .await;
    on_call.refused("CreateSchedule", create("picky", picky, ""), Code::PermissionDenied, "requires a reason").await;
    assert_eq!(on_call.call("CreateSchedule", create("picky", picky, "audit")).await["schedule"]["note"], "audit");
    client.refused("TriggerSchedule", trigger("picky", "now"), Code::PermissionDenied, "allowed_principals").await;
    on_call.refused("TriggerSchedule", trigger("picky", ""), Code::PermissionDenied, "requires a reason").await;

    let mut backfilled = create("closed", "denied", "");
    backfilled["backfill"] = json!([{"startAt": "2023-12-31T00:00:00Z", "endAt": "2024-01-02T00:00:00Z"}]);
    client.refused("CreateSchedule", backfilled, Code::PermissionDenied, "manual: denied").await;
    client.call("CreateSchedule", create("closed", "denied", "")).await;
    client.refused("TriggerSchedule", trigger("closed", "now"), Code::PermissionDenied, "manual: denied").await;

    on_call.call("TriggerSchedule", trigger("picky", "now")).await;
    client.calls_reach(&["a"]).await;
}

pub async fn an_answer_that_could_be_for_another_question_needs_its_gate(client: Client) {
    let gate = |id: &str, prompt: &str, more: &str| {
        format!("{{id: {id}, wait_for_signal: {{name: ok, prompt: {prompt}{more}}}}}")
    };
    let lapsing = gate("first", "Remind them?", ", timeout: 100ms") + ", {id: seen, value: steps.first.timed_out}";
    let side_by_side =
        format!("{{id: both, parallel: [{{steps: [{}]}}, {{steps: [{}]}}]}}", gate("a", "A?", ""), gate("b", "B?", ""));
    let cases = [
        (format!("{lapsing}, {}", gate("last", "Delete prod?", "")), "last", false),
        (format!("{lapsing}, {}", gate("last", "Remind them?", "")), "last", true),
        (side_by_side, "both#1/b", false),
    ];
    for (steps, open, is_taken) in cases {
        let id = client.start(&format!("steps: [{steps}]")).await;
        crate::eventually("the gate", async || {
            let run = client.get(&id).await;
            run["progress"]["pendingWaits"].as_array()?.iter().any(|gate| gate["address"] == open).then_some(())
        })
        .await;
        let mut answer = json!({"workflowId": id, "name": "ok", "payload": {"approved": true}});
        if !is_taken {
            client.refused("Signal", answer.clone(), Code::FailedPrecondition, "must give its `gate`").await;
            answer["gate"] = open.into();
        }
        client.call("Signal", answer).await;
    }
}
