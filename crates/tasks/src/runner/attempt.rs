//! What every attempt at a task goes through: its place, the policies, its timeout and the limits on its result.

use std::any::Any;
use std::fmt;
use std::panic::AssertUnwindSafe;
use std::time::Duration;

use flowstate_cel::{Map, format_duration};
use flowstate_engine::catalog::{LLM, TOOL};
use flowstate_engine::inputs::{MAX_DEPTH, MAX_ELEMENTS};
use flowstate_engine::{Catalog, ErrorKind, Input, MAX_STATE_BYTES, SideEffect, TaskError, TaskRequest};
use futures_util::FutureExt;
use tokio_util::sync::CancellationToken;

use super::Tasks;
use crate::provider::ProvidedTask;
use crate::resume::with_response;
use crate::task::{AnyTask, builtin_schema, invalid_input};
use crate::{Attempt, Capacity, Context, Place};

/// A longer cause is cut, since the run stores it.
const MAX_CAUSE_BYTES: usize = 8 << 10;

impl Tasks {
    /// Waits until this process has room for `request`, and its host's rate lets it go. Keep the place until its [`attempt`](Self::attempt) has ended.
    ///
    /// Gives none if too many attempts wait already. Each tenant has a queue of its own for each endpoint, so one tenant's
    /// backlog does not stand before another's attempts.
    pub async fn place_for(&self, tenant: &str, request: &TaskRequest) -> Option<Place> {
        let take = async |endpoint: &str| Capacity::of_process().take(&format!("{tenant} {endpoint}")).await;
        match &*request.resolved().task {
            "log" | "state" => Some(Place::UNNEEDED),
            LLM => {
                let name = crate::inputs::value(request, "model").and_then(|name| name.as_str()).unwrap_or_default();
                let place = take(&format!("model {name}")).await?;
                if let Some(limiter) = self.models.get(name).and_then(|model| model.limiter.as_ref()) {
                    limiter.take_turn().await;
                }
                Some(place)
            }
            "http" => {
                let place = take(&crate::http::endpoint(request)).await?;
                self.http.take_turn(request).await;
                Some(place)
            }
            other => take(other).await,
        }
    }

    /// Makes one attempt. It ends by the request's timeout, or as soon as `cancel` is cancelled.
    pub async fn attempt(
        &self,
        request: &TaskRequest,
        context: &Context,
        cancel: &CancellationToken,
    ) -> Result<Map, TaskError> {
        let judge = |task: &str| self.and_limit().try_for_each(|tasks| tasks.policy.judge(task, &context.identity));
        let is_by_name = *request.task == *TOOL;
        if is_by_name {
            judge(TOOL)?;
            builtin_schema(TOOL).check_inputs(&request.inputs).map_err(|fault| invalid_input(fault.to_string()))?;
        }
        let request = &*request.resolved();
        let no_tool = || {
            TaskError::new(
                ErrorKind::UnknownTask,
                "`name` must be that of an MCP server's tool, as in `files.read_file`",
            )
        };
        if *request.task == *TOOL {
            return Err(no_tool());
        }
        judge(&request.task)?;
        self.check_granted(&request.task, request.plugin.is_some())?;
        if let Some(plugin) = &request.plugin {
            self.catalog().check_contract(plugin)?;
        }
        let stopped = stopped(request, cancel);
        tokio::pin!(stopped);
        let ProvidedTask { task, schema } = tokio::select! {
            biased;
            found = self.find(&request.task) => found?,
            stop = &mut stopped => {
                let error = TaskError::new(ErrorKind::Upstream, format!("{stop}, while the task's server was starting"));
                return Err(stop.mark(error));
            }
        };
        if is_by_name && schema.tool.is_none() {
            return Err(no_tool());
        }
        let attempt = Attempt::new(request, context, self, task.is_repeatable(request));
        let outcome = async {
            schema.check_inputs(&request.inputs).map_err(|fault| invalid_input(fault.to_string()))?;
            if cancel.is_cancelled() {
                return Err(TaskError::new(ErrorKind::Upstream, Stop::Cancelled.to_string()));
            }
            let outputs = supervise(&*task, &attempt, stopped).await?;
            let mut outputs = match &request.handling.shape {
                Some(shape) => shaped(&attempt, shape, &outputs)?,
                None => outputs,
            };
            // The run adds it up, whatever the step keeps of the rest.
            attempt.usage().into_iter().for_each(|usage| outputs.insert("usage", usage.into()));
            // Check the limits twice: before scrubbing, which walks the outputs, and after it, since it can make them longer.
            bounded(attempt.scrub_outputs(&bounded(outputs)?))
        };
        outcome.await.map_err(|error| {
            let side_effect = if task.is_read_only(request) { SideEffect::NotApplied } else { error.side_effect };
            // A step that waits for a grant begins again, so it must not have had an effect yet.
            let need = error.need.filter(|_| side_effect == SideEffect::NotApplied);
            TaskError {
                cause: shorten(attempt.scrubber().text(&error.cause)),
                side_effect,
                need,
                usage: attempt.usage(),
                ..error
            }
        })
    }
}

