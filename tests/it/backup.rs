//! `flow backup` and `flow restore`.

use std::os::unix::fs::PermissionsExt;

use crate::support::{Lines, Project, Running, assert_mentions, eventually, flowfile};

const BUSY: &str = "steps: [{id: each, for_each: {items: lists.range(400), steps: [{id: a, sleep: 5ms}]}}]";

fn worker(project: &Project) -> Running {
    let mut worker = Running(project.command(&["worker"]).spawn().unwrap());
    let stderr = Lines::of(worker.0.stderr.take().unwrap());
    stderr.until("ready");
    std::thread::spawn(move || while stderr.next().is_some() {});
    worker
}

fn count(project: &Project, filter: &str) -> usize {
    project.flow(&["list", "--filter", filter, "-o", "json"]).json()["runs"].as_array().unwrap().len()
}

#[test]
fn a_backup_taken_under_load_is_restored_after_a_kill_and_every_run_finishes() {
    let project = Project::with(flowfile(BUSY));
    for _ in 0..8 {
        project.flow(&["run", "w.yaml", "--detach"]).exits(0);
    }
    let mut first = worker(&project);
    let backup = project.flow(&["backup", "copy.db", "-o", "json"]).json();
    assert_eq!((&backup["runs"], &backup["openRuns"]), (&8.into(), &8.into()));
    project.flow(&["restore", "copy.db"]).refuses(&["in use by process", &first.0.id().to_string()]);
    project.flow(&["run", "w.yaml", "--detach"]).exits(0);
    first.0.kill().unwrap();
    first.0.wait().unwrap();

    assert_mentions(&project.flow(&["restore", "copy.db"]).exits(0).stderr, &["replaced-1", "8 open runs"]);
    for file in [project.path("copy.db"), project.store()] {
        assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    }
    let _second = worker(&project);
    eventually(|| count(&project, "!finished") == 0);
    assert_eq!(count(&project, "status == 'COMPLETED'"), 8);
    // A backup ends with SQLite's integrity check.
    project.flow(&["backup", "copy.db"]).exits(0);
}

#[test]
fn no_other_file_is_replaced_and_no_bad_copy_is_restored() {
    let project = Project::with(flowfile("steps: [{id: a, value: 1}]"));
    project.flow(&["backup", "copy.db"]).refuses(&["there is no store"]);
    project.flow(&["run", "w.yaml"]).exits(0);
    let store = project.store().display().to_string();
    project.flow(&["backup", "w.yaml"]).refuses(&["w.yaml exists and is no backup"]);
    project.flow(&["backup", &store]).refuses(&["exists and is a store"]);
    project.flow(&["backup", "absent/copy.db"]).refuses(&["cannot copy"]);
    project.flow(&["backup", "copy.db"]).exits(0);
    let whole = std::fs::read(project.path("copy.db")).unwrap();
    project.write("cut.db", &whole[..whole.len() / 2]).write("empty.db", "");
    for (file, words) in [("cut.db", "damaged"), ("w.yaml", "no store"), ("empty.db", "no store"), (&store, "itself")] {
        project.flow(&["restore", file]).refuses(&[words]);
    }
    assert_eq!(count(&project, "finished"), 1);
}

#[test]
fn a_servers_address_is_not_ignored() {
    for command in ["backup", "restore"] {
        Project::new()
            .flow_with(("FLOWSTATE_ADDRESS", "localhost:1"), &[command, "copy.db"])
            .refuses(&["names a server", "--db"]);
    }
}
