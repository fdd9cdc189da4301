//! Creating a store, and pruning it.

use std::time::Duration;

use flowstate_api::Code;
use flowstate_backend::Tenant;
use serde_json::json;

use crate::machine::Machine;

#[tokio::test]
async fn only_a_new_run_creates_the_store() {
    let machine = Machine::new();
    let worker = machine.worker();
    let terminal = machine.terminal();
    assert_eq!(worker.runs("").await.len(), 0);
    worker.refused("Get", json!({"workflowId": "none"}), Code::NotFound, "no such run").await;
    worker.refused("Cancel", json!({"workflowId": "none"}), Code::NotFound, "no such run").await;
    assert!(!machine.path().exists());

    let id = terminal.start("steps: [{id: a, work: {}}]").await;
    assert_eq!(terminal.ended(&id).await["status"], "STATUS_COMPLETED", "the worker finds a store made after it began");
    #[cfg(unix)]
    for entry in machine.path().parent().unwrap().read_dir().unwrap().map(Result::unwrap) {
        let mode = std::os::unix::fs::PermissionsExt::mode(&entry.metadata().unwrap().permissions());
        assert_eq!(mode & 0o077, 0, "{entry:?} is open to others");
    }
}

#[tokio::test]
async fn processes_that_create_the_store_at_once_share_it() {
    let machine = Machine::new();
    let workers = [machine.worker(), machine.worker(), machine.worker()];
    let start = async |index: usize| workers[index].start("steps: [{id: a, value: 1}]").await;
    tokio::join!(start(0), start(1), start(2));
    assert_eq!(workers[0].runs("finished").await.len(), 3);
}

#[tokio::test]
async fn pruning_removes_all_of_an_old_run_and_nothing_else() {
    let machine = Machine::new();
    let tenant = Tenant::default();
    let worker = machine.worker();
    let open = worker.start("steps: [{id: a, work: {}}, {id: gate, wait_for_signal: go}]").await;
    worker.settled(&open).await;
    let sizes = || ["runs", "journal", "snapshots", "workflows"].map(|table| machine.count(table));
    let before = sizes();
    for _ in 0..3 {
        worker.ended(&worker.start("steps: [{id: a, log: {message: hello}}]").await).await;
    }
    assert_eq!(worker.store.prune(Some(&tenant), Duration::from_hours(1)).await.map(|pruned| pruned.runs), Ok(0));
    assert_eq!(
        worker.store.prune(Some(&Tenant("other".into())), Duration::ZERO).await.map(|pruned| pruned.runs),
        Ok(0)
    );
    assert_eq!(worker.store.prune(Some(&tenant), Duration::ZERO).await.map(|pruned| pruned.runs), Ok(3));
    assert_eq!(sizes(), before);
    worker.signal(&open, "go", json!({})).await;
    assert_eq!(worker.ended(&open).await["status"], "STATUS_COMPLETED");
}
