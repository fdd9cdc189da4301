//! Hosts: runs that wait for one, and the commands that allow, deny and revoke it.

use std::cell::RefCell;
use std::fs;
use std::process::{Command, Stdio};
use std::sync::{Arc, RwLock};

use serde_json::json;

use super::{Api, get_step, steps};
use crate::support::{Agent, Project, assert_mentions, eventually};

#[test]
fn a_run_waits_for_a_host_without_spending_an_attempt_and_goes_on_once_it_is_allowed() {
    let (project, api) = (Project::new(), Api::ok());
    let source = steps(&[&format!("{{id: get, retry: {{attempts: 1}}, http: {{url: '{}'}}}}", api.url("/"))]);
    let command = format!("flow allow {}", api.host);
    let mut agent = project.agent();
    assert_eq!(
        agent.must("validate", json!({"files": [{"name": "w.yaml", "source": source}]}))["needs"][0]["command"],
        command
    );
    assert_mentions(&agent.run(&source).text, &["PolicyDenied", &command]);

    let id = agent.start(json!({"source": source}));
    assert_eq!(project.request_of(&id)["command"], command);
    for line in ["permissions", "status", "list"] {
        assert_mentions(&project.type_in(line).exits(0).stdout, &[&id, &command]);
    }
    assert!(api.requests().is_empty());

    project.type_in(&command).exits(0);
    assert_eq!(project.ended(&id)["status"], "STATUS_COMPLETED");
    assert_eq!(api.requests().len(), 1);
    assert_mentions(
        &project.type_in(&format!("timeline {id}")).stdout,
        &["permission requested", "permission granted"],
    );
    assert_mentions(&agent.hang_up().1, &[&format!("waits for the host {}", api.host), "run of sample completed"]);
}

#[test]
fn a_grant_to_one_run_reaches_no_other_and_a_denial_fails_the_step() {
    let (project, api) = (Project::new(), Api::ok());
    let mut agent = project.agent();
    let [granted, denied] =
        ["/granted", "/denied"].map(|path| agent.start(json!({"source": steps(&[&get_step("get", &api.url(path))])})));
    [&granted, &denied].iter().for_each(|id| drop(project.request_of(id)));

    project.type_in(&format!("allow --run {granted}")).exits(0);
    assert_eq!(project.ended(&granted)["status"], "STATUS_COMPLETED");
    project.request_of(&denied);
    project.type_in(&format!("deny {denied}")).exits(0);
    assert_mentions(&project.ended(&denied)["error"].to_string(), &["PolicyDenied"]);
    assert_eq!(api.targets(), ["/granted"]);
    project.type_in(&format!("deny {denied}")).exits(1);
    assert_mentions(&project.type_in("list").stdout, &["FAILURE", &api.host]);
}

#[test]
fn revoking_stops_the_next_attempt_of_a_run_that_is_under_way() {
    for is_for_one_run in [false, true] {
        let (project, api) = (Project::new(), Api::ok());
        let source = steps(&[
            &get_step("one", &api.url("/1")),
            "{id: gate, wait_for_signal: {name: go}}",
            &get_step("two", &api.url("/2")),
        ]);
        let mut agent = project.agent();
        let id = agent.start(json!({"source": source}));
        project.request_of(&id);
        project
            .type_in(&if is_for_one_run { format!("allow --run {id}") } else { format!("allow {}", api.host) })
            .exits(0);
        project.run_when(&id, |run| run["progress"]["pendingWaits"][0].is_object());

        project.type_in(&format!("revoke {}", api.host)).exits(0);
        while agent.must("validate", json!({"files": [{"name": "w.yaml", "source": source}]}))["needs"][0].is_null() {}
        agent.must("signal", json!({"workflowId": id, "name": "go"}));
        assert_eq!(project.request_of(&id)["address"], "two");
        assert_eq!(api.targets(), ["/1"]);
        project.type_in(&format!("revoke {}", api.host)).refuses(&["nothing changed"]);
    }
}

#[cfg(unix)]
#[test]
fn revoking_a_runs_grant_stops_its_attempts_that_wait_for_room() {
    const ITEMS: usize = 200;
    let gate = Arc::new(RwLock::new(()));
    let closed = gate.write().unwrap();
    let api = Api::answering({
        let gate = gate.clone();
        move |_| gate.read().map(|_| (200, String::new(), String::new())).unwrap()
    });
    let project = Project::new();
    // With so few files to spare, most of the attempts wait for room.
    let usual = project.command(&[]);
    let mut cramped = Command::new("sh");
    cramped.args(["-c", "ulimit -n 160 && exec \"$0\" mcp"]).arg(usual.get_program());
    cramped.envs(usual.get_envs().filter_map(|(name, value)| Some((name, value?))));
    let mut agent = Agent::connect(cramped.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()));
    let body = get_step("get", &api.url("/"));
    let each =
        format!("{{id: each, for_each: {{items: 'lists.range({ITEMS})', max_parallel: {ITEMS}, steps: [{body}]}}}}");
    let id = agent.start(json!({"source": steps(&[&each])}));
    project.run_when(&id, |run| run["pendingPermissions"][0].is_object() && run["pendingActivities"][0].is_null());

    project.type_in(&format!("allow --run {id}")).exits(0);
    eventually(|| !api.requests().is_empty());
    project.type_in(&format!("revoke {}", api.host)).exits(0);
    drop(closed);
    project.run_when(&id, |run| run["pendingActivities"][0].is_null());
    project.request_of(&id);
    assert!(api.requests().len() < ITEMS / 2, "{} were sent", api.requests().len());
}

