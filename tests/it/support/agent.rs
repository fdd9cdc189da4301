//! An MCP client that speaks to `flow mcp` line by line, so that it can also say malformed things.

use std::io::Write;
use std::process::Command;

use serde_json::{Value, json};

use super::{Lines, Running};

pub(crate) struct Agent {
    server: Running,
    replies: Lines,
    last_id: u64,
    /// What each request carries, in the era that has no handshake.
    meta: Option<Value>,
}

/// How a client and a server agree on the protocol.
#[derive(Clone, Copy)]
pub(crate) enum Era {
    /// Once, in `initialize`. The server asks its questions in mid-call.
    Handshake,
    /// In every request. The client repeats a call with the answer to a question.
    Stateless,
}

/// A tool's result.
#[derive(Debug)]
pub(crate) struct Answer {
    pub(crate) is_error: bool,
    pub(crate) text: String,
}

impl Answer {
    fn of(result: &Value) -> Self {
        Self { is_error: result["isError"] == true, text: result["content"][0]["text"].as_str().unwrap().into() }
    }

    #[track_caller]
    pub(crate) fn json(&self) -> Value {
        serde_json::from_str(&self.text).unwrap_or_else(|error| panic!("{error}: {self:#?}"))
    }
}

impl Agent {
    pub(crate) fn connect(command: &mut Command) -> Self {
        Self::spawn(command).greet(json!({}))
    }

    /// A client that can put a form to its user.
    pub(crate) fn connect_asking(command: &mut Command, era: Era) -> Self {
        let (agent, capabilities) = (Self::spawn(command), json!({"elicitation": {"form": {}}}));
        let meta = json!({"io.modelcontextprotocol/protocolVersion": "2026-07-28", "io.modelcontextprotocol/clientCapabilities": capabilities});
        match era {
            Era::Handshake => agent.greet(capabilities),
            Era::Stateless => Self { meta: Some(meta), ..agent },
        }
    }

    fn spawn(command: &mut Command) -> Self {
        let mut server = Running(command.spawn().unwrap());
        let replies = Lines::of(server.0.stdout.take().unwrap());
        Self { server, replies, last_id: 0, meta: None }
    }

    fn greet(self, capabilities: Value) -> Self {
        let mut agent = self;
        let hello = json!({"protocolVersion": "2025-11-25", "capabilities": capabilities, "clientInfo": {"name": "test", "version": "1"}});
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
        let reply = self.exchange(method, params);
        self.result_of(reply)
    }

    /// Sends a request, and gives the next message.
    #[track_caller]
    fn exchange(&mut self, method: &str, mut params: Value) -> Value {
        self.last_id += 1;
        if let Some(meta) = &self.meta {
            params["_meta"] = meta.clone();
        }
        self.send(&json!({"jsonrpc": "2.0", "id": self.last_id, "method": method, "params": params}).to_string());
        self.receive()
    }

    #[track_caller]
    fn result_of(&self, mut reply: Value) -> Value {
        assert!(reply["id"] == self.last_id && reply["result"].is_object(), "{reply}");
        reply["result"].take()
    }

    #[track_caller]
    pub(crate) fn call(&mut self, tool: &str, arguments: Value) -> Answer {
        Answer::of(&self.request("tools/call", json!({"name": tool, "arguments": arguments})))
    }

    /// Calls a tool, and meets any question with `reply`. Gives the answer, and that question.
    #[track_caller]
    pub(crate) fn call_replying(&mut self, tool: &str, arguments: Value, reply: Value) -> (Answer, Option<Value>) {
        let mut call = json!({"name": tool, "arguments": arguments});
        let mut message = self.exchange("tools/call", call.clone());
        let mut question = None;
        if message["method"] == "elicitation/create" {
            self.send(&json!({"jsonrpc": "2.0", "id": message["id"], "result": reply}).to_string());
            question = Some(message["params"].take());
            message = self.receive();
        } else if let Some((key, request)) =
            message["result"]["inputRequests"].as_object().and_then(|all| all.iter().next())
        {
            question = Some(request["params"].clone());
            call["inputResponses"] = json!({key: reply});
            call["requestState"] = message["result"]["requestState"].clone();
            message = self.exchange("tools/call", call);
        }
        (Answer::of(&self.result_of(message)), question)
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
