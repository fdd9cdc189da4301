//! `flow mcp` beside the least that a server on the TypeScript SDK can do.

use std::io::{BufRead, BufReader, Write};
use std::process::{ChildStdin, ChildStdout, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use crate::process::{Process, command};
use crate::report::{compare, mib, number, row, table};
use crate::times::Times;
use crate::{Bench, peers};

const FILE_BYTES: usize = 20_000;

pub(crate) fn measure(bench: &Bench) -> Result<()> {
    let folder = bench.folder()?;
    let mut echo = peers::script("node", "echo.js", folder.path());
    let mut flow = command(&bench.flow, folder.path());
    flow.arg("mcp");

    let mut echo_starts = Times::default();
    let mut flow_starts = Times::default();
    for _ in 0..bench.size(20, 1) {
        echo_starts.push(Session::start(&mut echo)?.1);
        flow_starts.push(Session::start(&mut flow)?.1);
    }

    let mut echo = Session::start(&mut echo)?.0;
    let mut flow = Session::start(&mut flow)?.0;
    table("MCP on stdio", &["", "Echo server", "`flow mcp`", "Ratio"]);
    compare("From spawn to the list of tools", echo_starts.median(), flow_starts.median());
    for (name, shelves) in [("8 steps and comments", 2), ("104 steps and no comments", 26)] {
        let mut echoes = Times::default();
        let mut validations = Times::default();
        // They take turns, so that a slow spell of the machine falls on both. No two calls have the same file.
        for round in 0..bench.size(10, 1) {
            let files =
                Vec::from_iter((0..bench.size(100, 2)).map(|call| flowfile(round * 100 + call, shelves, FILE_BYTES)));
            files.iter().try_for_each(|file| echo.echo(file).map(|took| echoes.push(took)))?;
            files.iter().try_for_each(|file| flow.validate(file).map(|took| validations.push(took)))?;
        }
        compare(&format!("Echoing or validating 20 KB of {name}"), echoes.median(), validations.median());
        compare("The same: p99", echoes.percentile(99), validations.percentile(99));
    }
    let echo = echo.process.peak_memory()?;
    let flow = flow.process.peak_memory()?;
    row("Peak memory after those calls", [mib(echo), mib(flow), number(flow as f64 / echo as f64)]);
    Ok(())
}

/// A file with four steps for each of `shelves`, and as many comments as bring it to `bytes`.
pub(super) fn flowfile(serial: usize, shelves: usize, bytes: usize) -> String {
    let mut file = format!(
        "edition: v2026.3\nname: restock-{serial}\ninputs:\n  depot: {{type: string, required: true}}\n  \
         floor: {{type: int, default: 20}}\nsteps:\n"
    );
    for shelf in 0..shelves {
        file += &include_str!("shelf.yaml").replace("SHELF", &format!("{serial:03}{shelf:02}"));
        while file.len() < bytes * (shelf + 1) / shelves {
            file += "  # The count is the warehouse's own, and it lags behind the shelf by up to an hour.\n";
        }
    }
    file
}

struct Session {
    process: Process,
    requests: ChildStdin,
    answers: BufReader<ChildStdout>,
    next_id: u64,
}

impl Session {
    /// Spawns a server and lists its tools, and says how long that took.
    fn start(command: &mut Command) -> Result<(Self, Duration)> {
        let began = Instant::now();
        let mut process = Process::spawn(command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()))?;
        let (requests, answers) = process.child.stdin.take().zip(process.child.stdout.take()).context("no pipes")?;
        let mut session = Self { process, requests, answers: BufReader::with_capacity(1 << 16, answers), next_id: 0 };
        let client = json!({"name": "measure", "version": "1"});
        session
            .ask("initialize", json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client}))?;
        session.requests.write_all(b"{\"jsonrpc\":\"2.0\",\"method\":\"notifications/initialized\"}\n")?;
        let (listed, _) = session.ask("tools/list", json!({}))?;
        ensure!(listed["tools"][0].is_object(), "no tools: {listed}");
        Ok((session, began.elapsed()))
    }

    fn echo(&mut self, file: &str) -> Result<Duration> {
        let (text, took) = self.call("echo", json!({"text": file}))?;
        ensure!(text == file, "the echo differs");
        Ok(took)
    }

    fn validate(&mut self, file: &str) -> Result<Duration> {
        let (text, took) = self.call("flowstate_validate", json!({"files": [{"name": "a.yaml", "source": file}]}))?;
        let report = &serde_json::from_str::<Value>(&text)?["report"]["files"][0];
        ensure!(report["file"] == "a.yaml" && report["diagnostics"][0].is_null(), "the file is not valid: {text}");
        Ok(took)
    }

    /// The text of a tool's answer, and how long it took.
    fn call(&mut self, tool: &str, arguments: Value) -> Result<(String, Duration)> {
        let (result, took) = self.ask("tools/call", json!({"name": tool, "arguments": arguments}))?;
        let text = result["content"][0]["text"].as_str().filter(|_| result["isError"] != true);
        Ok((text.with_context(|| format!("{tool} failed: {result}"))?.into(), took))
    }

    /// The time is from the first byte sent to the last received, without this client's work on the JSON.
    fn ask(&mut self, method: &str, params: Value) -> Result<(Value, Duration)> {
        self.next_id += 1;
        let request =
            format!("{}\n", json!({"jsonrpc": "2.0", "id": self.next_id, "method": method, "params": params}));
        let mut line = String::new();
        let began = Instant::now();
        self.requests.write_all(request.as_bytes())?;
        self.answers.read_line(&mut line)?;
        let took = began.elapsed();
        let mut answer: Value = serde_json::from_str(&line).with_context(|| format!("{method} got {line:?}"))?;
        ensure!(answer["id"] == self.next_id && answer["result"].is_object(), "{method} got {line}");
        Ok((answer["result"].take(), took))
    }
}
