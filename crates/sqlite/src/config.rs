//! What a process tells its store, and what it hears back.

use std::path::PathBuf;
use std::sync::Arc;

use flowstate_api::{Code, Status, pb};
use flowstate_backend::{Milestone, RunRef, Saver, ScheduleRef, Tenant};
use flowstate_tasks::{Live, Tasks, Unavailable};
use futures_util::future::BoxFuture;

/// The profile of all that a server accepts.
pub const SERVER_PROFILE: &str = "server";

/// Starts the stored name of an embedder's profile.
pub const PROGRAM_PREFIX: &str = "program-";

/// Whether `profile` is one that the configuration file can hold, and that the service executes.
pub fn is_named_profile(profile: &str) -> bool {
    profile.starts_with(|first: char| first.is_ascii_lowercase())
        && profile.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'_'))
        && !profile.starts_with(PROGRAM_PREFIX)
        && profile != SERVER_PROFILE
}

/// Gives the tasks for some rights, and loads their profiles if need be.
pub type LoadRights = Arc<dyn Fn(Rights) -> BoxFuture<'static, Result<Tasks, Unavailable>> + Send + Sync>;

/// What a run may do.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rights {
    /// Its profile.
    pub profile: String,
    /// The profile of the saved workflow that it was started from, if that must allow it too.
    pub limited_by: Option<String>,
}

/// On whose behalf a process uses a store.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Actor {
    /// A person at a terminal, who may offer workflows, and change those of any profile.
    Person,
    /// A person at the console, who works with what others saved and started, and leaves it the rights that it has.
    Console,
    /// An agent's host, which may quit at any moment. So it leaves the named profiles to the service, while that is up.
    Agent,
    /// The service, which executes every named profile.
    Service,
    /// Any other.
    Other,
}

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
    /// The command that starts the service on this store, for notices to quote.
    pub service_command: String,
    /// On whose behalf it acts.
    pub actor: Actor,
    /// For the rights that are more than one of its own profiles.
    pub load_rights: LoadRights,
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
            service_command: "flow up".into(),
            actor: Actor::Other,
            load_rights: Arc::new(|_| Box::pin(async { Err("this process has no configuration file".into()) })),
            mode: ExecutorMode::All,
            report: Arc::new(drop),
        }
    }

    /// The profiles whose work this process may execute.
    pub(crate) fn profiles(&self) -> impl Iterator<Item = &Profile> {
        std::iter::once(&self.profile).chain(&self.also_executes)
    }

    /// Whether it would execute the work of `profile`, if nothing else did.
    pub(crate) fn may_load(&self, profile: &str) -> bool {
        if self.actor == Actor::Service { is_named_profile(profile) } else { self.profile_named(profile).is_some() }
    }

    /// The tasks for `rights`, as they are now.
    pub(crate) async fn tasks_for(&self, rights: &Rights) -> Result<Tasks, Unavailable> {
        match self.profile_named(&rights.profile).filter(|_| rights.limited_by.is_none()) {
            Some(profile) => Ok(profile.tasks.get()),
            None => (self.load_rights)(rights.clone()).await,
        }
    }

    /// The rights of what this process accepts. Nobody borrows a saver's, unless they were offered.
    pub(crate) fn rights_for(&self, saver: Option<&Saver>) -> Result<Rights, Status> {
        let own = self.profile.name.clone();
        match saver.filter(|saver| saver.profile != own) {
            None => Ok(Rights { profile: own, limited_by: None }),
            Some(Saver { profile, is_offered: true }) if own != SERVER_PROFILE => {
                Ok(Rights { profile: profile.clone(), limited_by: None })
            }
            Some(Saver { profile, .. }) if self.actor == Actor::Console && is_named_profile(profile) => {
                Ok(Rights { profile: profile.clone(), limited_by: None })
            }
            Some(Saver { profile, .. }) if is_named_profile(profile) => {
                Ok(Rights { profile: own, limited_by: Some(profile.clone()) })
            }
            Some(_) => Err(Status::new(
                Code::FailedPrecondition,
                "the workflow was saved by a server, a program or a command with policy flags, so only that can start it by name; \
 save it under a named profile",
            )),
        }
    }

    /// Whether the work of `profile` is this process's own, as all is a person's.
    pub(crate) fn owns(&self, profile: &str) -> bool {
        matches!(self.actor, Actor::Person | Actor::Console) || profile == self.profile.name
    }

    /// Refuses to change `what`, which belongs to `profile`, unless that is this process's or a person asks.
    pub(crate) fn check_owner(&self, what: std::fmt::Arguments<'_>, profile: &str) -> Result<(), Status> {
        if self.owns(profile) {
            return Ok(());
        }
        let message = format!(
            "{what} belongs to another profile, so only a person can change it, in a terminal; or use another name"
        );
        Err(Status::new(Code::PermissionDenied, message))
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
    /// A run that this process moved has ended, opened a gate, or asked for a permission.
    Milestone {
        /// The run.
        workflow_id: String,
        /// What happened.
        milestone: Milestone,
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
