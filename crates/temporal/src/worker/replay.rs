//! Checking a recorded history against this release, with no Temporal at hand.

use std::sync::Arc;

use flowstate_engine::Run;
use prost::Message;
use temporalio_common::worker::WorkerTaskTypes;
use temporalio_sdk_core::replay::{HistoryForReplay, ReplayWorkerInput};
use temporalio_sdk_core::{WorkerConfig, WorkerVersioningStrategy, init_replay_worker};

use super::until_shutdown;
use super::workflows::Workflows;
use crate::Error;
use crate::backend::Reading;
use crate::protos::history::History;
use crate::protos::workflow_activation::remove_from_cache::EvictionReason;
use crate::protos::workflow_activation::workflow_activation_job::Variant as Job;

/// What this release makes of a segment's history.
pub struct Replayed {
    /// The run, as computed from the history's inputs.
    pub computed: Run,
    /// The run as the history itself recorded it at its end, if it did.
    pub recorded: Option<Run>,
}

/// Replays a binary `History` message, both as a worker would and as a server would.
pub async fn replay(history: &[u8]) -> Result<Replayed, Error> {
    let history = History::decode(history).map_err(failed)?;
    let mut reading = Reading::default();
    reading.take(history.events.clone());
    let computed = reading.segment().map_err(failed)?.run().clone();
    as_worker(HistoryForReplay::new(history, computed.origin().workflow_id.clone())).await?;
    Ok(Replayed { computed, recorded: reading.recorded })
}

async fn as_worker(history: HistoryForReplay) -> Result<(), Error> {
    let config = WorkerConfig::builder()
        .namespace("replay")
        .task_queue("replay")
        .task_types(WorkerTaskTypes::workflow_only())
        .versioning_strategy(WorkerVersioningStrategy::default())
        .build()
        .map_err(failed)?;
    let input = ReplayWorkerInput::new(config, futures_util::stream::iter([history]));
    let core = init_replay_worker(input).map_err(failed)?;
    let workflows = Workflows::new("replay".into(), None, Arc::new(|_, _| ()), Default::default());
    let mut fault = None;
    while let Some(activation) = until_shutdown(core.poll_workflow_activation().await).map_err(failed)? {
        for job in &activation.jobs {
            if let Some(Job::RemoveFromCache(eviction)) = &job.variant
                && matches!(
                    eviction.reason(),
                    EvictionReason::Nondeterminism | EvictionReason::Fatal | EvictionReason::LangFail
                )
            {
                fault.get_or_insert(eviction.message.clone());
            }
        }
        core.complete_workflow_activation(workflows.answer(activation).0).await.map_err(failed)?;
    }
    core.shutdown().await;
    fault.map_or(Ok(()), |fault| Err(failed(fault)))
}

fn failed(cause: impl ToString) -> Error {
    Error::Worker(cause.to_string())
}
