//! Making an attempt. Each is one activity, and is made at most once however often Temporal delivers that.

use std::sync::Arc;
use std::time::{Duration, Instant};

use flowstate_api::buffa::Message as _;
use flowstate_api::{Code, Status};
use flowstate_backend::{Attempt, Ended, NO_ROOM, RUN_METRICS, Requester, Tenant, handed_back, lost};
use flowstate_engine::{ErrorKind, Event, SideEffect, TaskError, TaskRequest};
use flowstate_tasks::Tasks;
use flowstate_tasks::state::Keys;
use futures_util::FutureExt;
use prost::Message as _;

use super::WorkerOptions;
use super::activities::{Stop, Unanswered};
use crate::backend::StateKeys;
use crate::payloads::{Call, Limit, Report, Unreadable, failure, pack, unpack};
use crate::protos::activity_result::ActivityExecutionResult;
use crate::protos::activity_task::Start;
use crate::{Cluster, time};

/// An activity that finds no room is handed back for this long. If it waited here, it would count as lost with its worker.
const NO_ROOM_PAUSE: Duration = Duration::from_secs(2);
const OBJECTS_PAUSE: Duration = Duration::from_secs(2);
/// Nothing reads the result of an `undo`. A larger one is dropped, so that compensation never fills a history.
const MAX_UNDO_RESULT_BYTES: u64 = 16 << 10;

/// `id` names the activity.
pub(super) async fn attempt(
    options: &WorkerOptions,
    cluster: &Cluster,
    start: &Start,
    id: &[u8],
    stop: Stop,
) -> Result<ActivityExecutionResult, Unanswered> {
    let mut input = start.input.first().cloned().unwrap_or_default();
    while let Err(status) = cluster.objects().fetch(&mut input).await {
        pause_after(status, &stop).await?;
    }
    let call: Call = unpack(Some(&input))?;
    let limit = Limit { has_objects: call.has_objects && cluster.objects().is_set() };
    let request = TaskRequest::decode(&call.request).map_err(Unreadable::from)?;
    let tenant = Tenant::of(&call.identity());
    let is_redelivered = start.attempt > 1;
    if let Some((scheduled, started)) =
        time::read(start.current_attempt_scheduled_time).zip(time::read(start.started_time))
    {
        RUN_METRICS.note_queue_wait(started.since(scheduled));
    }
    let job = Job { tasks: options.tasks.get(), call: &call, request: &request, stop: stop.clone() };
    let unmade = |event| Ended { event, logs: Vec::new() };
    let is_own = options.tenant.as_ref().is_none_or(|own| *own == tenant);
    let place = job.tasks.place_for(&tenant.0, &request).now_or_never().flatten();
    let ended = if is_own && *request.task == *"state" {
        job.use_state(cluster, id, is_redelivered).await?
    } else if is_redelivered {
        job.make(true, None).await
    } else if !is_own {
        unmade(failed(&request, TaskError::new(ErrorKind::PolicyDenied, "it reached another tenant's worker")))
    } else if place.is_none() {
        unmade(handed_back(&request, NO_ROOM, NO_ROOM_PAUSE))
    } else {
        job.make(false, None).await
    };
    drop(place);
    let (report, fault) = report(ended, limit);
    let room = call.room.map_or(usize::MAX, |room| room as usize);
    let mut payload = pack(&report);
    if limit.has_objects {
        while let Err(status) = cluster.objects().put(&mut payload, room).await {
            pause_after(status, &stop).await?;
        }
    } else if payload.data.len() > room {
        payload = pack(&Report { parked: Some(cluster.park(id, payload).await?), ..Report::default() });
    }
    // An attempt that did not succeed is a failed activity, so that Temporal's own tools show it as one.
    Ok(match fault {
        None => ActivityExecutionResult::ok(payload),
        Some((kind, message)) => ActivityExecutionResult::fail(failure(&kind, message, Some(payload))),
    })
}

/// Waits before the object store is tried again. Giving up would lose the attempt, so only a stop does that.
async fn pause_after(status: Status, stop: &Stop) -> Result<(), Status> {
    let is_passing = status.code == Code::Unavailable;
    if is_passing && stop.any.run_until_cancelled(tokio::time::sleep(OBJECTS_PAUSE)).await.is_some() {
        Ok(())
    } else {
        Err(status)
    }
}

