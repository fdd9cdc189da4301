//! What is kept in Temporal beside the runs, when no worker is up and when Temporal's own tools interfere.

use flowstate_contract::settings::{HOLDS, held, named, start};
use flowstate_contract::{eventually, file};
use flowstate_temporal::Layout;
use serde_json::json;

use crate::site::{Site, ended, every};

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs Temporal; .ci/run starts it"]
async fn with_no_worker_workflows_are_saved_and_their_history_stays_short() {
    let site = Site::new().await;
    let client = site.client(Layout::default());
    for n in 1..=80 {
        let source = file("main", &format!("steps: [{{id: a, value: {n}}}]"));
        assert_eq!(client.call("SaveWorkflow", json!({"source": source})).await["workflow"]["version"], n);
    }
    let index = ["--workflow-id", "flowstate-record/workflows/"];
    let events = site.temporal.ask(&[&["workflow", "show"], &index[..]].concat())["events"].take();
    assert!(events.to_string().matches("WORKFLOW_EXECUTION_SIGNALED").count() < 60);

    // Somebody who terminates every workflow of the namespace loses nothing at once.
    site.temporal.ask(&[&["workflow", "terminate"], &index[..]].concat());
    client.call("SaveWorkflow", json!({"source": file("other", "steps: [{id: a, value: 1}]")})).await;
    let another_server = site.client(Layout::default());
    let first = another_server.call("GetWorkflow", json!({"name": "main", "version": 1})).await;
    assert!(first["source"].as_str().unwrap().contains("value: 1}"), "{first}");
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs Temporal; .ci/run starts it"]
async fn a_queue_keeps_its_order_with_no_worker_and_moves_on_after_temporals_own_terminate() {
    let site = Site::new().await;
    let servers = [site.client(every(1)), site.client(every(1))];
    let mut ids = Vec::new();
    for (server, tag) in servers.iter().cycle().zip(["1", "2", "3"]) {
        ids.push(start(server, "queue", "shop", tag).await);
    }
    let client = &servers[0];
    let _worker = site.worker().await;
    client.calls_reach(&["1"]).await;
    site.temporal.ask(&["workflow", "terminate", "--workflow-id", &ids[0]]);
    client.calls_reach(&["1", "2"]).await;
    client.signal(&ids[1], "go", json!({})).await;
    client.calls_reach(&["1", "2", "3"]).await;
    client.signal(&ids[2], "go", json!({})).await;
    let open = ["workflow", "list", "--query", "ExecutionStatus = 'Running'"];
    eventually("the empty line to end", async || site.temporal.ask(&open).get(0).is_none().then_some(())).await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs Temporal; .ci/run starts it"]
async fn a_held_run_that_took_several_segments_is_resumed_and_then_still_undoes_its_steps() {
    let site = Site::new().await;
    let client = site.client(every(1));
    let _worker = site.worker().await;
    let id = client.start(HOLDS).await;
    let first = held(&client, &id).await;
    let second = client.call("ResumeRun", named(&id)).await;
    assert_eq!(held(&client, &id).await["runId"], second["runId"]);
    let earlier = client.call("Get", json!({"workflowId": id, "runId": first["runId"]})).await;
    assert_eq!((&earlier["status"], &earlier["error"]["address"]), (&json!("STATUS_FAILED"), &json!("b")));
    client.call("Cancel", named(&id)).await;
    ended(&client, &id).await;
    assert_eq!(site.work.calls(), ["a", "b", "b", "undo"]);
}
