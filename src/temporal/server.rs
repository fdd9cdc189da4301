//! A server that keeps runs in Temporal.

use std::num::NonZeroU32;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use clap::Args;
use flowstate_backend::Backend;
use flowstate_server::AuthPolicy;
use flowstate_tasks::{Live, Tasks};
use flowstate_temporal::{Cluster, Connection, DEFAULT_MAX_STEPS, DroppedFirings, Layout, Target};

use super::Shared;
use crate::failure::{Failure, Outcome};
use crate::flags::text_or;

const MAX_STEPS: &str = "FLOWSTATE_MAX_STEPS_PER_RUN";

#[derive(Args)]
#[group(skip)]
pub(crate) struct ServerFlags {
    #[command(flatten)]
    shared: Shared,
}

/// Where in Temporal a server is to put runs.
pub(crate) struct Placement {
    target: Target,
    layout: Layout,
}

impl ServerFlags {
    /// Nothing, if the server is to use the embedded store.
    pub(crate) fn choose(&self, db: Option<&PathBuf>) -> Outcome<Option<Placement>> {
        let Some(target) = self.shared.target(db, None)? else { return Ok(None) };
        let parse = |text: String| {
            let steps = text.trim().parse().map(NonZeroU32::get);
            steps.map_err(|_| {
                Failure::new(format!("{MAX_STEPS} is {text:?}; set it to a whole number from 1 to {}", u32::MAX))
            })
        };
        let max_steps = text_or(None, MAX_STEPS)?.map_or(Ok(DEFAULT_MAX_STEPS), parse)?;
        Ok(Some(Placement {
            target,
            layout: Layout { task_queue_prefix: self.shared.prefix()?, max_steps, ..Layout::default() },
        }))
    }
}

impl Placement {
    /// The back end, and where it is in words.
    pub(crate) async fn connect(
        self,
        auth: Option<&AuthPolicy>,
        tasks: Live<Tasks>,
    ) -> Outcome<(Arc<dyn Backend>, String)> {
        let tenancy = auth.and_then(|policy| policy.tenancy.clone()).unwrap_or_default();
        let layout = Layout { namespaces: tenancy.listed, default_namespace: tenancy.default, ..self.layout };
        let connection = Connection::open(self.target).await?;
        let place = connection.to_string();
        let cluster = Arc::new(Cluster::new(connection, layout, tasks));
        cluster.ready().await?;
        tokio::spawn(log_dropped_firings(cluster.clone()));
        Ok((cluster, place))
    }
}

async fn log_dropped_firings(cluster: Arc<Cluster>) {
    let mut dropped = DroppedFirings::default();
    loop {
        // An outage is logged by the call that meets it.
        for line in dropped.check(&cluster).await.unwrap_or_default() {
            tracing::warn!("{line}");
        }
        tokio::time::sleep(Duration::from_mins(1)).await;
    }
}
