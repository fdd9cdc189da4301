//! A store that cannot be used, and a run that cannot be read.

use std::fs;

use flowstate_api::Code;
use flowstate_contract::{eventually, file};
use serde_json::{Value, json};

use crate::machine::Machine;

const GATED: &str = "steps: [{id: gate, wait_for_signal: go}]";

fn start() -> Value {
    json!({"source": file("main", GATED)})
}

async fn machine_with_a_store() -> Machine {
    let machine = Machine::new();
    let worker = machine.worker();
    worker.start(GATED).await;
    worker.stop().await;
    machine
}

#[tokio::test]
async fn a_file_that_must_not_be_written_is_refused_untouched() {
    type Spoil = fn(&Machine);
    let cases: [(Spoil, Code, &str); 4] = [
        (
            |machine| machine.sql().pragma_update(None, "user_version", 99).unwrap(),
            Code::FailedPrecondition,
            "upgrade `flow`",
        ),
        (
            |machine| machine.sql().pragma_update(None, "application_id", 7).unwrap(),
            Code::FailedPrecondition,
            "another program",
        ),
        (|machine| fs::write(machine.path(), "a shopping list, not a database").unwrap(), Code::Unavailable, "damaged"),
        (
            // SQLite opens a file with a write version above 2 read-only, whoever the user is.
            |machine| {
                let mut bytes = fs::read(machine.path()).unwrap();
                bytes[18] = 3;
                fs::write(machine.path(), bytes).unwrap();
            },
            Code::Unavailable,
            "read-only",
        ),
    ];
    for (spoil, code, words) in cases {
        let machine = machine_with_a_store().await;
        spoil(&machine);
        let before = fs::read(machine.path()).unwrap();
        let worker = machine.worker();
        worker.refused("Run", start(), code, words).await;
        worker.stop().await;
        assert!(fs::read(machine.path()).unwrap() == before, "{words}: the file changed");
    }
}

#[tokio::test]
async fn an_upgrade_by_another_process_stops_this_ones_reads_and_writes() {
    let machine = Machine::new();
    let worker = machine.worker();
    worker.get(&worker.start(GATED).await).await;
    machine.sql().pragma_update(None, "user_version", 3).unwrap();
    worker.refused("Run", start(), Code::FailedPrecondition, "format 3").await;
    worker.refused("List", json!({}), Code::FailedPrecondition, "format 3").await;
}

#[tokio::test]
async fn a_busy_store_acknowledges_nothing_and_can_still_be_read() {
    let machine = machine_with_a_store().await;
    let hog = machine.sql();
    let terminal = machine.terminal();
    hog.execute_batch("BEGIN IMMEDIATE").unwrap();
    terminal.refused("Run", start(), Code::Unavailable, "it is busy").await;
    assert_eq!(terminal.runs("").await.len(), 1);
    drop(hog);
    terminal.call("Run", start()).await;
}

#[tokio::test]
async fn a_result_outlasts_failing_writes() {
    let machine = Machine::new();
    let worker = machine.worker();
    let id = worker.start("steps: [{id: a, work: {key: a, hold: true, once: true}}, {id: b, work: {key: b}}]").await;
    worker.calls_reach(&["a"]).await;
    machine
        .sql()
        .execute_batch("CREATE TRIGGER jam BEFORE INSERT ON journal BEGIN SELECT RAISE(FAIL, 'jammed'); END")
        .unwrap();
    machine.work.release();
    eventually("the trouble to be reported", async || machine.troubles.lock().unwrap().first().cloned()).await;
    worker.refused("Run", start(), Code::Unavailable, "jammed").await;
    assert_eq!(machine.work.calls(), ["a"], "nothing follows a result that is not on disk");

    machine.sql().execute_batch("DROP TRIGGER jam").unwrap();
    assert_eq!(worker.ended(&id).await["status"], "STATUS_COMPLETED");
    assert_eq!((machine.work.calls().len(), worker.runs("").await.len()), (2, 1));
}

#[tokio::test]
async fn one_unreadable_run_stalls_and_no_other() {
    let damages = [
        "UPDATE journal SET event = x'00' WHERE id = (SELECT head FROM runs WHERE id = 1)",
        "UPDATE journal SET event = x'ff' WHERE id = 1",
        "UPDATE journal SET previous = id WHERE id = 2",
        "DELETE FROM journal WHERE id = 1",
        "DELETE FROM workflows WHERE id = 1",
    ];
    for damage in damages {
        let machine = Machine::new();
        let first = machine.worker();
        let bad = first.start("steps: [{id: a, work: {hold: true}}, {id: gate, wait_for_signal: go}]").await;
        let good = first.start(GATED).await;
        first.stop().await;
        machine.sql().execute_batch(damage).unwrap();

        let second = machine.worker();
        second.signal(&good, "go", json!({})).await;
        assert_eq!(second.ended(&good).await["status"], "STATUS_COMPLETED", "{damage}");
        let trouble = eventually("the stall", async || machine.troubles.lock().unwrap().first().cloned()).await;
        assert!(trouble.starts_with(&bad), "{damage}: {trouble}");
        assert!(second.get(&bad).await["notice"].as_str().unwrap().starts_with("this run is stalled"), "{damage}");
        second.refused("Signal", json!({"workflowId": bad, "name": "go"}), Code::FailedPrecondition, "stalled").await;
        second.call("Terminate", json!({"workflowId": bad})).await;
        assert_eq!(second.runs("").await[0]["status"], "STATUS_TERMINATED", "{damage}");
    }
}
