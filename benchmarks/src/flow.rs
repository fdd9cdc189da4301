//! A `flow server`, and its RPCs.

use std::cell::RefCell;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use crate::Bench;
use crate::http::{Connection, IN_FLIGHT, clients};
use crate::process::{Process, command};

/// What the answer about a run holds if it completed.
pub(crate) const COMPLETED: &str = "STATUS_COMPLETED";
pub(crate) const RUN_LIMIT: Duration = Duration::from_secs(1200);

pub(crate) struct Server {
    pub(crate) process: Process,
    pub(crate) port: u16,
}

impl Server {
    /// `flow server dev` on the store in `folder`, logging to a file there.
    pub(crate) fn dev(bench: &Bench, folder: &Path) -> Result<Self> {
        Self::start(bench, folder, &["dev", "--db", "flow.db"], folder.join("flow.log").as_path())
    }

    /// Returns as soon as it says that it is listening.
    pub(crate) fn start(bench: &Bench, folder: &Path, arguments: &[&str], log: &Path) -> Result<Self> {
        let mut command = command(&bench.flow, folder);
        command.arg("server").args(arguments).env("FLOWSTATE_ALLOW_LOOPBACK_EGRESS", "true");
        Self::spawn(command, log)
    }

    /// `flow server dev` with the `config.toml` of `folder`. Its log is thrown away, so that all it writes is the store.
    pub(crate) fn configured(bench: &Bench, folder: &Path) -> Result<Self> {
        let mut command = command(&bench.flow, folder);
        command.args(["server", "dev", "--db", "flow.db", "--config", "config.toml"]);
        Self::spawn(command, Path::new("/dev/null"))
    }

    fn spawn(mut command: Command, log: &Path) -> Result<Self> {
        let mut process =
            Process::logged(command.args(["--listen", "127.0.0.1:0"]).stdout(Stdio::piped()), log.into())?;
        let mut url = String::new();
        BufReader::new(process.child.stdout.take().context("no stdout")?).read_line(&mut url)?;
        let port = url.trim_end().rsplit(':').next().and_then(|port| port.parse().ok());
        Ok(Self { port: port.with_context(|| process.last_words())?, process })
    }

    pub(crate) async fn connect(&self) -> Result<Connection> {
        Connection::to(self.port).await
    }

    /// Starts `count` runs of `source` without waiting for them, and gives their ids.
    pub(crate) async fn start_many(&self, source: &str, count: usize) -> Result<Vec<Value>> {
        let ids = RefCell::new(Vec::new());
        let left = RefCell::new(0..count);
        clients(self.port, IN_FLIGHT, async |mut connection| {
            while left.borrow_mut().next().is_some() {
                let mut started = call(&mut connection, "Run", json!({"source": source})).await?;
                ids.borrow_mut().push(started["workflowId"].take());
            }
            Ok(())
        })
        .await?;
        Ok(ids.into_inner())
    }
}

pub(crate) fn path(method: &str) -> String {
    format!("/flowstate.v1.WorkflowService/{method}")
}

pub(crate) async fn call(connection: &mut Connection, method: &str, request: Value) -> Result<Value> {
    Ok(serde_json::from_str(&connection.post(&path(method), request.to_string()).await?)?)
}

/// A Flowfile with these `steps`, each a YAML mapping on one line.
pub(crate) fn flowfile(steps: impl IntoIterator<Item = String>) -> String {
    steps.into_iter().fold("edition: v2026.3\nname: bench\nsteps:\n".into(), |file, step| file + "- " + &step + "\n")
}

/// A request to run ten `task`s, one after another, and to wait for the result.
pub(crate) fn run_of_ten(task: &str) -> Value {
    json!({"source": flowfile((0..10).map(|step| format!("{{id: s{step}, {task}}}"))), "wait": "50s"})
}

pub(crate) const LOG: &str = "log: {message: step}";

/// Waits for a run to complete, and gives it.
pub(crate) async fn complete(connection: &mut Connection, id: &Value) -> Result<Value> {
    let began = Instant::now();
    loop {
        let run = call(connection, "Get", json!({"workflowId": id, "wait": "50s", "waitForEnd": true})).await?;
        if run["status"] == COMPLETED {
            return Ok(run);
        }
        ensure!(run["status"] == "STATUS_RUNNING" && began.elapsed() < RUN_LIMIT, "the run did not complete: {run}");
    }
}
