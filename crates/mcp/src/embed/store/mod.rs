//! The embedded store, for a program that runs workflows durably.

mod run;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use flowstate_api::{Code, Reply, STACK_BYTES, Status, WorkflowService, pb, rpcs, shell_word};
use flowstate_backend::Tenant;
use flowstate_engine::Identity;
use flowstate_runtime::{Adoption, ExecutorMode, Notice, Options, Report, Role, Runtime, Selection, StoreOptions};
use flowstate_service::{Caller, Service};
use flowstate_tasks::{EgressPolicy, Tasks};
use tokio::runtime::Handle;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

pub use self::run::Run;
use crate::{Builder, Error};

/// Runs and schedules in one SQLite file, which are executed for as long as this is open. A clone shares it.
///
/// The file is the one that `flow` uses, so `flow list`, `flow get` and `flow signal` work on it with `--db`, also
/// while this program has it open. Tasks run on threads that the store owns, inside a Tokio runtime.
///
/// A run never gains rights by changing hands: it is executed only by a store that was opened with the same `program`
/// and the same egress policy or [profile](StoreBuilder::profile) name as the one that accepted it, and never by `flow`. Flowstate cannot see what a
/// [`Function`](crate::Function) does, so give programs whose functions may do different things different names.
///
/// Dropping the last clone abandons the attempts in flight, as a crash would. Call [`close`](Self::close) first.
#[derive(Clone)]
pub struct Store(Arc<Open>);

struct Open {
    store: Arc<flowstate_runtime::Store>,
    service: Service,
    runtime: Runtime,
    identity: Identity,
    /// The flags that a `flow` command needs to reach these runs, such as `--db`.
    command_flags: String,
    threads: Threads,
    closed: CancellationToken,
}

/// A runtime whose threads have the stack that the engine needs, and which may be dropped inside another.
struct Threads {
    handle: Handle,
    runtime: Option<tokio::runtime::Runtime>,
}

impl Threads {
    fn start() -> std::io::Result<Self> {
        let mut builder = tokio::runtime::Builder::new_multi_thread();
        let runtime = builder.thread_name("flowstate").thread_stack_size(STACK_BYTES).enable_all().build()?;
        Ok(Self { handle: runtime.handle().clone(), runtime: Some(runtime) })
    }
}

impl Drop for Threads {
    fn drop(&mut self) {
        self.runtime.take().into_iter().for_each(tokio::runtime::Runtime::shutdown_background);
    }
}

/// The settings of a [`Store`].
#[must_use]
pub struct StoreBuilder {
    path: PathBuf,
    program: String,
    tasks: Tasks,
    /// A configuration file, and the name of a profile in it.
    profile: Option<(PathBuf, String)>,
    identity: Identity,
    on_trouble: Arc<dyn Fn(&str) + Send + Sync>,
}

impl StoreBuilder {
    /// Sets the tasks that runs can use. The default is `log`, and `http` with all egress denied.
    pub fn tasks(self, tasks: Tasks) -> Self {
        Self { tasks, ..self }
    }

    /// Gives runs what the profile `name` in the configuration file at `config` permits: egress, task and secret
    /// policies, secret providers, plugins and the tools of MCP servers. The store follows edits of those files.
    ///
    /// The functions of [`tasks`](Self::tasks) stay, and the profile's egress replaces theirs.
    pub fn profile(self, config: impl Into<PathBuf>, name: impl Into<String>) -> Self {
        Self { profile: Some((config.into(), name.into())), ..self }
    }

    /// Sets who starts runs and sends signals. The default is [`Identity::local`].
    pub fn identity(self, identity: Identity) -> Self {
        Self { identity, ..self }
    }

    /// Sets what hears that the file cannot be used for now, that a run has stalled, that an edit of the
    /// [profile](Self::profile) is broken, and what plugins and MCP servers write. It must not block. The default writes to standard error.
    pub fn on_trouble(self, listener: impl Fn(&str) + Send + Sync + 'static) -> Self {
        Self { on_trouble: Arc::new(listener), ..self }
    }

