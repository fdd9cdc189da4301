//! Whose turn it is: among tenants, and among the runs of one concurrency key, as processes come and go.

use flowstate_contract::settings::{HOLDS, held, named, start};
use flowstate_contract::{eventually, file};
use serde_json::json;

use crate::machine::Machine;

#[tokio::test]
async fn one_tenants_backlog_does_not_come_before_anothers_run() {
    const BACKLOG: usize = 3000;
    let machine = Machine::new();
    let terminal = machine.terminal();
    let request = |key: &str| json!({"source": file("main", &format!("steps: [{{id: a, work: {{key: {key}}}}}]"))});
    terminal.as_caller("owner", "busy").race(BACKLOG, "Run", request("busy")).await;
    terminal.as_caller("owner", "quiet").call("Run", request("quiet")).await;
    let _worker = machine.worker();
    eventually("every run", async || (machine.work.calls().len() > BACKLOG).then_some(())).await;
    let place = machine.work.calls().iter().position(|key| key == "quiet").unwrap();
    assert!(place < 10, "{place} runs of the other tenant came first");
}

#[tokio::test]
async fn a_queue_moves_on_whichever_process_is_up() {
    let machine = Machine::new();
    let terminal = machine.terminal();
    let mut ids = Vec::new();
    for tag in ["1", "2", "3", "4"] {
        ids.push(start(&terminal, "queue", "shop", tag).await);
    }
    let first = machine.worker();
    terminal.settled(&ids[0]).await;
    first.stop().await;

    terminal.call("Cancel", named(&ids[2])).await;
    terminal.call("Terminate", named(&ids[0])).await;
    let _workers = [machine.worker(), machine.worker()];
    terminal.calls_reach(&["1", "2"]).await;
    assert_eq!(terminal.ended(&ids[2]).await["status"], "STATUS_CANCELED");
    terminal.call("Cancel", named(&ids[1])).await;
    terminal.calls_reach(&["1", "2", "4"]).await;
}

#[tokio::test]
async fn a_held_run_keeps_its_key_in_the_next_process() {
    let machine = Machine::new();
    let first = machine.worker();
    let id = first.start(HOLDS).await;
    held(&first, &id).await;
    first.start(HOLDS).await;
    first.stop().await;

    let worker = machine.worker();
    worker.call("ResumeRun", named(&id)).await;
    worker.calls_reach(&["a", "b", "b"]).await;
    held(&worker, &id).await;
    worker.call("Cancel", named(&id)).await;
    worker.calls_reach(&["a", "b", "b", "undo", "a", "b"]).await;
}
