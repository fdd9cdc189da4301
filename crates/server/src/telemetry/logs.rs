//! Log lines, as text or JSON.

use std::io;
use std::sync::Arc;

use flowstate_api::pb;
use tracing::Subscriber;
use tracing_subscriber::registry::LookupSpan;
use tracing_subscriber::{Layer, fmt};

use super::METRICS;

/// How log lines are written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LogFormat {
    /// `name="value"` pairs, for people.
    Text,
    /// One flat object.
    Json,
}

pub(super) fn layer<S>(
    format: LogFormat,
    sink: impl Fn(&str) -> bool + Send + Sync + 'static,
) -> Box<dyn Layer<S> + Send + Sync>
where
    S: Subscriber + for<'a> LookupSpan<'a>,
{
    // Another crate may turn on the feature that colours lines. The sink would escape those codes.
    let layer = fmt::layer().with_ansi(false).with_writer(Arc::new(Sink(sink)));
    match format {
        LogFormat::Text => layer.boxed(),
        LogFormat::Json => layer.json().flatten_event(true).with_current_span(false).with_span_list(false).boxed(),
    }
}

/// Logs what a `log` step of the run `workflow_id` wrote.
pub fn log_step(workflow_id: &str, record: &pb::LogRecord) {
    let fields = (!record.fields.is_empty()).then(|| serde_json::json!(record.fields).to_string());
    // A field named `message` would be written as it is, with any line breaks.
    tracing::info!(target: "flowstate::step", workflow_id, step = record.address, severity = record.level, text = record.message, fields);
}

/// The formatter writes each line whole, in one call.
struct Sink<F>(F);

impl<F: Fn(&str) -> bool> io::Write for &Sink<F> {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        if !self.0(String::from_utf8_lossy(line).trim_end()) {
            METRICS.dropped_log_lines.inc();
        }
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// The log, by the function that flushes it.
pub(super) struct Flushed<F>(pub(super) F);

impl<F: Fn() -> bool + Send + Sync> flowstate_backend::audit::Log for Flushed<F> {
    fn flush(&self) -> bool {
        self.0()
    }

    fn dropped(&self) -> u64 {
        METRICS.dropped_log_lines.get()
    }
}
