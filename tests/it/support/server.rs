//! A `flow server` on a free port of loopback.

use std::process::Command;

use reqwest::blocking::{Client, ClientBuilder, RequestBuilder};
use serde_json::Value;

use super::{Lines, PATIENCE, Project, Running};

pub(crate) struct Server {
    pub(crate) url: String,
    pub(crate) process: Running,
    /// Its stderr, one JSON object a line.
    pub(crate) log: Lines,
    pub(crate) http: Client,
}

impl Server {
    /// `flow server` with these arguments, once it is listening.
    pub(crate) fn start(project: &Project, arguments: &[&str]) -> Self {
        Self::spawn(&mut Self::command(project, arguments))
    }

    /// The command of [`start`](Self::start), for a test to add to.
    pub(crate) fn command(project: &Project, arguments: &[&str]) -> Command {
        let mut command = project.command(&[&["server"], arguments, &["--listen", "127.0.0.1:0"]].concat());
        for (name, _) in std::env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"OTEL_")) {
            command.env_remove(name);
        }
        command
    }

    pub(crate) fn spawn(command: &mut Command) -> Self {
        let mut process = Running(command.spawn().unwrap());
        let log = Lines::of(process.0.stderr.take().unwrap());
        let url = Lines::of(process.0.stdout.take().unwrap()).next().unwrap_or_else(|| panic!("{}", log.rest()));
        Self { url, process, log, http: Self::client().tls_certs_only([]).build().unwrap() }
    }

    pub(crate) fn client() -> ClientBuilder {
        Client::builder().no_proxy().timeout(PATIENCE)
    }

    pub(crate) fn rpc(&self, token: &str, method: &str, request: &Value) -> RequestBuilder {
        self.http.post(format!("{}/flowstate.v1.WorkflowService/{method}", self.url)).bearer_auth(token).json(request)
    }

    /// The answer to an RPC, or its error.
    pub(crate) fn call(&self, token: &str, method: &str, request: Value) -> Value {
        self.rpc(token, method, &request).send().unwrap().json().unwrap()
    }

    /// The next log line that has `words`.
    #[track_caller]
    pub(crate) fn logged(&self, words: &str) -> Value {
        serde_json::from_str(self.log.until(words).lines().last().unwrap()).unwrap()
    }

    /// Sends SIGTERM, checks that it ends well, and gives the rest of its log.
    #[cfg(unix)]
    pub(crate) fn stop(mut self) -> String {
        use rustix::process::{Pid, Signal, kill_process};
        kill_process(Pid::from_child(&self.process.0), Signal::TERM).unwrap();
        let log = self.log.rest();
        assert!(self.process.0.wait().unwrap().success(), "{log}");
        log
    }
}
