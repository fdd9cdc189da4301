//! Taking activities, keeping each alive, and passing on its cancel.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use flowstate_api::Status;
use sha2::{Digest, Sha256};
use temporalio_sdk_core::PollError;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use super::attempt::attempt;
use super::{Core, WorkerOptions, until_shutdown};
use crate::Cluster;
use crate::errands::{ASK, FETCH, TELL};
use crate::payloads::{Unreadable, failure, pack, unpack};
use crate::protos::activity_result::ActivityExecutionResult;
use crate::protos::activity_task::{ActivityCancelReason, Start, activity_task};
use crate::protos::failure::Failure;
use crate::protos::{ActivityHeartbeat, ActivityTaskCompletion};

/// A heartbeat says that an activity is alive, and is how it hears that it is to stop. Temporal Cloud bills each. So a
/// short activity sends none, and a long one ever fewer: at 3, 6 and 12 seconds, and then every 10.
pub(super) const FIRST_HEARTBEAT: Duration = Duration::from_secs(3);
const LONGEST_HEARTBEAT_PAUSE: Duration = Duration::from_secs(10);

/// Why an activity has no result.
pub(super) enum Unanswered {
    /// It never will.
    Refused(Unreadable),
    /// Temporal is to deliver it again.
    Interrupted(Status),
}

impl From<Unreadable> for Unanswered {
    fn from(cause: Unreadable) -> Self {
        Self::Refused(cause)
    }
}

impl From<Status> for Unanswered {
    fn from(status: Status) -> Self {
        Self::Interrupted(status)
    }
}

/// The ways in which an attempt is told to stop.
#[derive(Clone, Default)]
pub(super) struct Stop {
    pub(super) any: CancellationToken,
    /// Cancelled first if the attempt stops because the worker is shutting down, and not because the run is stopping.
    pub(super) leaving: CancellationToken,
}

pub(super) async fn serve(core: &Arc<Core>, options: &Arc<WorkerOptions>, cluster: &Cluster) -> Result<(), PollError> {
    let mut attempts = JoinSet::new();
    let mut stops = HashMap::<Vec<u8>, Stop>::new();
    while let Some(task) = until_shutdown(core.poll_activity_task().await)? {
        while let Some(done) = attempts.try_join_next() {
            done.ok().and_then(|token: Vec<u8>| stops.remove(&token));
        }
        match task.variant {
            Some(activity_task::Variant::Start(start)) => {
                let stop = stops.entry(task.task_token.clone()).or_default().clone();
                attempts.spawn(execute(core.clone(), options.clone(), cluster.clone(), task.task_token, start, stop));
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
    cluster: Cluster,
    task_token: Vec<u8>,
    start: Start,
    stop: Stop,
) -> Vec<u8> {
    let heartbeats = async {
        let began = tokio::time::Instant::now();
        loop {
            tokio::time::sleep(began.elapsed().clamp(FIRST_HEARTBEAT, LONGEST_HEARTBEAT_PAUSE)).await;
            core.record_activity_heartbeat(ActivityHeartbeat { task_token: task_token.clone(), details: Vec::new() });
        }
    };
    let result = tokio::select! {
        result = answer(&options, &cluster, start, stop) => result,
        never = heartbeats => never,
    };
    let result = result.unwrap_or_else(|cause| {
        ActivityExecutionResult::fail(match cause {
            Unanswered::Refused(cause) => failure("Refused", &format!("the task cannot be executed: {cause}"), None),
            Unanswered::Interrupted(status) => Failure { message: status.message, ..Default::default() },
        })
    });
    let completion = ActivityTaskCompletion { task_token: task_token.clone(), result: Some(result) };
    if let Err(error) = core.complete_activity_task(completion).await {
        tracing::error!(%error, "an attempt could not be reported");
    }
    task_token
}

async fn answer(
    options: &WorkerOptions,
    cluster: &Cluster,
    start: Start,
    stop: Stop,
) -> Result<ActivityExecutionResult, Unanswered> {
    let input = start.input.first();
    let segment_id = start.workflow_execution.as_ref().map_or("", |execution| &execution.run_id);
    // The same for each delivery of the activity.
    let id = &Sha256::digest(format!("{segment_id} {}", start.activity_id))[..16];
    let result = match start.activity_type.as_str() {
        ASK => pack(&cluster.answer_ask(&unpack(input)?, id).await?),
        TELL => cluster.take_news(&unpack(input)?, id).await.map(|()| Default::default())?,
        FETCH => cluster.unpark(&unpack(input)?).await?.ok_or_else(|| Unreadable::damaged("its result has expired"))?,
        _ => return attempt(options, cluster, &start, id, stop).await,
    };
    Ok(ActivityExecutionResult::ok(result))
}
