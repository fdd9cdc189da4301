//! `flow task run`, and the task policy.

use serde_json::json;

use crate::secrets::{flow, ran, sending};
use crate::support::{Agent, Echo, Project, as_saved, assert_mentions, flowfile};

#[test]
fn one_task_runs_with_inputs_read_by_their_types() {
    let echo = Echo::start();
    let project = sending("env:KEY", &echo);
    project
        .write("inputs.json", json!({"url": "overridden", "outputs": {"code": "${response.status_code}"}}).to_string());
    let mut command = flow(&project, "task run http --input-file inputs.json --secret-env KEY -o json");
    let url = format!("url={}/404", echo.url);
    for input in [&url, "bearer=${secret('env:KEY')}", "expect=${response.status_code == 404}", "parse_json=F"] {
        command.args(["--input", input]);
    }
    assert_eq!(ran(&mut command).exits(0).json()["outputs"]["steps"], json!({"http": {"code": 404}}));
    assert_eq!(echo.tokens(), ["from-env"]);
}

#[test]
fn text_stays_text() {
    for text in ["12", "true", "costs ${price} or $${more}", "a: b # \"c\" \\n é", "${"] {
        let inputs = ["--input", &format!("message={text}"), "--input", r#"fields={"k": "a ${b}"}"#];
        let logged = Project::new().flow(&[&["task", "run", "log"], &inputs[..]].concat()).exits(0);
        assert_mentions(&logged.stderr, &[&format!("INFO {text}  k=a ${{b}}\n")]);
    }
}

#[test]
fn a_wrong_task_or_input_is_refused_before_anything_runs() {
    let cases = [
        ("htp", "did you mean \"http\"?"),
        ("log", "needs the input `message`"),
        ("log --input mesage=hi", "did you mean"),
        ("log --input message=hi --input fields=k=v", "write its map[string, string] as JSON"),
        ("log --input message=hi --input level=loud", "unknown level"),
    ];
    for (words, reason) in cases {
        ran(&mut Project::new().command(&Vec::from_iter(format!("task run {words}").split(' ')))).refuses(&[reason]);
    }
}

#[test]
fn a_task_policy_binds_every_way_of_running() {
    let echo = Echo::start();
    let project = sending("env:KEY", &echo);
    let refusal = "task \"http\" refused by the deployment's task-shape policy (deny rule: ";
    let flags = "--secret-env KEY --task-policy tasks.yaml";
    for saved in as_saved("deny:\n  - task == 'http' && identity.subject != 'trusted'\n") {
        project.write("tasks.yaml", saved);
        ran(&mut flow(&project, &format!("run local w.yaml {flags}"))).refuses(&[&format!("step \"send\": {refusal}")]);
    }
    ran(&mut flow(&project, &format!("run w.yaml {flags}"))).refuses(&[refusal]);
    let mut one = flow(&project, &format!("task run http --input url={}", echo.url));
    ran(one.env("FLOWSTATE_TASK_POLICY", "tasks.yaml")).refuses(&[refusal]);
    let source = std::fs::read_to_string(project.path("w.yaml")).unwrap();
    let mut agent = Agent::connect(&mut flow(&project, &format!("mcp {flags}")));
    assert_eq!(agent.run(&source).json()["run"]["error"]["kind"], "PolicyDenied");
    assert!(!agent.run(&flowfile("steps: [{id: say, log: {message: hi}}]")).is_error);
    assert!(echo.tokens().is_empty());

    ran(&mut flow(&project, &format!("run w.yaml {flags} --as-subject trusted"))).exits(0);
    project.write("tasks.yaml", "allow: [task == 'log']");
    ran(&mut flow(&project, &format!("run local w.yaml {flags}"))).refuses(&["no allow rule matched"]);
}

#[test]
fn a_broken_task_policy_stops_the_start_with_its_position() {
    let cases = [
        ("deny: []\n", "tasks.yaml:1:1: the task policy has no rule"),
        ("allow: []\n", "tasks.yaml:1:8: `allow` is empty"),
        ("deny: ['true']\nalow: []\n", "tasks.yaml:2:1: unknown key `alow`"),
        ("deny:\n  - task\n", "tasks.yaml:2:5: the rule `task` is invalid: it gives string"),
        ("deny:\n  - inputs.url == ''\n", "tasks.yaml:2:5: "),
        ("deny: ['true']\nrule_cost_limit: lots\n", "tasks.yaml:2:18: `rule_cost_limit` must be an integer"),
    ];
    for (policy, fault) in cases {
        Project::new().write("tasks.yaml", policy).flow(&["worker", "--task-policy", "tasks.yaml"]).refuses(&[fault]);
    }
}

#[test]
fn text_may_hold_what_yaml_may_not() {
    let ran = Project::new().flow(&["task", "run", "log", "--input", "message=a\u{7f}\u{9b}\u{fffe}b"]).exits(0);
    assert_mentions(&ran.stderr, &["a\\u{7f}\\u{9b}"]);
}
