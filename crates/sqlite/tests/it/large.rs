//! Large values, and the runs that hold them.

use std::time::Duration;

use flowstate_api::Code;
use flowstate_contract::{eventually, file};
use serde_json::{Value, json};

use crate::machine::{Machine, Process};

/// Keeps a list of 100,000 numbers and 3 MB of text, and reads them after two gates.
const KEEPER: &str = "steps:
  - {id: text, work: {key: a, pad: 3000000}}
  - {id: numbers, value: 'lists.range(100000)'}
  - {id: first, wait_for_signal: go}
  - {id: second, wait_for_signal: go}
outputs: {sum: {value: 'size(steps.text.pad) + steps.numbers.value[99999]'}}";

fn number(machine: &Machine, sql: &str) -> i64 {
    machine.sql().query_row(sql, [], |row| row.get(0)).unwrap()
}

fn open_gates(run: &Value) -> Vec<&str> {
    run["progress"]["pendingWaits"]
        .as_array()
        .into_iter()
        .flatten()
        .map(|gate| gate["address"].as_str().unwrap())
        .collect()
}

/// Starts `KEEPER` in a process that stops once the run is at its first gate.
async fn parked(machine: &Machine) -> String {
    let first = machine.worker();
    let id = first.start(KEEPER).await;
    assert_eq!(open_gates(&first.settled(&id).await), ["first"]);
    first.stop().await;
    id
}

async fn answer(process: &Process, id: &str, gate: &str) {
    process.call("Signal", json!({"workflowId": id, "name": "go", "gate": gate, "payload": {}})).await;
}

#[tokio::test]
async fn large_values_are_stored_once_and_no_row_of_the_run_holds_them() {
    let machine = Machine::new();
    let id = parked(&machine).await;
    let worker = machine.worker();
    for gate in ["first", "second"] {
        answer(&worker, &id, gate).await;
        worker.settled(&id).await;
    }
    assert_eq!(worker.ended(&id).await["runOutputs"]["sum"], 3_099_999);
    let rows = "SELECT max((SELECT max(length(event)) FROM journal), (SELECT max(length(state)) FROM snapshots))";
    assert!(number(&machine, rows) < 10_000);
    assert!((3_000_000..4_500_000).contains(&number(&machine, "SELECT sum(length(bytes)) FROM large_values")));
    assert_eq!((machine.count("inbox"), machine.work.calls().len()), (0, 1));
}

#[tokio::test]
async fn a_value_is_read_only_when_a_step_looks_inside_it_and_a_lost_one_stalls_only_its_run() {
    let machine = Machine::new();
    let id = parked(&machine).await;
    machine.sql().execute_batch("DELETE FROM large_values").unwrap();
    let worker = machine.worker();
    answer(&worker, &id, "first").await;
    let listed = async || worker.runs("").await.remove(0);
    eventually("the second gate", async || (listed().await["pendingWaits"][0]["address"] == "second").then_some(()))
        .await;
    answer(&worker, &id, "second").await;
    let notice = eventually("a stall", async || listed().await["notice"].as_str().map(String::from)).await;
    assert!(notice.contains("stalled") && notice.contains("large values is missing or damaged"), "{notice}");
    assert_eq!(
        worker.ended(&worker.start("steps: [{id: a, work: {key: b}}]").await).await["status"],
        "STATUS_COMPLETED"
    );
    worker.call("Terminate", json!({"workflowId": id})).await;
    assert_eq!(listed().await["status"], "STATUS_TERMINATED");
}

#[tokio::test]
async fn a_gate_of_a_large_run_takes_one_answer_while_nothing_executes_it() {
    let machine = Machine::new();
    let id = parked(&machine).await;
    let terminal = machine.terminal();
    answer(&terminal, &id, "first").await;
    assert_eq!(terminal.runs("").await[0]["pendingWaits"], json!([]));
    let again = json!({"workflowId": id, "name": "go", "gate": "first", "payload": {}});
    terminal.refused("Signal", again, Code::FailedPrecondition, "first").await;
    assert_eq!(open_gates(&machine.worker().settled(&id).await), ["second"]);
}

#[tokio::test]
async fn a_large_run_is_resumed_and_its_values_go_with_the_last_run_that_has_them() {
    let machine = Machine::new();
    let worker = machine.worker();
    let body = |divisor| {
        let steps = format!(
            "[{{id: text, work: {{key: a, pad: 200000}}}}, {{id: share, value: '(size(steps.text.pad) + size(inputs.rows[0])) / size({divisor})'}}]"
        );
        file(
            "main",
            &format!("inputs: {{rows: {{type: list}}}}\nsteps: {steps}\noutputs: {{n: {{value: steps.share.value}}}}"),
        )
    };
    let started = worker.call("Run", json!({"source": body("[]"), "inputs": {"rows": ["y".repeat(2_000_000)]}})).await;
    let id = started["workflowId"].as_str().unwrap();
    assert_eq!(worker.ended(id).await["status"], "STATUS_FAILED");
    let gated = body("[1]").replace("{id: share", "{id: gate, wait_for_signal: go}, {id: share");
    worker.call("ResumeRun", json!({"workflowId": id, "source": gated})).await;
    worker.settled(id).await;
    assert_eq!(worker.store.prune(None, Duration::ZERO).await.unwrap().runs, 1);
    worker.stop().await;

    let worker = machine.worker();
    answer(&worker, id, "gate").await;
    assert_eq!(worker.ended(id).await["runOutputs"]["n"], 2_200_000);
    assert_eq!(machine.work.calls(), ["a"]);
    assert_eq!(worker.store.prune(None, Duration::ZERO).await.unwrap().runs, 1);
    assert_eq!((machine.count("large_values"), machine.count("value_owners")), (0, 0));
}

#[tokio::test]
async fn a_large_run_that_is_cut_off_repeats_only_the_task_in_flight_and_can_be_cancelled() {
    let machine = Machine::new();
    let first = machine.worker();
    let body = "steps:
  - {id: text, work: {key: a, pad: 200000}, undo: {work: {key: '${string(size(steps.text.pad))}'}}}
  - {id: slow, work: {key: b, hold: true}, retry: {interval: 1ms}}";
    let id = first.start(body).await;
    first.calls_reach(&["a", "b"]).await;
    first.stop().await;
    let second = machine.worker();
    second.calls_reach(&["a", "b", "b"]).await;
    second.call("Cancel", json!({"workflowId": id})).await;
    assert_eq!(second.ended(&id).await["status"], "STATUS_CANCELED");
    assert_eq!(machine.work.calls(), ["a", "b", "b", "200000"]);
}
