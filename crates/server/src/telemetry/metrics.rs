//! Prometheus metrics. Every label value comes from the code or the operator, so no caller can add a series.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use axum::Router;
use axum::routing::get;
use flowstate_backend::{Backend, Census, RUN_METRICS};
use http::{StatusCode, header};
use prometheus_client::encoding::text::{encode, encode_registry};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::{ConstGauge, Gauge};
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::{Metric, Registry};

const CONTENT_TYPE: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

/// In seconds, up to the longest `wait`.
const BUCKETS: [f64; 12] = [0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1.0, 2.5, 10.0, 60.0];

pub(crate) static METRICS: LazyLock<Metrics> = LazyLock::new(Metrics::new);

type Labels<const N: usize> = [(&'static str, String); N];

pub(crate) struct Metrics {
    registry: Registry,
    calls: Family<Labels<2>, Counter>,
    durations: Family<Labels<1>, Histogram, fn() -> Histogram>,
    refusals: Family<Labels<1>, Counter>,

    deliveries: Family<Labels<2>, Counter>,
    pub(crate) connections: Gauge,
    pub(crate) requests: Gauge,
    pub(super) dropped_log_lines: Counter,
}

impl Metrics {
    fn new() -> Self {
        fn add<M: Metric + Clone>(registry: &mut Registry, name: &str, help: &str, metric: M) -> M {
            registry.register(name, help, metric.clone());
            metric
        }
        let mut registry = Registry::with_prefix("flowstate");
        let to = &mut registry;
        RUN_METRICS.register(to);
        let histograms = Family::new_with_constructor((|| Histogram::new(BUCKETS)) as fn() -> _);
        Self {
            calls: add(to, "rpc_calls", "Calls of the service, over any protocol", Family::default()),
            durations: add(to, "rpc_duration_seconds", "How long calls took, with any wait", histograms),
            refusals: add(
                to,
                "http_refusals",
                "Requests turned away before they reached the service",
                Family::default(),
            ),

            deliveries: add(
                to,
                "webhook_deliveries",
                "Deliveries to served webhooks, by HTTP status",
                Family::default(),
            ),
            connections: add(to, "http_connections", "Open connections", Gauge::default()),
            requests: add(to, "http_requests_in_flight", "Requests that have not been answered yet", Gauge::default()),
            dropped_log_lines: add(to, "log_lines_dropped", "Lines lost while stderr was not read", Counter::default()),
            registry,
        }
    }

    pub(crate) fn count_call(&self, method: &'static str, code: &str, took: Duration) {
        self.calls.get_or_create(&[("method", method.into()), ("code", code.into())]).inc();
        self.durations.get_or_create(&[("method", method.into())]).observe(took.as_secs_f64());
    }

    pub(crate) fn count_refusal(&self, reason: &'static str) {
        self.refusals.get_or_create(&[("reason", reason.into())]).inc();
    }

    pub(crate) fn count_delivery(&self, served_webhook: &str, status: StatusCode) {
        self.deliveries.get_or_create(&[("webhook", served_webhook.into()), ("status", status.as_str().into())]).inc();
    }
}

/// `/metrics`, for a port of its own. What is open in `backend` is counted for each request, and left out if that fails.
pub fn metrics_routes(backend: Option<Arc<dyn Backend>>) -> Router {
    let scrape = move || async move {
        let mut counted = Registry::with_prefix("flowstate");
        if let Some(backend) = &backend
            && let Ok(Census { open_runs, open_gates }) = backend.census().await
        {
            counted.register("runs_open", "Runs that have not ended", ConstGauge::new(open_runs));
            counted.register("gates_open", "Gates that wait for a signal", ConstGauge::new(open_gates));
        }
        let mut text = String::new();
        let encoded = encode_registry(&mut text, &counted).and_then(|()| encode(&mut text, &METRICS.registry));
        encoded.map(|()| ([(header::CONTENT_TYPE, CONTENT_TYPE)], text)).map_err(|_| StatusCode::INTERNAL_SERVER_ERROR)
    };
    Router::new().route("/metrics", get(scrape))
}

/// Counts in a gauge for as long as it lives.
pub(crate) struct Counted(&'static Gauge);

impl Counted {
    pub(crate) fn in_gauge(gauge: &'static Gauge) -> Self {
        gauge.inc();
        Self(gauge)
    }
}

impl Drop for Counted {
    fn drop(&mut self) {
        self.0.dec();
    }
}
