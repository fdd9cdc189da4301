//! Generated workflows give one result on every driver. A failure names the seed that repeats it.

use std::sync::Arc;

use flowstate_api::{json, pb};
use flowstate_contract::{Client, Work};
use flowstate_engine::{Disclosure, Identity, Origin, Plan, Run};
use flowstate_rehearse::LocalRun;
use flowstate_service::compile_source;
use flowstate_sqlite::{Config, Store};
use futures_util::future::join_all;
use serde_json::{Value, json};

use crate::site::{Site, ended, every};

const SEEDS: u64 = 120;
const AT_ONCE: usize = 12;

/// The workflow for `seed`, with its waits cut to milliseconds.
fn generated(seed: u64, work: &Work) -> pb::Workflow {
    let quick = |text: &str| {
        (0..10).fold(text.replace("\"5s\"", "\"5ms\""), |text, digit| {
            text.replace(&format!("{digit}m\""), &format!("{digit}ms\""))
        })
    };
    let generated = flowstate_testkit::workflow(seed);
    let files =
        generated.files.iter().map(|(name, text)| pb::SourceFile { name: name.clone(), source: quick(text).into() });
    compile_source(&quick(&generated.source), files.collect(), work.tasks().catalog()).unwrap().0
}

fn result(run: &Value) -> Value {
    json!([run["status"], run["outputs"], run["runOutputs"], run["error"]])
}

async fn locally(workflow: &pb::Workflow, work: &Work) -> Value {
    let tasks = work.tasks();
    let run =
        Run::new(Plan::new(workflow, tasks.catalog()).unwrap(), &Default::default(), Origin::local(Identity::local()));
    let driver =
        LocalRun { tasks: tasks.into(), timeout: None, cancel: Default::default(), disclosure: Disclosure::Redacted };
    result(&json::run_document(&driver.drive(run.unwrap(), drop).await.response(Disclosure::Redacted)))
}

async fn durably(workflow: &pb::Workflow, client: &Client) -> Value {
    let started = client.call("Run", json!({"workflow": json::to_json(workflow)})).await;
    result(&ended(client, started["workflowId"].as_str().unwrap()).await)
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs Temporal; .ci/run starts it"]
async fn generated_workflows_end_alike_locally_on_sqlite_and_on_temporal() {
    let site = Site::new().await;
    let folder = tempfile::tempdir().unwrap();
    let _worker = site.worker().await;
    let path = folder.path().join("flowstate.db");
    let tasks = site.work.tasks();
    let store = Store::open(Config::new(path, "usual", tasks));
    let sqlite = Client::new(Arc::new(store.unwrap()), site.work.clone());
    // Two thirds of the runs continue as new wherever they happen to be.
    let temporal = [1, 4, 200].map(|steps| site.client(every(steps)));
    let compare = async |seed: &u64| {
        let workflow = generated(*seed, &site.work);
        let expected = locally(&workflow, &site.work).await;
        assert_eq!(durably(&workflow, &sqlite).await, expected, "seed {seed} on SQLite");
        assert_eq!(durably(&workflow, &temporal[*seed as usize % 3]).await, expected, "seed {seed} on Temporal");
        expected[0].clone()
    };
    let mut statuses = Vec::new();
    for seeds in Vec::from_iter(0..SEEDS).chunks(AT_ONCE) {
        statuses.extend(join_all(seeds.iter().map(&compare)).await);
    }
    assert!(statuses.contains(&json!("STATUS_COMPLETED")) && statuses.contains(&json!("STATUS_FAILED")));
}
