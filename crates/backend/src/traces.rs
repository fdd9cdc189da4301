//! One trace for each run, with a span for each attempt.
//!
//! A run outlives processes, so nothing can hold its span open. The ids of its trace and of its root span are a digest of
//! its run id, which every process can compute. The process that ends the run sends the root span.

use std::cell::Cell;
use std::sync::OnceLock;
use std::time::{Duration, SystemTime};

use flowstate_cel::Timestamp;
use flowstate_engine::{Run, Status, TaskError, TaskRequest};
use opentelemetry::trace::{
    self, Span, SpanContext, SpanId, SpanKind, TraceContextExt, TraceFlags, TraceId, TraceState, Tracer,
};
use opentelemetry::{Context, KeyValue, global};
use opentelemetry_sdk::trace::{
    Config, IdGenerator, RandomIdGenerator, SamplingDecision, ShouldSample, TracerProviderBuilder,
};
use sha2::{Digest, Sha256};

use crate::Requester;
use crate::metrics::status_label;

const TRACER: &str = "flowstate";

/// Set once tracing is on.
static SAMPLER: OnceLock<Box<dyn ShouldSample>> = OnceLock::new();

thread_local! {
    /// The ids of the span that this thread is starting. The SDK has no other way to be given them.
    static CHOSEN: Cell<Option<(TraceId, SpanId)>> = const { Cell::new(None) };
}

#[derive(Debug, Default)]
struct Ids(RandomIdGenerator);

impl IdGenerator for Ids {
    fn new_trace_id(&self) -> TraceId {
        CHOSEN.get().map_or_else(|| self.0.new_trace_id(), |(trace, _)| trace)
    }

    fn new_span_id(&self) -> SpanId {
        CHOSEN.get().map_or_else(|| self.0.new_span_id(), |(_, span)| span)
    }
}

/// Turns the traces of runs on. The provider that `builder` makes must become the global one.
pub fn enable(builder: TracerProviderBuilder) -> TracerProviderBuilder {
    // The default is the sampler that `OTEL_TRACES_SAMPLER` names.
    SAMPLER.get_or_init(|| Config::default().sampler);
    builder.with_id_generator(Ids::default())
}

/// Whether this process sends traces.
pub fn is_enabled() -> bool {
    SAMPLER.get().is_some()
}

fn root_ids(run_id: &str) -> (TraceId, SpanId) {
    let digest: [u8; 32] = Sha256::digest(run_id).into();
    let trace = std::array::from_fn(|index| digest[index]);
    let span = std::array::from_fn(|index| digest[16 + index]);
    (TraceId::from_bytes(trace), SpanId::from_bytes(span))
}

/// The context of the run's root span. It is sampled if that span will be.
fn root_context(run_id: &str) -> Option<Context> {
    let sampler = SAMPLER.get()?;
    let (trace, span) = root_ids(run_id);
    let decision = sampler.should_sample(None, trace, "", &SpanKind::Internal, &[], &[]).decision;
    let flags = TraceFlags::default().with_sampled(decision == SamplingDecision::RecordAndSample);
    Some(Context::new().with_remote_span_context(SpanContext::new(trace, span, flags, true, TraceState::NONE)))
}

/// The span of an attempt, if tracing is on. It has no input, result or message, since those may be sensitive.
pub(crate) fn start_attempt(requester: &Requester, request: &TaskRequest) -> Option<Context> {
    let root = root_context(&requester.run_id)?;
    let tracer = global::tracer(TRACER);
    let attributes = [
        KeyValue::new("flowstate.workflow", requester.workflow.clone()),
        KeyValue::new("flowstate.run_id", requester.run_id.clone()),
        KeyValue::new("flowstate.step", request.address.to_string()),
        KeyValue::new("flowstate.task", request.task.to_string()),
        KeyValue::new("flowstate.attempt", i64::from(request.attempt)),
    ];
    let name = request.address.without_iterations().to_string();
    Some(root.with_span(tracer.span_builder(name).with_attributes(attributes).start_with_context(&tracer, &root)))
}

pub(crate) fn end_attempt(context: &Context, error: Option<&TaskError>) {
    if let Some(error) = error.filter(|error| !error.is_deferred) {
        context.span().set_status(trace::Status::error(error.kind.to_string()));
    }
    context.span().end();
}

/// Sends the span of a run that has ended. A resumed run keeps its trace, so its span goes under the first run's.
pub fn end_run(run: &Run, is_resumed: bool) {
    let origin = run.origin();
    let Some(root) = root_context(&origin.run_id) else { return };
    let tracer = global::tracer(TRACER);
    let builder = tracer.span_builder(format!("run {}", run.plan().name())).with_attributes([
        KeyValue::new("flowstate.workflow", run.plan().name().to_owned()),
        KeyValue::new("flowstate.workflow_id", origin.workflow_id.clone()),
        KeyValue::new("flowstate.run_id", origin.run_id.clone()),
        KeyValue::new("flowstate.status", status_label(run.status())),
        KeyValue::new("flowstate.resumed", is_resumed),
    ]);
    let builder = builder.with_start_time(system_time(run.started_at().unwrap_or(run.now())));
    CHOSEN.set((!is_resumed).then(|| root_ids(&origin.run_id)));
    let mut span = builder.start_with_context(&tracer, &if is_resumed { root } else { Context::new() });
    CHOSEN.set(None);
    if matches!(run.status(), Status::Failed | Status::TimedOut) {
        let kind = run.verdict().and_then(|verdict| verdict.kind.as_ref()).map(ToString::to_string);
        span.set_status(trace::Status::error(kind.unwrap_or_default()));
    }
    span.end_with_timestamp(system_time(run.now()));
}

fn system_time(moment: Timestamp) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_nanos(moment.unix_nanos().try_into().unwrap_or_default())
}
