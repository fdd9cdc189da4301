//! Many timers that are due at the same moment, and what they do to other requests.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::Bench;
use crate::flow::{self, COMPLETED, LOG, Server, call, flowfile};
use crate::http::Connection;
use crate::report::{mib, ms, number, row, table};
use crate::times::Times;

/// The pause between the requests that are made while the timers fire.
const PAUSE: Duration = Duration::from_millis(10);
const FIRING_LIMIT: Duration = Duration::from_secs(600);

pub(crate) async fn measure(bench: &Bench) -> Result<()> {
    let count = bench.size(100_000, 500);
    let due = Timestamp::now() + time_to_start(bench, count).await? * 2 + Duration::from_secs(3);
    let folder = bench.folder()?;
    let server = Server::dev(bench, folder.path())?;
    let ids = server.start_many(&sleeper(due), count).await?;
    let left = Duration::try_from(due.duration_since(Timestamp::now()));
    tokio::time::sleep(left.context("the timers came due before all were set; try again on a quiet machine")?).await;

    let mut connection = server.connect().await?;
    let mut gets = Times::default();
    let mut runs = Times::default();
    let began = Instant::now();
    let last = json!({"workflowId": ids.last()});
    loop {
        let run = runs.of(call(&mut connection, "Run", flow::run_of_ten(LOG))).await?;
        ensure!(run["status"] == COMPLETED, "a new run did not complete: {run}");
        if gets.of(call(&mut connection, "Get", last.clone())).await?["status"] == COMPLETED {
            break;
        }
        ensure!(began.elapsed() < FIRING_LIMIT, "the timers have not all fired");
        tokio::time::sleep(PAUSE).await;
    }
    let ends = ends(&mut connection).await?;
    ensure!(ends.len() == count + runs.count(), "{} runs are listed", ends.len());
    ensure!(ends.iter().all(|&end| end >= due), "a timer fired early");
    let took = ends.iter().max().context("no runs")?.duration_since(due);

    table(&format!("{count} timers that are due at once"), &["", "Measured"]);
    row("Until all have fired, and done a task", [format!("{} s", number(took.as_secs_f64()))]);
    row("Peak memory, setting them included", [mib(server.process.peak_memory()?)]);
    for (name, times) in [("A Get", gets), ("A new run of ten steps", runs)] {
        let figures = format!("{}; {}", ms(times.median()), ms(times.percentile(100)));
        row(&format!("{name} meanwhile: median; slowest"), [figures]);
    }
    Ok(())
}

fn sleeper(until: Timestamp) -> String {
    flowfile([format!("{{id: nap, wait_until: \"${{timestamp('{until}')}}\"}}"), format!("{{id: wake, {LOG}}}")])
}

/// How long starting `count` runs will take, judged by a tenth of them.
async fn time_to_start(bench: &Bench, count: usize) -> Result<Duration> {
    let folder = bench.folder()?;
    let server = Server::dev(bench, folder.path())?;
    let began = Instant::now();
    server.start_many(&sleeper(Timestamp::now() + FIRING_LIMIT), count / 10).await?;
    Ok(began.elapsed() * 10)
}

/// When each run in the store completed. One that is about to is waited for.
async fn ends(connection: &mut Connection) -> Result<Vec<Timestamp>> {
    let mut ends = Vec::new();
    let mut token = json!("");
    while !token.is_null() {
        let mut page = call(connection, "List", json!({"pageSize": 1000, "pageToken": token})).await?;
        token = page["nextPageToken"].take();
        for mut run in serde_json::from_value::<Vec<Value>>(page["runs"].take())? {
            if run["status"] != COMPLETED {
                run = call(connection, "Get", json!({"workflowId": run["workflowId"], "wait": "50s"})).await?;
            }
            ensure!(run["status"] == COMPLETED, "a run did not complete: {run}");
            ends.push(run["closeTime"].as_str().unwrap_or_default().parse()?);
        }
    }
    Ok(ends)
}
