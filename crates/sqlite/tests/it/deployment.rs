//! What a server accepted, and who may execute it.

use flowstate_backend::{RunRef, Tenant};
use flowstate_contract::file;
use flowstate_sqlite::{Adopted, Adoption, Config, ExecutorMode, SERVER_PROFILE};
use serde_json::json;

use crate::machine::{Machine, Process};

const YEARLY: &str = "triggers: {schedule: {cron: '@yearly'}}\nsteps: [{id: a, work: {key: a}}]";

fn server(machine: &Machine, mode: ExecutorMode) -> Process {
    machine.process(SERVER_PROFILE, mode)
}

fn worker(machine: &Machine, profile: &str) -> Process {
    let also_executes = vec![machine.config(SERVER_PROFILE, ExecutorMode::All).profile];
    machine.open(Config { also_executes, ..machine.config(profile, ExecutorMode::All) })
}

/// Leaves a run and a due firing with `process`, and gives the run's id.
async fn accept(process: &Process) -> String {
    process.call("CreateSchedule", json!({"source": file("main", YEARLY)})).await;
    process.call("TriggerSchedule", json!({"name": "main"})).await;
    process.start(YEARLY).await
}

async fn notices(process: &Process, id: &str) -> [String; 2] {
    let schedule = process.call("DescribeSchedule", json!({"name": "main"})).await;
    [&process.get(id).await["notice"], &schedule["schedule"]["notice"]].map(|notice| notice.as_str().unwrap().into())
}

async fn let_it_look_for_work(process: &Process) {
    process.ended(&process.start("steps: [{id: a, sleep: 200ms}]").await).await;
}

#[tokio::test]
async fn a_worker_of_any_settings_executes_it_and_an_agents_process_does_not() {
    let machine = Machine::new();
    let id = accept(&server(&machine, ExecutorMode::None)).await;
    let agent = machine.process("agent", ExecutorMode::All);
    let_it_look_for_work(&agent).await;
    assert_eq!(machine.work.calls().len(), 0);
    for notice in notices(&agent, &id).await {
        assert!(notice.contains("start `flow server` or `flow worker` on this store"), "{notice}");
    }

    let worker = worker(&machine, "other");
    worker.calls_reach(&["a", "a"]).await;
    let parked = server(&machine, ExecutorMode::None).start("steps: [{id: a, wait_for_signal: {name: go}}]").await;
    assert_eq!(notices(&agent, &parked).await, ["", ""]);
    let own = machine.process("other", ExecutorMode::None).start("steps: [{id: a, wait_for_signal: {name: go}}]").await;
    assert_eq!(agent.settled(&own).await["notice"], "", "a worker still takes what has its own settings");
}

#[tokio::test]
async fn neither_a_server_nor_a_worker_takes_a_run_with_other_settings() {
    let machine = Machine::new();
    let id = accept(&machine.process("narrow", ExecutorMode::None)).await;
    let server = server(&machine, ExecutorMode::All);
    let worker = worker(&machine, "wide");
    let_it_look_for_work(&server).await;
    let_it_look_for_work(&worker).await;
    assert_eq!(machine.work.calls().len(), 0);
    for notice in notices(&server, &id).await {
        assert!(notice.contains("ask the operator") && !notice.contains("narrow"), "{notice}");
    }
}

#[tokio::test]
async fn it_is_adopted_only_by_name() {
    let machine = Machine::new();
    let id = accept(&server(&machine, ExecutorMode::None)).await;
    let adopter = machine.terminal();
    assert_eq!(adopter.store.adopt(vec![Adoption::All(Tenant::default())]).await, Ok(Adopted::default()));
    let run = RunRef { tenant: Tenant::default(), workflow_id: id, run_id: None };
    assert_eq!(adopter.store.adopt(vec![Adoption::Run(run)]).await, Ok(Adopted { runs: 1, schedules: 0 }));
}
