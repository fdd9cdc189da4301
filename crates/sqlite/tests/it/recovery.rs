//! Resuming, exporting and debugging runs of the store.

use flowstate_api::Code;
use flowstate_backend::Tenant;
use flowstate_contract::{Client, eventually, file};
use flowstate_sqlite::ExecutorMode;
use serde_json::{Value, json};

use crate::machine::Machine;

/// `b` waits until it is released, so a test can terminate the run there.
const HELD: &str = "steps: [{id: a, work: {key: a}}, {id: b, work: {key: b, hold: true}}]";
const FAILING: &str = "steps: [{id: a, work: {key: a}}, {id: b, work: {key: b, fail: InvalidInput}}]";

async fn terminated(client: &Client, mut request: Value, body: &str) -> Value {
    request["source"] = file("main", body).into();
    let started = client.call("Run", request).await;
    client.calls_reach(&["a", "b"]).await;
    client.call("Terminate", json!({"workflowId": started["workflowId"]})).await;
    started
}

async fn failed(client: &Client, body: &str) -> String {
    let id = client.start(body).await;
    assert_eq!(client.ended(&id).await["status"], "STATUS_FAILED");
    id
}

#[tokio::test]
async fn a_resumed_run_keeps_its_id_starter_and_request_and_outlives_the_pruning_of_the_first() {
    let machine = Machine::new();
    let worker = machine.worker();
    let first = terminated(&worker, json!({"requestId": "once"}), HELD).await;
    let id = &first["workflowId"];
    let resumed = worker.as_caller("operator", "").call("ResumeRun", json!({"workflowId": id})).await;
    assert!(resumed["workflowId"] == *id && resumed["runId"] != first["runId"], "{resumed}");
    let timeline = worker.call("GetTimeline", json!({"workflowId": id})).await;
    assert_eq!((&timeline["previousRunId"], &timeline["firstRunId"]), (&first["runId"], &first["runId"]));
    let entry = &timeline["entries"][0];
    assert_eq!((&entry["kind"], &entry["sender"]), (&json!("KIND_RUN_RESUMED"), &json!("flowstate:local#operator")));
    let again = worker.call("Run", json!({"source": file("main", HELD), "requestId": "once"})).await;
    assert_eq!((&again["reused"], &again["runId"]), (&json!(true), &resumed["runId"]));

    assert_eq!(
        worker
            .store
            .prune(Some(&Tenant::default()), std::time::Duration::ZERO)
            .await
            .map(|pruned| pruned.runs)
            .unwrap(),
        1
    );
    machine.work.release();
    let ended = worker.ended(id.as_str().unwrap()).await;
    assert_eq!(
        (&ended["status"], &ended["starter"]),
        (&json!("STATUS_COMPLETED"), &json!("flowstate:local#local-user"))
    );
    assert_eq!(machine.work.calls(), ["a", "b", "b"]);
    let exported = worker.call("ExportTest", json!({"workflowId": id})).await;
    assert!(
        exported["tests"].as_str().unwrap().contains("{step: a, returns: {key: a}}")
            && exported["caveats"] == json!([]),
        "{exported}"
    );
    worker.refused("ResumeRun", json!({"workflowId": id}), Code::FailedPrecondition, "it has completed").await;
}

#[tokio::test]
async fn two_resumes_at_once_make_one_run() {
    let machine = Machine::new();
    let worker = machine.worker();
    let terminal = machine.terminal();
    let request = json!({"workflowId": terminated(&worker, json!({}), HELD).await["workflowId"]});
    let (one, other) =
        tokio::join!(worker.try_call("ResumeRun", request.clone()), terminal.try_call("ResumeRun", request));
    let refusal = one.clone().and(other.clone()).unwrap_err();
    assert!(one.or(other).is_ok() && refusal.message.contains("resumed already"), "{refusal}");
    assert_eq!(machine.count("runs"), 2);
}

#[tokio::test]
async fn an_unknown_outcome_must_be_confirmed() {
    let machine = Machine::new();
    let worker = machine.worker();
    let id = terminated(&worker, json!({}), &HELD.replace("hold:", "once: true, hold:")).await["workflowId"].take();
    worker
        .refused("ResumeRun", json!({"workflowId": id}), Code::FailedPrecondition, "the outcome of `b` is unknown")
        .await;
    machine.work.release();
    let resumed =
        worker.call("ResumeRun", json!({"workflowId": id, "confirmUnknownOutcome": true, "wait": "50s"})).await;
    assert_eq!(
        (&resumed["status"], &resumed["run"]["outputs"]["steps"]["a"]["key"]),
        (&json!("STATUS_COMPLETED"), &json!("a"))
    );
}

