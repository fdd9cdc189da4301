//! Upgrading a store on which the first release's `flow worker` was killed.
//!
//! Each of its runs POSTs an order, whose id is 1234567, and goes on as its key says. That release wrote the id as
//! `1.234567e+06` and could not add 1 to it, so most of the journals diverge. `flow get --include source` shows them.

use std::fs::File;
use std::sync::{Arc, Mutex};

use flowstate_api::Code;
use flowstate_cel::Map;
use flowstate_contract::eventually;
use flowstate_engine::{Catalog, Input, TaskError, TaskRequest, TaskSchema};
use flowstate_sqlite::{Config, ExecutorMode, Profile};
use flowstate_tasks::{Attempt, Task};
use serde_json::{Value, json};

use crate::machine::{Machine, Process};

/// Stands in for `http`, since the server that the runs called is gone. It notes each path.
#[derive(Clone, Default)]
struct Shop(Arc<Mutex<Vec<String>>>);

impl Task for Shop {
    fn schema(&self) -> TaskSchema {
        Catalog::builtin().task("http").unwrap().clone()
    }

    fn is_repeatable(&self, request: &TaskRequest) -> bool {
        request.inputs.get("method") != Some(&Input::Value("POST".into()))
    }

    async fn run(&self, attempt: &Attempt<'_>) -> Result<Map, TaskError> {
        let url = attempt.value("url").unwrap().as_str().unwrap();
        self.0.lock().unwrap().push(url.splitn(4, '/').last().unwrap().into());
        Ok(Map::default())
    }
}

impl Shop {
    /// The paths that were called since this was last asked.
    fn take(&self) -> Vec<String> {
        let mut paths = std::mem::take(&mut *self.0.lock().unwrap());
        paths.sort();
        paths
    }
}

fn killed_store() -> Machine {
    let machine = Machine::new();
    std::fs::write(machine.path(), include_bytes!("../fixtures/format-1-killed.db")).unwrap();
    machine
}

fn worker(machine: &Machine, shop: &Shop) -> Process {
    let tasks = machine.work.tasks().with(shop.clone()).into();
    let profile = Profile { name: "--egress-policy /tmp/shop/egress.yaml".into(), tasks };
    machine.open(Config { profile, ..machine.config("", ExecutorMode::All) })
}

fn id(key: &str) -> String {
    format!("flowstate-entity-_{key}")
}

fn named(key: &str) -> Value {
    json!({"workflowId": id(key)})
}

#[tokio::test]
async fn every_run_finishes_and_no_recorded_step_is_repeated() {
    let machine = killed_store();
    let shop = Shop::default();
    let worker = worker(&machine, &shop);
    worker.signal(&id("gate"), "go", json!({"approved": true})).await;
    for key in ["ids", "cut", "gate", "resumed"] {
        assert_eq!(worker.ended(&id(key)).await["status"], "STATUS_COMPLETED", "{key}");
    }
    let cut = worker.get(&id("cut")).await;
    assert!(cut["outputs"]["steps"]["charge"]["error"].as_str().unwrap().contains("UpstreamUnknown"), "{cut}");
    // This release finds no fault in it, but its order may have been deleted, so it must not ship.
    let undoing = worker.ended(&id("undoing")).await;
    assert!(undoing["error"]["message"].as_str().unwrap().ends_with("undid \"order\""), "{undoing}");
    let calls = ["cut/tell", "gate/ship", "ids/ship/1234567", "ids/slow", "resumed/slow", "undoing/slow"];
    assert_eq!(shop.take(), calls);

    worker.call("ResumeRun", named("sum")).await;
    assert_eq!(worker.ended(&id("sum")).await["status"], "STATUS_COMPLETED");
    worker.refused("ResumeRun", named("gateway"), Code::FailedPrecondition, "`charge` is unknown").await;
    worker.refused("ResumeRun", named("undoing"), Code::FailedPrecondition, "compensation has run").await;
    worker.call("TriggerSchedule", json!({"name": "nightly"})).await;
    eventually("the firing", async || worker.runs("name == 'nightly' && status == 'COMPLETED'").await.pop()).await;
    assert_eq!(shop.take(), ["nightly/report", "sum/ship/1234568"]);
    assert_eq!(*machine.troubles.lock().unwrap(), [""; 0]);
}

