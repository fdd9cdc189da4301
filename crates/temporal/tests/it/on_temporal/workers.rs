//! Workers that are absent, stopping, a tenant's own or of another version.

use std::time::Duration;

use flowstate_api::Code;
use flowstate_backend::Tenant;
use flowstate_contract::{Work, eventually};
use flowstate_tasks::{EgressPolicy, Tasks};
use flowstate_temporal::{Layout, Version, WorkerOptions};
use serde_json::json;

use crate::site::{Site, Working, connect, ended, every, options};

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs Temporal; .ci/run starts it"]
async fn with_no_worker_a_run_is_read_and_signalled_and_loses_no_answer() {
    let site = Site::new().await;
    let client = site.client(Layout::default());
    let id = client
        .start(
            "signals: {go: {allow: [{subject: 'flowstate:local#reviewer'}]}}
steps: [{id: first, wait_for_signal: go}, {id: second, wait_for_signal: {name: go, timeout: 15s}}]
outputs: {lapsed: {value: steps.second.timed_out}}",
        )
        .await;
    let reviewer = client.as_caller("reviewer", "");
    let go = json!({"workflowId": id, "name": "go"});
    assert_eq!(client.get(&id).await["status"], "STATUS_RUNNING");
    client.refused("Signal", go.clone(), Code::PermissionDenied, "policy").await;
    reviewer.call("Signal", go.clone()).await;
    eventually("the notice", async || client.get(&id).await["notice"].as_str()?.contains("flow worker").then_some(()))
        .await;

    let worker = site.worker().await;
    let gate = client.settled(&id).await["progress"]["pendingWaits"][0].take();
    worker.stop().await;
    assert_eq!(client.get(&id).await["progress"]["pendingWaits"][0]["address"], "second");
    reviewer.call("Signal", go).await;
    let deadline: flowstate_cel::Timestamp = gate["deadline"].as_str().unwrap().parse().unwrap();
    tokio::time::sleep(deadline.since(std::time::SystemTime::now().into()) + Duration::from_secs(1)).await;
    let _worker = site.worker().await;
    assert_eq!(ended(&client, &id).await["runOutputs"]["lapsed"], false);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs Temporal; .ci/run starts it"]
async fn a_stopping_worker_finishes_its_tasks_or_reports_them_lost() {
    let site = Site::new().await;
    let client = site.client(Layout::default());
    let hasty = Working::start(
        &site.connection,
        WorkerOptions { grace: Duration::from_millis(1), ..options(site.work.tasks()) },
    )
    .await;
    let once = client.start("steps: [{id: a, work: {key: once, hold: true, once: true}}]").await;
    client.calls_reach(&["once"]).await;
    let again = client.start("steps: [{id: a, retry: {interval: 1ms}, work: {key: again, hold: true}}]").await;
    client.calls_reach(&["once", "again"]).await;
    hasty.stop().await;

    let patient = site.worker().await;
    assert_eq!(ended(&client, &once).await["error"]["kind"], "UpstreamUnknown");
    client.calls_reach(&["once", "again", "again"]).await;
    tokio::join!(patient.stop(), async {
        tokio::time::sleep(Duration::from_secs(1)).await;
        site.work.release();
    });
    let _worker = site.worker().await;
    assert_eq!((&ended(&client, &again).await["status"], site.work.calls().len()), (&json!("STATUS_COMPLETED"), 3));
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs Temporal; .ci/run starts it"]
async fn a_tenant_has_its_own_queue_and_namespace() {
    let site = Site::new().await;
    let namespaces = [(Tenant("blue".into()), "second".into())].into();
    let client = site.client(Layout { task_queue_prefix: Some("acme".into()), namespaces, ..Layout::default() });
    let blue = client.as_caller("owner", "blue");
    let green = client.as_caller("owner", "green");
    let work = Work::default();
    let for_blue = |queue: &str| WorkerOptions {
        task_queue: queue.into(),
        tenant: Some(Tenant("blue".into())),
        ..options(work.tasks())
    };
    let _right = Working::start(&connect(&site.temporal, "second").await, for_blue("acme_blue")).await;
    let _wrong = Working::start(&site.connection, for_blue("acme_green")).await;

    let own = ended(&blue, &blue.start("steps: [{id: a, work: {key: blue}}]").await).await;
    let strayed = ended(&green, &green.start("steps: [{id: a, work: {key: green}}]").await).await;
    assert_eq!((&own["status"], &strayed["status"]), (&json!("STATUS_COMPLETED"), &json!("STATUS_FAILED")));
    assert!(strayed["notice"].as_str().unwrap().contains("another tenant's worker"), "{strayed}");
    assert_eq!(work.calls(), ["blue"]);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs Temporal; .ci/run starts it"]
async fn a_segment_stays_on_its_version_and_the_next_one_upgrades() {
    let site = Site::new().await;
    let client = site.client(every(3));
    let old = Work::default();
    let new = Work::default();
    let deploy = async |build: &str, work: &Work| {
        let version = Some(Version { deployment: "flow".into(), build_id: build.into() });
        let worker = Working::start(&site.connection, WorkerOptions { version, ..options(work.tasks()) }).await;
        let promote =
            ["worker", "deployment", "set-current-version", "--deployment-name", "flow", "--build-id", build, "--yes"];
        site.temporal.insist(&promote);
        worker
    };
    let _old = deploy("one", &old).await;
    let id = client
        .start("steps: [{id: a, work: {key: a}}, {id: gate, wait_for_signal: go}, {id: b, work: {key: b}}, {id: c, work: {key: c}}]")
        .await;
    client.settled(&id).await;
    assert_eq!(client.runs("").await[0]["workerVersion"], "flow.one");
    let _new = deploy("two", &new).await;
    eventually("new runs to begin on the new version", async || {
        ended(&client, &client.start("steps: [{id: probe, value: 1}]").await).await;
        (client.runs("").await.last()?["workerVersion"] == "flow.two").then_some(())
    })
    .await;
    client.signal(&id, "go", json!({})).await;
    ended(&client, &id).await;
    assert_eq!((old.calls(), new.calls()), (vec!["a".into(), "b".into()], vec!["c".into()]));
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs Temporal; .ci/run starts it"]
async fn a_failed_run_is_resumed_by_temporals_own_reset() {
    let site = Site::new().await;
    let client = site.client(Layout::default());
    let lacking = Working::start(&site.connection, options(Tasks::new(EgressPolicy::deny_all()))).await;
    let id = client.start("steps: [{id: a, work: {key: a}}]").await;
    let failed = ended(&client, &id).await;
    assert_eq!(failed["error"]["kind"], "UnknownTask");
    lacking.stop().await;

    let _worker = site.worker().await;
    site.temporal.ask(&["workflow", "reset", "--workflow-id", &id, "--event-id", "4", "--reason", "mended"]);
    let run = ended(&client, &id).await;
    assert_eq!((&run["outputs"]["steps"]["a"], &run["runId"]), (&json!({"key": "a"}), &failed["runId"]), "{run}");
}