#[tokio::test]
async fn it_keeps_its_settings_and_can_fail_and_be_resumed_again() {
    let machine = Machine::new();
    let worker = machine.worker();
    let id = failed(&worker, FAILING).await;
    worker.stop().await;
    let other = machine.process("wider", ExecutorMode::All);
    other.call("ResumeRun", json!({"workflowId": id})).await;
    assert!(other.get(&id).await["notice"].as_str().unwrap().contains("flow worker --usual"));
    let worker = machine.worker();
    assert_eq!(worker.ended(&id).await["error"]["address"], "b");
    assert_eq!(worker.call("ResumeRun", json!({"workflowId": id, "wait": "50s"})).await["status"], "STATUS_FAILED");
    assert_eq!(machine.work.calls(), ["a", "b", "b", "b"]);
}

#[tokio::test]
async fn a_run_whose_entity_key_was_taken_is_not_resumed() {
    let machine = Machine::new();
    let worker = machine.worker();
    let first = terminated(&worker, json!({"entityKey": "order"}), HELD).await;
    worker.call("Run", json!({"source": file("main", FAILING), "entityKey": "order", "wait": "50s"})).await;
    let request = json!({"workflowId": first["workflowId"], "runId": first["runId"]});
    worker.refused("ResumeRun", request, Code::FailedPrecondition, "a later run has taken its id").await;
}

#[tokio::test]
async fn the_workflow_says_who_may_resume_and_the_starter_still_may_not_approve() {
    let machine = Machine::new();
    let worker = machine.worker();
    let body = format!(
        "triggers: {{manual: {{allowed_principals: [local-user, operator], require_reason: true}}}}
signals: {{go: {{allow: [{{subject: 'flowstate:local#local-user'}}], distinct_from_starter: true}}}}\n{}",
        HELD.replace("}}]", "}}, {id: c, wait_for_signal: go}]")
    );
    let id = terminated(&worker, json!({"reason": "due"}), &body).await["workflowId"].take();
    let request = json!({"workflowId": id, "reason": "mended"});
    let operator = worker.as_caller("operator", "");
    worker
        .as_caller("clerk", "")
        .refused("ResumeRun", request.clone(), Code::PermissionDenied, "allowed_principals")
        .await;
    worker.as_caller("operator", "other").refused("ResumeRun", request.clone(), Code::NotFound, "no such run").await;
    operator.refused("ResumeRun", json!({"workflowId": id}), Code::PermissionDenied, "give `reason`").await;
    operator.call("ResumeRun", request).await;
    worker
        .refused("Signal", json!({"workflowId": id, "name": "go"}), Code::PermissionDenied, "distinct_from_starter")
        .await;
}

#[tokio::test]
async fn a_resumed_run_overlaps_no_other_of_its_schedule() {
    let machine = Machine::new();
    let worker = machine.worker();
    let source = file("nightly", &format!("triggers: {{schedule: {{cron: '0 3 1 1 *'}}}}\n{HELD}"));
    worker.call("CreateSchedule", json!({"source": source, "paused": true})).await;
    let fire = async || {
        worker.call("TriggerSchedule", json!({"name": "nightly"})).await;
        json!({"workflowId": eventually("the firing", async || worker.runs("!finished").await.pop()).await["workflowId"]})
    };
    let first = fire().await;
    worker.call("Terminate", first.clone()).await;
    let second = fire().await;
    worker.refused("ResumeRun", first.clone(), Code::FailedPrecondition, "lets no two runs overlap").await;
    worker.call("Terminate", second.clone()).await;
    worker.call("ResumeRun", first).await;
    worker.refused("ResumeRun", second, Code::FailedPrecondition, "lets no two runs overlap").await;
}

#[tokio::test]
async fn a_journal_that_cannot_be_replayed_is_refused_and_nothing_changes() {
    for damage in ["event = x'00' WHERE previous IS NOT NULL", "event = x'00' WHERE previous IS NULL"] {
        let machine = Machine::new();
        let worker = machine.worker();
        let id = failed(&worker, FAILING).await;
        machine.sql().execute(&format!("UPDATE journal SET {damage}"), []).unwrap();
        let before = (worker.get(&id).await, machine.count("journal"), machine.count("runs"));
        for method in ["ResumeRun", "ExportTest", "DebugRun"] {
            worker
                .refused(
                    method,
                    json!({"workflowId": id}),
                    Code::FailedPrecondition,
                    "cannot be replayed, and is unchanged",
                )
                .await;
        }
        assert_eq!((worker.get(&id).await, machine.count("journal"), machine.count("runs")), before);
    }
}