    /// Opens the file, or creates it, and resumes this program's open runs.
    ///
    /// # Errors
    /// If the file cannot be written, or is no store that this release can read; or if the profile cannot be loaded.
    pub async fn open(self) -> Result<Store, Error> {
        let Self { path, program, tasks, profile, identity, on_trouble } = self;
        let threads = Threads::start().map_err(|error| Error::from(flowstate_runtime::Error::NoThread(error)))?;
        let (config, name) = profile.unzip();
        let profile = name.map(|name| name.parse()).transpose().map_err(Error::invalid)?;
        let [on_notice, on_report, on_line] = [(); 3].map(|()| on_trouble.clone());
        let options = Options {
            role: Role::Agent,
            profile: Selection::Program { name: program.clone(), tasks, profile },
            config,
            egress_remedy: "the operator must set `egress` in its profile",
            on_notice: Arc::new(move |notice| {
                if !matches!(notice, Notice::Reloaded) {
                    on_notice(&notice.to_string());
                }
            }),
            child_log: Arc::new(move |line| on_line(&line)),
        };
        let report = Arc::new(move |report| {
            if let Report::Trouble(trouble) = report {
                on_report(&trouble);
            }
        });
        let command_flags = command_flags(&path, &identity);
        let opening = threads.handle.spawn(async move {
            let runtime = Runtime::start(options).await?;
            let store = runtime.open_store(StoreOptions {
                path,
                mode: ExecutorMode::All,
                worker_command: program,
                service_command: "flow up".into(),
                report,
            })?;
            store.ready().await.map_err(Error)?;
            Ok((runtime, store))
        });
        let (runtime, store) =
            AbortOnDropHandle::new(opening).await.unwrap_or_else(|_| Err(Error(internal_error())))?;
        let service = runtime.service().durable(store.clone(), Caller::local(identity.clone()));
        Ok(Store(Arc::new(Open {
            store,
            service,
            runtime,
            identity,
            command_flags,
            threads,
            closed: CancellationToken::new(),
        })))
    }
}

fn command_flags(path: &Path, identity: &Identity) -> String {
    let path = std::path::absolute(path).unwrap_or_else(|_| path.into());
    let db = format!(" --db {}", shell_word(&path.display().to_string()));
    if identity.namespace.is_empty() { db } else { format!("{db} --as-namespace {}", shell_word(&identity.namespace)) }
}

fn internal_error() -> Status {
    Status::new(Code::Internal, "the store stopped on an internal error")
}

impl Store {
    /// Starts describing the store at `path`, as the program of this name uses it. If nothing is executing one of its
    /// runs, a reader is told to start `program`.
    pub fn builder(path: impl Into<PathBuf>, program: impl Into<String>) -> StoreBuilder {
        StoreBuilder {
            path: path.into(),
            program: program.into(),
            tasks: Tasks::new(EgressPolicy::deny_all()),
            profile: None,
            identity: Identity::local(),
            on_trouble: Arc::new(|trouble| eprintln!("flowstate: {}", trouble.escape_debug())),
        }
    }

    /// The tasks that its runs have now, to check a [`Workflow`](crate::Workflow) against. It waits for the MCP servers of
    /// its [profile](StoreBuilder::profile) to start.
    pub async fn tasks(&self) -> Tasks {
        let tasks = self.0.runtime.tasks().get();
        self.0.threads.handle.spawn(tasks.clone().with_started_servers()).await.unwrap_or(tasks)
    }

    /// Gives this program's rights to every open run and every schedule of its tenant, whoever accepted them. That is
    /// how runs follow a change of name or of egress policy. Says how many were moved.
    ///
    /// # Errors
    /// If the file cannot be written.
    pub async fn adopt_all(&self) -> Result<usize, Error> {
        let adopted = self.0.store.adopt(vec![Adoption::All(Tenant::of(&self.0.identity))]).await.map_err(Error)?;
        Ok(adopted.runs + adopted.schedules)
    }

    /// Starts nothing new, and gives the attempts in flight up to `grace` to finish. Open runs go on when the store is
    /// next opened.
    pub async fn close(&self, grace: Duration) {
        self.0.store.close(grace).await;
        let runtime = self.0.runtime.clone();
        let _stopped = self.0.threads.handle.spawn(async move { runtime.stop().await }).await;
        self.0.closed.cancel();
    }

    async fn on_own_threads<T, Working>(&self, work: impl FnOnce(Service) -> Working) -> Result<T, Status>
    where
        T: Send + 'static,
        Working: Future<Output = Result<T, Status>> + Send + 'static,
    {
        let working = AbortOnDropHandle::new(self.0.threads.handle.spawn(work(self.0.service.clone())));
        working.await.unwrap_or_else(|_| Err(internal_error()))
    }
}

macro_rules! forward_each {
    ($($name:literal => $method:ident($request:ident) -> $response:ident;)*) => {$(
        fn $method(&self, request: pb::$request) -> Reply<'_, pb::$response> {
            Box::pin(self.on_own_threads(|service| async move { service.$method(request).await }))
        }
    )*};
}

/// Every RPC, for [`Rpc::call`](crate::Rpc::call).
impl WorkflowService for Store {
    fn serves(&self, _: &str) -> bool {
        true
    }

    rpcs!(forward_each);
}

impl Builder {
    /// Serves the durable tools from `store`, and takes on its tasks and its identity.
    pub fn store(self, store: &Store) -> Self {
        self.tasks(store.0.runtime.tasks())
            .identity(store.0.identity.clone())
            .service(store.clone())
            .command_flags(store.0.command_flags.clone())
    }
}
