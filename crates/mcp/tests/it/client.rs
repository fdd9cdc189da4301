//! A client that speaks raw JSON-RPC lines to a server in this process, and services to put behind that server.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use flowstate_api::{Reply, json as protojson, pb};
use flowstate_mcp::{Builder, Server, WorkflowService};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, DuplexStream, Lines, duplex};
use tokio::task::JoinHandle;

/// Only turns a hang into a failure.
const PATIENCE: Duration = Duration::from_secs(120);

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Era {
    Handshake,
    Stateless,
}

pub(crate) const ERAS: [Era; 2] = [Era::Handshake, Era::Stateless];

pub(crate) fn server() -> Builder {
    Server::builder("1.2.3")
}

/// A complete Flowfile around `body`.
pub(crate) fn flowfile(body: &str) -> String {
    format!("edition: v2026.3\nname: sample\n{}", body.trim_start())
}

pub(crate) struct Client {
    era: Era,
    capabilities: Value,
    last_id: u64,
    to_server: DuplexStream,
    from_server: Lines<BufReader<DuplexStream>>,
    serving: JoinHandle<std::io::Result<()>>,
}

impl Client {
    pub(crate) fn connect<Kind>(server: Builder<Kind>, era: Era) -> Self {
        let (to_server, input) = duplex(1 << 16);
        let (output, from_server) = duplex(1 << 16);
        let serving = tokio::spawn(server.build().serve(input, output));
        Self {
            era,
            capabilities: json!({}),
            last_id: 0,
            to_server,
            from_server: BufReader::new(from_server).lines(),
            serving,
        }
    }

    pub(crate) async fn open<Kind>(server: Builder<Kind>, era: Era) -> Self {
        let mut client = Self::connect(server, era);
        client.greet().await;
        client
    }

    pub(crate) async fn new<Kind>(server: Builder<Kind>) -> Self {
        Self::open(server, Era::Handshake).await
    }

    /// A client that declares these extensions.
    pub(crate) async fn declaring<Kind>(server: Builder<Kind>, era: Era, extensions: Value) -> Self {
        let mut client = Self { capabilities: json!({"extensions": extensions}), ..Self::connect(server, era) };
        client.greet().await;
        client
    }

    /// The server's account of itself.
    pub(crate) async fn greet(&mut self) -> Value {
        if self.era == Era::Stateless {
            return self.result("server/discover", json!({})).await;
        }
        let me = json!({"name": "test", "version": "0"});
        let hello = json!({"protocolVersion": "2025-11-25", "capabilities": self.capabilities, "clientInfo": me});
        let answer = self.result("initialize", hello).await;
        self.notify("notifications/initialized", json!({})).await;
        answer
    }

    pub(crate) async fn write(&mut self, bytes: impl AsRef<[u8]>) {
        self.to_server.write_all(bytes.as_ref()).await.unwrap();
    }

    pub(crate) async fn notify(&mut self, method: &str, params: Value) {
        self.write(format!("{}\n", json!({"jsonrpc": "2.0", "method": method, "params": params}))).await;
    }

    /// Sends a request without waiting, and gives its id.
    pub(crate) async fn send(&mut self, method: &str, mut params: Value) -> u64 {
        if self.era == Era::Stateless {
            params["_meta"]["io.modelcontextprotocol/protocolVersion"] = "2026-07-28".into();
            params["_meta"]["io.modelcontextprotocol/clientCapabilities"] = self.capabilities.clone();
        }
        self.last_id += 1;
        let request = json!({"method": method, "params": params, "jsonrpc": "2.0", "id": self.last_id});
        self.write(format!("{request}\n")).await;
        self.last_id
    }

    async fn next(&mut self) -> Option<Value> {
        let line = tokio::time::timeout(PATIENCE, self.from_server.next_line()).await.unwrap().unwrap()?;
        Some(protojson::parse(line.as_bytes()).unwrap())
    }

    pub(crate) async fn receive(&mut self) -> Value {
        self.next().await.unwrap()
    }

    pub(crate) async fn request(&mut self, method: &str, params: Value) -> Value {
        let id = self.send(method, params).await;
        let response = self.receive().await;
        assert_eq!(response["id"], id, "{response}");
        response
    }

