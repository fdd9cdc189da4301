//! Four jobs, each at a size and at ten times it. What they cost may grow about ten times.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use crate::flow::{LOG, Server, call, complete, flowfile};
use crate::report::{mib, ms, number, row, table};
use crate::{Bench, http, peers};

/// What a job cost a fresh server.
struct Cost {
    time: Duration,
    /// Above what the server had when it was idle.
    memory: u64,
    written: u64,
}

#[derive(Clone, Copy)]
enum Job {
    Response,
    Items,
    Gates,
    Agent,
}

pub(crate) async fn measure(bench: &Bench) -> Result<()> {
    table("Growth", &["Job", "Time", "Ratio", "Memory", "Ratio", "Written", "Ratio"]);
    let jobs = [
        ("A response of SIZE kB, shaped into totals", Job::Response, 2_000),
        ("SIZE items, 32 at a time", Job::Items, 10_000),
        ("SIZE parallel gates, answered one by one", Job::Gates, 100),
        ("An agent of SIZE turns", Job::Agent, 20),
    ];
    for (name, job, size) in jobs {
        let size = bench.size(size, 2);
        let (small, large) = (job.cost(bench, size).await?, job.cost(bench, size * 10).await?);
        let cells = [
            format!("{}; {}", ms(small.time), ms(large.time)),
            number(large.time.div_duration_f64(small.time)),
            format!("{}; {}", mib(small.memory), mib(large.memory)),
            number(large.memory as f64 / small.memory as f64),
            format!("{}; {}", mib(small.written), mib(large.written)),
            number(large.written as f64 / small.written as f64),
        ];
        row(&name.replace("SIZE", &format!("{size} and {}", size * 10)), cells);
    }
    Ok(())
}

impl Job {
    async fn cost(self, bench: &Bench, size: usize) -> Result<Cost> {
        let folder = bench.folder()?;
        let source = self.prepare(folder.path(), size).await?;
        let server = Server::configured(bench, folder.path())?;
        let mut connection = server.connect().await?;
        call(&mut connection, "List", json!({})).await?;
        let (memory, written) = (server.process.peak_memory()?, server.process.bytes_written()?);
        let began = Instant::now();
        let id = call(&mut connection, "Run", json!({"source": source})).await?["workflowId"].take();
        if let Self::Gates = self {
            for index in 0..size {
                let answer = json!({"workflowId": id, "name": "go", "gate": format!("each[{index}]/ask")});
                call(&mut connection, "Signal", answer).await?;
            }
        }
        let run = complete(&mut connection, &id).await?;
        let time = began.elapsed();
        ensure!(
            run["runOutputs"]["values"]["size"]["literal"]["int64Value"] == *size.to_string(),
            "the job of size {size} gave {}",
            run["runOutputs"]
        );
        Ok(Cost {
            time,
            memory: server.process.peak_memory()? - memory,
            written: server.process.bytes_written()? - written,
        })
    }

    /// Starts what the job calls, writes the server's configuration, and gives a Flowfile whose output is `size`.
    async fn prepare(self, folder: &Path, size: usize) -> Result<String> {
        let mut config = "[profiles.server]\negress.policy = 'egress.yaml'\n".to_owned();
        std::fs::write(folder.join("egress.yaml"), "egress: {allow_loopback: true}")?;
        let each = |parallel, step| {
            format!("{{id: each, for_each: {{items: lists.range({size}), max_parallel: {parallel}, steps: [{step}]}}}}")
        };
        let (steps, output) = match self {
            Self::Response => {
                let orders = orders(size * 10);
                let port = http::serve(move |_| orders.clone()).await?;
                let fetch = format!("{{id: orders, http: {{url: 'http://127.0.0.1:{port}/', parse_json: true}}}}");
                let totals = "{id: totals, value: \"${['north', 'south'].map(region, \
                              steps.orders.json.filter(order, order.region == region).map(order, int(order.cents)).sum())}\"}";
                (vec![fetch, totals.into()], "steps.totals.value.sum() / 1000")
            }
            Self::Items => (vec![each(32, format!("{{id: say, {LOG}}}"))], "size(steps.each.results)"),
            Self::Gates => (
                vec![each(size, "{id: ask, wait_for_signal: {name: go, prompt: 'Go on?'}}".into())],
                "size(steps.each.results)",
            ),
            Self::Agent => {
                let port = http::serve(move |request| turn(request, size).into()).await?;
                config += &format!(
                    "mcp_config = 'servers.json'\nmodels.mock = {{api = 'chat', url = 'http://127.0.0.1:{port}/v1', id = 'mock'}}\n"
                );
                let echo = peers::script("node", "echo.js", folder);
                let arguments = Vec::from_iter(echo.get_args().map(|argument| argument.to_str()));
                let echo =
                    json!({"command": echo.get_program().to_str().context("a path is not UTF-8")?, "args": arguments});
                std::fs::write(folder.join("servers.json"), json!({"mcpServers": {"peer": echo}}).to_string())?;
                let agent = format!(
                    "{{id: work, agent: {{model: mock, prompt: Count., tools: [peer.echo], approve: none, max_tokens: 100000000, max_turns: {size}}}}}"
                );
                (vec![agent], "int(steps.work.text)")
            }
        };
        std::fs::write(folder.join("config.toml"), config)?;
        Ok(format!("{}outputs: {{size: {{value: '{output}'}}}}\n", flowfile(steps)))
    }
}

/// Each takes about 100 bytes, and is worth 100 cents.
fn orders(count: usize) -> hyper::body::Bytes {
    let order = |id: usize| {
        let region = ["north", "south"][id % 2];
        json!({"id": id, "region": region, "cents": 100, "customer": format!("customer-{id:012}"), "status": "delivered"})
    };
    Value::from_iter((0..count).map(order)).to_string().into()
}

/// A model that calls its tool until the last of `turns`.
fn turn(request: &[u8], turns: usize) -> String {
    let request: Value = serde_json::from_slice(request).unwrap_or_default();
    let number =
        1 + request["messages"].as_array().into_iter().flatten().filter(|message| message["role"] == "tool").count();
    let arguments = json!({"text": format!("{number:0>500}")}).to_string();
    let function = json!({"name": request["tools"][0]["function"]["name"], "arguments": arguments});
    let (message, reason) = match number < turns {
        true => (
            json!({"role": "assistant", "tool_calls": [{"id": format!("call{number}"), "type": "function", "function": function}]}),
            "tool_calls",
        ),
        false => (json!({"role": "assistant", "content": number.to_string()}), "stop"),
    };
    json!({"choices": [{"message": message, "finish_reason": reason}]}).to_string()
}
