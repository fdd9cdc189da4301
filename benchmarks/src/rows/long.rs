//! Whether a late step of a long run costs what an early one does, and how soon such a run recovers.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use crate::Bench;
use crate::flow::{RUN_LIMIT, Server, call, complete, flowfile};
use crate::http::Connection;
use crate::report::{compare, ms, number, row, table};

/// What one step cost.
struct Cost {
    time: Duration,
    bytes: u64,
}

pub(crate) async fn measure(bench: &Bench) -> Result<()> {
    let (few, many) = bench.size((1_000, 100_000), (100, 1_000));
    // The short run is repeated, so that it too pays for some checkpoints.
    let short = cost(bench, few, many / few / 5).await?;
    let long = cost(bench, many, 1).await?;
    table("Long runs", &["Steps", &few.to_string(), &many.to_string(), "Ratio"]);
    compare("Time a step", short.time, long.time);
    let ratio = number(long.bytes as f64 / short.bytes as f64);
    row("Bytes written a step", [short.bytes.to_string(), long.bytes.to_string(), ratio]);
    let (step, took) = recovery(bench, many).await?;
    println!("\nKilled at step {step}, the long run had done its next step {} after the new server's spawn.", ms(took));
    Ok(())
}

/// A request to run a loop of `steps` tasks, each of which logs its number. A lost attempt is retried with no backoff.
fn looping(steps: u32) -> Value {
    let task = "{id: say, log: {message: '${string(n)}'}, retry: {interval: 1ms}}";
    let rounds = format!("as: n, init: 1, update: '${{n + 1}}', until: 'n == {steps}', max_iterations: {steps}");
    json!({"source": flowfile([format!("{{id: count, loop: {{{rounds}, steps: [{task}]}}}}")])})
}

/// Its log is thrown away, so that all it writes is the store.
fn server(bench: &Bench, folder: &Path) -> Result<Server> {
    Server::start(bench, folder, &["dev", "--db", "flow.db"], Path::new("/dev/null"))
}

async fn cost(bench: &Bench, steps: u32, runs: u32) -> Result<Cost> {
    let folder = bench.folder()?;
    let server = server(bench, folder.path())?;
    let mut connection = server.connect().await?;
    let written = server.process.bytes_written()?;
    let began = Instant::now();
    for _ in 0..runs {
        let id = call(&mut connection, "Run", looping(steps)).await?["workflowId"].take();
        complete(&mut connection, &id).await?;
    }
    let time = began.elapsed();
    let bytes = server.process.bytes_written()? - written;
    Ok(Cost { time: time / (steps * runs), bytes: bytes / u64::from(steps * runs) })
}

/// Kills the server late in a run. Gives the step at which it died, and how long the next server took to get past it.
async fn recovery(bench: &Bench, steps: u32) -> Result<(u32, Duration)> {
    let folder = bench.folder()?;
    let doomed = server(bench, folder.path())?;
    let mut connection = doomed.connect().await?;
    let id = call(&mut connection, "Run", looping(steps)).await?["workflowId"].take();
    reach(&mut connection, &id, steps / 10 * 9, Duration::from_millis(50)).await?;
    drop(doomed);

    let began = Instant::now();
    let server = server(bench, folder.path())?;
    let mut connection = server.connect().await?;
    // What it finds first may be before the recovery or after, but one more step is surely after.
    let found = reach(&mut connection, &id, 0, Duration::ZERO).await?;
    reach(&mut connection, &id, steps.min(found + 1), Duration::from_millis(1)).await?;
    let took = began.elapsed();
    complete(&mut connection, &id).await?;
    Ok((found, took))
}

/// Asks, with `pause` between, until the run has done `step`. Gives the latest that it has done.
async fn reach(connection: &mut Connection, id: &Value, step: u32, pause: Duration) -> Result<u32> {
    let began = Instant::now();
    loop {
        let run = call(connection, "Get", json!({"workflowId": id, "include": ["logs"]})).await?;
        let latest = run["logs"].as_array().and_then(|logs| logs.last()?["message"].as_str()).unwrap_or("0").parse()?;
        if latest >= step {
            return Ok(latest);
        }
        ensure!(run["status"] == "STATUS_RUNNING" && began.elapsed() < RUN_LIMIT, "the run stopped at step {latest}");
        tokio::time::sleep(pause).await;
    }
}
