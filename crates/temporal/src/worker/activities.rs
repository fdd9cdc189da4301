//! Making attempts. Each activity is one, and is made at most once however often Temporal delivers it.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use flowstate_api::buffa::Message as _;
use flowstate_backend::{Attempt, Ended, NO_ROOM, Requester, Tenant, handed_back, lost};
use flowstate_engine::{ErrorKind, Event, SideEffect, TaskError, TaskRequest};
use futures_util::FutureExt;
use prost::Message as _;
use temporalio_sdk_core::PollError;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use super::{Core, WorkerOptions, until_shutdown};
use crate::payloads::{Call, MAX_PAYLOAD_BYTES, Report, Unreadable, failure, pack, unpack};
use crate::protos::activity_result::ActivityExecutionResult;
use crate::protos::activity_task::{ActivityCancelReason, Start, activity_task};
use crate::protos::{ActivityHeartbeat, ActivityTaskCompletion};
use crate::time;

/// How often an attempt says that it is alive, which is also when it hears that it is to stop.
pub(super) const HEARTBEAT: Duration = Duration::from_secs(2);

/// An activity that finds no room is handed back for this long. If it waited here, it would count as lost with its worker.
const NO_ROOM_PAUSE: Duration = Duration::from_secs(2);

/// The ways in which an attempt is told to stop.
#[derive(Clone, Default)]
struct Stop {
    any: CancellationToken,
    /// Cancelled first if the attempt stops because the worker is shutting down, and not because the run is stopping.
    leaving: CancellationToken,
}

pub(super) async fn serve(core: &Arc<Core>, options: &Arc<WorkerOptions>) -> Result<(), PollError> {
    let mut attempts = JoinSet::new();
    let mut stops = HashMap::<Vec<u8>, Stop>::new();
    while let Some(task) = until_shutdown(core.poll_activity_task().await)? {
        while let Some(done) = attempts.try_join_next() {
            done.ok().and_then(|token: Vec<u8>| stops.remove(&token));
        }
        match task.variant {
            Some(activity_task::Variant::Start(start)) => {
                let stop = stops.entry(task.task_token.clone()).or_default().clone();
                attempts.spawn(execute(core.clone(), options.clone(), task.task_token, start, stop));
            }
            Some(activity_task::Variant::Cancel(cancel)) => {
                let Some(stop) = stops.get(&task.task_token) else { continue };
                if cancel.reason() == ActivityCancelReason::WorkerShutdown {
                    stop.leaving.cancel();
                }
                stop.any.cancel();
            }
            None => {}
        }
    }
    while attempts.join_next().await.is_some() {}
    Ok(())
}

/// Gives back `task_token` once the activity is answered.
async fn execute(
    core: Arc<Core>,
    options: Arc<WorkerOptions>,
    task_token: Vec<u8>,
    start: Start,
    stop: Stop,
) -> Vec<u8> {
    let heartbeats = async {
        loop {
            tokio::time::sleep(HEARTBEAT).await;
            core.record_activity_heartbeat(ActivityHeartbeat { task_token: task_token.clone(), details: Vec::new() });
        }
    };
    let result = tokio::select! {
        result = attempt(&options, start, stop) => result,
        never = heartbeats => never,
    };
    let result = result.unwrap_or_else(|cause| {
        ActivityExecutionResult::fail(failure("Refused", &format!("the task cannot be executed: {cause}"), None))
    });
    let completion = ActivityTaskCompletion { task_token: task_token.clone(), result: Some(result) };
    if let Err(error) = core.complete_activity_task(completion).await {
        tracing::error!(%error, "an attempt could not be reported");
    }
    task_token
}

async fn attempt(options: &WorkerOptions, start: Start, stop: Stop) -> Result<ActivityExecutionResult, Unreadable> {
    let call: Call = unpack(start.input.first())?;
    let request = TaskRequest::decode(&call.request)?;
    let identity = call.identity();
    let tasks = options.tasks.get();
    let is_lost = start.attempt > 1;
    if !is_lost && options.tenant.as_ref().is_some_and(|own| *own != Tenant::of(&identity)) {
        let result = Err(TaskError::new(ErrorKind::PolicyDenied, "it reached another tenant's worker"));
        let TaskRequest { address, attempt, .. } = request;
        return Ok(report(Event::TaskFinished { address, attempt, took: Duration::ZERO, result }, Vec::new()));
    }
    let requester = Requester { identity, workflow: call.workflow, run_id: call.run_id };
    let place = tasks.place_for(&requester.identity.namespace, &request).now_or_never().flatten();
    if place.is_none() && !is_lost {
        return Ok(report(handed_back(&request, NO_ROOM, NO_ROOM_PAUSE), Vec::new()));
    }
    let attempt =
        Attempt { tasks: tasks.clone(), request: request.clone(), requester, is_lost, denied: Vec::new(), state: None };
    let Ended { mut event, logs } = attempt.make(&stop.any, time::now, Instant::now).await;
    if stop.leaving.is_cancelled()
        && matches!(&event, Event::TaskFinished { result: Err(error), .. } if !error.is_deferred)
    {
        event = lost(&tasks, &request);
    }
    Ok(report(event, logs.iter().map(|record| record.encode_to_vec()).collect()))
}

/// An attempt that did not succeed is a failed activity, so that Temporal's own tools show it as one.
fn report(event: Event, logs: Vec<Vec<u8>>) -> ActivityExecutionResult {
    let mut report = Report { event: event.encode(), at: Some(time::write(time::now())), logs };
    if report.encoded_len() > MAX_PAYLOAD_BYTES {
        report.logs.clear();
    }
    let size = report.encoded_len();
    let (kind, message) = match event {
        Event::TaskFinished { address, attempt, took, .. } if size > MAX_PAYLOAD_BYTES => {
            let cause =
                format!("its result is {size} bytes, over Temporal's limit of {MAX_PAYLOAD_BYTES}; keep less of it");
            let result = Err(TaskError::new(ErrorKind::LimitExceeded, cause).with_side_effect(SideEffect::Applied));
            return self::report(Event::TaskFinished { address, attempt, took, result }, Vec::new());
        }
        Event::TaskFinished { result: Ok(_), .. } => return ActivityExecutionResult::ok(pack(&report)),
        // The cause could quote a sensitive input, which only the run can redact.
        Event::TaskFinished { result: Err(error), .. } => {
            (error.kind.to_string(), "the attempt failed; see `flow timeline`")
        }
        _ => ("Lost".into(), "the attempt was lost with the process that ran it"),
    };
    ActivityExecutionResult::fail(failure(&kind, message, Some(pack(&report))))
}
