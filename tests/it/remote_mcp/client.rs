//! A Streamable HTTP client that shows statuses and headers, and sends what a real one would not.

use std::io::{BufRead, BufReader};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use reqwest::Method;
use reqwest::blocking::{RequestBuilder, Response};
use serde_json::{Value, json};

use crate::support::Server;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Era {
    Sessions,
    Stateless,
}

pub(super) const ERAS: [Era; 2] = [Era::Sessions, Era::Stateless];

#[derive(Clone)]
pub(super) struct Client {
    http: reqwest::blocking::Client,
    url: String,
    pub(super) token: String,
    pub(super) session: Option<String>,
    era: Era,
    last_id: Arc<AtomicU64>,
}

pub(super) fn http() -> reqwest::blocking::Client {
    Server::client().tls_certs_only([]).build().unwrap()
}

impl Client {
    pub(super) fn new(url: String, token: String, era: Era) -> Self {
        Self { http: http(), url, token, session: None, era, last_id: Arc::default() }
    }

    /// The same session, under another token.
    pub(super) fn with_token(&self, token: String) -> Self {
        Self { token, ..self.clone() }
    }

    /// Shakes hands, if its era does.
    #[track_caller]
    pub(super) fn open(mut self) -> Self {
        if self.era == Era::Sessions {
            let response = self.initialize();
            self.session = Some(header(&response, "mcp-session-id").into());
            assert_eq!(reply(response)["result"]["serverInfo"]["name"], "flowstate");
            assert_eq!(self.notify("notifications/initialized", json!({})).status(), 202);
        }
        self
    }

    pub(super) fn initialize(&self) -> Response {
        let hello = json!({"protocolVersion": self.version(), "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}});
        self.request("initialize", hello).send().unwrap()
    }

    fn version(&self) -> &'static str {
        if self.era == Era::Sessions { "2025-11-25" } else { "2026-07-28" }
    }

    pub(super) fn bare(&self, method: Method) -> RequestBuilder {
        let mut request = self.http.request(method, &self.url).header("accept", "application/json, text/event-stream");
        if !self.token.is_empty() {
            request = request.bearer_auth(&self.token);
        }
        if let Some(session) = &self.session {
            request = request.header("mcp-session-id", session);
        }
        request.header("mcp-protocol-version", self.version())
    }

    pub(super) fn notify(&self, method: &str, params: Value) -> Response {
        self.bare(Method::POST).json(&json!({"jsonrpc": "2.0", "method": method, "params": params})).send().unwrap()
    }

    pub(super) fn last_id(&self) -> u64 {
        self.last_id.load(Ordering::SeqCst)
    }

    pub(super) fn request(&self, method: &str, mut params: Value) -> RequestBuilder {
        let mut request = self.bare(Method::POST);
        if self.era == Era::Stateless {
            request = request.header("mcp-method", method);
            if let Some(name) = params["name"].as_str().or(params["uri"].as_str()) {
                request = request.header("mcp-name", name);
            }
            params["_meta"]["io.modelcontextprotocol/protocolVersion"] = self.version().into();
            params["_meta"]["io.modelcontextprotocol/clientCapabilities"] = json!({});
        }
        let id = self.last_id.fetch_add(1, Ordering::SeqCst) + 1;
        request.json(&json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params}))
    }

    /// The answer to a harmless request.
    pub(super) fn knock(&self) -> Response {
        self.request("tools/list", json!({})).send().unwrap()
    }

    /// What the server has of `kind`: `tools` or `resources`.
    #[track_caller]
    pub(super) fn list(&self, kind: &str) -> Vec<Value> {
        let reply = reply(self.request(&format!("{kind}/list"), json!({})).send().unwrap());
        reply["result"][kind].as_array().unwrap_or_else(|| panic!("{reply}")).clone()
    }

    pub(super) fn begin(&self, tool: &str, arguments: Value) -> Response {
        self.request("tools/call", json!({"name": format!("flowstate_{tool}"), "arguments": arguments})).send().unwrap()
    }

    #[track_caller]
    pub(super) fn call(&self, tool: &str, arguments: Value) -> Result<Value, String> {
        outcome(self.begin(tool, arguments))
    }

    /// Starts a run that waits at a gate, and gives its id.
    #[track_caller]
    pub(super) fn start(&self, source: &str) -> Value {
        self.call("run", json!({"source": source, "wait": "50s"})).unwrap()["workflowId"].take()
    }
}

#[track_caller]
pub(super) fn header<'a>(response: &'a Response, name: &str) -> &'a str {
    response.headers().get(name).unwrap_or_else(|| panic!("no {name}: {response:?}")).to_str().unwrap()
}

/// The JSON-RPC reply, whether it is the body or an event in it.
#[track_caller]
pub(super) fn reply(response: Response) -> Value {
    let lines = BufReader::new(response).lines().map(Result::unwrap);
    let mut messages = lines.filter_map(|line| serde_json::from_str::<Value>(line.trim_start_matches("data:")).ok());
    messages.find(|message| message.get("method").is_none()).expect("the stream holds a reply")
}

/// A tool's plain document, or else its text; or the reason why it failed.
#[track_caller]
pub(super) fn outcome(response: Response) -> Result<Value, String> {
    let reply = reply(response);
    let text = reply["result"]["content"][0]["text"].as_str().unwrap_or_else(|| panic!("{reply}"));
    if reply["result"]["isError"] == true {
        return Err(text.into());
    }
    Ok(reply["result"].get("structuredContent").cloned().unwrap_or_else(|| text.into()))
}
