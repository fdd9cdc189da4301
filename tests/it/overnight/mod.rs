//! From a fresh home to a job that runs with nothing open: grants, saved workflows and the service.

mod agents;
mod api;
mod asking;
#[cfg(unix)]
mod commands;
mod console;
mod few_calls;
mod grants;
mod how_to;
mod kills;
#[cfg(target_os = "linux")]
mod login;
mod mending;
mod model_api;
mod models;
mod notifications;
mod outside_models;
mod rights;
mod secrets;
mod service;
mod service_kills;
mod setup;
mod state;
mod step_views;
mod tools;
mod tutorial;
mod versions;

use serde_json::{Value, json};

use self::api::Api;
use crate::support::{Agent, Project, Ran, Server, assert_mentions, eventually, flowfile};

const TOKEN: &str = "tok-5a1d-for-the-night";

impl Project {
    /// Runs a command line whose words need no quotes. It may start with `flow`, as those in answers do.
    fn type_in(&self, line: &str) -> Ran {
        self.pipe(format!("{TOKEN}\n"), &Vec::from_iter(line.trim_start_matches("flow ").split(' ')))
    }

    /// The answer of a command that succeeds, as JSON.
    #[track_caller]
    fn read(&self, line: &str) -> Value {
        self.type_in(&format!("{line} -o json")).exits(0).json()
    }

    fn agent(&self) -> Agent {
        Agent::connect(&mut self.command(&["mcp"]))
    }

    fn service(&self) -> Server {
        Server::spawn(&mut self.command(&["up", "--foreground", "--listen", "127.0.0.1:0"]))
    }

    /// The run once `holds` is true of it.
    #[track_caller]
    fn run_when(&self, id: &str, holds: impl Fn(&Value) -> bool) -> Value {
        let get = || self.flow(&["get", id, "--raw", "-o", "json"]).json();
        eventually(|| holds(&get()));
        get()
    }

    #[track_caller]
    fn ended(&self, id: &str) -> Value {
        self.run_when(id, |run| run["status"] != "STATUS_RUNNING")
    }

    /// The permission that a run comes to wait for. It must not end first.
    #[track_caller]
    fn request_of(&self, id: &str) -> Value {
        let mut run =
            self.run_when(id, |run| run["pendingPermissions"][0].is_object() || run["status"] != "STATUS_RUNNING");
        assert_eq!(run["status"], "STATUS_RUNNING", "{run}");
        run["pendingPermissions"][0].take()
    }
}

impl Agent {
    /// The answer of a tool that succeeds.
    #[track_caller]
    fn must(&mut self, tool: &str, arguments: Value) -> Value {
        let answer = self.call(&format!("flowstate_{tool}"), arguments);
        assert!(!answer.is_error, "{answer:?}");
        answer.json()
    }

    #[track_caller]
    fn must_not(&mut self, tool: &str, arguments: Value, words: &[&str]) {
        let answer = self.call(&format!("flowstate_{tool}"), arguments);
        assert!(answer.is_error, "{answer:?}");
        assert_mentions(&answer.text, words);
    }

    /// Starts a durable run, and gives its id.
    #[track_caller]
    fn start(&mut self, arguments: Value) -> String {
        self.must("run", arguments)["workflowId"].as_str().unwrap().into()
    }
}

/// A workflow with these steps, each a line of flow-style YAML.
fn steps(steps: &[&str]) -> String {
    flowfile(&format!("steps:\n{}", String::from_iter(steps.iter().map(|step| format!("  - {step}\n")))))
}

fn get_step(id: &str, url: &str) -> String {
    format!("{{id: {id}, http: {{url: '{url}'}}}}")
}

/// A step that sends the secret `TOKEN`.
fn secret_step(id: &str, url: &str) -> String {
    format!("{{id: {id}, http: {{url: '{url}', bearer: \"${{secret('user:TOKEN')}}\"}}}}")
}

#[test]
fn three_commands_take_a_fresh_home_to_a_schedule_that_fires_after_the_host_is_gone() {
    let (project, api) = (Project::new(), Api::ok());
    let source = steps(&[&secret_step("fetch", &api.url("/issues"))]) + "triggers:\n  - schedule: {every: 1s}\n";
    let mut agent = project.agent();
    let saved = agent.must("save_workflow", json!({"source": source}));
    assert_mentions(saved["notice"].as_str().unwrap(), &["flow up"]);

    let commands =
        Vec::from_iter(saved["needs"].as_array().unwrap().iter().map(|need| need["command"].as_str().unwrap()));
    let host = &api.host;
    assert_eq!(commands, [format!("flow allow {host}"), format!("flow secret set TOKEN --for {host}")]);
    assert!(api.requests().is_empty());
    commands.iter().for_each(|command| drop(project.type_in(command).exits(0)));
    let service = project.service();
    eventually(|| project.read("status")["serviceUp"] == true);
    agent.kill();

    // A run that began before the kill does not count.
    let before = project.read("list --all")["runs"].as_array().unwrap().len();
    eventually(|| {
        let runs = project.read("list --all")["runs"].take();
        runs.as_array().unwrap().iter().rev().skip(before).any(|run| run["status"] == "STATUS_COMPLETED")
    });
    assert!(api.requests().iter().all(|request| request.header("authorization") == format!("Bearer {TOKEN}")));
    assert_mentions(&service.logged("run of sample completed").to_string(), &["INFO"]);

    let listed = project.agent().must("list_workflows", json!({}));
    assert_eq!(listed["workflows"][0]["name"], "sample");
    let log = service.stop();
    assert!(!log.contains(TOKEN) && !String::from_utf8_lossy(&project.stored_bytes()).contains(TOKEN));
}
