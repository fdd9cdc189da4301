//! Several processes on one store, and time with none.

use std::collections::BTreeSet;
use std::time::{Duration, SystemTime};

use flowstate_api::Code;
use flowstate_backend::{RunRef, Tenant};
use flowstate_cel::Timestamp;
use flowstate_contract::{eventually, file};
use flowstate_sqlite::{Adopted, Adoption, ExecutorMode};
use serde_json::{Value, json};

use crate::machine::Machine;

async fn sleep_past(moment: &Value) {
    let moment: Timestamp = moment.as_str().unwrap().parse().unwrap();
    tokio::time::sleep(moment.since(SystemTime::now().into()) + Duration::from_millis(20)).await;
}

#[tokio::test]
async fn an_answer_before_the_deadline_wins_though_nothing_was_running() {
    let body = "
steps:
  - {id: first, wait_for_signal: {name: go, timeout: 4s}}
  - {id: second, wait_for_signal: {name: more, timeout: 1h}}
outputs: {lapsed: {value: steps.first.timed_out}}";
    let machine = Machine::new();
    let gate = |run: Value| run["progress"]["pendingWaits"][0].clone();
    let worker = machine.worker();
    let terminal = machine.terminal();
    let early = worker.start(body).await;
    let late = worker.start(body).await;
    let deadline = gate(worker.settled(&late).await)["deadline"].take();
    worker.stop().await;

    let answer = |id: &str| json!({"workflowId": id, "name": "go", "gate": "first"});
    let notice = terminal.call("Signal", answer(&early)).await["notice"].take();
    assert!(notice.as_str().unwrap().contains("`flow worker --usual`"), "{notice}");
    terminal.refused("Signal", answer(&early), Code::FailedPrecondition, "no gate at \"first\"").await;
    assert_eq!(
        terminal.get(&early).await["progress"]["pendingWaits"],
        json!([]),
        "an answered gate is not shown as open"
    );
    assert_eq!(terminal.runs("waiting").await.len(), 1);
    sleep_past(&deadline).await;
    terminal.refused("Signal", answer(&late), Code::FailedPrecondition, "no gate at \"first\"").await;
    terminal.signal(&late, "go", json!({})).await;

    let restarted = Timestamp::from(SystemTime::now());
    let worker = machine.worker();
    for (id, lapsed) in [(early, false), (late, true)] {
        let second: Timestamp = gate(terminal.settled(&id).await)["deadline"].as_str().unwrap().parse().unwrap();
        assert!(second.since(restarted) >= Duration::from_hours(1), "downtime shortened the next gate");
        assert_eq!(terminal.signal(&id, "more", json!({})).await["notice"], "");
        assert_eq!(worker.ended(&id).await["runOutputs"]["lapsed"], lapsed);
    }
}

#[tokio::test]
async fn a_signal_finds_the_run_that_accepted_it() {
    let machine = Machine::new();
    let terminal = machine.terminal();
    let deadline = Timestamp::from(SystemTime::now() + Duration::from_secs(4)).to_string();
    let gate = format!("{{name: go, timeout: '${{timestamp(\"{deadline}\") - now}}'}}");
    let id = terminal.start(&format!("steps: [{{id: gate, wait_for_signal: {gate}}}]")).await;
    terminal.signal(&id, "go", json!({})).await;
    sleep_past(&json!(deadline)).await;
    assert_eq!(machine.worker().ended(&id).await["outputs"]["steps"]["gate"]["timed_out"], false);
}

