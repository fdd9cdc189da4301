//! Recorded histories, which every release must replay. Add to them, and never record one again.

use std::fs;
use std::path::{Path, PathBuf};

use flowstate_contract::Client;
use flowstate_engine::Disclosure;
use prost::Message;
use serde_json::json;
use temporalio_client::grpc::WorkflowService;
use temporalio_client::{Connection, ConnectionOptions, Url, tonic};
use temporalio_common::protos::temporal::api::common::v1::WorkflowExecution;
use temporalio_common::protos::temporal::api::history::v1::History;
use temporalio_common::protos::temporal::api::history::v1::history_event::Attributes;
use temporalio_common::protos::temporal::api::workflowservice::v1::GetWorkflowExecutionHistoryRequest;

use crate::site::{Site, ended, every};

fn folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/histories")
}

/// Replays a history, and says whether it recorded an ending to compare with.
async fn check(name: &str, history: &[u8]) -> bool {
    let replayed = flowstate_temporal::replay(history).await.unwrap_or_else(|fault| panic!("{name}: {fault}"));
    let Some(recorded) = replayed.recorded else { return false };
    assert_eq!(replayed.computed.response(Disclosure::Revealed), recorded.response(Disclosure::Revealed), "{name}");
    true
}

#[tokio::test]
async fn every_recorded_history_replays() {
    let mut endings = 0;
    for file in fs::read_dir(folder()).unwrap().map(|entry| entry.unwrap().path()) {
        endings += usize::from(check(&file.display().to_string(), &fs::read(&file).unwrap()).await);
    }
    assert!(endings >= 3);
}

#[tokio::test]
async fn a_history_with_other_commands_does_not_replay() {
    let mut history = History::decode(&fs::read(folder().join("compensated-0.pb")).unwrap()[..]).unwrap();
    for event in &mut history.events {
        // Only a worker compares an activity's type.
        if let Some(Attributes::ActivityTaskScheduledEventAttributes(scheduled)) = &mut event.attributes {
            scheduled.activity_type.as_mut().unwrap().name = "other".into();
        }
    }
    let fault = flowstate_temporal::replay(&history.encode_to_vec()).await.err().unwrap();
    assert!(fault.to_string().contains("other"), "{fault}");
}

/// Runs that between them use every command, by name.
async fn samples(client: &Client) -> [(&'static str, String); 5] {
    let saga = "steps:\n  - {id: a, work: {key: a}, undo: {work: {key: undo-a}}}\n";
    let completed = client
        .start(
            "steps:
  - {id: say, log: {message: hello}}
  - {id: flaky, retry: {interval: 10ms}, work: {fail: Upstream, failures: 1}}
  - {id: gate, wait_for_signal: {name: go, timeout: 1h, prompt: Go on?}}
  - {id: each, for_each: {items: lists.range(6), max_parallel: 3, steps: [{id: nap, sleep: 20ms}, {id: b, work: {key: '${item}'}}]}}
outputs: {keys: {value: 'steps.each.results.map(r, r.b.key)'}, answer: {value: steps.gate.payload}}",
        )
        .await;
    client.settled(&completed).await;
    client.signal(&completed, "go", json!({"approved": true})).await;
    let compensated = client.start(&format!("{saga}  - {{id: b, work: {{fail: InvalidInput}}}}")).await;
    let held = async |key: &str| {
        let id = client.start(&format!("{saga}  - {{id: b, work: {{key: {key}, hold: true}}}}")).await;
        flowstate_contract::eventually("the task", async || client.work.calls().contains(&key.into()).then_some(()))
            .await;
        id
    };
    let cancelled = held("c").await;
    let terminated = held("t").await;
    client.call("Cancel", json!({"workflowId": cancelled})).await;
    client.call("Terminate", json!({"workflowId": terminated, "reason": "enough"})).await;
    let keyed = client.start(flowstate_contract::settings::HOLDS).await;
    client.settled(&keyed).await;
    client.call("Cancel", json!({"workflowId": keyed})).await;
    [
        ("keyed", keyed),
        ("completed", completed),
        ("compensated", compensated),
        ("cancelled", cancelled),
        ("terminated", terminated),
    ]
}

/// With `RECORD_HISTORIES` set, it also keeps the histories of each sample that has none yet.
#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs Temporal; .ci/run starts it"]
async fn fresh_histories_made_on_temporal_replay() {
    let site = Site::new().await;
    let client = site.client(every(8));
    let _worker = site.worker().await;
    let address = Url::parse(&format!("http://{}", site.temporal.address)).unwrap();
    let mut connection = Connection::connect(ConnectionOptions::new(address).build()).await.unwrap();
    for (name, workflow_id) in samples(&client).await {
        let is_kept = std::env::var_os("RECORD_HISTORIES").is_some() && !folder().join(format!("{name}-0.pb")).exists();
        let mut run_id = ended(&client, &workflow_id).await["runId"].as_str().unwrap().to_owned();
        for index in 0.. {
            let execution = Some(WorkflowExecution { workflow_id: workflow_id.clone(), run_id });
            let request =
                GetWorkflowExecutionHistoryRequest { namespace: "default".into(), execution, ..Default::default() };
            let answer =
                connection.get_workflow_execution_history(tonic::Request::new(request)).await.unwrap().into_inner();
            assert!(answer.next_page_token.is_empty());
            let mut history = answer.history.unwrap();
            check(name, &history.encode_to_vec()).await;
            if is_kept {
                fs::write(folder().join(format!("{name}-{index}.pb")), history.encode_to_vec()).unwrap();
            }
            match history.events.pop().unwrap().attributes {
                Some(Attributes::WorkflowExecutionContinuedAsNewEventAttributes(next)) => {
                    run_id = next.new_execution_run_id
                }
                _ => break,
            }
        }
    }
}
