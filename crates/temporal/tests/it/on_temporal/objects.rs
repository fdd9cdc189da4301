//! Large values in an object store. `tests/it` of the binary does the same on MinIO.

use std::path::Path;

use flowstate_api::Code;
use flowstate_contract::file;
use flowstate_temporal::{Connection, Target};
use serde_json::json;
use tempfile::TempDir;

use crate::site::{Site, ended, every};

async fn with_folder(folder: &Path) -> Site {
    let mut site = Site::new().await;
    let object_store = Some(folder.display().to_string());
    let target = Target { address: Some(site.temporal.address.clone()), object_store, ..Target::default() };
    site.connection = Connection::open(target).await.unwrap();
    site
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs Temporal; .ci/run starts it"]
async fn inputs_results_and_state_over_temporals_limits_go_through_segments_and_a_resume() {
    let folder = TempDir::new().unwrap();
    let site = with_folder(folder.path()).await;
    let client = site.client(every(1));
    let _worker = site.worker().await;
    let source = |divisor| {
        let body = format!(
            "inputs: {{text: {{type: string}}}}
on_failure: hold
steps:
  - {{id: read, work: {{key: read, pad: 5000000}}}}
  - {{id: send, work: {{key: send, body: '${{steps.read.pad + inputs.text}}'}}}}
  - {{id: share, value: '(size(steps.read.pad) + size(inputs.text)) / size({divisor})'}}
outputs: {{n: {{value: steps.share.value}}}}"
        );
        file("main", &body)
    };
    let started = client.call("Run", json!({"source": source("[]"), "inputs": {"text": "y".repeat(3_000_000)}})).await;
    let id = started["workflowId"].as_str().unwrap();
    assert!(client.settled(id).await.to_string().contains("by zero"));
    client.call("ResumeRun", json!({"workflowId": id, "source": source("[1]")})).await;
    assert_eq!(ended(&client, id).await["runOutputs"]["n"], 8_000_000);
    assert_eq!(site.work.calls(), ["read", "send"]);

    for object in std::fs::read_dir(folder.path()).unwrap() {
        std::fs::write(object.unwrap().path(), "spoiled").unwrap();
    }
    client.refused("Get", json!({"workflowId": id}), Code::FailedPrecondition, "missing or damaged").await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs Temporal; .ci/run starts it"]
async fn without_a_store_the_refusals_name_the_flag() {
    let site = Site::new().await;
    let client = site.client(every(1));
    let _worker = site.worker().await;
    let run = ended(&client, &client.start("steps: [{id: read, work: {key: read, pad: 5000000}}]").await).await;
    assert!(run["error"]["message"].as_str().unwrap().contains("--object-store"), "{run}");
    let source = file("main", "inputs: {text: {type: string}}\nsteps: [{id: a, value: 1}]");
    let request = json!({"source": source, "inputs": {"text": "y".repeat(3_000_000)}});
    client.refused("Run", request, Code::InvalidArgument, "--object-store").await;
}
