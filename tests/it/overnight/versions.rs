//! Saved workflows: their versions, their triggers, and what the lists say of them.

use serde_json::json;

use super::steps;
use crate::support::{DOUBLE, MISSPELT, Project, as_saved, assert_mentions, eventually};

#[test]
fn a_changed_text_is_the_next_version_and_an_open_run_keeps_its_own() {
    let project = Project::new();
    let text = |value| {
        steps(&["{id: gate, wait_for_signal: {name: go}}"]) + &format!("outputs:\n  n: {{value: '${{{value}}}'}}\n")
    };
    assert_mentions(
        &project.write("w.yaml", text(1)).type_in("save w.yaml").exits(0).stdout,
        &["saved: sample version 1"],
    );
    assert_mentions(&project.type_in("save w.yaml").stdout, &["unchanged: sample version 1"]);
    let id = project.type_in("run --name sample --detach").exits(0).stdout.trim().to_owned();
    assert_mentions(&project.write("w.yaml", text(2)).type_in("save w.yaml").stdout, &["saved: sample version 2"]);
    assert_eq!(
        [project.type_in("show sample --version 1").stdout, project.type_in("show sample").stdout],
        [text(1), text(2)]
    );
    project.type_in("show sample --version 3").refuses(&["latest is 2"]);

    project.type_in("unsave sample").exits(0);
    project.type_in("run --name sample").refuses(&["sample"]);
    project.type_in(&format!("signal {id} go")).exits(0);
    assert_eq!(project.type_in(&format!("watch {id}")).outputs(), json!({"n": 1}));
}

#[test]
fn a_folder_is_saved_with_callees_and_tests_or_not_at_all() {
    let project = Project::new();
    project.write("all/double.yaml", &as_saved(DOUBLE)[1]).write("all/double.test.yaml", "# its tests\n");
    project.write("all/main.yaml", steps(&["{id: sub, call: double.yaml}"])).write("all/bad.yaml", MISSPELT);
    project.type_in("save all").exits(1);
    project.write("all/bad.yaml", DOUBLE).type_in("save all").refuses(&["bad.yaml and", "double.yaml both"]);
    assert_eq!(project.type_in("workflows").stdout, "");

    std::fs::remove_file(project.path("all/bad.yaml")).unwrap();
    project.type_in("save all").exits(0);
    std::fs::remove_dir_all(project.path("all")).unwrap();
    assert_eq!(project.read("show double")["tests"], "# its tests\n");
    assert_eq!(project.type_in("run --name double --input n=4").outputs(), json!({"result": 8}));
    project.type_in("run --name sample").exits(0);
    assert_mentions(&project.type_in("workflows").stdout, &["double", "completed"]);
}

#[test]
fn saving_changes_a_schedule_in_place_and_the_lists_say_what_became_of_it() {
    let project = Project::new();
    let text = |month: u8| {
        steps(&["{id: fail, value: '${1 / inputs.n}'}"])
            + &format!("inputs:\n  n: {{type: int}}\ntriggers:\n  - schedule: {{cron: '0 3 1 {month} *'}}\n")
    };
    assert_mentions(&project.write("w.yaml", text(2)).type_in("save w.yaml --input n=0").exits(0).stderr, &["flow up"]);
    assert_eq!(project.type_in("schedule describe sample --source").stdout, text(2));
    assert_mentions(&project.type_in("status").stdout, &["not up", "Nothing is executing", "1 schedule", "flow up"]);
    assert_mentions(&project.type_in("schedule list").stderr, &["nothing is executing", "flow up"]);

    let service = project.service();
    project.type_in("schedule trigger sample").exits(0);
    assert_eq!(service.logged("run of sample failed")["level"], "WARN");
    project.write("w.yaml", text(3)).type_in("save w.yaml").exits(0);
    let schedule = project.read("schedule describe sample")["schedule"].take();
    assert_mentions(schedule["nextRunTimes"][0].as_str().unwrap(), &["-03-01T03"]);
    assert_eq!(schedule["recentRuns"].as_array().unwrap().len(), 1);
    for line in ["status", "workflows", "schedule list", "list"] {
        assert_mentions(&project.type_in(line).exits(0).stdout, &["by zero"]);
    }

    project.write("w.yaml", steps(&["{id: one, value: '${1}'}"])).type_in("save w.yaml").exits(0);
    assert_eq!(project.type_in("schedule list").stdout, "");
}

#[test]
fn a_schedule_is_replaced_in_place_only_when_asked() {
    let project = Project::new();
    let text = |month: u8| {
        steps(&["{id: one, value: '${1}'}"]) + &format!("triggers:\n  - schedule: {{cron: '0 3 1 {month} *'}}\n")
    };
    project.write("w.yaml", text(2)).type_in("schedule create w.yaml").exits(0);
    project.write("w.yaml", text(3)).type_in("schedule create w.yaml").exits(1);
    project.type_in("schedule create w.yaml --replace").exits(0);
    assert_eq!(project.type_in("schedule describe sample --source").stdout, text(3));
}

#[test]
fn a_failed_run_that_was_resumed_says_so_and_leaves_the_status() {
    let api = super::Api::answering({
        let calls = std::sync::atomic::AtomicU32::new(0);
        move |_| {
            (
                if calls.fetch_add(1, std::sync::atomic::Ordering::SeqCst) == 0 { 404 } else { 200 },
                String::new(),
                String::new(),
            )
        }
    });
    let project = Project::with(steps(&[&super::get_step("get", &api.url("/"))]));
    project.type_in(&format!("allow {}", api.host)).exits(0);
    project.type_in("run w.yaml").exits(1);
    let id = project.read("status")["failed"][0]["workflowId"].as_str().unwrap().to_owned();
    project.type_in(&format!("resume {id}")).exits(0);
    eventually(|| project.type_in("list").stdout.contains("failed, resumed"));
    assert_mentions(&project.type_in("status").stdout, &["Nothing needs you"]);
}
