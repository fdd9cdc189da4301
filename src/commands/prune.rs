//! `flow prune`.

use std::time::Duration;

use clap::Args;
use flowstate_runtime::Pruned;
use serde_json::json;

use crate::deployment::{Embedded, Purpose, insist_on_store};
use crate::failure::Outcome;
use crate::flags::{Format, Given, Output, StoreFlags, duration};
use crate::terminal;

/// Delete durable runs that ended long ago
///
/// Their inputs, outputs, logs and timelines are erased, the file shrinks, and their request ids can start runs again. A
/// webhook's key is remembered for 30 days. Open runs and schedules are never touched. It works beside other
/// processes, and on a full disk. To prune as time passes, set `retention` in the configuration file.
#[derive(Args)]
pub(crate) struct Prune {
    /// How long ago a run must have ended, such as 30d
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    older_than: Duration,

    /// Prune the runs of every tenant, and not only those of --as-namespace
    #[arg(long)]
    all_tenants: bool,

    #[command(flatten)]
    output: Output,

    #[command(flatten)]
    store: Given<StoreFlags>,
}

impl Prune {
    pub(crate) fn run(self) -> Outcome {
        insist_on_store("prune", &self.store)?;
        let Pruned { runs, left } = Embedded::with(&self.store, Purpose::client()?, async |embedded| {
            crate::runtime::suspend_between_commits(&embedded.store);
            let tenant = (!self.all_tenants).then(|| embedded.tenant());
            Ok(embedded.store.prune(tenant.as_ref(), self.older_than).await?)
        })?;
        for (tenant, &count) in &left {
            let count = terminal::count(count, "run");
            terminal::note(&format!("left {count} of the tenant {:?}; add --all-tenants to prune those too", tenant.0));
        }
        let left = serde_json::Map::from_iter(left.into_iter().map(|(tenant, count)| (tenant.0, count.into())));
        match self.output.format {
            Format::Text => terminal::answer(format_args!("pruned {}", terminal::count(runs, "run"))),
            format if left.is_empty() => format.print(&json!({"runs": runs})),
            format => format.print(&json!({"runs": runs, "leftByTenant": left})),
        }
    }
}
