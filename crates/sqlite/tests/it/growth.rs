//! What the store writes and reads grows with the job, and no faster.

use flowstate_contract::file;
use serde_json::{Value, json};

use crate::machine::Machine;

/// The bytes of all the snapshots that a run writes while it sleeps once for each of `rows` rows.
async fn snapshot_bytes(rows: usize) -> i64 {
    let machine = Machine::new();
    let worker = machine.worker();
    worker.ended(&worker.start("steps: [{id: a, value: 1}]").await).await;
    let count = "CREATE TABLE written (bytes);
                 CREATE TRIGGER counted AFTER INSERT ON snapshots BEGIN INSERT INTO written VALUES (length(new.state)); END";
    machine.sql().execute_batch(count).unwrap();
    let body = "inputs: {rows: {type: list}}
steps: [{id: each, for_each: {items: inputs.rows, steps: [{id: send, work: {key: '${item}'}}, {id: pace, sleep: 1ms}]}}]
outputs: {last: {value: 'steps.each.results[size(inputs.rows) - 1].send.key'}}";
    let rows = Vec::from_iter((0..rows).map(|row| format!("{row:0>400}")));
    let started = worker.call("Run", json!({"source": file("main", body), "inputs": {"rows": rows}})).await;
    assert_eq!(
        worker.ended(started["workflowId"].as_str().unwrap()).await["runOutputs"]["last"],
        *rows.last().unwrap()
    );
    assert_eq!(machine.work.calls(), rows);
    machine.sql().query_row("SELECT sum(bytes) FROM written", [], |row| row.get(0)).unwrap()
}

#[tokio::test]
async fn a_large_run_that_parks_often_writes_in_proportion_to_its_size() {
    let small = snapshot_bytes(40).await;
    let large = snapshot_bytes(400).await;
    assert!(large < 15 * small, "{small} bytes, and then {large}");
}

#[tokio::test]
async fn a_large_run_that_parked_without_a_snapshot_goes_on_in_another_process() {
    let machine = Machine::new();
    let body = "inputs: {text: {type: string}}
steps: [{id: a, wait_for_signal: go}, {id: b, wait_for_signal: go}, {id: c, wait_for_signal: go}]
outputs: {all: {value: '[size(inputs.text), steps.a.payload.n, steps.b.payload.n, steps.c.payload.n]'}}";
    let workers = [machine.worker(), machine.worker()];
    let request = json!({"source": file("main", body), "inputs": {"text": "x".repeat(100_000)}});
    let started = workers[0].call("Run", request).await;
    let id = started["workflowId"].as_str().unwrap();
    for n in 0..3 {
        assert_eq!(machine.count("snapshots"), 0);
        workers[n % 2].settled(id).await;
        workers[n % 2].signal(id, "go", json!({"n": n})).await;
    }
    assert_eq!(workers[1].ended(id).await["runOutputs"]["all"], json!([100_000, 0, 1, 2]));
}

#[tokio::test]
async fn a_timeline_page_reads_only_its_own_part_of_the_journal() {
    let machine = Machine::new();
    let worker = machine.worker();
    let body = "steps:
  - {id: each, for_each: {items: lists.range(900), max_parallel: 7, steps: [{id: a, log: {message: hi}}]}}";
    let id = worker.start(body).await;
    let run_id = worker.ended(&id).await["runId"].take();
    let page = async |after: usize, most: usize| -> Vec<Value> {
        let request = json!({"workflowId": id, "runId": run_id, "afterEventId": after, "maxEntries": most});
        worker.call("GetTimeline", request).await["entries"].as_array().unwrap().clone()
    };
    let whole = page(0, 5000).await;
    assert_eq!(whole.len(), 1801);
    for after in (0..1801).step_by(127) {
        assert_eq!(page(after, 127).await, whole[after..1801.min(after + 127)], "after {after}");
    }
    assert_eq!(page(1801, 10).await, [Value::Null; 0]);

    // Reading any of these would fail.
    let spoil = "UPDATE journal SET timeline = x'ff' WHERE timeline_end NOT BETWEEN 750 AND 1100";
    machine.sql().execute_batch(spoil).unwrap();
    assert_eq!(page(800, 100).await, whole[800..900]);
}
