//! An MCP client that speaks to `flow mcp` line by line, so that it can also say malformed things.

use std::io::Write;
use std::process::Command;

use serde_json::{Value, json};

use super::{Lines, Running};

pub(crate) struct Agent {
    server: Running,
    replies: Lines,
    last_id: u64,
}

/// A tool's result.
#[derive(Debug)]
pub(crate) struct Answer {
    pub(crate) is_error: bool,
    pub(crate) text: String,
}

impl Answer {
    #[track_caller]
    pub(crate) fn json(&self) -> Value {
        serde_json::from_str(&self.text).unwrap_or_else(|error| panic!("{error}: {self:#?}"))
    }
}

impl Agent {
    pub(crate) fn connect(command: &mut Command) -> Self {
        let mut server = Running(command.spawn().unwrap());
        let replies = Lines::of(server.0.stdout.take().unwrap());
        let mut agent = Self { server, replies, last_id: 0 };
        let hello = json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}});
        let info = &agent.request("initialize", hello)["serverInfo"];
        assert_eq!((&info["name"], &info["version"]), (&json!("flowstate"), &json!(env!("CARGO_PKG_VERSION"))));
        agent.send(r#"{"jsonrpc":"2.0","method":"notifications/initialized"}"#);
        agent
    }

    pub(crate) fn send(&mut self, line: &str) {
        writeln!(self.server.0.stdin.as_mut().unwrap(), "{line}").unwrap();
    }

    #[track_caller]
    pub(crate) fn receive(&mut self) -> Value {
        serde_json::from_str(&self.replies.next().expect("the server is still serving")).unwrap()
    }

    /// The result of a request that succeeds.
    #[track_caller]
    pub(crate) fn request(&mut self, method: &str, params: Value) -> Value {
        self.last_id += 1;
        self.send(&json!({"jsonrpc": "2.0", "id": self.last_id, "method": method, "params": params}).to_string());
        let mut reply = self.receive();
        assert!(reply["id"] == self.last_id && reply["result"].is_object(), "{reply}");
        reply["result"].take()
    }

    #[track_caller]
    pub(crate) fn call(&mut self, tool: &str, arguments: Value) -> Answer {
        let result = self.request("tools/call", json!({"name": tool, "arguments": arguments}));
        Answer { is_error: result["isError"] == true, text: result["content"][0]["text"].as_str().unwrap().into() }
    }

    #[track_caller]
    pub(crate) fn run(&mut self, source: &str) -> Answer {
        self.call("flowstate_run_local", json!({"source": source}))
    }

    /// Kills the server, and gives the whole replies that it had written.
    pub(crate) fn kill(mut self) -> Vec<Value> {
        self.server.0.kill().unwrap();
        self.replies.rest().lines().filter_map(|line| serde_json::from_str(line).ok()).collect()
    }

    /// Closes the server's stdin, and gives its exit code and all that it wrote to stderr.
    pub(crate) fn hang_up(mut self) -> (Option<i32>, String) {
        drop(self.server.0.stdin.take());
        self.wait()
    }

    /// The same, for a server that stops by itself.
    pub(crate) fn wait(mut self) -> (Option<i32>, String) {
        let stderr = Lines::of(self.server.0.stderr.take().unwrap()).rest();
        (self.server.0.wait().unwrap().code(), stderr)
    }
}
