//! The embedded store, and the service over it, for the length of one command.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use flowstate_api::pb;
use flowstate_engine::Identity;
use flowstate_service::{Caller, RunRef, Service, Tenant};
use flowstate_sqlite::{Config, Duty, Report, Store};

use crate::failure::{Failure, Outcome};
use crate::flags::{Rights, Settings, StoreFlags};
use crate::runtime;
use crate::terminal::{self, Background, FAINT, Safe, WARNING, shell_word};

/// How long a command that ends waits for the tasks that it has in flight.
const GRACE: Duration = Duration::from_secs(10);

/// Hears a record of the run with this id, on a thread that it must not hold up. It may give a line for stderr.
type OnLog = Box<dyn Fn(&str, pb::LogRecord) -> Option<String> + Send + Sync>;

/// What a command means to do with the store.
pub(crate) struct Purpose {
    rights: Rights,
    duty: Duty,
    on_log: OnLog,
    /// Whether `on_log` hears sensitive values.
    reveals: bool,
    grace: Duration,
}

impl Purpose {
    /// To read, signal or stop what is there. That needs no rights, and executes nothing.
    pub(crate) fn client() -> Self {
        Self::with(Rights::no_egress(), Duty::None)
    }

    /// To accept work under `rights`, and execute as much of it as `duty` says.
    pub(crate) fn with(rights: Rights, duty: Duty) -> Self {
        Self { rights, duty, on_log: Box::new(|_, _| None), reveals: false, grace: GRACE }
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
    /// What another command needs after its name to reach the same runs.
    pub(super) flags: String,
    pub(super) settings: Settings,
}

impl Embedded {
    /// Opens the store, does `work`, and closes it whatever came of that.
    pub(crate) fn with<T>(
        flags: &StoreFlags,
        purpose: Purpose,
        work: impl AsyncFnOnce(&Self) -> Outcome<T>,
    ) -> Outcome<T> {
        let (path, grace) = (flags.db.path()?, purpose.grace);
        terminal::tell(format_args!("{FAINT}store: {}{FAINT:#}", Safe(&path.display().to_string())));
        runtime::block_on(async {
            let stderr = Background::start().map_err(Failure::no_thread)?;
            let embedded = Self::open(flags, path, purpose, stderr.clone())?;
            let outcome = work(&embedded).await;
            embedded.store.close(grace).await;
            stderr.flush();
            outcome
        })
    }

    fn open(flags: &StoreFlags, path: PathBuf, purpose: Purpose, stderr: Background) -> Outcome<Self> {
        let Purpose { rights, duty, on_log, reveals, .. } = purpose;
        let report = Arc::new(move |report| match report {
            Report::Log { workflow_id, record, revealed } => {
                let record = revealed.filter(|_| reveals).map_or(record, |revealed| *revealed);
                on_log(&workflow_id, record).into_iter().for_each(|line| stderr.tell(line))
            }
            Report::Trouble(trouble) => stderr.tell(format!("{WARNING}warning:{WARNING:#} {}", Safe(&trouble))),
        });
        let identity = flags.identity.identity()?;
        let db = if flags.db.is_named() {
            format!(" --db {}", shell_word(&path.display().to_string()))
        } else {
            String::new()
        };
        let worker_command = rights.settings.command(&format!("{}{db}", rights.executor));
        let settings = flowstate_sqlite::Settings { digest: rights.settings.digest(), worker_command };
        let service = Service::new(rights.tasks.catalogs().clone());
        let store = Store::open(Config { path, tasks: rights.tasks, settings, duty, report });
        let store = Arc::new(store.map_err(Failure::no_thread)?);
        let tenant = Some(&identity.namespace).filter(|tenant| !tenant.is_empty());
        let tenant = tenant.map(|tenant| format!(" --as-namespace {}", shell_word(tenant))).unwrap_or_default();
        let service = service.durable(store.clone(), Caller { identity: identity.clone(), local: true });
        Ok(Self { service, store, identity, flags: db + &tenant, settings: rights.settings })
    }

    pub(crate) fn tenant(&self) -> Tenant {
        Tenant::of(&self.identity)
    }

    pub(crate) fn run_ref(&self, workflow_id: &str, run_id: Option<String>) -> RunRef {
        RunRef { tenant: self.tenant(), workflow_id: workflow_id.into(), run_id }
    }
}