#[tokio::test]
async fn terminating_keeps_what_is_known_of_a_task_that_finished() {
    let machine = Machine::new();
    let worker = machine.worker();
    let terminal = machine.terminal();
    let id = worker.start("steps: [{id: a, work: {key: a, hold: true}}, {id: b, work: {}}]").await;
    worker.calls_reach(&["a"]).await;
    tokio::join!(worker.store.close(Duration::from_mins(1)), async { machine.work.release() });
    terminal.call("Terminate", json!({"workflowId": id})).await;
    let timeline = terminal.call("GetTimeline", json!({"workflowId": id})).await;
    let kinds = Vec::from_iter(timeline["entries"].as_array().unwrap().iter().map(|entry| &entry["kind"]));
    assert_eq!(kinds, ["KIND_STEP_SCHEDULED", "KIND_STEP_COMPLETED", "KIND_RUN_ENDED"]);
}

#[tokio::test]
async fn a_lost_attempt_is_repeated_only_if_that_is_safe() {
    let machine = Machine::new();
    let first = machine.worker();
    let safe = first
        .start("steps: [{id: a, work: {key: done}}, {id: b, retry: {interval: 1ms}, work: {key: safe, hold: true}}]")
        .await;
    first.calls_reach(&["done", "safe"]).await;
    let unsafe_to_repeat = first.start("steps: [{id: a, work: {key: once, hold: true, once: true}}]").await;
    first.calls_reach(&["done", "safe", "once"]).await;

    let second = machine.worker();
    second.ended(&second.start("steps: [{id: a, sleep: 600ms}]").await).await;
    assert_eq!(machine.work.calls().len(), 3, "a live executor's runs stay its own");
    first.stop().await;
    machine.work.release();
    assert_eq!(second.ended(&safe).await["status"], "STATUS_COMPLETED");
    assert_eq!(second.ended(&unsafe_to_repeat).await["error"]["kind"], "UpstreamUnknown");
    assert_eq!(machine.work.calls(), ["done", "safe", "once", "safe"]);
}

#[tokio::test]
async fn closing_keeps_the_result_in_flight_and_starts_nothing_new() {
    let machine = Machine::new();
    let first = machine.worker();
    let id = first.start("steps: [{id: a, work: {key: a, hold: true, once: true}}, {id: b, work: {key: b}}]").await;
    first.calls_reach(&["a"]).await;
    tokio::join!(first.store.close(Duration::from_mins(1)), async { machine.work.release() });
    assert_eq!(machine.work.calls(), ["a"]);
    first.refused("Cancel", json!({"workflowId": id}), Code::Unavailable, "shutting down").await;

    assert_eq!(machine.worker().ended(&id).await["status"], "STATUS_COMPLETED");
    assert_eq!(machine.work.calls(), ["a", "b"]);
}

#[tokio::test]
async fn a_run_never_gains_rights_by_changing_hands() {
    let machine = Machine::new();
    let narrow = machine.process("narrow", ExecutorMode::None);
    let wide = machine.person("wide", ExecutorMode::All);
    let body = "triggers: {schedule: {cron: '@yearly'}}\nsteps: [{id: a, work: {key: a}}]";
    let id = narrow.start(body).await;
    narrow.call("CreateSchedule", json!({"source": file("main", body)})).await;
    wide.call("TriggerSchedule", json!({"name": "main"})).await;
    wide.ended(&wide.start("steps: [{id: a, sleep: 200ms}]").await).await;
    assert_eq!(machine.work.calls().len(), 0);
    let schedule = wide.call("DescribeSchedule", json!({"name": "main"})).await;
    for notice in [&wide.get(&id).await["notice"], &schedule["schedule"]["notice"]] {
        assert!(notice.as_str().unwrap().contains("`flow worker --narrow`"), "{notice}");
    }

    assert_eq!(wide.store.adopt(vec![Adoption::All(Tenant("other".into()))]).await, Ok(Adopted::default()));
    assert_eq!(wide.store.adopt(vec![Adoption::All(Tenant::default())]).await, Ok(Adopted { runs: 1, schedules: 1 }));
    wide.calls_reach(&["a", "a"]).await;
}

