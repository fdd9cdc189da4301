//! A worker that takes its work from Temporal.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use clap::Args;
use flowstate_api::pb;
use flowstate_backend::Tenant;
use flowstate_tasks::secrets::check_tenant;
use flowstate_tasks::{Live, Tasks};
use flowstate_temporal::{Connection, Target, Version, Worker, WorkerOptions, task_queue};

use super::{HEADING, Shared};
use crate::failure::{Failure, Outcome};
use crate::flags::{MetricsFlag, text_or};
use crate::runtime;
use crate::terminal::{self, Background, SUCCESS, Safe};

#[derive(Args)]
#[group(skip)]
pub(crate) struct WorkerFlags {
    #[command(flatten)]
    shared: Shared,

    /// The task queue to take work from [env: TEMPORAL_TASK_QUEUE] [default: flowstate-engine, or the tenant's own]
    #[arg(long, value_name = "NAME", help_heading = HEADING)]
    task_queue: Option<String>,

    /// Execute only this tenant's runs, and fail any other's; '' is the default tenant
    #[arg(long, value_name = "TENANT", help_heading = HEADING)]
    tenant: Option<String>,

    /// The Temporal worker deployment that this worker belongs to [env: FLOWSTATE_DEPLOYMENT_NAME]
    #[arg(long, value_name = "NAME", help_heading = HEADING)]
    deployment_name: Option<String>,

    /// Which version of the deployment it is. A segment stays on the version that began it [env: FLOWSTATE_BUILD_ID]
    #[arg(long, value_name = "ID", help_heading = HEADING)]
    build_id: Option<String>,

    /// Work without a version, so that any worker may go on with any segment
    #[arg(long, help_heading = HEADING)]
    allow_unversioned_interpreter: bool,
}

/// What a worker is to take from Temporal.
pub(crate) struct Assignment {
    target: Target,
    task_queue: String,
    tenant: Option<Tenant>,
    version: Option<Version>,
}

impl WorkerFlags {
    /// Nothing, if the worker is to use the embedded store.
    pub(crate) fn choose(&self, db: Option<&PathBuf>) -> Outcome<Option<Assignment>> {
        let own = [
            ("--task-queue", self.task_queue.is_some()),
            ("--tenant", self.tenant.is_some()),
            ("--deployment-name", self.deployment_name.is_some()),
            ("--build-id", self.build_id.is_some()),
            ("--allow-unversioned-interpreter", self.allow_unversioned_interpreter),
        ];
        let given = own.into_iter().find_map(|(flag, is_given)| is_given.then_some(flag));
        let Some(target) = self.shared.target(db, given)? else { return Ok(None) };
        if let Some(Err(fault)) = self.tenant.as_deref().filter(|tenant| !tenant.is_empty()).map(check_tenant) {
            return Err(Failure::new(format!("--tenant: {fault}")));
        }
        let tenant = self.tenant.clone().map(Tenant);
        Ok(Some(Assignment { target, task_queue: self.queue(tenant.as_ref())?, tenant, version: self.version()? }))
    }

    fn queue(&self, tenant: Option<&Tenant>) -> Outcome<String> {
        match (text_or(self.task_queue.as_ref(), "TEMPORAL_TASK_QUEUE")?, self.shared.prefix()?, tenant) {
            (Some(_), ..) if self.shared.task_queue_prefix.is_some() => Err(Failure::new(
                "--task-queue-prefix has no effect when --task-queue or TEMPORAL_TASK_QUEUE names the queue; give one",
            )),
            (Some(named), ..) => Ok(named),
            (None, None, Some(_)) => Err(Failure::new(
                "on the shared queue, --tenant would fail every other tenant's runs; give the server's --task-queue-prefix",
            )),
            (None, Some(_), None) => Err(Failure::new(
                "with a task queue prefix each tenant has its own queue; say whose to take with --tenant ('' for the default)",
            )),
            (None, prefix, tenant) => Ok(task_queue(prefix.as_deref(), &tenant.cloned().unwrap_or_default())),
        }
    }

    fn version(&self) -> Outcome<Option<Version>> {
        let deployment = text_or(self.deployment_name.as_ref(), "FLOWSTATE_DEPLOYMENT_NAME")?;
        match (deployment, text_or(self.build_id.as_ref(), "FLOWSTATE_BUILD_ID")?) {
            (Some(deployment), Some(build_id)) => Ok(Some(Version { deployment, build_id })),
            (Some(_), None) if self.allow_unversioned_interpreter && self.deployment_name.is_some() => {
                Err(Failure::new("--deployment-name has no effect without a version; also pass --build-id"))
            }
            (_, None) if self.allow_unversioned_interpreter => Ok(None),
            _ => Err(Failure::new(
                "a worker on Temporal needs a version, so that an upgrade leaves open runs alone: give both \
                 --deployment-name and --build-id, or --allow-unversioned-interpreter to go without",
            )),
        }
    }
}

impl Assignment {
    /// Works until interrupted.
    pub(crate) fn work(
        self,
        tasks: Live<Tasks>,
        grace: Duration,
        metrics: &MetricsFlag,
        log_line: fn(&str, &pb::LogRecord) -> String,
    ) -> Outcome {
        let Self { target, task_queue, tenant, version } = self;
        runtime::block_on(async {
            let stderr = Background::start().map_err(Failure::no_thread)?;
            let logs = stderr.clone();
            let on_log = Arc::new(move |id: &str, record| logs.tell(log_line(id, &record)));
            metrics.bind().await?.serve(None);
            let connection = Connection::open(target).await?;
            let place = format!("{connection}, task queue {task_queue}");
            let worker =
                Worker::new(&connection, WorkerOptions { task_queue, tenant, version, tasks, grace, on_log }).await;
            let worker = worker.map_err(Failure::new)?;
            let stop = runtime::leave_on_interrupt()?;
            terminal::tell(format_args!("{SUCCESS}ready{SUCCESS:#} to execute runs from {}", Safe(&place)));
            let outcome = worker.run(stop).await.map_err(Failure::new);
            stderr.flush();
            outcome
        })
    }
}
