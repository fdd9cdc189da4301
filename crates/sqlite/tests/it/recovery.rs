//! Resuming, exporting and debugging runs of the store.

use flowstate_api::Code;
use flowstate_backend::Tenant;
use flowstate_contract::recovery::{FAILING, HELD, failed, terminated};
use flowstate_sqlite::ExecutorMode;
use serde_json::json;

use crate::machine::Machine;

#[tokio::test]
async fn a_resumed_run_outlives_the_pruning_of_the_first() {
    let machine = Machine::new();
    let worker = machine.worker();
    let id = terminated(&worker, json!({}), HELD).await["workflowId"].take();
    worker.call("ResumeRun", json!({"workflowId": id})).await;
    assert_eq!(worker.store.prune(Some(&Tenant::default()), std::time::Duration::ZERO).await.unwrap().runs, 1);
    machine.work.release();
    assert_eq!(worker.ended(id.as_str().unwrap()).await["status"], "STATUS_COMPLETED");
    let exported = worker.call("ExportTest", json!({"workflowId": id})).await;
    assert!(exported["tests"].as_str().unwrap().contains("{step: a, returns: {key: a}}"), "{exported}");
}

#[tokio::test]
async fn two_resumes_at_once_make_one_run() {
    let machine = Machine::new();
    let worker = machine.worker();
    let terminal = machine.terminal();
    let request = json!({"workflowId": terminated(&worker, json!({}), HELD).await["workflowId"]});
    let (one, other) =
        tokio::join!(worker.try_call("ResumeRun", request.clone()), terminal.try_call("ResumeRun", request));
    let refusal = one.clone().and(other.clone()).unwrap_err();
    assert!(one.or(other).is_ok() && refusal.message.contains("resumed already"), "{refusal}");
    assert_eq!(machine.count("runs"), 2);
}

#[tokio::test]
async fn it_keeps_its_settings_and_can_fail_and_be_resumed_again() {
    let machine = Machine::new();
    let worker = machine.worker();
    let id = failed(&worker, FAILING).await;
    worker.stop().await;
    let other = machine.process("wider", ExecutorMode::All);
    other.call("ResumeRun", json!({"workflowId": id})).await;
    assert!(other.get(&id).await["notice"].as_str().unwrap().contains("flow worker --usual"));
    let worker = machine.worker();
    assert_eq!(worker.ended(&id).await["error"]["address"], "b");
    assert_eq!(worker.call("ResumeRun", json!({"workflowId": id, "wait": "50s"})).await["status"], "STATUS_FAILED");
    assert_eq!(machine.work.calls(), ["a", "b", "b", "b"]);
}

#[tokio::test]
async fn a_journal_that_cannot_be_replayed_is_refused_and_nothing_changes() {
    for damage in ["event = x'00' WHERE previous IS NOT NULL", "event = x'00' WHERE previous IS NULL"] {
        let machine = Machine::new();
        let worker = machine.worker();
        let id = failed(&worker, FAILING).await;
        machine.sql().execute(&format!("UPDATE journal SET {damage}"), []).unwrap();
        let before = (worker.get(&id).await, machine.count("journal"), machine.count("runs"));
        for method in ["ResumeRun", "ExportTest", "DebugRun"] {
            worker
                .refused(
                    method,
                    json!({"workflowId": id}),
                    Code::FailedPrecondition,
                    "cannot be replayed, and is unchanged",
                )
                .await;
        }
        assert_eq!((worker.get(&id).await, machine.count("journal"), machine.count("runs")), before);
    }
}