struct Job<'a> {
    tasks: Tasks,
    call: &'a Call,
    request: &'a TaskRequest,
    stop: Stop,
}

impl Job<'_> {
    async fn make(&self, is_lost: bool, state: Option<Arc<dyn Keys>>) -> Ended {
        let Self { tasks, call, request, stop } = self;
        let requester =
            Requester { identity: call.identity(), workflow: call.workflow.clone(), run_id: call.run_id.clone() };
        let attempt = Attempt {
            tasks: tasks.clone(),
            request: (*request).clone(),
            requester,
            is_lost,
            denied: Vec::new(),
            state,
        };
        let mut ended = attempt.make(&stop.any, time::now, Instant::now).await;
        if stop.leaving.is_cancelled()
            && matches!(&ended.event, Event::TaskFinished { result: Err(error), .. } if !error.is_deferred)
        {
            ended.event = lost(tasks, request);
        }
        ended
    }

    /// A `state` step is never lost. Its key remembers the activities that wrote it, so a second delivery gives the
    /// result of the first.
    async fn use_state(&self, cluster: &Cluster, id: &[u8], is_redelivered: bool) -> Result<Ended, Unanswered> {
        loop {
            let keys =
                Arc::new(StateKeys::new(cluster.clone(), Tenant::of(&self.call.identity()), &self.call.workflow, id));
            let ended = self.make(false, Some(keys.clone())).await;
            if !matches!(ended.event, Event::TaskFinished { result: Ok(_), .. }) {
                if is_redelivered && keys.was_interrupted() {
                    return Err(Status::new(Code::Unavailable, "an earlier delivery may have written the key").into());
                }
                return Ok(ended);
            }
            match keys.commit().await {
                Ok(true) => return Ok(ended),
                Ok(false) => {}
                Err(status) if status.code == Code::ResourceExhausted => {
                    let error = TaskError::new(ErrorKind::LimitExceeded, status.message);
                    return Ok(Ended {
                        event: failed(self.request, error.with_side_effect(SideEffect::NotApplied)),
                        ..ended
                    });
                }
                Err(status) => return Err(status.into()),
            }
        }
    }
}

fn failed(request: &TaskRequest, error: TaskError) -> Event {
    Event::TaskFinished {
        address: request.address.clone(),
        attempt: request.attempt,
        took: Duration::ZERO,
        result: Err(error),
    }
}

/// The report, and unless the attempt succeeded, the kind of failure and the message for Temporal to show.
fn report(Ended { mut event, logs }: Ended, limit: Limit) -> (Report, Option<(String, &'static str)>) {
    if let Event::TaskFinished { address, result: result @ Ok(_), .. } = &mut event
        && address.is_undo()
        && result.as_ref().is_ok_and(|outputs| outputs.measure().bytes > MAX_UNDO_RESULT_BYTES)
    {
        *result = Ok(Default::default());
    }
    let logs = logs.iter().map(|record| record.encode_to_vec()).collect();
    let mut report = Report { event: event.encode(), at: Some(time::write(time::now())), logs, parked: None };
    if report.encoded_len() > limit.bytes() {
        report.logs.clear();
    }
    let size = report.encoded_len();
    let fault = match event {
        Event::TaskFinished { address, attempt, took, .. } if size > limit.bytes() => {
            let cause = format!("its result is {size} bytes, over {limit}; keep less of it");
            let result = Err(TaskError::new(ErrorKind::LimitExceeded, cause).with_side_effect(SideEffect::Applied));
            return self::report(
                Ended { event: Event::TaskFinished { address, attempt, took, result }, logs: Vec::new() },
                limit,
            );
        }
        Event::TaskFinished { result: Ok(_), .. } => None,
        // The cause could quote a sensitive input, which only the run can redact.
        Event::TaskFinished { result: Err(error), .. } => {
            Some((error.kind.to_string(), "the attempt failed; see `flow timeline`"))
        }
        _ => Some(("Lost".into(), "the attempt was lost with the process that ran it")),
    };
    (report, fault)
}