#[test]
fn a_method_that_was_not_allowed_is_asked_for_with_those_that_were() {
    let (project, api) = (Project::new(), Api::ok());
    project.type_in(&format!("allow {} --method get", api.host)).exits(0);
    let post = format!("{{id: post, http: {{method: POST, url: '{}'}}}}", api.url("/post"));
    let mut agent = project.agent();
    let id = agent.start(json!({"source": steps(&[&get_step("get", &api.url("/get")), &post])}));
    let command = format!("flow allow {} --method GET --method POST", api.host);
    assert_eq!(project.request_of(&id)["command"], command);
    assert_eq!(api.targets(), ["/get"]);
    project.type_in(&command).exits(0);
    assert_eq!(project.ended(&id)["status"], "STATUS_COMPLETED");
}

#[test]
fn a_rate_holds_across_runs_and_processes() {
    let (project, api) = (Project::new(), Api::ok());
    project.type_in(&format!("allow {} --rate 1/d", api.host)).exits(0);
    project.write("w.yaml", steps(&[&get_step("get", &api.url("/"))])).type_in("run w.yaml").exits(0);
    let mut agent = project.agent();
    let second = agent.must("run", json!({"source": steps(&[&get_step("get", &api.url("/"))]), "wait": "2s"}));
    assert_eq!((&second["status"], second.get("needs"), api.requests().len()), (&json!("STATUS_RUNNING"), None, 1));
    assert_mentions(&project.type_in("permissions").stdout, &["at most 1/d"]);

    // A request that waits for its turn follows a new rate.
    project.type_in(&format!("allow {} --rate 100/s", api.host)).exits(0);
    assert_eq!(project.ended(second["workflowId"].as_str().unwrap())["status"], "STATUS_COMPLETED");
}

#[test]
fn a_ceiling_is_lifted_by_no_grant_and_fails_at_once() {
    let (project, api) = (Project::new(), Api::ok());
    project
        .write("ceiling.yaml", "egress:\n  allow_loopback: false\n")
        .write("w.yaml", steps(&[&get_step("get", &api.url("/"))]));
    project.configure(&format!("[profiles.terminal]\nceiling = {:?}\n", project.path("ceiling.yaml")));
    assert_mentions(&project.type_in(&format!("allow {}", api.host)).exits(0).stderr, &["ceiling.yaml"]);
    assert_mentions(&project.type_in("run w.yaml").exits(1).stderr, &["denied"]);
    assert!(api.requests().is_empty());
}

#[test]
fn edits_keep_comments_and_a_fault_changes_nothing() {
    let project = Project::new();
    let text = "# mine\r\n[profiles.agent] # careful\r\nhosts = { \"example.com\" = {} } # old\r\n";
    let read = || fs::read_to_string(project.path("c.toml")).unwrap();
    project.write("c.toml", text).type_in("allow https://API.example.com/ --config c.toml --profile agent").exits(0);
    assert_mentions(&read(), &["# mine\r\n", "# careful\r\n", "# old\r\n", "\"example.com\"", "\"api.example.com\""]);

    let before = read();
    for (host, words) in [
        ("169.254.169.254", "metadata"),
        ("*.com", "top-level"),
        ("*.com。", "top-level"),
        ("example.com/v1", "whole host"),
        ("example.com:0", "HOST:PORT"),
    ] {
        assert_mentions(&project.type_in(&format!("allow {host} --config c.toml")).exits(2).stderr, &[words]);
    }
    assert_eq!(read(), before);

    project.write("c.toml", "[profiles.agent\n");
    for line in
        ["allow example.com", "revoke example.com", "secret set TOKEN", "tools add s -- true", "up --foreground"]
    {
        let ran = project.flow_with(("FLOWSTATE_CONFIG", "c.toml"), &Vec::from_iter(line.split(' ')));
        ran.refuses(&["c.toml:1:"]);
    }
    assert_eq!(read(), "[profiles.agent\n");
    assert!(!project.path("secrets.toml").exists() && !project.store().exists());
}

#[test]
fn edits_take_effect_while_the_host_reads_nothing_from_stderr() {
    let (project, api) = (Project::new(), Api::ok());
    let (_unread, mut stderr) = std::io::pipe().unwrap();
    let agent = RefCell::new(Agent::connect(project.command(&["mcp"]).stderr(stderr.try_clone().unwrap())));
    std::thread::spawn(move || std::io::copy(&mut std::io::repeat(b'x'), &mut stderr));

    let files = json!({"files": [{"name": "w.yaml", "source": steps(&[&get_step("get", &api.url("/"))])}]});
    for (edit, is_needed) in [("allow", false), ("revoke", true), ("allow", false)] {
        project.type_in(&format!("{edit} {}", api.host)).exits(0);
        eventually(|| agent.borrow_mut().must("validate", files.clone())["needs"][0].is_object() == is_needed);
    }
}
