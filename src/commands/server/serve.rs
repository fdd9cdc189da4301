//! A server's life: opening its ports and its store, serving, and stopping in order.

use std::path::PathBuf;
use std::sync::Arc;

use flowstate_server::{
    Address, AuthPolicy, Authenticator, Guard, Listener, Routes, Services, Transport, log_step, metrics_routes,
};
use flowstate_service::{Backend, Service};
use flowstate_sqlite::{Config, Duty, Report, Settings, Store};
use flowstate_tasks::Tasks;
use tokio_util::sync::CancellationToken;

use super::{Common, mcp};
use crate::failure::{Failure, Outcome};
use crate::flags::{Rights, listen_address};
use crate::temporal::Placement;
use crate::{runtime, terminal};

/// What differs between `flow server` and `flow server dev`.
pub(super) struct Plan {
    pub(super) address: Address,
    pub(super) transport: Transport,
    pub(super) authenticator: Authenticator,
    pub(super) rights: Rights,
    pub(super) home: Home,
}

/// Where a server keeps runs.
pub(super) enum Home {
    /// In this file, and it executes them too.
    Store(PathBuf),
    /// In Temporal, for workers to execute.
    Temporal(Placement),
}

impl Common {
    pub(super) fn serve(&self, Plan { address, transport, authenticator, rights, home }: Plan) -> Outcome {
        runtime::block_on(async {
            let stop = runtime::leave_on_interrupt()?;
            // All that can refuse comes before the store is opened, since that begins to execute runs.
            let resource = self.mcp.resource(&rights, &authenticator)?;
            let listener = Listener::bind(&address, transport).await.map_err(Failure::new)?;
            self.serve_metrics().await?;
            let service = Service::new(rights.tasks.catalogs().clone());
            let (service, webhooks) = self.webhooks.load(service, &rights, self.attribution()?.deployment).await?;
            let (backend, place, store): (Arc<dyn Backend>, _, _) = match home {
                Home::Store(path) => {
                    let store = open(path.clone(), rights.tasks.clone()).await?;
                    (store.clone(), path.display().to_string(), Some(store))
                }
                Home::Temporal(placement) => {
                    let (backend, place) = placement.connect(rights.auth.as_ref()).await?;
                    (backend, place, None)
                }
            };
            let services = Services::new(service, backend, stop.clone());
            let mcp = self.mcp.endpoint(&services, &rights, &stop);
            let routes = Routes::new(services, authenticator.clone()).with_webhooks(webhooks);
            let routes = mcp::mount(routes, mcp, &authenticator, resource.as_ref());

            warn(&authenticator, &rights, store.is_some());
            authenticator.warm_up();
            tracing::info!(url = listener.url(), store = place, "listening");
            let told = terminal::answer(listener.url());
            if told.is_ok() {
                listener.serve(routes.into_router(), stop).await;
            }
            if let Some(store) = store {
                store.close(self.grace.worker_stop_timeout).await;
            }
            tracing::info!("stopped");
            told
        })
    }

    /// They are served until the process ends, so that a slow stop can be watched.
    async fn serve_metrics(&self) -> Outcome {
        let Some(text) = &self.metrics_listen else { return Ok(()) };
        let address = listen_address("--metrics-listen", text)?;
        let listener = Listener::bind(&address, Transport::Upstream).await.map_err(Failure::new)?;
        let routes = if address.is_loopback() { Guard::Loopback.protect(metrics_routes()) } else { metrics_routes() };
        tracing::info!(url = format!("{}/metrics", listener.url()), "serving metrics");
        tokio::spawn(listener.serve(routes, CancellationToken::new()));
        Ok(())
    }
}

async fn open(path: PathBuf, tasks: Tasks) -> Outcome<Arc<Store>> {
    let report = Arc::new(|report| match report {
        Report::Log { workflow_id, record, .. } => log_step(&workflow_id, &record),
        Report::Trouble(cause) => tracing::error!(cause, "trouble in the store"),
    });
    let store = Store::open(Config { path, tasks, settings: Settings::deployment(), duty: Duty::All, report });
    let store = store.map_err(Failure::no_thread)?;
    store.ready().await?;
    Ok(Arc::new(store))
}

fn warn(authenticator: &Authenticator, rights: &Rights, is_embedded: bool) {
    if authenticator.is_anonymous() {
        tracing::warn!("no tokens are checked: anybody on this machine can start, read and answer every run");
    }
    let warnings = rights.auth.iter().flat_map(|policy| policy.warnings());
    warnings
        .filter(|&warning| is_embedded || warning != AuthPolicy::ONE_STORE)
        .for_each(|warning| tracing::warn!("{warning}"));
}