    pub(crate) async fn result(&mut self, method: &str, params: Value) -> Value {
        let mut response = self.request(method, params).await;
        assert!(response["error"].is_null(), "{response}");
        response["result"].take()
    }

    pub(crate) async fn tools(&mut self) -> Vec<Value> {
        self.result("tools/list", json!({})).await["tools"].as_array().unwrap().clone()
    }

    /// Calls the tool named `flowstate_` and `tool`.
    pub(crate) async fn call(&mut self, tool: &str, arguments: Value) -> ToolResult {
        self.call_named(&format!("flowstate_{tool}"), arguments).await
    }

    pub(crate) async fn call_named(&mut self, name: &str, arguments: Value) -> ToolResult {
        ToolResult(self.result("tools/call", json!({"name": name, "arguments": arguments})).await)
    }

    pub(crate) async fn tool_names(&mut self) -> Vec<String> {
        self.tools().await.iter().map(|tool| tool["name"].as_str().unwrap().to_owned()).collect()
    }

    pub(crate) async fn run(&mut self, body: &str) -> ToolResult {
        self.call("run_local", json!({"source": flowfile(body)})).await
    }

    /// Ends the input, and gives what the server still wrote before it stopped.
    pub(crate) async fn close(mut self) -> Vec<Value> {
        self.to_server.shutdown().await.unwrap();
        let mut rest = Vec::new();
        while let Some(message) = self.next().await {
            rest.push(message);
        }
        self.serving.await.unwrap().unwrap();
        rest
    }
}

#[derive(Debug)]
pub(crate) struct ToolResult(pub(crate) Value);

impl ToolResult {
    pub(crate) fn text(&self) -> &str {
        self.0["content"][0]["text"].as_str().unwrap()
    }

    /// The second text block, or nothing.
    pub(crate) fn announcement(&self) -> &str {
        self.0["content"][1]["text"].as_str().unwrap_or_default()
    }

    pub(crate) fn json(&self) -> Value {
        protojson::parse(self.text().as_bytes()).unwrap_or_else(|_| panic!("no JSON: {}", self.text()))
    }

    pub(crate) fn plain(&self) -> &Value {
        self.0.get("structuredContent").unwrap_or_else(|| panic!("no structured content: {}", self.text()))
    }

    pub(crate) fn is_error(&self) -> bool {
        self.0["isError"] == true
    }

    /// The text of what must be an error result.
    pub(crate) fn refusal(&self) -> &str {
        assert!(self.is_error(), "{}", self.text());
        self.text()
    }

    pub(crate) fn size(&self) -> usize {
        self.text().len()
            + self.announcement().len()
            + self.0.get("structuredContent").map_or(0, |plain| plain.to_string().len())
    }
}

/// Claims every RPC, and keeps the last request to Run, Get or Signal.
#[derive(Clone, Default)]
pub(crate) struct Recorder(Arc<Mutex<Value>>);

impl Recorder {
    pub(crate) fn last(&self) -> Value {
        self.0.lock().unwrap().take()
    }

    fn record<T: Default + Send + 'static>(&self, request: Value) -> Reply<'_, T> {
        *self.0.lock().unwrap() = request;
        Box::pin(async { Ok(T::default()) })
    }
}

impl WorkflowService for Recorder {
    fn serves(&self, _: &str) -> bool {
        true
    }

    fn run(&self, request: pb::RunRequest) -> Reply<'_, pb::RunResponse> {
        self.record(protojson::to_sparse_json(&request))
    }

    fn get(&self, request: pb::GetRequest) -> Reply<'_, pb::GetResponse> {
        self.record(protojson::to_sparse_json(&request))
    }

    fn signal(&self, request: pb::SignalRequest) -> Reply<'_, pb::SignalResponse> {
        self.record(protojson::to_sparse_json(&request))
    }
}

/// Serves GetCatalog by calling a function, on whatever thread the server chose.
pub(crate) struct OnGetCatalog<F>(pub(crate) F);

impl<F: Fn() + Send + Sync> WorkflowService for OnGetCatalog<F> {
    fn serves(&self, method: &str) -> bool {
        method == "GetCatalog"
    }

    fn get_catalog(&self, _: pb::GetCatalogRequest) -> Reply<'_, pb::GetCatalogResponse> {
        Box::pin(async {
            self.0();
            Ok(pb::GetCatalogResponse::default())
        })
    }
}
