//! What a process tells its store, and what it hears back.

use std::path::PathBuf;
use std::sync::Arc;

use flowstate_api::pb;
use flowstate_backend::{RunRef, ScheduleRef, Tenant};
use flowstate_tasks::{Live, Tasks};

/// The profile of all that a server accepts.
pub const SERVER_PROFILE: &str = "server";

/// How one process uses a store.
#[derive(Clone)]
pub struct Config {
    /// The file. It is created by the first write.
    pub path: PathBuf,
    /// The profile that this process accepts work under.
    pub profile: Profile,
    /// The other profiles whose work it may execute.
    pub also_executes: Vec<Profile>,
    /// The command that executes what this process accepts, for notices to quote.
    pub worker_command: String,
    /// Which of its profiles' runs it executes.
    pub mode: ExecutorMode,
    /// Hears what happens in the background. It is called on the writer's thread, so it must not block.
    pub report: Arc<dyn Fn(Report) + Send + Sync>,
}

/// A named set of permissions. A run records the name, and only a process that has a profile of that name executes it.
#[derive(Clone)]
pub struct Profile {
    /// What runs record.
    pub name: String,
    /// The tasks that enforce the permissions. Each attempt uses them as they are then.
    pub tasks: Live<Tasks>,
}

impl Config {
    /// A process that executes all the work of one profile, whose tasks never change, and that reports nothing.
    pub fn new(path: impl Into<PathBuf>, profile: &str, tasks: Tasks) -> Self {
        Self {
            path: path.into(),
            profile: Profile { name: profile.into(), tasks: tasks.into() },
            also_executes: Vec::new(),
            worker_command: String::new(),
            mode: ExecutorMode::All,
            report: Arc::new(drop),
        }
    }

    /// The profiles whose work this process may execute.
    pub(crate) fn profiles(&self) -> impl Iterator<Item = &Profile> {
        std::iter::once(&self.profile).chain(&self.also_executes)
    }

    pub(crate) fn profile_named(&self, name: &str) -> Option<&Profile> {
        self.profiles().find(|profile| profile.name == name)
    }
}

/// Which of the runs of its profiles a process executes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ExecutorMode {
    /// All of them, and the schedules.
    All,
    /// Only the run that it last started or [followed](crate::Store::follow), so that exiting interrupts no other run.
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

/// What to move to this process's profile.
#[derive(Clone, Debug)]
pub enum Adoption {
    /// Every open run and every schedule of a tenant, except a server's.
    All(Tenant),
    /// One open run.
    Run(RunRef),
    /// One schedule.
    Schedule(ScheduleRef),
}

/// How much an adoption moved. What already had this profile is not counted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Adopted {
    /// Open runs.
    pub runs: usize,
    /// Schedules.
    pub schedules: usize,
}