#[tokio::test]
async fn an_adopted_run_changes_hands_between_two_tasks() {
    let machine = Machine::new();
    let old = machine.process("old", ExecutorMode::All);
    let adopter = machine.process("new", ExecutorMode::None);
    let id = old.start("steps: [{id: a, work: {key: a, hold: true, once: true}}, {id: b, work: {key: b}}]").await;
    old.calls_reach(&["a"]).await;
    let run = RunRef { tenant: Tenant::default(), workflow_id: id.clone(), run_id: None };
    adopter.store.adopt(vec![Adoption::Run(run)]).await.unwrap();
    machine.work.release();
    eventually("the result to be handed on", async || (machine.count("inbox") == 1).then_some(())).await;
    assert_eq!(machine.work.calls(), ["a"]);
    assert_eq!(machine.process("new", ExecutorMode::All).ended(&id).await["status"], "STATUS_COMPLETED");
}

#[tokio::test]
async fn a_follower_executes_its_own_run_and_no_other() {
    let machine = Machine::new();
    let terminal = machine.terminal();
    let follower = machine.process("usual", ExecutorMode::One);
    let other = terminal.start("steps: [{id: a, work: {key: other}}]").await;
    follower.ended(&follower.start("steps: [{id: a, sleep: 100ms}, {id: b, work: {key: own}}]").await).await;
    assert_eq!(machine.work.calls(), ["own"]);
    assert_ne!(terminal.get(&other).await["notice"], "");

    follower
        .store
        .follow(&RunRef { tenant: Tenant::default(), workflow_id: other.clone(), run_id: None })
        .await
        .unwrap();
    assert_eq!(terminal.ended(&other).await["status"], "STATUS_COMPLETED");
}

#[tokio::test]
async fn any_process_can_stop_a_run() {
    let machine = Machine::new();
    let terminal = machine.terminal();
    let unstarted = terminal.start("steps: [{id: a, work: {key: never}}]").await;
    terminal.call("Cancel", json!({"workflowId": unstarted})).await;
    let worker = machine.worker();
    assert_eq!(terminal.ended(&unstarted).await["status"], "STATUS_CANCELED");

    let held = worker.start("steps: [{id: a, work: {key: held, hold: true}}, {id: b, work: {key: never}}]").await;
    worker.calls_reach(&["held"]).await;
    terminal.call("Terminate", json!({"workflowId": held})).await;
    assert_eq!(terminal.get(&held).await["status"], "STATUS_TERMINATED");
    eventually("the worker to let go", async || (machine.count("runs WHERE owner != 0") == 0).then_some(())).await;
    worker.store.close(Duration::from_hours(1)).await;
    assert_eq!(machine.work.calls(), ["held"]);
}

#[tokio::test]
async fn a_firing_happens_once_however_many_processes_are_up() {
    let machine = Machine::new();
    let workers = [machine.worker(), machine.worker(), machine.worker()];
    let body =
        "triggers: {schedule: {every: 1s, overlap: allow_all}}\nsteps: [{id: a, work: {key: '${run.workflow_id}'}}]";
    workers[0].call("CreateSchedule", json!({"source": file("main", body)})).await;
    let calls = eventually("three firings", async || Some(machine.work.calls()).filter(|calls| calls.len() >= 3)).await;
    assert_eq!(BTreeSet::from_iter(&calls).len(), calls.len(), "{calls:?}");
}

#[tokio::test]
async fn an_outage_is_caught_up_within_the_window() {
    let machine = Machine::new();
    let terminal = machine.terminal();
    let body = "triggers: {schedule: {every: 1d, overlap: buffer_all, catchup_window: 3d}}\nsteps: [{id: a, work: {}}]";
    terminal.call("CreateSchedule", json!({"source": file("main", body)})).await;
    let ten_days = Duration::from_hours(240).as_nanos();
    machine.sql().execute_batch(&format!("UPDATE schedules SET next_at = next_at - {ten_days}")).unwrap();

    let worker = machine.worker();
    worker.calls_reach(&["", "", ""]).await;
    let described = worker.call("DescribeSchedule", json!({"name": "main"})).await;
    assert_eq!(described["schedule"]["numActionsMissedCatchupWindow"], "7");
}

