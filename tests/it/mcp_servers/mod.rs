//! The tools of MCP servers as tasks, against a server that answers as each test tells it to.

mod calls;
mod config;
mod faults;
mod http;
mod listing;
mod results;
mod tenants;
mod workflow_tools;

use std::fs;
use std::process::Command;

use serde_json::{Value, json};

use crate::support::{Agent, Project, Ran, flowfile, repository};

/// A project whose `servers.json` names one server, `s`.
pub(crate) struct Served(pub(crate) Project);

impl Served {
    /// The server has these tools, each of which answers `done`.
    pub(crate) fn with(tools: Value) -> Self {
        let served = Self(Project::new());
        let info = json!({"name": "mock", "version": "1"});
        served.answer(
            "initialize",
            json!({"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": info}),
        );
        served.answer("list", json!({"tools": tools}));
        for tool in tools.as_array().unwrap() {
            served.say(tool["name"].as_str().unwrap(), "done");
        }
        served.configure(json!({}));
        served
    }

    /// Adds `settings` to the server's entry.
    fn configure(&self, settings: Value) {
        let mut entry = json!({"command": "sh", "args": [repository("tests/it/support/mcp-server.sh")]});
        entry.as_object_mut().unwrap().extend(settings.as_object().unwrap().clone());
        self.0.write("servers.json", json!({"mcpServers": {"s": entry}}).to_string());
    }

    fn answer(&self, name: &str, result: Value) {
        self.0.write(&format!("{name}.json"), format!(r#""result":{result}"#));
    }

    fn say(&self, tool: &str, text: &str) {
        self.answer(tool, json!({"content": [{"type": "text", "text": text}]}));
    }

    /// Has the server run `script` before each answer to `name`.
    fn before(&self, name: &str, script: &str) {
        self.0.write(&format!("{name}.sh"), script);
    }

    fn lines(&self, file: &str) -> Vec<String> {
        fs::read_to_string(self.0.path(file)).unwrap_or_default().lines().map(Into::into).collect()
    }

    /// The parameters of each call that the server has heard.
    fn calls(&self) -> Vec<Value> {
        let heard = self.lines("heard").into_iter().filter_map(|line| serde_json::from_str::<Value>(&line).ok());
        heard.filter(|message| message["method"] == "tools/call").map(|mut call| call["params"].take()).collect()
    }

    fn command(&self, words: &str) -> Command {
        let mut command = self.0.command(&Vec::from_iter(words.split(' ')));
        command.env("FLOWSTATE_MCP_CONFIG", "servers.json");
        command
    }

    fn flow(&self, words: &str) -> Ran {
        self.command(words).output().unwrap().into()
    }

    /// Runs `steps` locally, and gives the run document.
    fn run(&self, steps: &str) -> Value {
        self.0.write("w.yaml", workflow(steps));
        self.flow("run local w.yaml -o json").json()
    }

    fn agent(&self) -> Agent {
        Agent::connect(&mut self.command("mcp"))
    }
}

fn workflow(steps: &str) -> String {
    flowfile(&format!("steps: {steps}\n"))
}

/// A tool that takes any inputs.
fn tool(name: &str) -> Value {
    json!({"name": name, "inputSchema": {"type": "object"}})
}

/// The same, with this annotation true.
fn hinted(name: &str, hint: &str) -> Value {
    json!({"name": name, "inputSchema": {"type": "object"}, "annotations": {hint: true}})
}

#[track_caller]
fn assert_fails(run: &Value, kind: &str, words: &str) {
    let error = &run["error"];
    assert!(error["kind"] == kind && error["message"].as_str().unwrap().contains(words), "{run}");
}
