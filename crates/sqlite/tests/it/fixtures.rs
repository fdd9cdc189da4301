//! Stores that releases wrote. Each must open and finish for ever, so never change or replace one.

use flowstate_contract::eventually;
use serde_json::json;

use crate::machine::Machine;

const STORES: [&[u8]; 1] = [include_bytes!("../fixtures/format-1.db")];

#[tokio::test]
async fn every_released_format_opens_and_finishes() {
    for bytes in STORES {
        let machine = Machine::new();
        std::fs::write(machine.path(), bytes).unwrap();
        machine.work.release();
        let worker = machine.worker();
        let id = |key: &str| format!("flowstate-entity-_{key}");
        for key in ["gate", "parallel", "loop", "call"] {
            worker.signal(&id(key), "go", json!({})).await;
        }
        let runs = worker.runs("").await;
        assert_eq!(runs.len(), 11);
        for run in &runs {
            let ended = worker.ended(run["workflowId"].as_str().unwrap()).await;
            assert_eq!(ended["runOutputs"], json!({"whole": true}), "{ended}");
            let read = worker.call("Get", json!({"workflowId": run["workflowId"], "include": ["logs"]})).await;
            assert_eq!(read["logs"].as_array().unwrap().len(), 1, "{read}");
            let timeline = worker.call("GetTimeline", json!({"workflowId": run["workflowId"]})).await;
            assert_eq!(timeline["entries"][0]["step"], "`first`");
        }
        for (key, lapsed) in [("lapsing-gate", true), ("answered-gate", false)] {
            assert_eq!(worker.get(&id(key)).await["outputs"]["steps"]["a"]["timed_out"], lapsed);
        }

        worker.call("TriggerSchedule", json!({"name": "nightly"})).await;
        eventually("the firing", async || worker.runs("name == 'nightly' && status == 'COMPLETED'").await.pop()).await;
    }
}

#[tokio::test]
async fn the_journals_of_every_released_format_are_debugged_exported_and_resumed() {
    for bytes in STORES {
        let machine = Machine::new();
        std::fs::write(machine.path(), bytes).unwrap();
        let terminal = machine.terminal();
        for run in terminal.runs("").await {
            let request = json!({"workflowId": run["workflowId"]});
            terminal.call("Terminate", request.clone()).await;
            assert!(
                terminal.call("DebugRun", request.clone()).await["session"].to_string().contains("first completed")
            );
            assert!(terminal.call("ExportTest", request.clone()).await["tests"].to_string().contains("step: first"));
            terminal.call("ResumeRun", request).await;
        }
        machine.work.release();
        let worker = machine.worker();
        for key in ["sleep", "retry", "in-flight", "for-each"] {
            let id = format!("flowstate-entity-_{key}");
            assert_eq!(worker.ended(&id).await["runOutputs"], json!({"whole": true}));
            assert_eq!(worker.call("Get", json!({"workflowId": id, "include": ["logs"]})).await["logs"], json!([]));
        }
    }
}

#[tokio::test]
async fn a_run_that_was_resumed_and_has_not_moved_finishes() {
    let machine = Machine::new();
    std::fs::write(machine.path(), include_bytes!("../fixtures/snapshot-2.db")).unwrap();
    machine.work.release();
    let ended = machine.worker().ended("flowstate-entity-_resumed").await;
    assert_eq!(ended["runOutputs"], json!({"kept": ["a", true, 1]}), "{ended}");
    assert_eq!(machine.work.calls(), ["held"]);
}
