//! A server's life: opening its ports and its store, serving, and stopping in order.

use std::path::PathBuf;
use std::sync::Arc;

use flowstate_backend::Backend;
use flowstate_runtime::{ExecutorMode, Store, StoreOptions, keep_audit_log};
use flowstate_server::{Address, AuthPolicy, Authenticator, Listener, Routes, Services, Transport};

use super::{Common, mcp};
use crate::deployment::log_report;
use crate::failure::{Failure, Outcome};

use crate::profile::Profile;
use crate::temporal::Placement;
use crate::{runtime, terminal};

/// What differs between `flow server` and `flow server dev`.
pub(super) struct Plan {
    pub(super) address: Address,
    pub(super) transport: Transport,
    pub(super) authenticator: Authenticator,
    pub(super) profile: Profile,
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
    pub(super) fn serve(&self, Plan { address, transport, authenticator, profile, home }: Plan) -> Outcome {
        runtime::block_on(async {
            let stop = runtime::leave_on_interrupt()?;
            // Do everything that can fail before opening the store, because opening it starts executing runs.
            let resource = self.mcp.resource(&profile, &authenticator)?;
            let listener = Listener::bind(&address, transport).await?;
            let metrics = self.metrics.bind().await?;
            let service = profile.runtime.service();
            let (service, webhooks) = self.webhooks.load(service, &profile, self.attribution()?.deployment).await?;
            let (backend, place, store): (Arc<dyn Backend>, _, _) = match home {
                Home::Store(path) => {
                    let store = open(path.clone(), &profile).await?;
                    keep_audit_log(store.clone(), profile.config.clone(), stop.clone()).await?;
                    (store.clone(), path.display().to_string(), Some(store))
                }
                Home::Temporal(placement) => {
                    let (backend, place) = placement.connect(profile.auth.as_ref(), profile.tasks()).await?;
                    (backend, place, None)
                }
            };
            metrics.serve(Some(backend.clone()));
            let services = Services::new(service, backend, stop.clone());
            let public = resource.as_ref().map(|resource| resource.url().origin());
            let mcp = self.mcp.endpoint(&services, &profile, &public.unwrap_or_else(|| listener.url()), &stop);
            let webhooks = webhooks.with_authenticator(authenticator.clone()).map_err(Failure::new)?;
            let console =
                profile.console(services.clone(), store.clone(), authenticator.clone(), &listener.url(), &stop);
            let routes = Routes::new(services, authenticator.clone()).with_webhooks(webhooks).with_console(console);
            let routes = mcp::mount(routes, mcp, &authenticator, resource.as_ref());

            warn(&authenticator, &profile, store.is_some());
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
}

async fn open(path: PathBuf, profile: &Profile) -> Outcome<Arc<Store>> {
    let [worker_command, service_command] = ["flow worker", "flow up"].map(String::from);
    let options =
        StoreOptions { path, mode: ExecutorMode::All, worker_command, service_command, report: Arc::new(log_report) };
    let store = profile.runtime.open_store(options)?;
    store.ready().await?;
    Ok(store)
}

fn warn(authenticator: &Authenticator, profile: &Profile, is_embedded: bool) {
    if authenticator.is_anonymous() {
        tracing::warn!("no tokens are checked: anybody on this machine can start, read and answer every run");
    }
    let warnings = profile.auth.iter().flat_map(|policy| policy.warnings());
    warnings
        .filter(|&warning| is_embedded || warning != AuthPolicy::ONE_STORE)
        .for_each(|warning| tracing::warn!("{warning}"));
}
