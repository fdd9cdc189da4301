//! Generated workflows give one result on every driver. A failure names the seed that repeats it.

use std::cell::Cell;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use flowstate_api::{json, pb};
use flowstate_contract::{Client, Work};
use flowstate_engine::{Disclosure, Identity, Origin, Plan, Run};
use flowstate_rehearse::LocalRun;
use flowstate_service::compile_source;
use flowstate_sqlite::{Config, ExecutorMode, Store};
use flowstate_testkit::temporal::DevServer;
use futures_util::future::join_all;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::site::{Site, ended, every};

const SEEDS: u64 = 120;
const SEEDS_WITH_OUTAGES: u64 = 36;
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

/// Runs `seeds` on every driver, and compares the results.
async fn compare(seeds: Range<u64>, site: &Site, sqlite: &Client) {
    // Two thirds of the runs continue as new wherever they happen to be.
    let temporal = [1, 4, 200].map(|steps| site.client(every(steps)));
    let compare = async |seed: &u64| {
        let workflow = generated(*seed, &site.work);
        let expected = locally(&workflow, &site.work).await;
        assert_eq!(durably(&workflow, sqlite).await, expected, "seed {seed} on SQLite");
        assert_eq!(durably(&workflow, &temporal[*seed as usize % 3]).await, expected, "seed {seed} on Temporal");
        expected[0].clone()
    };
    let mut statuses = Vec::new();
    for seeds in Vec::from_iter(seeds).chunks(AT_ONCE) {
        statuses.extend(join_all(seeds.iter().map(&compare)).await);
    }
    assert!(statuses.contains(&json!("STATUS_COMPLETED")) && statuses.contains(&json!("STATUS_FAILED")));
}

fn store(folder: &TempDir, site: &Site, mode: ExecutorMode) -> Arc<Store> {
    let config = Config { mode, ..Config::new(folder.path().join("flowstate.db"), "usual", site.work.tasks()) };
    Store::open(config).unwrap().into()
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs Temporal; .ci/run starts it"]
async fn generated_workflows_end_alike_locally_on_sqlite_and_on_temporal() {
    let site = Site::new().await;
    let folder = tempfile::tempdir().unwrap();
    let _worker = site.worker().await;
    compare(0..SEEDS, &site, &Client::new(store(&folder, &site, ExecutorMode::All), site.work.clone())).await;
}

/// The workflows' waits are milliseconds long, so each outage outlasts every timer that it meets.
#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs Temporal; .ci/run starts it"]
async fn they_also_end_alike_when_their_executors_keep_going_down() {
    // The manual recommends this, which makes it less likely that a worker loses an attempt as it stops.
    let site = Site::on(DevServer::with_settings(None, &["frontend.enableCancelWorkerPollsOnShutdown=true"])).await;
    let folder = tempfile::tempdir().unwrap();
    let sqlite = Client::new(store(&folder, &site, ExecutorMode::None), site.work.clone());
    let pause = |milliseconds| tokio::time::sleep(Duration::from_millis(milliseconds));
    let outages = [Cell::new(0), Cell::new(0)];
    let executors = async {
        loop {
            let executor = store(&folder, &site, ExecutorMode::All);
            executor.ready().await.unwrap();
            pause(15).await;
            executor.close(Duration::from_mins(1)).await;
            outages[0].update(|count| count + 1);
            pause(100).await;
        }
    };
    let workers = async {
        loop {
            let worker = site.worker().await;
            pause(1000).await;
            worker.stop().await;
            outages[1].update(|count| count + 1);
            pause(300).await;
        }
    };
    tokio::select! {
    () = compare(SEEDS..SEEDS + SEEDS_WITH_OUTAGES, &site, &sqlite) => {}
    () = executors => {}
    () = workers => {}
    }
    assert!(outages.iter().all(|count| count.get() > 1), "{outages:?}");
}

/// A gate's answer comes in time, but nothing is up until after the gate's deadline.
#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs Temporal; .ci/run starts it"]
async fn after_an_outage_an_answer_still_counts_and_a_later_wait_has_its_whole_length() {
    let body = "steps:
  - {id: first, wait_for_signal: {name: go, timeout: 15s}}
  - {id: second, wait_for_signal: {name: more, timeout: 15s}}
outputs: {lapsed: {value: '[steps.first.timed_out, steps.second.timed_out]'}}";
    let site = Site::new().await;
    let folder = tempfile::tempdir().unwrap();
    let clients = [Client::new(store(&folder, &site, ExecutorMode::None), site.work.clone()), site.client(every(200))];
    let (executor, worker) = (store(&folder, &site, ExecutorMode::All), site.worker().await);
    let ids = join_all(clients.iter().map(|client| client.start(body))).await;
    let runs = || clients.iter().zip(&ids);
    join_all(runs().map(|(client, id)| client.settled(id))).await;
    tokio::join!(executor.close(Duration::ZERO), worker.stop());
    join_all(runs().map(|(client, id)| client.signal(id, "go", json!({})))).await;
    tokio::time::sleep(Duration::from_secs(16)).await;

    let _up_again = (store(&folder, &site, ExecutorMode::All), site.worker().await);
    for (client, id) in runs() {
        assert_eq!(client.settled(id).await["progress"]["pendingWaits"][0]["address"], "second");
        client.signal(id, "more", json!({})).await;
        assert_eq!(ended(client, id).await["runOutputs"]["lapsed"], json!([false, false]));
    }
}
