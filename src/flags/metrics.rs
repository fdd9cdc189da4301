//! `--metrics-listen`.

use std::sync::Arc;

use clap::Args;
use flowstate_backend::Backend;
use flowstate_server::{Guard, Listener, Transport, metrics_routes};
use tokio_util::sync::CancellationToken;

use super::listen_address;
use crate::failure::Outcome;

#[derive(Args)]
pub(crate) struct MetricsFlag {
    /// Serve Prometheus metrics at /metrics on this host and port, with no TLS or tokens
    #[arg(long, value_name = "HOST:PORT", help_heading = "Operations")]
    pub(crate) metrics_listen: Option<String>,
}

/// The port for metrics, if one was asked for, and whether it is on loopback.
pub(crate) struct MetricsPort(Option<(Listener, bool)>);

impl MetricsFlag {
    pub(crate) async fn bind(&self) -> Outcome<MetricsPort> {
        let Some(text) = &self.metrics_listen else { return Ok(MetricsPort(None)) };
        let address = listen_address("--metrics-listen", text)?;
        Ok(MetricsPort(Some((Listener::bind(&address, Transport::Upstream).await?, address.is_loopback()))))
    }
}

impl MetricsPort {
    /// Serves until the process ends, so that a slow stop can be watched.
    pub(crate) fn serve(self, backend: Option<Arc<dyn Backend>>) {
        let Some((listener, is_loopback)) = self.0 else { return };
        let routes = metrics_routes(backend);
        tracing::info!(url = format!("{}/metrics", listener.url()), "serving metrics");
        let routes = if is_loopback { Guard::Loopback.protect(routes) } else { routes };
        tokio::spawn(listener.serve(routes, CancellationToken::new()));
    }
}
