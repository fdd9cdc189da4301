//! A `tools/call` to an MCP server in this process: answered once, within the bound, and with no internal error.

use std::sync::{LazyLock, Mutex};
use std::time::Duration;

use flowstate_api::json as protojson;
use flowstate_cel::Map;
use flowstate_engine::{TaskError, TaskRequest, TaskSchema};
use flowstate_mcp::{EgressPolicy, Server, Tasks};
use flowstate_tasks::{Attempt, Task};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, DuplexStream, duplex, split};
use tokio::runtime::{self, Runtime};

use crate::{drive, samples};

/// Low enough that most answers about a run go down their ladder.
const RESULT_BYTES: usize = 3 << 10;
const RUN_TIMEOUT: Duration = Duration::from_millis(20);
const TEST_TIMEOUT: Duration = Duration::from_secs(1);
const PIPE_BYTES: usize = 1 << 20;
const INTERNAL_ERROR: i64 = -32603;

static CLIENT: LazyLock<Mutex<Client>> = LazyLock::new(|| Mutex::new(Client::connect()));

/// The input is the request's `params`.
pub fn tool_call(input: &[u8]) {
    let params = Vec::from_iter(input.iter().map(|&byte| if byte == b'\n' { b' ' } else { byte }));
    let line = [br#"{"jsonrpc":"2.0","id":1,"method":"tools/call","params":"#, &params[..], b"}"].concat();
    let is_json = |text| serde_json::from_slice::<&serde_json::value::RawValue>(text).is_ok();
    if is_json(&line) && !is_json(&params) {
        // It has added members to the request, which may now be one that needs no answer.
        return;
    }
    let response = CLIENT.lock().expect("a panic ends the process").ask(&line);
    match (response.get("result"), response.get("error")) {
        (Some(result), None) if response["id"] == 1 => check_result(result),
        (None, Some(error)) => assert!(error["code"] != INTERNAL_ERROR && error["message"] != "", "{error}"),
        _ => panic!("this answers no request: {response}"),
    }
}

fn check_result(result: &Value) {
    let blocks = result["content"].as_array().expect("a result has content");
    let text: usize = blocks.iter().map(|block| block["text"].as_str().expect("each block is text").len()).sum();
    let structured = result.get("structuredContent");
    assert!(structured.is_none_or(Value::is_object), "{result}");
    let bytes = text + structured.map_or(0, |plain| plain.to_string().len());
    assert!(text > 0 && bytes <= RESULT_BYTES, "it is {bytes} bytes: {result}");
}

struct Client {
    runtime: Runtime,
    pipe: BufReader<DuplexStream>,
}

impl Client {
    /// The server has every tool. Its `http` task and its deployment are stand-ins, so nothing leaves the process.
    fn connect() -> Self {
        let tasks = Tasks::new(EgressPolicy::deny_all()).with(Canned("http")).with(Canned(flowstate_testkit::TASK));
        let server = Server::builder("0")
            .tasks(tasks)
            .client(|_, _| async { Ok(json!({})) })
            .max_result_bytes(RESULT_BYTES)
            .run_local_timeout(RUN_TIMEOUT)
            .test_timeout(TEST_TIMEOUT);
        let runtime = runtime::Builder::new_current_thread().enable_time().build().expect("a runtime starts");
        let (ours, theirs) = duplex(PIPE_BYTES);
        let (input, output) = split(theirs);
        runtime.spawn(server.build().serve(input, output));

        let mut client = Self { runtime, pipe: BufReader::new(ours) };
        let me = json!({"name": "fuzz", "version": "0"});
        let hello = json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": me});
        client.ask(json!({"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": hello}).to_string().as_bytes());
        client
    }

    /// Sends a line, and gives the next message that is no notification.
    fn ask(&mut self, line: &[u8]) -> Value {
        self.runtime.block_on(async {
            self.pipe.write_all(&[line, b"\n"].concat()).await.expect("the server reads");
            loop {
                let mut answer = Vec::new();
                self.pipe.read_until(b'\n', &mut answer).await.expect("the server writes");
                let message = protojson::parse(&answer).expect("the server writes JSON");
                if message.get("method").is_none() {
                    return message;
                }
            }
        })
    }
}

/// A task that does nothing, and always gives the same outputs.
struct Canned(&'static str);

impl Task for Canned {
    fn schema(&self) -> TaskSchema {
        samples::catalog().task(self.0).cloned().expect("the samples have the task")
    }

    fn is_repeatable(&self, _: &TaskRequest) -> bool {
        true
    }

    async fn run(&self, _: &Attempt<'_>) -> Result<Map, TaskError> {
        Ok(drive::data())
    }
}
