//! `flow worker`.

use clap::Args;
use flowstate_api::pb;
use flowstate_runtime::{ExecutorMode, Role};

use crate::deployment::{Embedded, Purpose};
use crate::failure::Outcome;
use crate::flags::{Given, Grace, LogFlags, MetricsFlag, Policy, StoreFlags, refuse_ignored};
use crate::profile::Profile;
use crate::runtime;
use crate::temporal::WorkerFlags;
use crate::terminal::{self, FAINT, SUCCESS, Safe};

/// Execute durable runs and fire schedules, until stopped
///
/// It executes the runs of its profile. With no --profile, it also executes those that a `flow server` accepted. The
/// runs of `flow mcp` need `flow worker --profile agent`, or the service: `flow up`. SIGINT or SIGTERM starts nothing new and lets the tasks in
/// flight finish; a second one exits at once.
#[derive(Args)]
pub(crate) struct Worker {
    #[command(flatten)]
    grace: Grace,

    #[command(flatten)]
    policy: Policy,

    #[command(flatten)]
    store: Given<StoreFlags>,

    #[command(flatten)]
    metrics: MetricsFlag,
    #[command(flatten)]
    temporal: WorkerFlags,
}

impl Worker {
    pub(crate) fn run(self) -> Outcome {
        LogFlags::TEXT.with(false, || self.work())
    }

    fn work(&self) -> Outcome {
        let identity = self.store.typed().filter(|flag| flag.starts_with("--as-"));
        refuse_ignored(
            identity,
            "on a worker, which executes every tenant's runs as whoever started them; leave it out",
        )?;
        terminal::never_wait_for_stderr();
        if let Some(assignment) = self.temporal.choose(self.store.db.flag())? {
            return assignment.work(
                self.profile(Role::Server)?.tasks(),
                self.grace.worker_stop_timeout,
                &self.metrics,
                log_line,
            );
        }
        let purpose = Purpose::with(self.profile(Role::Worker)?, ExecutorMode::All);
        // Before the store is opened, which starts executing runs.
        let metrics = runtime::block_on(self.metrics.bind())?;
        Embedded::with(
            &self.store,
            purpose.on_log(|id, record| Some(log_line(id, &record))).with_grace(self.grace.worker_stop_timeout),
            async |embedded| {
                let stop = runtime::leave_on_interrupt()?;
                embedded.store.ready().await?;
                metrics.serve(Some(embedded.store.clone()));
                terminal::tell(format_args!("{SUCCESS}ready{SUCCESS:#} to execute runs and fire schedules"));
                stop.cancelled().await;
                Ok(())
            },
        )
    }

    fn profile(&self, role: Role) -> Outcome<Profile> {
        let profile = self.policy.start(role)?;
        profile.insist_on_secret_rules().map(|()| profile)
    }
}

fn log_line(workflow_id: &str, record: &pb::LogRecord) -> String {
    let line = terminal::log_line(&record.level, &record.message, &record.fields);
    format!("{FAINT}{} {}{FAINT:#} {line}", terminal::moment(record.time.as_option()), Safe(workflow_id))
}
