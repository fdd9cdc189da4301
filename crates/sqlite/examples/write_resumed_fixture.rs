//! Writes a store with a run that was resumed and has not moved, so that its snapshot has every kind of kept result.
//!
//! Run it as `cargo run -p flowstate-sqlite --example write_resumed_fixture -- PATH`.

use std::sync::Arc;
use std::time::Duration;

use flowstate_contract::{Client, Work, file};
use flowstate_sqlite::{Config, ExecutorMode, Store};
use serde_json::json;

const STEPS: &str = "steps:
  - {id: a, work: {key: a}}
  - {id: b, work: {key: b, fail: InvalidInput}, continue_on_error: true}
  - {id: c, wait_for_signal: go}
  - {id: d, parallel: [{steps: [{id: e, sleep: 5s}]}, {steps: [{id: f, work: {key: held, hold: true}}]}]}
outputs: {kept: {value: '[steps.a.key, has(steps.b.error), int(steps.c.payload.n)]'}}";

#[tokio::main]
async fn main() -> std::io::Result<()> {
    let path = std::env::args().nth(1).expect("give the path of the store to write");
    let work = Work::default();
    let run = json!({"workflowId": "flowstate-entity-_resumed"});
    for mode in [ExecutorMode::All, ExecutorMode::None] {
        let config = Config { mode, ..Config::new(&path, "usual", work.tasks()) };
        let store = Arc::new(Store::open(config)?);
        let client = Client::new(store.clone(), work.clone());
        if mode == ExecutorMode::All {
            let start =
                json!({"source": file("main", STEPS), "entityKey": "resumed", "name": "go", "payload": {"n": 1}});
            client.call("SignalWithStart", start).await;
            client.calls_reach(&["a", "b", "held"]).await;
        }
        client.call(if mode == ExecutorMode::All { "Terminate" } else { "ResumeRun" }, run.clone()).await;
        store.close(Duration::ZERO).await;
    }
    Ok(())
}
