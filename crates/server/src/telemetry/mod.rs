//! What a process tells its operator: logs, metrics and traces. They belong to the process, as `tracing`'s subscriber does.

mod logs;
mod metrics;
mod traces;

use std::time::Duration;

use flowstate_api::Refusal;
use opentelemetry_sdk::trace::SdkTracerProvider;
use tracing::Level;
use tracing_subscriber::Layer;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::SubscriberExt;

pub use self::logs::{LogFormat, log_step};
pub use self::metrics::metrics_routes;
pub(crate) use self::metrics::{Counted, METRICS};
pub(crate) use self::traces::{note_outcome, request_span};

/// How long a server that stops waits for its last spans to be taken.
const FLUSH_TIME: Duration = Duration::from_secs(5);

/// The telemetry of this process. Dropping it sends the spans that are left.
pub struct Telemetry {
    traces: Option<SdkTracerProvider>,
}

impl Telemetry {
    /// Gives each log line to `sink`, which must not block and says whether it took it. `flush` waits a moment for those
    /// lines to be written, and says whether they were. `verbose` adds a line for each call. Traces are sent if the `OTEL_*`
    /// variables ask for them.
    pub fn start(
        format: LogFormat,
        verbose: bool,
        sink: impl Fn(&str) -> bool + Send + Sync + 'static,
        flush: impl Fn() -> bool + Send + Sync + 'static,
    ) -> Result<Self, Refusal> {
        flowstate_backend::audit::set_log(logs::Flushed(flush));
        // Libraries log what they are sent at their finer levels, tokens included.
        let own = if verbose { Level::DEBUG } else { Level::INFO };
        let logged = Targets::new()
            .with_default(Level::WARN)
            .with_target("flow", own)
            .with_target(flowstate_backend::audit::TARGET, own);
        // rmcp logs a warning for every JSON-RPC error, and includes the caller's text at any length.
        let logged = logged.with_target("rmcp", Level::ERROR);
        let traces = traces::provider()?;
        let subscriber = tracing_subscriber::registry()
            .with(logs::layer(format, sink).with_filter(logged))
            .with(traces.as_ref().map(traces::layer));
        tracing::subscriber::set_global_default(subscriber).map_err(|error| error.to_string())?;
        // Set the global provider, which is where runs and the `http` task look for one.
        traces.clone().into_iter().for_each(opentelemetry::global::set_tracer_provider);
        Ok(Self { traces })
    }
}

impl Drop for Telemetry {
    fn drop(&mut self) {
        if let Some(Err(error)) = self.traces.as_ref().map(|traces| traces.shutdown_with_timeout(FLUSH_TIME)) {
            tracing::warn!(error = error.to_string(), "the last spans were not sent");
        }
    }
}
