//! Writes the store that `tests/it/fixtures.rs` keeps for a format: runs parked in every kind of wait, and a schedule.
//!
//! Run it once for each new format, as `cargo run -p flowstate-sqlite --example write_fixture -- PATH`.

use std::sync::Arc;
use std::time::Duration;

use flowstate_contract::{Client, Work, eventually, file};
use flowstate_sqlite::{Config, ExecutorMode, Store};
use serde_json::json;

/// Each run's entity key, and the step that it is left in.
const RUNS: [(&str, &str); 11] = [
    ("sleep", "sleep: 5s"),
    ("wait-until", "wait_until: '${now + seconds(5)}'"),
    ("gate", "wait_for_signal: {name: go, prompt: Ready?}"),
    ("lapsing-gate", "wait_for_signal: {name: other, timeout: 5s}"),
    ("answered-gate", "wait_for_signal: {name: other, timeout: 5s}"),
    ("retry", "retry: {interval: 5s}, work: {key: second, fail: Upstream, failures: 1}"),
    ("in-flight", "retry: {interval: 1ms}, work: {key: again, hold: true}"),
    ("parallel", "parallel: [{steps: [{id: b, value: 1}]}, {steps: [{id: c, wait_for_signal: go}]}]"),
    ("for-each", "for_each: {items: [1, 2], max_parallel: 2, steps: [{id: b, sleep: 5s}]}"),
    (
        "loop",
        "loop: {as: n, init: 0, update: '${n + 1}', until: n == 2, steps: [{id: b, if: n == 1, wait_for_signal: go}]}",
    ),
    ("call", "call: callee.yaml"),
];

#[tokio::main]
async fn main() -> std::io::Result<()> {
    let path = std::env::args().nth(1).expect("give the path of the store to write");
    let work = Work::default();
    let open = |mode| Store::open(Config { mode, ..Config::new(&path, "usual", work.tasks()) }).map(Arc::new);
    let store = open(ExecutorMode::All)?;
    let client = Client::new(store.clone(), work.clone());
    let callee = file(
        "callee",
        "steps: [{id: b, switch: {value: '1', cases: [{case: 1, steps: [{id: c, wait_for_signal: go}]}]}}]",
    );
    let callee = flowstate_api::json::to_json(&flowstate_api::pb::SourceFile {
        name: "callee.yaml".into(),
        source: callee.into(),
    });
    for (key, wait) in RUNS {
        let body = format!(
            "steps:
  - {{id: kept, value: '[1, 2u, 2.5, b\"x\", duration(\"1s\"), timestamp(0), {{true: null}}]'}}
  - {{id: first, log: {{message: before}}, undo: {{log: {{message: undone}}}}}}
  - {{id: a, {wait}}}
outputs: {{whole: {{value: 'steps.kept.value == [1, 2u, 2.5, b\"x\", duration(\"1s\"), timestamp(0), {{true: null}}]'}}}}"
        );
        let started =
            client.call("Run", json!({"source": file(key, &body), "entityKey": key, "files": [callee]})).await;
        let id = started["workflowId"].as_str().unwrap_or_default();
        eventually("its wait", async || (client.get(id).await["progress"]["stepId"] == "a").then_some(())).await;
    }
    let schedule = file(
        "nightly",
        "triggers: {schedule: {cron: '0 3 * * *', time_zone: Europe/Oslo}}\nsteps: [{id: a, work: {}}]",
    );
    client.call("CreateSchedule", json!({"source": schedule, "paused": true})).await;
    store.close(Duration::ZERO).await;

    let store = open(ExecutorMode::None)?;
    Client::new(store.clone(), work.clone()).signal("flowstate-entity-_answered-gate", "other", json!({"n": 1})).await;
    store.close(Duration::ZERO).await;
    Ok(())
}
