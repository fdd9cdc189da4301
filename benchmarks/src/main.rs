//! Measures a built `flow` from outside, beside its peers. `benchmarks/run` starts it, and docs/performance.md has the method.

mod flow;
mod http;
mod network;
mod peers;
mod process;
mod report;
mod rows;
mod times;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::{Parser, ValueEnum};
use tempfile::TempDir;

/// Measure flow beside its peers, and print the figures as Markdown
#[derive(Parser)]
#[command(bin_name = "benchmarks/run")]
struct Bench {
    /// What to measure [default: all of them]
    parts: Vec<Part>,

    /// Use tiny sizes, only to see that everything works
    #[arg(long)]
    quick: bool,

    /// The binary to measure
    #[arg(long, value_name = "FILE", default_value_os_t = beside_this("flow"))]
    flow: PathBuf,

    /// Where every engine keeps its data. It must be on a real disk
    #[arg(long, value_name = "FOLDER", default_value_os_t = beside_this("../tmp"))]
    scratch: PathBuf,

    #[arg(long, hide = true)]
    isolated: bool,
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
    /// `flow lsp`, at each keystroke
    Lsp,
    /// A million parked runs
    Parked,
    /// 100,000 timers that are due at once
    Timers,
    /// A run of 100,000 steps
    Long,
    /// Large responses, many items, many gates and long agents, at two sizes
    Growth,
    /// The service, with 1,000 schedules and nothing to do
    Idle,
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

fn beside_this(path: &str) -> PathBuf {
    std::env::current_exe().unwrap_or_default().with_file_name(path)
}

// One thread, because the load shares the processors with what it measures.
#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<ExitCode> {
    let mut bench = Bench::parse();
    if !bench.isolated {
        return network::rerun_isolated("--isolated");
    }
    network::raise_loopback()?;
    std::fs::create_dir_all(&bench.scratch)?;
    (bench.flow, bench.scratch) = (bench.flow.canonicalize()?, bench.scratch.canonicalize()?);

    if [Part::Durable, Part::Peers, Part::Temporal].into_iter().any(|part| bench.wants(part)) {
        rows::durable::measure(&bench).await?;
    }
    if bench.wants(Part::Mcp) {
        rows::mcp::measure(&bench)?;
    }
    if bench.wants(Part::Lsp) {
        rows::lsp::measure(&bench)?;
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
    if bench.wants(Part::Growth) {
        rows::growth::measure(&bench).await?;
    }
    if bench.wants(Part::Idle) {
        rows::idle::measure(&bench).await?;
    }
    Ok(ExitCode::SUCCESS)
}