#[tokio::test]
async fn a_saved_workflows_newest_missed_firing_runs_however_late_unless_it_has_a_window() {
    let far_hour = (std::time::SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs() / 3600 + 12) % 24;
    for (window, started, missed) in [("", "1", "9"), (", catchup_window: 1h", "0", "10")] {
        let machine = Machine::new();
        let body = format!(
            "triggers: {{schedule: {{cron: '0 {far_hour} * * *', overlap: allow_all{window}}}}}\nsteps: [{{id: a, work: {{}}}}]"
        );
        machine.terminal().call("SaveWorkflow", json!({"source": file("main", &body)})).await;
        let ten_days = Duration::from_hours(240).as_nanos();
        machine.sql().execute_batch(&format!("UPDATE schedules SET next_at = next_at - {ten_days}")).unwrap();

        let worker = machine.worker();
        let schedule = eventually("the missed firings to be counted", async || {
            let schedule = worker.call("DescribeSchedule", json!({"name": "main"})).await["schedule"].take();
            (schedule["numActionsMissedCatchupWindow"] != "0").then_some(schedule)
        })
        .await;
        assert_eq!([&schedule["numActions"], &schedule["numActionsMissedCatchupWindow"]], [started, missed]);
        assert_eq!(worker.call("GetStatus", json!({})).await["schedules"][0]["name"], "main");
    }
}

#[tokio::test]
async fn a_long_run_is_read_from_a_recent_snapshot() {
    let machine = Machine::new();
    let worker = machine.worker();
    let each = "{id: each, for_each: {items: lists.range(400), steps: [{id: a, log: {message: 'item ${item}'}}]}}";
    let id = worker.start(&format!("steps: [{each}, {{id: last, work: {{key: last, hold: true}}}}]")).await;
    worker.calls_reach(&["last"]).await;
    assert!((1..250).contains(&machine.count("journal WHERE id >= (SELECT entry FROM snapshots)")));
    let run = machine.terminal().call("Get", json!({"workflowId": id, "include": ["logs"]})).await;
    assert_eq!((&run["progress"]["stepId"], &run["logs"][0]["message"]), (&json!("last"), &json!("item 200")));
}

#[tokio::test]
async fn only_so_many_signals_wait_for_an_executor() {
    let body =
        "steps: [{id: l, loop: {until: 'false', max_iterations: 9000, steps: [{id: g, wait_for_signal: {name: go}}]}}]";
    let machine = Machine::new();
    let worker = machine.worker();
    let terminal = machine.terminal();
    let id = worker.start(body).await;
    worker.settled(&id).await;
    worker.stop().await;
    terminal.signal(&id, "go", json!({})).await;
    while machine.count("inbox") < 1024 {
        machine.sql().execute("INSERT INTO inbox (run, at, event) SELECT run, at, event FROM inbox", []).unwrap();
    }
    let signal = json!({"workflowId": id, "name": "go"});
    terminal.refused("Signal", signal, Code::ResourceExhausted, "start `flow worker`").await;
}

#[tokio::test]
async fn a_page_of_runs_ends_at_its_size() {
    let gate = format!("{{id: g, wait_for_signal: {{name: go, prompt: {}}}}}", "x".repeat(2048));
    let body = format!("steps: [{{id: all, for_each: {{items: lists.range(64), max_parallel: 64, steps: [{gate}]}}}}]");
    let machine = Machine::new();
    let worker = machine.worker();
    for _ in 0..35 {
        worker.settled(&worker.start(&body).await).await;
    }
    let first = worker.call("List", json!({})).await;
    let second = worker.call("List", json!({"pageToken": first["nextPageToken"]})).await;
    assert_eq!([first, second].map(|page| page["runs"].as_array().unwrap().len()), [32, 3]);
}
