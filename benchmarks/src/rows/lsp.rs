//! How long `flow lsp` takes to answer a keystroke.

use std::io::BufReader;
use std::process::Stdio;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use lsp_server::{Message, Notification, Request};
use serde_json::json;

use super::mcp::flowfile;
use crate::Bench;
use crate::process::{Process, command};
use crate::report::{ms, row, table};
use crate::times::Times;

/// Typed a letter at a time, so most of the texts have a fault.
const TYPED: &str = "${size(inputs.depot) > inputs.floor}";

pub(crate) fn measure(bench: &Bench) -> Result<()> {
    let folder = bench.folder()?;
    let mut flow = command(&bench.flow, folder.path());
    let mut server = Process::spawn(flow.arg("lsp").stdin(Stdio::piped()).stdout(Stdio::piped()))?;
    let (mut requests, answers) = server.child.stdin.take().zip(server.child.stdout.take()).context("no pipes")?;
    let mut answers = BufReader::new(answers);
    let mut next = || Message::read(&mut answers)?.context("the server has ended");
    Message::from(Request::new(0.into(), "initialize".into(), json!({"capabilities": {}}))).write(&mut requests)?;
    next()?;

    let file =
        (1..).map(|shelves| flowfile(0, shelves, 0)).find(|file| file.lines().count() >= 500).context("no file")?;
    let uri = format!("file://{}/workflow.yaml", folder.path().display());
    let line = file.lines().count() + 1;
    let (mut checks, mut completions) = (Times::default(), Times::default());
    for version in 0..bench.size(30, 1) * TYPED.len() {
        let last_line = format!("    value: {}", &TYPED[..=version % TYPED.len()]);
        let text = format!("{file}  - id: typed\n{last_line}\n");
        let method = if version == 0 { "textDocument/didOpen" } else { "textDocument/didChange" };
        let document = if version == 0 {
            json!({"uri": uri, "version": 0, "text": text})
        } else {
            json!({"uri": uri, "version": version})
        };
        let began = Instant::now();
        Message::from(Notification::new(
            method.into(),
            json!({"textDocument": document, "contentChanges": [{"text": text}]}),
        ))
        .write(&mut requests)?;
        while !matches!(next()?, Message::Notification(note) if note.params["version"] == version) {}
        checks.push(began.elapsed());

        let params = json!({"textDocument": {"uri": uri}, "position": {"line": line, "character": last_line.len()}});
        let began = Instant::now();
        Message::from(Request::new(1.into(), "textDocument/completion".into(), params)).write(&mut requests)?;
        let items = loop {
            if let Message::Response(response) = next()? {
                break response.response_result.unwrap_or_default();
            }
        };
        completions.push(began.elapsed());
        ensure!(!last_line.ends_with("inputs.") || items[0]["label"] == "depot", "wrong completions: {items}");
    }
    table(&format!("A keystroke in a file of {} lines", line + 1), &["", "Median", "p99"]);
    for (name, times) in [("Until its diagnostics", checks), ("Completion", completions)] {
        row(name, [ms(times.median()), ms(times.percentile(99))]);
    }
    Ok(())
}
