//! Runs of ten steps, from request to result: one at a time, and many at once.

use std::fs::File;
use std::io::{Seek, Write};
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use crate::flow::{self, COMPLETED, LOG, Server};
use crate::http::{self, Connection, IN_FLIGHT, clients};
use crate::peers::{self, Engine, TEMPORAL_PORT};
use crate::process::{Process, command};
use crate::report::{ms, number, row, table};
use crate::times::Times;
use crate::{Bench, Part};

pub(crate) async fn measure(bench: &Bench) -> Result<()> {
    let columns = ["Engine", "Alone: median", "p99", "64 in flight: runs a second", "median", "p99"];
    table("Runs of ten steps", &columns);
    if bench.wants(Part::Durable) {
        let get = format!("http: {{url: 'http://127.0.0.1:{}/'}}", http::serve(|_| "ok".into()).await?);
        for (name, task) in [("flow, `log` tasks", LOG), ("flow, `http` tasks", &get)] {
            engine(bench, name, async |folder| Ok(ours(Vec::new(), Server::dev(bench, folder)?, task))).await?;
        }
    }
    if bench.wants(Part::Peers) {
        engine(bench, "Restate", peers::restate).await?;
        engine(bench, "DBOS on SQLite", async |folder| peers::dbos(folder)).await?;
    }
    if bench.wants(Part::Temporal) {
        engine(bench, "Temporal, written by hand", peers::temporal_by_hand).await?;
        engine(bench, "flow on Temporal, `log` tasks", async |folder| on_temporal(bench, folder).await).await?;
    }
    let flush = flush(bench.folder()?.path())?;
    println!("\nOne flush of this disk takes {}, so eleven take {}.", ms(flush), ms(flush * 11));
    println!("The tasks of flow on its own store, and of DBOS, run in the engine's process.");
    println!("Those of Restate and Temporal cross to another.");
    Ok(())
}

fn ours(mut processes: Vec<Process>, server: Server, task: &str) -> Engine {
    processes.push(server.process);
    let request = flow::run_of_ten(task).to_string();
    Engine { processes, port: server.port, path: flow::path("Run"), request, proof: COMPLETED }
}

async fn on_temporal(bench: &Bench, folder: &Path) -> Result<Engine> {
    let temporal = peers::temporal_server(folder).await?;
    let address = format!("127.0.0.1:{TEMPORAL_PORT}");
    let mut worker = command(&bench.flow, folder);
    worker.args(["worker", "--temporal-address", &address, "--allow-unversioned-interpreter"]);
    let worker = Process::logged(&mut worker, folder.join("worker.log"))?;
    let arguments = ["--insecure-no-auth", "--temporal-address", &address];
    Ok(ours(vec![temporal, worker], Server::start(bench, folder, &arguments, &folder.join("flow.log"))?, LOG))
}

/// Starts an engine on fresh data, and prints its row.
async fn engine(bench: &Bench, name: &str, start: impl AsyncFnOnce(&Path) -> Result<Engine>) -> Result<()> {
    let folder = bench.folder()?;
    let mut engine = start(folder.path()).await.with_context(|| format!("starting {name}"))?;
    let mut front = engine.processes.pop().context("no process")?;
    front.until_ready(async || run(&engine, &mut Connection::to(engine.port).await?).await).await?;

    let (length, many) = bench.size((Duration::from_secs(10), IN_FLIGHT), (Duration::ZERO, 2));
    // Node compiles what is hot, and Restate opens a partition when it is first used.
    load(&engine, 4, length / 2).await?;
    let (alone, _) = load(&engine, 1, length / 2).await?;
    let (together, rate) = load(&engine, many, length).await?;
    let times = |times: &Times| [ms(times.median()), ms(times.percentile(99))];
    row(name, times(&alone).into_iter().chain([number(rate)]).chain(times(&together)));
    Ok(())
}

/// Keeps `count` runs in flight for `length`, and lets the last ones end. Gives their times, and how many ended a second.
async fn load(engine: &Engine, count: usize, length: Duration) -> Result<(Times, f64)> {
    let began = Instant::now();
    let each = clients(engine.port, count, async |mut connection| {
        let mut times = Times::default();
        while times.count() == 0 || began.elapsed() < length {
            times.of(run(engine, &mut connection)).await?;
        }
        Ok(times)
    });
    let times = Times::from_iter(each.await?);
    let rate = times.count() as f64 / began.elapsed().as_secs_f64();
    Ok((times, rate))
}

async fn run(engine: &Engine, connection: &mut Connection) -> Result<()> {
    let answer = connection.post(&engine.path, engine.request.clone()).await?;
    ensure!(answer.contains(engine.proof), "a run did not complete: {answer}");
    Ok(())
}

/// The time to overwrite one page and have it on disk, which is the least that a commit can cost.
fn flush(folder: &Path) -> Result<Duration> {
    let mut file = File::create(folder.join("page"))?;
    let mut times = Times::default();
    for round in (0..=u8::MAX).cycle().take(2000) {
        let began = Instant::now();
        file.rewind()?;
        file.write_all(&[round; 4096])?;
        file.sync_data()?;
        times.push(began.elapsed());
    }
    Ok(times.median())
}
