//! Traces over OTLP, as the standard `OTEL_*` variables ask.

use std::collections::HashMap;

use flowstate_api::Refusal;
use http::HeaderMap;
use opentelemetry::propagation::TextMapPropagator;
use opentelemetry::trace::{Status, TracerProvider};
use opentelemetry_otlp::SpanExporter;
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::error::OTelSdkResult;
use opentelemetry_sdk::propagation::TraceContextPropagator;
use opentelemetry_sdk::trace::{SdkTracerProvider, SpanData};
use tracing::{Level, Span, Subscriber};
use tracing_opentelemetry::OpenTelemetrySpanExt;
use tracing_subscriber::Layer;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::registry::LookupSpan;

/// The target of spans. Logs leave it out, so without traces a span costs nothing.
const TARGET: &str = "trace";

/// The first of these variables that is set, and its value.
fn variable(names: &[&'static str]) -> Option<(&'static str, String)> {
    let read = |&name| Some((name, std::env::var(name).ok()?.trim().to_ascii_lowercase()));
    names.iter().filter_map(read).find(|(_, value)| !value.is_empty())
}

fn is_asked_for() -> Result<bool, Refusal> {
    if variable(&["OTEL_SDK_DISABLED"]).is_some_and(|(_, value)| value == "true") {
        return Ok(false);
    }
    match variable(&["OTEL_TRACES_EXPORTER"]) {
        None => Ok(variable(&["OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", "OTEL_EXPORTER_OTLP_ENDPOINT"]).is_some()),
        Some((_, exporter)) if exporter == "otlp" || exporter == "none" => Ok(exporter == "otlp"),
        Some((name, exporter)) => Err(format!("{name} is {exporter:?}; set it to otlp or none").into()),
    }
}

pub(super) fn provider() -> Result<Option<SdkTracerProvider>, Refusal> {
    if !is_asked_for()? {
        return Ok(None);
    }
    let protocol = variable(&["OTEL_EXPORTER_OTLP_TRACES_PROTOCOL", "OTEL_EXPORTER_OTLP_PROTOCOL"]);
    if let Some((name, protocol)) = protocol.filter(|(_, protocol)| protocol != "http/protobuf") {
        return Err(format!(
            "{name} is {protocol:?}, but traces are sent only as http/protobuf; use the collector's HTTP port"
        )
        .into());
    }
    let exporter = SpanExporter::builder().with_http().build();
    let exporter = exporter.map_err(|error| format!("cannot send traces as the OTEL_* variables ask: {error}"))?;
    let is_named = variable(&["OTEL_SERVICE_NAME"]).is_some()
        || variable(&["OTEL_RESOURCE_ATTRIBUTES"]).is_some_and(|(_, pairs)| pairs.contains("service.name="));
    let resource = if is_named { Resource::builder() } else { Resource::builder().with_service_name("flowstate") };
    Ok(Some(
        flowstate_backend::traces::enable(SdkTracerProvider::builder())
            .with_resource(resource.build())
            .with_batch_exporter(Reporting(exporter))
            .build(),
    ))
}

pub(super) fn layer<S: Subscriber + for<'a> LookupSpan<'a>>(provider: &SdkTracerProvider) -> impl Layer<S> + use<S> {
    let traced =
        Targets::new().with_target(TARGET, Level::INFO).with_target(flowstate_backend::audit::TARGET, Level::INFO);
    let layer = tracing_opentelemetry::layer().with_tracer(provider.tracer("flowstate"));
    layer.with_location(false).with_threads(false).with_target(false).with_filter(traced)
}

/// The span of a request, in the trace that its `traceparent` names.
pub(crate) fn request_span(name: &str, headers: &HeaderMap) -> Span {
    let span = tracing::info_span!(target: TARGET, "request", otel.name = name, otel.kind = "server");
    if !span.is_disabled() {
        let read = |name: &str| Some((name.to_owned(), headers.get(name)?.to_str().ok()?.to_owned()));
        let carried: HashMap<_, _> = ["traceparent", "tracestate"].into_iter().filter_map(read).collect();
        let _else_a_new_trace = span.set_parent(TraceContextPropagator::new().extract(&carried));
    }
    span
}

/// Notes on the current span how its request ended.
pub(crate) fn note_outcome(code: &str, is_our_fault: bool) {
    let span = Span::current();
    span.set_attribute("flowstate.code", code.to_owned());
    if is_our_fault {
        span.set_status(Status::error(code.to_owned()));
    }
}

/// Reports failed exports. The SDK alone would drop the spans silently.
#[derive(Debug)]
struct Reporting(SpanExporter);

impl opentelemetry_sdk::trace::SpanExporter for Reporting {
    async fn export(&self, batch: Vec<SpanData>) -> OTelSdkResult {
        let spans = batch.len();
        let sent = self.0.export(batch).await;
        sent.inspect_err(|error| tracing::warn!(spans, error = error.to_string(), "cannot send traces"))
    }

    fn set_resource(&mut self, resource: &Resource) {
        self.0.set_resource(resource);
    }
}
