//! Nobody borrows rights by a workflow's name.

use serde_json::json;

use super::{Api, get_step, steps};
use crate::support::{Project, assert_mentions};

const NIGHTLY: &str = "triggers:\n  - schedule: {cron: '0 3 1 1 *'}\n";

/// A project in which only `profile` may reach the API, with a workflow that does.
fn allowed_for(profile: &str) -> (Project, Api, String) {
    let (project, api) = (Project::new(), Api::ok());
    let source = steps(&[&get_step("get", &api.url("/"))]) + NIGHTLY;
    project.write("w.yaml", &source).type_in(&format!("allow {} --profile {profile}", api.host)).exits(0);
    (project, api, source)
}

#[test]
fn what_an_agent_saved_gains_nothing_when_a_person_runs_or_schedules_it() {
    let (project, api, source) = allowed_for("terminal");
    let _service = project.service();
    project.agent().must("save_workflow", json!({"source": source}));

    let id = project.type_in("run --name sample --detach").exits(0).stdout;
    assert_eq!(project.request_of(id.trim())["profile"], "agent");
    project.type_in("schedule create --workflow sample --name mine").exits(0);
    for schedule in ["mine", "sample"] {
        project.type_in(&format!("schedule trigger {schedule}")).exits(0);
    }
    crate::support::eventually(|| project.read("permissions")["requests"].as_array().unwrap().len() == 3);
    assert!(api.requests().is_empty());
}

#[test]
fn an_agent_gains_nothing_from_a_persons_workflow_and_cannot_change_it() {
    let (project, api, source) = allowed_for("terminal");
    let _service = project.service();
    project.type_in("save w.yaml").exits(0);
    let mut agent = project.agent();

    let id = agent.start(json!({"workflowName": "sample"}));
    assert_eq!(project.request_of(&id)["profile"], "agent");
    assert!(agent.call("flowstate_run_local", json!({"workflowName": "sample"})).is_error);
    agent.must("create_schedule", json!({"workflowName": "sample", "name": "own"}));
    agent.must("trigger_schedule", json!({"name": "own"}));
    crate::support::eventually(|| project.read("permissions")["requests"].as_array().unwrap().len() == 2);

    let changed = source.replace("id: get", "id: changed");
    agent.must_not("save_workflow", json!({"source": changed}), &["profile"]);
    agent.must_not("save_workflow", json!({"source": changed.replace("sample", "new"), "offer": true}), &["offer"]);
    agent.must_not("delete_workflow", json!({"name": "sample"}), &["profile"]);
    agent.must_not("create_schedule", json!({"source": changed, "replace": true}), &["sample"]);
    for tool in ["delete_schedule", "pause_schedule", "trigger_schedule"] {
        agent.must_not(tool, json!({"name": "sample"}), &["profile"]);
    }
    assert_eq!(project.type_in("show sample").stdout, source);
    assert!(api.requests().is_empty());
}

#[test]
fn an_offered_workflow_runs_with_its_savers_rights_until_it_is_saved_without() {
    let (project, api, _) = allowed_for("terminal");
    project.type_in("save w.yaml --offer").exits(0);
    assert_mentions(&project.type_in("workflows").stdout, &["terminal (offered)"]);
    let mut agent = project.agent();
    let started = agent.must("run", json!({"workflowName": "sample"}));
    assert_mentions(&started["notice"].to_string(), &["flow up"]);
    let (_service, id) = (project.service(), started["workflowId"].as_str().unwrap().to_owned());
    assert_eq!(project.ended(&id)["status"], "STATUS_COMPLETED");

    project.type_in("save w.yaml").exits(0);
    let id = agent.start(json!({"workflowName": "sample"}));
    project.request_of(&id);
    assert_eq!(api.requests().len(), 1);
}