pub(super) fn unknown(name: &str, catalog: &Catalog) -> TaskError {
    TaskError::new(ErrorKind::UnknownTask, format!("unknown task {name:?}; {}", catalog.advice(name)))
}

/// How deep the result of a step that shapes its outputs may nest.
const MAX_UNSHAPED_DEPTH: u32 = 128;

/// Why an attempt is stopped from outside.
#[derive(Clone, Copy)]
enum Stop {
    Cancelled,
    TimedOut(Duration),
}

impl Stop {
    fn mark(self, error: TaskError) -> TaskError {
        if matches!(self, Self::TimedOut(_)) { error.out_of_time() } else { error }
    }
}

impl fmt::Display for Stop {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cancelled => f.write_str("the attempt was cancelled"),
            Self::TimedOut(timeout) => write!(f, "timed out: one attempt exceeded {}", format_duration(*timeout)),
        }
    }
}

/// Ends when the attempt is cancelled or out of time.
fn stopped(request: &TaskRequest, cancel: &CancellationToken) -> impl Future<Output = Stop> {
    let timeout = request.timeout;
    let deadline = tokio::time::sleep(request.timeout);
    async move {
        tokio::select! {
            biased;
            () = cancel.cancelled() => Stop::Cancelled,
            () = deadline => Stop::TimedOut(timeout),
        }
    }
}

async fn supervise(
    task: &dyn AnyTask,
    attempt: &Attempt<'_>,
    stopped: impl Future<Output = Stop>,
) -> Result<Map, TaskError> {
    tokio::select! {
        // A result that is ready wins: its effect has happened.
        biased;
        ended = AssertUnwindSafe(task.run(attempt)).catch_unwind() => ended.unwrap_or_else(|panic| {
            Err(attempt.interrupted(ErrorKind::Internal, &format!("the task panicked: {}", panic_text(&*panic))))
        }),
        stop = stopped => {
            let cause = format!("{stop}{}", task.stopped(matches!(stop, Stop::TimedOut(_))));
            Err(stop.mark(attempt.interrupted(ErrorKind::Upstream, &cause)))
        }
    }
}

fn panic_text(panic: &(dyn Any + Send)) -> &str {
    let formatted = panic.downcast_ref::<String>().map(String::as_str);
    formatted.or_else(|| panic.downcast_ref::<&str>().copied()).unwrap_or("no message")
}

/// What the step's `outputs` makes of the task's own, which it reads as `response`.
fn shaped(attempt: &Attempt<'_>, shape: &Input, outputs: &Map) -> Result<Map, TaskError> {
    let measure = outputs.measure();
    let shaped = if measure.bytes > MAX_STATE_BYTES || measure.depth > MAX_UNSHAPED_DEPTH {
        let limits = format!("{MAX_STATE_BYTES} bytes or {MAX_UNSHAPED_DEPTH} levels of nesting");
        Err(TaskError::new(ErrorKind::LimitExceeded, format!("its result is over {limits}; ask for less")))
    } else {
        let response = attempt.scrub_outputs(outputs);
        shape_response(shape, attempt.request(), &response).map_err(|error| with_response(error, response))
    };
    shaped.map_err(|error| error.with_side_effect(SideEffect::Applied))
}

pub(crate) fn shape_response(shape: &Input, request: &TaskRequest, response: &Map) -> Result<Map, TaskError> {
    let mut scope = request.scope.clone();
    scope.insert("response", response.clone().into());
    crate::http::shape(shape, &scope)
}

pub(crate) fn bounded(outputs: Map) -> Result<Map, TaskError> {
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
        )
        .with_side_effect(SideEffect::Applied)),
        None => Ok(outputs),
    }
}

fn shorten(mut cause: String) -> String {
    if cause.len() > MAX_CAUSE_BYTES {
        cause.replace_range(cause.floor_char_boundary(MAX_CAUSE_BYTES).., "...");
    }
    cause
}