#[tokio::test]
async fn old_timelines_are_paged_and_old_journals_are_replayed() {
    let machine = killed_store();
    let terminal = machine.terminal();
    let run_id = terminal.get(&id("long")).await["runId"].take();
    let request = json!({"workflowId": id("long"), "runId": run_id, "afterEventId": 301, "maxEntries": 2});
    let page = terminal.call("GetTimeline", request).await;
    let entry = &page["entries"][0];
    assert_eq!([&entry["eventId"], &entry["scheduledEventId"], &entry["address"]], ["302", "301", "each[150]/note"]);
    let first_run = &terminal.runs("name == 'resumed'").await[0]["runId"];
    assert_eq!(&terminal.call("GetTimeline", named("resumed")).await["previousRunId"], first_run);

    let note = "Another release executed this run";
    assert!(terminal.call("ExportTest", named("ids")).await["caveats"][0].as_str().unwrap().starts_with(note));
    let debug = async |key| terminal.call("DebugRun", json!({"workflowId": id(key), "commands": ["continue"]})).await;
    assert!(debug("ids").await.to_string().contains(note));
    assert!(!debug("gateway").await.to_string().contains(note));
}

#[tokio::test]
async fn a_migrated_store_has_the_tables_of_a_new_one() {
    let columns = |machine: &Machine| -> Vec<String> {
        let sql = "SELECT format('%s %s %s %s %s %s', s.name, c.name, c.type, c.\"notnull\", c.dflt_value, c.pk)
                   FROM sqlite_schema s LEFT JOIN pragma_table_info(s.name) c ORDER BY s.name, c.cid";
        machine.sql().prepare(sql).unwrap().query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect()
    };
    let migrated = killed_store();
    migrated.terminal().runs("").await;
    let new = Machine::new();
    new.terminal().start("steps: [{id: a, value: 1}]").await;
    assert_eq!(columns(&migrated), columns(&new));
}

#[tokio::test]
async fn the_upgrade_waits_for_an_old_process_that_has_tasks_in_flight() {
    let machine = killed_store();
    let executor: i64 = machine.sql().query_row("SELECT id FROM executors", [], |row| row.get(0)).unwrap();
    let locks = machine.path().with_extension("db-locks");
    std::fs::create_dir(&locks).unwrap();
    let life = File::create(locks.join(executor.to_string())).unwrap();
    life.lock().unwrap();
    let format = || machine.sql().pragma_query_value(None, "user_version", |row| row.get::<_, u32>(0)).unwrap();

    let terminal = machine.terminal();
    terminal.refused("List", json!({}), Code::Unavailable, "an earlier release has tasks in flight").await;
    assert_eq!(format(), 1);
    drop(life);
    assert_eq!(terminal.runs("").await.len(), 9);
    assert_eq!(format(), 2);
}

#[tokio::test]
async fn a_damaged_run_does_not_stop_the_upgrade() {
    let machine = killed_store();
    let damage = "UPDATE journal SET event = x'00' WHERE id = (SELECT head FROM runs WHERE workflow_id LIKE '%_ids')";
    machine.sql().execute_batch(damage).unwrap();
    let terminal = machine.terminal();
    assert!(terminal.get(&id("ids")).await["notice"].as_str().unwrap().starts_with("this run is stalled"));
    assert_eq!(terminal.get(&id("long")).await["status"], "STATUS_COMPLETED");
}

#[tokio::test]
async fn each_digest_of_settings_becomes_a_profile() {
    let digest = "0123456789abcdef0123456789abcdef";
    let cases = [
        (digest, "flow worker --no-egress", "agent", "flow worker --profile agent"),
        (digest, "flow worker --db '/a b/it'\\''s.db'", "terminal", "flow worker --db '/a b/it'\\''s.db'"),
        (digest, "flow mcp --no-egress --secret-env KEY", "--no-egress --secret-env KEY", ""),
        (digest, "A=true flow watch ID --db /s.db --secret-env KEY", "A=true --secret-env KEY", ""),
        (digest, "A=true flow worker", "A=true", ""),
        ("deployment", "flow worker", "server", ""),
        ("program-0123456789abcdef0123456789abcdef", "shop", "program-0123456789abcdef0123456789abcdef", ""),
    ];
    for (digest, command, profile, new_command) in cases {
        let machine = killed_store();
        machine.sql().execute("UPDATE settings SET digest = ?, worker_command = ?", [digest, command]).unwrap();
        for table in ["runs", "schedules"] {
            machine.sql().execute(&format!("UPDATE {table} SET settings = ?"), [digest]).unwrap();
        }
        machine.terminal().runs("").await;
        let sql = "SELECT name, worker_command, (SELECT count(*) FROM runs WHERE profile = profiles.name),
                          (SELECT profile FROM schedules) FROM profiles";
        let row: (String, String, u32, String) = machine.sql().query_row(sql, [], |row| row.try_into()).unwrap();
        let command = if new_command.is_empty() { command } else { new_command };
        assert_eq!(row, (profile.into(), command.into(), 9, profile.into()));
    }
}
