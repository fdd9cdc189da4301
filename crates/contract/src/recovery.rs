//! Resuming, exporting and debugging runs.

use flowstate_api::Code;
use serde_json::{Value, json};

use crate::{Client, eventually, file};

/// `b` waits until it is released, so a test can terminate the run there.
pub const HELD: &str = "steps: [{id: a, work: {key: a}}, {id: b, work: {key: b, hold: true}}]";
pub const FAILING: &str = "steps: [{id: a, work: {key: a}}, {id: b, work: {key: b, fail: InvalidInput}}]";

pub async fn terminated(client: &Client, mut request: Value, body: &str) -> Value {
    request["source"] = file("main", body).into();
    let started = client.call("Run", request).await;
    client.calls_reach(&["a", "b"]).await;
    client.call("Terminate", json!({"workflowId": started["workflowId"]})).await;
    started
}

pub async fn failed(client: &Client, body: &str) -> String {
    let id = client.start(body).await;
    assert_eq!(client.ended(&id).await["status"], "STATUS_FAILED");
    id
}

pub async fn a_resumed_run_keeps_its_id_starter_and_request(client: Client) {
    let first = terminated(&client, json!({"requestId": "once"}), HELD).await;
    let id = &first["workflowId"];
    let resumed = client.as_caller("operator", "").call("ResumeRun", json!({"workflowId": id})).await;
    assert!(resumed["workflowId"] == *id && resumed["runId"] != first["runId"], "{resumed}");
    let timeline = client.call("GetTimeline", json!({"workflowId": id})).await;
    assert_eq!((&timeline["previousRunId"], &timeline["firstRunId"]), (&first["runId"], &first["runId"]));
    let entry = &timeline["entries"][0];
    assert_eq!((&entry["kind"], &entry["sender"]), (&json!("KIND_RUN_RESUMED"), &json!("flowstate:local#operator")));
    let again = client.call("Run", json!({"source": file("main", HELD), "requestId": "once"})).await;
    assert_eq!((&again["reused"], &again["runId"]), (&json!(true), &resumed["runId"]));

    client.work.release();
    let ended = client.ended(id.as_str().unwrap()).await;
    assert_eq!(
        (&ended["status"], &ended["starter"]),
        (&json!("STATUS_COMPLETED"), &json!("flowstate:local#local-user"))
    );
    assert_eq!(client.work.calls(), ["a", "b", "b"]);
    let exported = client.call("ExportTest", json!({"workflowId": id})).await;
    assert!(
        exported["tests"].as_str().unwrap().contains("{step: a, returns: {key: a}}")
            && exported["caveats"] == json!([]),
        "{exported}"
    );
    client.refused("ResumeRun", json!({"workflowId": id}), Code::FailedPrecondition, "it has completed").await;
}

pub async fn an_unknown_outcome_must_be_confirmed(client: Client) {
    let id = terminated(&client, json!({}), &HELD.replace("hold:", "once: true, hold:")).await["workflowId"].take();
    client
        .refused("ResumeRun", json!({"workflowId": id}), Code::FailedPrecondition, "the outcome of `b` is unknown")
        .await;
    client.work.release();
    let resumed =
        client.call("ResumeRun", json!({"workflowId": id, "confirmUnknownOutcome": true, "wait": "50s"})).await;
    assert_eq!(
        (&resumed["status"], &resumed["run"]["outputs"]["steps"]["a"]["key"]),
        (&json!("STATUS_COMPLETED"), &json!("a"))
    );
}

pub async fn a_run_whose_entity_key_was_taken_is_not_resumed(client: Client) {
    let first = terminated(&client, json!({"entityKey": "order"}), HELD).await;
    client.call("Run", json!({"source": file("main", FAILING), "entityKey": "order", "wait": "50s"})).await;
    let request = json!({"workflowId": first["workflowId"], "runId": first["runId"]});
    client.refused("ResumeRun", request, Code::FailedPrecondition, "a later run has taken its id").await;
}

pub async fn the_workflow_says_who_may_resume_and_the_starter_still_may_not_approve(client: Client) {
    let body = format!(
        "triggers: {{manual: {{allowed_principals: [local-user, operator], require_reason: true}}}}
signals: {{go: {{allow: [{{subject: 'flowstate:local#local-user'}}], distinct_from_starter: true}}}}\n{}",
        HELD.replace("}}]", "}}, {id: c, wait_for_signal: go}]")
    );
    let id = terminated(&client, json!({"reason": "due"}), &body).await["workflowId"].take();
    let request = json!({"workflowId": id, "reason": "mended"});
    let operator = client.as_caller("operator", "");
    client
        .as_caller("clerk", "")
        .refused("ResumeRun", request.clone(), Code::PermissionDenied, "allowed_principals")
        .await;
    client.as_caller("operator", "other").refused("ResumeRun", request.clone(), Code::NotFound, "no such run").await;
    operator.refused("ResumeRun", json!({"workflowId": id}), Code::PermissionDenied, "give `reason`").await;
    operator.call("ResumeRun", request).await;
    client
        .refused("Signal", json!({"workflowId": id, "name": "go"}), Code::PermissionDenied, "distinct_from_starter")
        .await;
}

