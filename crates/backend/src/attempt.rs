//! Making one attempt of a durable run's task.

use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use flowstate_api::pb;
use flowstate_cel::Timestamp;
use flowstate_engine::{Event, Identity, Need, Run, TaskError, TaskRequest};
use flowstate_tasks::state::Keys;
use flowstate_tasks::{Context, Tasks};
use opentelemetry::trace::FutureExt;
use tokio_util::sync::CancellationToken;

use crate::{RUN_METRICS, traces};

/// The run that asks for an attempt.
pub struct Requester {
    /// Who started it.
    pub identity: Identity,
    /// Its workflow's name.
    pub workflow: String,
    /// Its run id.
    pub run_id: String,
}

impl Requester {
    /// What an attempt needs to know of `run`.
    pub fn of(run: &Run) -> Self {
        let origin = run.origin();
        Self { identity: origin.identity.clone(), workflow: run.plan().name().into(), run_id: origin.run_id.clone() }
    }
}

/// An attempt that is yet to be made.
pub struct Attempt {
    /// The tasks of the run's profile.
    pub tasks: Tasks,
    /// What to do.
    pub request: TaskRequest,
    /// For whom.
    pub requester: Requester,
    /// Whether a process that is gone may have begun it. It is then reported as lost, and not made again.
    pub is_lost: bool,
    /// What a person has denied this run. It fails for lack of one of these, and waits for anything else.
    pub denied: Vec<Need>,
    /// What `state` steps read and write, if the back end keeps that.
    pub state: Option<Arc<dyn Keys>>,
}

/// How an attempt ended.
pub struct Ended {
    /// What to tell the run.
    pub event: Event,
    /// What the task logged. Not redacted.
    pub logs: Vec<pb::LogRecord>,
}

impl Attempt {
    /// Runs the task until it ends, times out, or `stop` is cancelled. `now` and `instant` read the back end's clocks.
    ///
    /// The caller holds its [place](Tasks::place_for) meanwhile.
    pub async fn make(
        self,
        stop: &CancellationToken,
        now: impl Fn() -> Timestamp + Send + Sync + 'static,
        instant: impl Fn() -> Instant,
    ) -> Ended {
        let Self { tasks, request, requester, is_lost, denied, state } = self;
        if is_lost {
            // Only the server that has the task can say whether it may be repeated, and it may still be starting.
            stop.run_until_cancelled(tasks.catalogs().for_tasks(&[&request.resolved().task])).await;
            let event = lost(&tasks, &request);
            RUN_METRICS.count_attempt(&event);
            return Ended { event, logs: Vec::new() };
        }
        let span = traces::start_attempt(&requester, &request);
        let Requester { identity, workflow, run_id } = requester;
        let (sink, logged) = mpsc::channel();
        let logs = Arc::new(move |record| drop(sink.send((now(), record))));
        let context = Context { identity, workflow, run_id, local: false, logs, state };
        let began = instant();
        let attempt = tasks.attempt(&request, &context, stop);
        let result = match &span {
            Some(span) => attempt.with_context(span.clone()).await,
            None => attempt.await,
        };
        let result = result.map_err(|mut error| {
            error.need.take_if(|need| denied.iter().any(|it| (it.kind, &it.name) == (need.kind, &need.name)));
            TaskError { is_deferred: error.is_deferred || error.need.is_some(), ..error }
        });
        let logs = logged.try_iter().map(|(at, record)| record.stamped(at, &request.address)).collect();
        let took = instant() - began;
        span.iter().for_each(|span| traces::end_attempt(span, result.as_ref().err()));
        let event = Event::TaskFinished { address: request.address, attempt: request.attempt, took, result };
        RUN_METRICS.count_attempt(&event);
        Ended { event, logs }
    }
}

/// The event that ends an attempt which will never report.
pub fn lost(tasks: &Tasks, request: &TaskRequest) -> Event {
    let repeatable = tasks.is_repeatable(request);
    Event::TaskLost { address: request.address.clone(), attempt: request.attempt, repeatable }
}

/// Why an attempt is [handed back](handed_back) by a busy process.
pub const NO_ROOM: &str = "it is waiting for room in a busy process";

/// The event that hands back an attempt which never began. It is made again after `delay`.
pub fn handed_back(request: &TaskRequest, why: &str, delay: Duration) -> Event {
    let result = Err(TaskError::deferred(why, delay));
    Event::TaskFinished { address: request.address.clone(), attempt: request.attempt, took: Duration::ZERO, result }
}
