//! Real servers and workers on a real Temporal.

mod connecting;
mod faults;
mod objects;
mod team;

use std::process::Command;

use flowstate_testkit::temporal::DevServer;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::support::{Echo, LOOPBACK_POLICY, Lines, Project, Running, Server, assert_mentions, encodings, flowfile};

const UNVERSIONED: &str = "--allow-unversioned-interpreter";

struct Worker {
    process: Running,
    stderr: Lines,
}

impl Worker {
    fn spawn(command: &mut Command) -> Self {
        let mut process = Running(command.spawn().unwrap());
        let stderr = Lines::of(process.0.stderr.take().unwrap());
        stderr.until("ready");
        Self { process, stderr }
    }

    /// Sends SIGTERM, checks that it ends well, and gives the rest of what it said.
    fn stop(mut self) -> String {
        kill_process(Pid::from_child(&self.process.0), Signal::TERM).unwrap();
        let said = self.stderr.rest();
        assert!(self.process.0.wait().unwrap().success(), "{said}");
        said
    }
}

fn server(project: &Project, temporal: &DevServer) -> Server {
    Server::start(project, &["--insecure-no-auth", "--temporal-address", &temporal.address])
}

fn worker(project: &Project, temporal: &DevServer, flags: &[&str]) -> Command {
    project.write("egress.yaml", LOOPBACK_POLICY);
    let usual = ["worker", "--temporal-address", &temporal.address, UNVERSIONED, "--egress-policy", "egress.yaml"];
    project.command(&[&usual, flags].concat())
}

/// The run once it has ended. The limit is there to end a hang.
fn ended(server: &Server, id: &Value) -> Value {
    let mut answers =
        (0..20).map(|_| server.call("", "Get", json!({"workflowId": id, "wait": "30s", "waitForEnd": true})));
    answers.find(|run| run["status"].is_string() && run["status"] != "STATUS_RUNNING").expect("the run to end")
}

#[test]
#[ignore = "needs Temporal; .ci/run starts it"]
fn the_command_line_runs_a_workflow_whose_secret_never_enters_its_history() {
    const SECRET: &str = "s3cr3t-of-the-worker";
    let temporal = DevServer::start(None);
    let echo = Echo::start();
    let call = |path: &str| format!("http: {{url: '{}/{path}', bearer: \"${{secret('env:KEY')}}\"}}", echo.url);
    let project = Project::with(flowfile(&format!(
        "steps:\n  - {{id: good, {}}}\n  - {{id: bad, continue_on_error: true, {}}}\n  - {{id: say, log: {{message: all done}}}}",
        call("200"),
        call("400")
    )));
    project.write("auth.yaml", "secrets: {allow: ['true']}");
    let flags = ["--secret-env", "KEY", "--auth-policy", "auth.yaml"];
    let worker = Worker::spawn(worker(&project, &temporal, &flags).env("FLOWSTATE_SECRET_KEY", SECRET));
    let server = server(&project, &temporal);
    let run = project.flow(&["run", "w.yaml", "--address", &server.url, "--output", "json"]).exits(0).json();
    assert_eq!(echo.tokens(), [SECRET, SECRET]);
    assert_mentions(&worker.stop(), &["all done"]);
    assert!(!project.store().exists());

    let history = temporal.ask(&["workflow", "show", "--workflow-id", run["workflowId"].as_str().unwrap()]);
    let text = with_payloads_decoded(&history);
    assert_mentions(&text, &["KEY", "`good`", "[REDACTED]"]);
    assert!(!text.contains(SECRET) && encodings(SECRET).iter().all(|form| !text.contains(form.as_str())), "{text}");
}

fn with_payloads_decoded(history: &Value) -> String {
    use base64::Engine;
    match history {
        Value::String(text) => {
            let decoded = base64::engine::general_purpose::STANDARD.decode(text).unwrap_or_default();
            format!("{text} {}\n", String::from_utf8_lossy(&decoded))
        }
        Value::Array(items) => items.iter().map(with_payloads_decoded).collect(),
        Value::Object(fields) => fields.values().map(with_payloads_decoded).collect(),
        _ => String::new(),
    }
}
