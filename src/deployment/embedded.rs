//! The embedded store, and the service over it, for the length of one command.

use std::sync::Arc;
use std::time::Duration;

use flowstate_api::pb;
use flowstate_backend::{RunRef, Tenant};
use flowstate_engine::Identity;
use flowstate_runtime::{ExecutorMode, Operator, Report, Store};
use flowstate_server::log_step;
use flowstate_service::{Caller, Service};

use super::{AnyService, Deployment, Grants, Place};
use crate::failure::{Failure, Outcome};
use crate::flags::{PolicyWords, StoreFlags};
use crate::profile::Profile;
use crate::runtime;
use crate::terminal::{self, Background, FAINT, Safe, WARNING, shell_word};

/// How long a command that ends waits for the tasks that it has in flight.
const GRACE: Duration = Duration::from_secs(10);

/// Is called with a run's id and one of its log records. It must not block. It may return a line for stderr.
type OnLog = Box<dyn Fn(&str, pb::LogRecord) -> Option<String> + Send + Sync>;

/// What a command means to do with the store.
pub(crate) struct Purpose {
    profile: Profile,
    mode: ExecutorMode,
    on_log: OnLog,
    /// Whether `on_log` hears sensitive values.
    reveals: bool,
    grace: Duration,
}

impl Purpose {
    /// To read, signal or stop what is there. That needs no permissions, and executes nothing.
    pub(crate) fn client() -> Outcome<Self> {
        Ok(Self::with(Profile::closed()?, ExecutorMode::None))
    }

    /// To accept work under `profile`, and execute as much of it as `mode` says.
    pub(crate) fn with(profile: Profile, mode: ExecutorMode) -> Self {
        Self { profile, mode, on_log: Box::new(|_, _| None), reveals: false, grace: GRACE }
    }

    pub(crate) fn on_log(self, on_log: impl Fn(&str, pb::LogRecord) -> Option<String> + Send + Sync + 'static) -> Self {
        Self { on_log: Box::new(on_log), ..self }
    }

    pub(crate) fn revealing(self, reveals: bool) -> Self {
        Self { reveals, ..self }
    }

    pub(crate) fn with_grace(self, grace: Duration) -> Self {
        Self { grace, ..self }
    }
}

pub(crate) struct Embedded {
    pub(crate) service: Service,
    pub(crate) store: Arc<Store>,
    identity: Identity,
    /// The flags that another `flow` command needs to reach the same runs.
    pub(crate) flags: String,
    pub(super) service_command: String,
    /// Set if the process has a named profile.
    pub(super) grants: Option<Arc<Grants>>,
    pub(super) words: PolicyWords,
}

impl Embedded {
    /// Opens the store, does `work`, and closes it whatever came of that.
    pub(crate) fn with<T>(
        flags: &StoreFlags,
        purpose: Purpose,
        work: impl AsyncFnOnce(&Self) -> Outcome<T>,
    ) -> Outcome<T> {
        let path = flags.db.path()?;
        let grace = purpose.grace;
        terminal::tell(format_args!("{FAINT}store: {}{FAINT:#}", Safe(&path.display().to_string())));
        runtime::block_on(async {
            let stderr = Background::start().map_err(Failure::no_thread)?;
            let embedded = Self::open(flags, purpose, stderr.clone())?;
            let outcome = work(&embedded).await;
            embedded.store.close(grace).await;
            stderr.flush();
            outcome
        })
    }

    fn open(flags: &StoreFlags, purpose: Purpose, stderr: Background) -> Outcome<Self> {
        let Purpose { profile, mode, on_log, reveals, .. } = purpose;
        let report = Arc::new(move |report| match report {
            Report::Log { workflow_id, record, revealed } => {
                let record = revealed.filter(|_| reveals).map_or(record, |revealed| *revealed);
                on_log(&workflow_id, record).into_iter().for_each(|line| stderr.tell(line))
            }
            // A command that follows one run shows its gates and its end itself.
            Report::Milestone { .. } if mode != ExecutorMode::All => {}
            Report::Milestone { workflow_id, milestone } => {
                let now = flowstate_api::time::timestamp(std::time::SystemTime::now().into());
                let style = if milestone.needs_attention { WARNING } else { Default::default() };
                stderr.tell(format!(
                    "{FAINT}{} {}{FAINT:#} {style}{}{style:#}",
                    terminal::moment(Some(&now)),
                    Safe(&workflow_id),
                    Safe(&milestone.text)
                ))
            }
            Report::Trouble(trouble) => stderr.tell(format!("{WARNING}warning:{WARNING:#} {}", Safe(&trouble))),
        });
        let identity = flags.identity.identity()?;
        let store = profile.open_store(&flags.db, mode, report)?;
        if mode != ExecutorMode::None {
            runtime::suspend_between_commits(&store);
        }
        let tenant = Some(&identity.namespace).filter(|tenant| !tenant.is_empty());
        let tenant = tenant.map(|tenant| format!(" --as-namespace {}", shell_word(tenant))).unwrap_or_default();
        let service = profile.runtime.service().durable(store.clone(), Caller::local(identity.clone()));
        let service_command = profile.service_command(&flags.db)?;
        let Profile { name, config, words, .. } = profile;
        let grants = name.map(|profile| {
            let operator = Operator {
                server: None,
                config,
                store: Some(store.clone()),
                outboxes: Vec::new(),
                tenant: Tenant::of(&identity),
            };
            Arc::new(Grants { operator, service: service.clone(), profile, asked: Default::default() })
        });
        Ok(Self { service, store, identity, flags: flags.db.words()? + &tenant, service_command, grants, words })
    }

    pub(crate) fn deployment(&self) -> Deployment<'_> {
        let service = AnyService(Arc::new(self.service.clone()));
        Deployment { service, flags: self.flags.clone(), place: Place::Store(self) }
    }

    pub(crate) fn tenant(&self) -> Tenant {
        Tenant::of(&self.identity)
    }

    pub(crate) fn run_ref(&self, workflow_id: &str, run_id: Option<String>) -> RunRef {
        RunRef { tenant: self.tenant(), workflow_id: workflow_id.into(), run_id }
    }
}

/// Writes what a store reports to the log of a server or the service.
pub(crate) fn log_report(report: Report) {
    match report {
        Report::Log { workflow_id, record, .. } => log_step(&workflow_id, &record),
        // A field named `message` would be written as it is, with any line breaks.
        Report::Milestone { workflow_id, milestone } if milestone.needs_attention => {
            tracing::warn!(workflow_id, text = milestone.text)
        }
        Report::Milestone { workflow_id, milestone } => tracing::info!(workflow_id, text = milestone.text),
        Report::Trouble(cause) => tracing::error!(cause, "trouble in the store"),
    }
}
