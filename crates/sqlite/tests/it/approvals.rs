//! Answers that wait in the inbox, and approvals across a resume.

use flowstate_api::Code;
use flowstate_sqlite::ExecutorMode;
use serde_json::{Value, json};

use crate::machine::Machine;

const QUESTIONS: &str = "steps:
  - {id: staging, wait_for_signal: {name: go, prompt: Delete staging?}}
  - {id: prod, wait_for_signal: {name: go, prompt: Delete prod?}}
  - {id: delete, work: {key: delete}}";

fn answer(id: &str, gate: &str, approved: bool) -> Value {
    json!({"workflowId": id, "name": "go", "gate": gate, "payload": {"approved": approved}})
}

#[tokio::test]
async fn an_answer_in_the_inbox_counts_as_taken() {
    let machine = Machine::new();
    let client = machine.process("usual", ExecutorMode::None);
    let id = client.start(QUESTIONS).await;
    client.call("Signal", answer(&id, "", true)).await;
    client.refused("Signal", answer(&id, "", true), Code::FailedPrecondition, "Delete prod?").await;
    let open = machine.worker().settled(&id).await;
    assert_eq!(open["progress"]["pendingWaits"][0]["address"], "prod");
    client.refused("Signal", answer(&id, "", true), Code::FailedPrecondition, "Delete prod?").await;
}

#[tokio::test]
async fn a_resume_asks_the_rejected_question_again() {
    let machine = Machine::new();
    let worker = machine.worker();
    let id = worker.start(QUESTIONS).await;
    for (gate, approved) in [("staging", true), ("prod", false)] {
        worker.settled(&id).await;
        worker.call("Signal", answer(&id, gate, approved)).await;
    }
    assert_eq!(worker.ended(&id).await["error"]["kind"], "Rejected");
    let resumed = worker.call("ResumeRun", json!({"workflowId": id, "wait": "50s"})).await;
    assert_eq!(resumed["run"]["progress"]["pendingWaits"][0]["address"], "prod");
    worker.refused("Signal", answer(&id, "", true), Code::FailedPrecondition, "must give its `gate`").await;
    assert_eq!(machine.work.calls().len(), 0);
    worker.call("Signal", answer(&id, "prod", true)).await;
    worker.calls_reach(&["delete"]).await;
}

#[tokio::test]
async fn a_resume_gives_no_queued_approval_to_the_rejected_question() {
    let machine = Machine::new();
    let worker = machine.worker();
    let id = worker
        .start(
            "steps:
  - {id: a, work: {hold: true}}
  - {id: ask, wait_for_signal: {name: go, prompt: Delete prod?}}
  - {id: data, wait_for_signal: go}",
        )
        .await;
    for approved in [false, true] {
        worker.call("Signal", answer(&id, "", approved)).await;
    }
    machine.work.release();
    assert_eq!(worker.ended(&id).await["error"]["kind"], "Rejected");
    let resumed = worker.call("ResumeRun", json!({"workflowId": id, "wait": "50s"})).await;
    assert_eq!(resumed["run"]["progress"]["pendingWaits"][0]["address"], "ask");
}