pub async fn a_resumed_run_overlaps_no_other_of_its_schedule(client: Client) {
    let source = file("nightly", &format!("triggers: {{schedule: {{cron: '0 3 1 1 *'}}}}\n{HELD}"));
    client.call("CreateSchedule", json!({"source": source, "paused": true})).await;
    let fire = async || {
        client.call("TriggerSchedule", json!({"name": "nightly"})).await;
        json!({"workflowId": eventually("the firing", async || client.runs("!finished").await.pop()).await["workflowId"]})
    };
    let first = fire().await;
    client.call("Terminate", first.clone()).await;
    let second = fire().await;
    client.refused("ResumeRun", first.clone(), Code::FailedPrecondition, "lets no two runs overlap").await;
    client.call("Terminate", second.clone()).await;
    client.call("ResumeRun", first).await;
    client.refused("ResumeRun", second, Code::FailedPrecondition, "lets no two runs overlap").await;

    // The store counts the firing as skipped. Temporal starts a run for it, which is cancelled before its first step.
    client.call("TriggerSchedule", json!({"name": "nightly"})).await;
    eventually("the firing to be skipped", async || {
        let schedule = client.call("DescribeSchedule", json!({"name": "nightly"})).await["schedule"].take();
        let is_skipped =
            schedule["numActionsSkippedOverlap"] == "1" || schedule["lastRun"]["status"] == "STATUS_CANCELED";
        is_skipped.then_some(())
    })
    .await;
}

pub async fn of_several_resumes_at_once_one_starts_a_run(client: Client) {
    for hold in ["undo", "hold"] {
        let id = client
            .start(&format!("on_failure: {hold}\n{}", FAILING.replace("]", ", {id: c, wait_for_signal: go}]")))
            .await;
        let stopped = client.settled(&id).await;
        let mended = file("main", &HELD.replace(", hold: true", "").replace("]", ", {id: c, wait_for_signal: go}]"));
        let request = json!({"workflowId": id, "runId": stopped["runId"], "source": mended});
        let answers = client.race(4, "ResumeRun", request).await;
        assert_eq!(answers.iter().flatten().count(), 1, "{answers:?}");
        assert_eq!(client.settled(&id).await["runId"], answers.iter().flatten().next().unwrap()["runId"]);
    }
    assert_eq!(client.work.calls(), ["a", "b", "b", "a", "b", "b"]);
}

/// Enough steps that a run on Temporal takes two segments, and then a typo.
const TYPO: &str = "steps:
  - {id: charge, work: {key: charge, once: true}}
  - {id: each, for_each: {items: lists.range(210), steps: [{id: n, value: item}]}}
  - {id: nap, sleep: 1ms}
  - {id: ship, work: {key: '${steps.charge.kye}-shipped'}}";

pub async fn a_run_is_mended_with_an_edited_file_and_repeats_nothing(client: Client) {
    let id = failed(&client, TYPO).await;
    let troubled = async || client.call("GetStatus", json!({})).await["failed"].take();
    assert!(troubled().await[0]["failure"].as_str().unwrap().contains("kye"));
    let mended = file("main", &TYPO.replace("kye", "key"));
    let plan = client.call("ResumeRun", json!({"workflowId": id, "source": mended, "dryRun": true})).await;
    assert_eq!((&plan["plan"]["first"], &plan["plan"]["blockers"]), (&json!(["ship"]), &json!([])));
    let resumed = client.call("ResumeRun", json!({"workflowId": id, "source": mended, "wait": "50s"})).await;
    assert_eq!(resumed["status"], "STATUS_COMPLETED");
    assert_eq!(client.work.calls(), ["charge", "charge-shipped"]);
    assert_eq!(client.call("Get", json!({"workflowId": id, "include": ["source"]})).await["source"], json!(mended));
    eventually("the failure to need no attention", async || (troubled().await == json!([])).then_some(())).await;
}

pub async fn a_run_is_debugged_exported_and_shown_step_by_step(client: Client) {
    let id = failed(&client, TYPO).await;
    let commands = ["break ship", "continue", "inspect steps.charge.key + '!'"];
    let session = client.call("DebugRun", json!({"workflowId": id, "commands": commands})).await;
    assert!(session["session"].to_string().contains("charge!"), "{session}");
    let exported = client.call("ExportTest", json!({"workflowId": id})).await;
    assert!(exported["tests"].as_str().unwrap().contains("{step: charge, returns: {key: charge}}"), "{exported}");
    let steps = client.call("GetSteps", json!({"workflowId": id})).await["steps"].take();
    let state =
        |address: &str| &steps.as_array().unwrap().iter().find(|step| step["address"] == address).unwrap()["state"];
    assert_eq!([state("charge"), state("ship")], ["STATE_COMPLETED", "STATE_FAILED"]);
    let step = client.call("GetStep", json!({"workflowId": id, "address": "charge"})).await;
    assert_eq!(step["attempts"].as_array().unwrap().len(), 1, "{step}");
    assert_eq!(client.work.calls(), ["charge"]);
}
