//! What a million runs that wait at a gate cost the requests about one of them.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::Bench;
use crate::flow::{Server, call, flowfile};
use crate::report::{compare, mib, number, row, table};
use crate::times::Times;

const ROUNDS: usize = 10;

/// A store of parked runs, and what has been measured on it.
struct Parked {
    folder: TempDir,
    /// Those that have not been signalled, in no order.
    ids: Vec<Value>,
    filling: Duration,
    memory: u64,
    starts: Times,
    gets: Times,
    signals: Times,
    pages: Times,
}

pub(crate) async fn measure(bench: &Bench) -> Result<()> {
    let (few, many) = bench.size((1_000, 1_000_000), (100, 200));
    let mut small = Parked::fill(bench, few).await?;
    let mut large = Parked::fill(bench, many).await?;
    // They take turns, so that a slow spell of the machine falls on both.
    for _ in 0..bench.size(ROUNDS, 1) {
        small.sample(bench, few / ROUNDS / 2).await?;
        large.sample(bench, few / ROUNDS / 2).await?;
    }
    table("Parked runs", &["", &few.to_string(), &many.to_string(), "Ratio"]);
    compare("From spawn to the first Get", small.starts.median(), large.starts.median());
    compare("Get", small.gets.median(), large.gets.median());
    compare("Signal", small.signals.median(), large.signals.median());
    compare("A List page of 50", small.pages.median(), large.pages.median());
    let ratio = number(large.memory as f64 / small.memory as f64);
    row("Peak memory, starting them included", [mib(small.memory), mib(large.memory), ratio]);
    let file = std::fs::metadata(large.folder.path().join("flow.db"))?.len();
    println!("\nStarting the {many} took {} s, and their file is {}.", number(large.filling.as_secs_f64()), mib(file));
    Ok(())
}

impl Parked {
    async fn fill(bench: &Bench, count: usize) -> Result<Self> {
        let folder = bench.folder()?;
        let began = Instant::now();
        let server = Server::dev(bench, folder.path())?;
        let source = flowfile(["{id: gate, wait_for_signal: {name: go, prompt: 'Go on?', timeout: 30d}}".into()]);
        let mut ids = server.start_many(&source, count).await?;
        let filling = began.elapsed();
        let memory = server.process.peak_memory()?;
        fastrand::shuffle(&mut ids);
        let [starts, gets, signals, pages] = Default::default();
        Ok(Self { folder, ids, filling, memory, starts, gets, signals, pages })
    }

    /// Starts a server, makes `count` requests of each kind about runs picked at random, and kills it.
    async fn sample(&mut self, bench: &Bench, count: usize) -> Result<()> {
        let get = |ids: &[Value]| json!({"workflowId": ids[fastrand::usize(..ids.len())]});
        let began = Instant::now();
        let server = Server::dev(bench, self.folder.path())?;
        let mut connection = server.connect().await?;
        call(&mut connection, "Get", get(&self.ids)).await?;
        self.starts.push(began.elapsed());
        let mut token = json!("");
        for _ in 0..count {
            let run = self.gets.of(call(&mut connection, "Get", get(&self.ids))).await?;
            ensure!(run["progress"]["pendingWaits"][0].is_object(), "a run is not at its gate: {run}");
            let signal = json!({"workflowId": self.ids.pop(), "name": "go", "gate": "gate"});
            self.signals.of(call(&mut connection, "Signal", signal)).await?;
            let page = self.pages.of(call(&mut connection, "List", json!({"pageToken": token}))).await?;
            ensure!(page["runs"][49].is_object(), "a page is short: {page}");
            token = page.get("nextPageToken").cloned().unwrap_or(json!(""));
        }
        self.memory = self.memory.max(server.process.peak_memory()?);
        Ok(())
    }
}
