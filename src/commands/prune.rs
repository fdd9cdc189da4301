//! `flow prune`.

use std::time::Duration;

use clap::Args;
use serde_json::json;

use crate::deployment::{Embedded, Purpose, insist_on_store};
use crate::failure::Outcome;
use crate::flags::{Format, Given, Output, StoreFlags, duration};
use crate::terminal;

/// Delete durable runs that ended long ago
///
/// Their outputs, logs and timelines go for good, and their request ids can start runs again. Open runs and
/// schedules are never touched. The file does not shrink: later runs reuse the space.
#[derive(Args)]
pub(crate) struct Prune {
    /// How long ago a run must have ended, such as 30d
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    older_than: Duration,

    #[command(flatten)]
    output: Output,

    #[command(flatten)]
    store: Given<StoreFlags>,
}

impl Prune {
    pub(crate) fn run(self) -> Outcome {
        insist_on_store("prune", &self.store)?;
        let runs = Embedded::with(&self.store, Purpose::client()?, async |embedded| {
            Ok(embedded.store.prune(&embedded.tenant(), self.older_than).await?)
        })?;
        match self.output.format {
            Format::Text => terminal::answer(format_args!("pruned {}", terminal::count(runs, "run"))),
            format => format.print(&json!({"runs": runs})),
        }
    }
}
