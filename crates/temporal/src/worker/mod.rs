//! A worker: it takes workflow tasks and activities from one queue.
//!
//! It stands on the core of Temporal's SDK, as the SDKs of other languages do. The engine already is a deterministic
//! state machine, so it takes the core's activations as they come and needs no futures around it.

mod activities;
mod attempt;
mod commands;
mod progress;
mod replay;
mod slots;
mod workflows;

use std::sync::Arc;
use std::time::Duration;

use crate::Error;
use flowstate_api::pb;
use flowstate_backend::Tenant;
use flowstate_tasks::{Live, Tasks, innermost};
use temporalio_common::worker::{
    VersioningBehavior, WorkerDeploymentOptions, WorkerDeploymentVersion, WorkerTaskTypes,
};
use temporalio_sdk_core::{CoreRuntime, PollError, RuntimeOptions, WorkerConfig, WorkerVersioningStrategy};
use tokio_util::sync::CancellationToken;

pub use self::replay::{Replayed, replay};
use self::workflows::Workflows;
use crate::{Cluster, Connection, Layout};

const MAX_CACHED_RUNS: usize = 512;
/// An activity that Temporal gives to a poll just as that poll is cancelled is lost, though it never began. That holds
/// even if Temporal itself cancels the poll. So a worker that stops first opens no more polls, and gives a busy queue this
/// long to use up the open ones.
const DRAINING: Duration = Duration::from_secs(2);
/// How long a run waits for the worker that has it in memory, before any other may take it.
const STICKY_TIMEOUT: Duration = Duration::from_secs(3);

type Core = temporalio_sdk_core::Worker;
type OnLog = Arc<dyn Fn(&str, pb::LogRecord) + Send + Sync>;

/// What a worker executes, and with what.
#[derive(Clone)]
pub struct WorkerOptions {
    /// The queue that it takes work from.
    pub task_queue: String,
    /// The only tenant whose runs it executes. It fails any other's.
    pub tenant: Option<Tenant>,
    /// Pins each segment that it begins to this version.
    pub version: Option<Version>,
    /// What it lets a run reach.
    pub tasks: Live<Tasks>,
    /// How long the tasks in flight get to finish when it is stopped.
    pub grace: Duration,
    /// Hears each redacted log record, and each gate and end of a run, with the run's workflow id.
    pub on_log: OnLog,
}

/// A version of a Temporal worker deployment.
#[derive(Clone, Debug)]
pub struct Version {
    /// The deployment's name.
    pub deployment: String,
    /// Which build of it this is.
    pub build_id: String,
}

/// A worker that Temporal has accepted, and that has yet to take work.
pub struct Worker {
    core: Arc<Core>,
    options: Arc<WorkerOptions>,
    /// For errands and `state`.
    cluster: Cluster,
    closing: CancellationToken,
    _runtime: CoreRuntime,
}

impl Worker {
    /// Checks that the namespace can be used.
    pub async fn new(connection: &Connection, options: WorkerOptions) -> Result<Self, Error> {
        let refused = |cause: String| Error::Worker(format!("cannot work for {connection}: {cause}"));
        let runtime = RuntimeOptions::builder().heartbeat_interval(None).build().map_err(refused)?;
        let runtime = CoreRuntime::new_assume_tokio(runtime).map_err(|error| refused(error.to_string()))?;
        let closing = CancellationToken::new();
        let config = WorkerConfig::builder()
            .namespace(connection.namespace.clone())
            .task_queue(options.task_queue.clone())
            .task_types(WorkerTaskTypes { enable_remote_activities: true, ..WorkerTaskTypes::workflow_only() })
            .max_cached_workflows(MAX_CACHED_RUNS)
            .tuner(Arc::new(slots::tuner(closing.clone())))
            .sticky_queue_schedule_to_start_timeout(STICKY_TIMEOUT)
            .max_heartbeat_throttle_interval(activities::FIRST_HEARTBEAT)
            .graceful_shutdown_period(options.grace)
            .versioning_strategy(versioning(options.version.clone()))
            .build()
            .map_err(refused)?;
        let core = temporalio_sdk_core::init_worker(&runtime, config, connection.grpc.clone())
            .map_err(|error| refused(error.to_string()))?;
        core.validate()
            .await
            .map_err(|error| Error::Namespace(format!("cannot work for {connection}: {}", innermost(&error))))?;
        let cluster = Cluster::new(connection.clone(), Layout::default(), options.tasks.clone());
        Ok(Self { core: core.into(), cluster, closing, options: options.into(), _runtime: runtime })
    }

    /// Works until `stop`, and then until the tasks in flight have finished or their grace is over.
    pub async fn run(self, stop: CancellationToken) -> Result<(), Error> {
        let WorkerOptions { task_queue, tenant, on_log, .. } = WorkerOptions::clone(&self.options);
        let workflows = Arc::new(Workflows::new(task_queue, tenant, on_log, self.cluster.objects().clone()));
        let polling = async {
            tokio::try_join!(workflows.serve(&self.core), activities::serve(&self.core, &self.options, &self.cluster))
        };
        tokio::pin!(polling);
        let stopping = async {
            stop.cancelled().await;
            self.closing.cancel();
            tokio::time::sleep(DRAINING).await;
            self.core.initiate_shutdown();
        };
        let outcome = tokio::select! {
        outcome = &mut polling => outcome,
        () = stopping => polling.await,
        };
        outcome.map_err(|error| {
            Error::Worker(format!("Temporal refuses to give this worker work: {}", innermost(&error)))
        })?;
        self.core.shutdown().await;
        Ok(())
    }
}

fn versioning(version: Option<Version>) -> WorkerVersioningStrategy {
    let Some(Version { deployment, build_id }) = version else {
        return WorkerVersioningStrategy::None { build_id: env!("CARGO_PKG_VERSION").into() };
    };
    let version = WorkerDeploymentVersion::builder().deployment_name(deployment).build_id(build_id).build();
    let options = WorkerDeploymentOptions::new(version).use_worker_versioning(true);
    WorkerVersioningStrategy::WorkerDeploymentBased(
        options.default_versioning_behavior(VersioningBehavior::Pinned).build(),
    )
}

/// What a poll gave, or nothing once the worker has stopped.
fn until_shutdown<T>(polled: Result<T, PollError>) -> Result<Option<T>, PollError> {
    match polled {
        Err(PollError::ShutDown) => Ok(None),
        other => other.map(Some),
    }
}
