//! SIGINT and SIGTERM during a local run.

use std::net::TcpListener;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::support::{LOOPBACK_POLICY, Lines, Project, Running, assert_mentions, flowfile};

/// Starts a run that registers `undo` and then waits for ever.
fn parked(project: &Project, undo: &str) -> (Running, Lines) {
    let steps = format!(
        "steps:\n  - id: hold\n    log: {{message: held}}\n    undo:\n      {undo}\n  - id: wait\n    wait_for_signal: {{name: go}}\n"
    );
    project.write("w.yaml", flowfile(&steps)).write("egress.yaml", LOOPBACK_POLICY);
    let mut command = project.command(&["run", "local", "w.yaml", "-o", "json", "--egress-policy", "egress.yaml"]);
    let mut run = Running(command.spawn().unwrap());
    let stderr = Lines::of(run.0.stderr.take().unwrap());
    stderr.until("with no timeout");
    (run, stderr)
}

#[test]
fn the_first_cancels_the_run_which_compensates() {
    for signal in [Signal::INT, Signal::TERM] {
        let project = Project::new();
        let (mut run, stderr) = parked(&project, "log: {message: released}");
        kill_process(Pid::from_child(&run.0), signal).unwrap();
        assert_mentions(&stderr.rest(), &["cancelling", "INFO released", "undid \"hold\""]);
        let document: Value = serde_json::from_reader(run.0.stdout.take().unwrap()).unwrap();
        assert_eq!(json!([document["status"], document["error"]["kind"]]), json!(["STATUS_CANCELED", ""]));
        assert_eq!(run.0.wait().unwrap().code(), Some(1));
    }
}

#[test]
fn the_second_exits_without_waiting_for_compensation() {
    let project = Project::new();
    let never_answers = TcpListener::bind("127.0.0.1:0").unwrap();
    let (mut run, stderr) =
        parked(&project, &format!("http: {{url: 'http://{}'}}", never_answers.local_addr().unwrap()));
    kill_process(Pid::from_child(&run.0), Signal::INT).unwrap();
    stderr.until("cancelling");
    kill_process(Pid::from_child(&run.0), Signal::INT).unwrap();
    assert_mentions(&stderr.rest(), &["interrupted again"]);
    assert_eq!(Lines::of(run.0.stdout.take().unwrap()).rest(), "");
    assert_eq!(run.0.wait().unwrap().code(), Some(1));
}
