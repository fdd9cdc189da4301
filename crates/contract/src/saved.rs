//! Saved workflows.

use flowstate_api::Code;
use serde_json::{Value, json};

use crate::{Client, eventually, file};

fn text(key: &str, triggers: &str) -> String {
    file("triage", &format!("{triggers}\nsteps: [{{id: a, work: {{key: {key}}}}}]"))
}

async fn save(client: &Client, source: &str) -> Value {
    client.call("SaveWorkflow", json!({"source": source})).await
}

pub async fn a_changed_text_is_the_next_version_and_runs_by_name(client: Client) {
    let name = json!({"name": "triage"});
    for (key, version, changed) in [("one", 1, true), ("one", 1, false), ("two", 2, true)] {
        let saved = save(&client, &text(key, "")).await;
        assert_eq!((&saved["workflow"]["version"], &saved["changed"]), (&json!(version), &json!(changed)));
    }
    assert_eq!(
        client.call("GetWorkflow", json!({"name": "triage", "version": 1})).await["source"],
        json!(text("one", ""))
    );
    client.refused("GetWorkflow", json!({"name": "triage", "version": 3}), Code::NotFound, "its latest is 2").await;
    let started = client.call("Run", json!({"workflowName": "triage", "wait": "50s"})).await;
    assert_eq!(client.work.calls(), ["two"]);
    let listed = client.call("ListWorkflows", json!({})).await["workflows"].take();
    assert_eq!((listed.as_array().unwrap().len(), &listed[0]["lastRun"]["runId"]), (1, &started["runId"]));

    let stranger = client.as_caller("owner", "blue");
    assert_eq!(stranger.call("ListWorkflows", json!({})).await["workflows"], json!([]));
    for method in ["GetWorkflow", "DeleteWorkflow", "DescribeWorkflow"] {
        stranger.refused(method, name.clone(), Code::NotFound, "no workflow is saved").await;
    }
    client.call("DeleteWorkflow", name).await;
    client.refused("Run", json!({"workflowName": "triage"}), Code::NotFound, "no workflow is saved").await;
    assert_eq!(save(&client, &text("three", "")).await["workflow"]["version"], 1);
}

pub async fn saving_keeps_the_schedule_in_step_with_the_text(client: Client) {
    const YEARLY: &str = "triggers: {schedule: {cron: '@yearly'}}";
    let name = json!({"name": "triage"});
    assert!(save(&client, &text("one", YEARLY)).await["workflow"]["schedule"]["nextRunTime"].is_string());
    client.call("TriggerSchedule", json!({"name": "triage", "wait": "50s"})).await;
    client.call("PauseSchedule", name.clone()).await;
    assert_eq!(save(&client, &text("two", YEARLY)).await["workflow"]["schedule"]["paused"], true);
    client.call("TriggerSchedule", name.clone()).await;
    client.calls_reach(&["one", "two"]).await;
    eventually("both firings in its history", async || {
        (client.call("DescribeSchedule", name.clone()).await["schedule"]["numActions"] == "2").then_some(())
    })
    .await;

    save(&client, &text("three", "")).await;
    client.refused("DescribeSchedule", name.clone(), Code::NotFound, "no such schedule").await;
    save(&client, &text("four", YEARLY)).await;
    client.call("DeleteWorkflow", name.clone()).await;
    client.refused("DescribeSchedule", name.clone(), Code::NotFound, "no such schedule").await;

    let other = text("other", YEARLY).replace("triage", "other");
    client.call("CreateSchedule", json!({"source": other, "name": "triage"})).await;
    client.refused("SaveWorkflow", json!({"source": text("five", YEARLY)}), Code::AlreadyExists, "\"other\"").await;
    save(&client, &text("six", "")).await;
    client.call("DeleteWorkflow", name.clone()).await;
    client.call("DescribeSchedule", name).await;
}
