//! Measures a built `flow` from outside, beside its peers. `benchmarks/run` starts it, and docs/performance.md has the method.

mod flow;
mod http;
mod peers;
mod process;
mod report;
mod rows;
mod times;

use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::{Parser, ValueEnum};
use tempfile::TempDir;

/// Measure flow beside its peers, and print the figures as Markdown
#[derive(Parser)]
#[command(bin_name = "benchmarks/run", args_override_self = true)]
struct Bench {
    /// What to measure [default: all of them]
    parts: Vec<Part>,

    /// Use tiny sizes, only to see that everything works
    #[arg(long)]
    quick: bool,

    /// The binary to measure
    #[arg(long, value_name = "FILE")]
    flow: PathBuf,

    /// Where every engine keeps its data. It must be on a real disk
    #[arg(long, value_name = "FOLDER")]
    scratch: PathBuf,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Part {
    /// Runs of ten steps on the embedded store
    Durable,
    /// The same on Restate and DBOS
    Peers,
    /// The same on Temporal, as a Flowfile and written by hand
    Temporal,
    /// `flow mcp`, beside an echo server
    Mcp,
    /// A million parked runs
    Parked,
    /// 100,000 timers that are due at once
    Timers,
    /// A run of 100,000 steps
    Long,
}

impl Bench {
    fn wants(&self, part: Part) -> bool {
        self.parts.is_empty() || self.parts.contains(&part)
    }

    /// `full`, or `quick` if only that is asked for.
    fn size<T>(&self, full: T, quick: T) -> T {
        if self.quick { quick } else { full }
    }

    fn folder(&self) -> Result<TempDir> {
        Ok(tempfile::tempdir_in(&self.scratch)?)
    }
}

// One thread, because the load shares the processors with what it measures.
#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let mut bench = Bench::parse();
    let routes = std::fs::read_to_string("/proc/net/route")?;
    ensure!(routes.lines().count() <= 1, "this needs a network with loopback alone; start it with benchmarks/run");
    std::fs::create_dir_all(&bench.scratch)?;
    (bench.flow, bench.scratch) = (bench.flow.canonicalize()?, bench.scratch.canonicalize()?);

    if [Part::Durable, Part::Peers, Part::Temporal].into_iter().any(|part| bench.wants(part)) {
        rows::durable::measure(&bench).await?;
    }
    if bench.wants(Part::Mcp) {
        rows::mcp::measure(&bench)?;
    }
    if bench.wants(Part::Parked) {
        rows::parked::measure(&bench).await?;
    }
    if bench.wants(Part::Timers) {
        rows::timers::measure(&bench).await?;
    }
    if bench.wants(Part::Long) {
        rows::long::measure(&bench).await?;
    }
    Ok(())
}
