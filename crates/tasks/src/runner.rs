//! The tasks of a process, and what every attempt at one goes through.

use std::any::Any;
use std::collections::BTreeMap;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use flowstate_cel::{Map, format_duration, nearest};
use flowstate_engine::inputs::{MAX_DEPTH, MAX_ELEMENTS};
use flowstate_engine::{Catalog, ErrorKind, MAX_STATE_BYTES, TaskError, TaskRequest};
use futures_util::FutureExt;
use tokio_util::sync::CancellationToken;

use crate::http::Http;
use crate::log::Log;
use crate::secrets::NoSecrets;
use crate::task::{AnyTask, invalid_input};
use crate::{Attempt, Context, EgressPolicy, Network, Secrets, Task};

/// A longer cause is cut, since the run stores it.
const MAX_CAUSE_BYTES: usize = 8 << 10;

/// The tasks that runs may use. Clones share connections.
#[derive(Clone)]
pub struct Tasks {
    catalog: Catalog,
    tasks: Arc<BTreeMap<String, Arc<dyn AnyTask>>>,
    secrets: Arc<dyn Secrets>,
}

impl Tasks {
    /// `log`, and `http` behind `egress`, with no secrets.
    pub fn new(egress: EgressPolicy) -> Self {
        Self::on_network(egress, Network::default())
    }

    /// As [`Tasks::new`], with `network` in place of the machine's DNS, certificates or proxies.
    pub fn on_network(egress: EgressPolicy, network: Network) -> Self {
        let none = Self { catalog: Catalog::builtin(), tasks: Arc::default(), secrets: Arc::new(NoSecrets) };
        none.with(Log).with(Http::new(egress, network))
    }

    /// Adds `task`, in place of any other of its name.
    pub fn with(mut self, task: impl Task) -> Self {
        let schema = task.schema();
        Arc::make_mut(&mut self.tasks).insert(schema.name.clone(), Arc::new(task));
        Self { catalog: self.catalog.with(schema), ..self }
    }

    /// Resolves secrets through `secrets`.
    pub fn with_secrets(self, secrets: impl Secrets) -> Self {
        Self { secrets: Arc::new(secrets), ..self }
    }

    /// The schemas of these tasks.
    pub fn catalog(&self) -> &Catalog {
        &self.catalog
    }

    /// Whether `request` may be made again when an attempt's outcome is unknown.
    pub fn is_repeatable(&self, request: &TaskRequest) -> bool {
        self.tasks.get(&*request.task).is_some_and(|task| task.is_repeatable(request))
    }

    /// Makes one attempt. It ends by the request's timeout, or as soon as `cancel` is cancelled.
    pub async fn attempt(
        &self,
        request: &TaskRequest,
        context: &Context,
        cancel: &CancellationToken,
    ) -> Result<Map, TaskError> {
        let (task, schema) = (self.tasks.get(&*request.task))
            .zip(self.catalog.task(&request.task))
            .ok_or_else(|| self.unknown(&request.task))?;
        let attempt = Attempt::new(request, context, &*self.secrets, task.is_repeatable(request));
        let outcome = async {
            schema.check_inputs(&request.inputs).map_err(|fault| invalid_input(fault.to_string()))?;
            let outputs = supervise(&**task, &attempt, cancel).await?;
            // Scrubbing walks the outputs, so it needs them bounded, and it can lengthen them.
            bounded(attempt.scrub_outputs(&bounded(outputs)?))
        };
        outcome.await.map_err(|error| TaskError { cause: shorten(attempt.scrubber().text(&error.cause)), ..error })
    }

    fn unknown(&self, name: &str) -> TaskError {
        let known: Vec<_> = self.tasks.keys().map(String::as_str).collect();
        let remedy = match nearest(name, known.iter().copied()) {
            Some(near) => format!("did you mean {near:?}?"),
            None => format!("the tasks are {}", known.join(", ")),
        };
        TaskError::new(ErrorKind::UnknownTask, format!("unknown task {name:?}; {remedy}"))
    }
}

async fn supervise(task: &dyn AnyTask, attempt: &Attempt<'_>, cancel: &CancellationToken) -> Result<Map, TaskError> {
    const CANCELLED: &str = "the attempt was cancelled";
    if cancel.is_cancelled() {
        return Err(TaskError::new(ErrorKind::Upstream, CANCELLED));
    }
    let timeout = attempt.request().timeout;
    let deadline = tokio::time::sleep(timeout);
    let (kind, cause) = tokio::select! {
        // A result that is ready wins: its effect has happened.
        biased;
        ended = AssertUnwindSafe(task.run(attempt)).catch_unwind() => match ended {
            Ok(result) => return result,
            Err(panic) => (ErrorKind::Internal, format!("the task panicked: {}", panic_text(&*panic))),
        },
        () = cancel.cancelled() => (ErrorKind::Upstream, CANCELLED.into()),
        () = deadline => {
            (ErrorKind::Upstream, format!("timed out: one attempt exceeded {}", format_duration(timeout)))
        }
    };
    Err(attempt.interrupted(kind, &cause))
}

fn panic_text(panic: &(dyn Any + Send)) -> &str {
    let formatted = panic.downcast_ref::<String>().map(String::as_str);
    formatted.or_else(|| panic.downcast_ref::<&str>().copied()).unwrap_or("no message")
}

fn bounded(outputs: Map) -> Result<Map, TaskError> {
    let measure = outputs.measure();
    let limits = [
        (measure.elements, MAX_ELEMENTS, "list elements"),
        (u64::from(measure.depth - 1), u64::from(MAX_DEPTH), "levels of nesting"),
        (measure.bytes, MAX_STATE_BYTES, "bytes"),
    ];
    match limits.into_iter().find(|(size, limit, _)| size > limit) {
        Some((size, limit, unit)) => Err(TaskError::new(
            ErrorKind::LimitExceeded,
            format!(
                "its outputs have {size} {unit}, over the limit of {limit}; ask for less, or keep less with `outputs:`"
            ),
        )),
        None => Ok(outputs),
    }
}

fn shorten(mut cause: String) -> String {
    if cause.len() > MAX_CAUSE_BYTES {
        cause.replace_range(cause.floor_char_boundary(MAX_CAUSE_BYTES).., "...");
    }
    cause
}
