//! The span of one request, under that of its attempt, in a process that has turned tracing on. In any other it does nothing.

use hyper::header::{HeaderMap, HeaderValue};
use opentelemetry::KeyValue;
use opentelemetry::global::{self, BoxedSpan};
use opentelemetry::trace::{Span, SpanKind, Status, Tracer};

use super::request::Outgoing;

/// It ends when it is dropped.
pub(super) struct Traced(BoxedSpan);

impl Traced {
    /// Starts the span and names it in `traceparent`, unless the step wrote that header itself.
    pub(super) fn start(outgoing: &mut Outgoing) -> Self {
        let tracer = global::tracer("flowstate");
        let mut span = tracer.span_builder("http").with_kind(SpanKind::Client).start(&tracer);
        // Not the URL, which may be built from a sensitive input.
        span.set_attribute(KeyValue::new("http.request.method", outgoing.method.to_string()));
        let traced = Self(span);
        traced.announce(&mut outgoing.headers);
        traced
    }

    fn announce(&self, headers: &mut HeaderMap) {
        let ids = self.0.span_context();
        let text = || format!("00-{}-{}-0{}", ids.trace_id(), ids.span_id(), u8::from(ids.is_sampled()));
        if let Some(Ok(value)) = ids.is_valid().then(|| HeaderValue::try_from(text())) {
            headers.entry("traceparent").or_insert(value);
        }
    }

    pub(super) fn fail(&mut self, kind: &str) {
        self.0.set_status(Status::error(kind.to_owned()));
    }
}
