//! What a process tells its store, and what it hears back.

use std::path::PathBuf;
use std::sync::Arc;

use flowstate_api::pb;
use flowstate_service::{RunRef, ScheduleRef, Tenant};
use flowstate_tasks::Tasks;

/// How one process uses a store.
#[derive(Clone)]
pub struct Config {
    /// The file. It is created by the first write.
    pub path: PathBuf,
    /// What this process lets a run reach.
    pub tasks: Tasks,
    /// Identifies those rights.
    pub settings: Settings,
    /// Which runs it executes.
    pub duty: Duty,
    /// Hears what happens in the background. It is called on the writer's thread, so it must not block.
    pub report: Arc<dyn Fn(Report) + Send + Sync>,
}

/// The rights of a process. What it accepts is executed only by a process with the same digest.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Settings {
    /// Differs whenever the policies, secret providers or tasks do.
    pub digest: String,
    /// The command that starts a worker with these settings, for notices to quote.
    pub worker_command: String,
}

/// Stands in for the digest in what a server accepted. No digest is spelled like it.
pub(crate) const DEPLOYMENT: &str = "deployment";

impl Settings {
    /// Those of a server. What it accepts belongs to the deployment: any server or [worker](Duty::Worker) on the store
    /// executes it, under the rights that it has then.
    pub fn deployment() -> Self {
        Self { digest: DEPLOYMENT.into(), worker_command: "flow worker".into() }
    }
}

impl Config {
    /// The digests of the work that this process may execute.
    pub(crate) fn digests(&self) -> impl Iterator<Item = &str> {
        std::iter::once(self.settings.digest.as_str()).chain((self.duty == Duty::Worker).then_some(DEPLOYMENT))
    }

    /// Whether this process executes all the work that has `digest`.
    pub(crate) fn takes_all(&self, digest: &str) -> bool {
        matches!(self.duty, Duty::All | Duty::Worker) && self.digests().any(|own| own == digest)
    }
}

/// Which of the runs with its settings a process executes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Duty {
    /// All of them, and the schedules.
    All,
    /// As `All`, and also what belongs to the [deployment](Settings::deployment).
    Worker,
    /// The one that it last started or [followed](crate::Store::follow), so that leaving interrupts no other.
    One,
    /// None. It reads, signals, cancels and accepts work for others.
    None,
}

/// Something that happened in the background.
#[derive(Clone, Debug)]
pub enum Report {
    /// A `log` step of a run that this process executes was committed.
    Log {
        /// The run.
        workflow_id: String,
        /// What it wrote, redacted.
        record: pb::LogRecord,
        /// The same as it was written, if the run has sensitive values.
        revealed: Option<Box<pb::LogRecord>>,
    },
    /// The store cannot be used for now, or a run has stalled.
    Trouble(String),
}

/// What to move to this process's settings.
#[derive(Clone, Debug)]
pub enum Adoption {
    /// Every open run and every schedule of a tenant, but for the deployment's.
    All(Tenant),
    /// One open run.
    Run(RunRef),
    /// One schedule.
    Schedule(ScheduleRef),
}

/// How much an adoption moved. What already had these settings is not counted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Adopted {
    /// Open runs.
    pub runs: usize,
    /// Schedules.
    pub schedules: usize,
}
