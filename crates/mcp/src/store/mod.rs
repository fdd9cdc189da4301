//! The embedded store, for a program that runs workflows durably.

mod run;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use flowstate_api::{Code, Reply, STACK_BYTES, Status, WorkflowService, pb, rpcs};
use flowstate_engine::Identity;
use flowstate_service::{Caller, Service, Tenant};
use flowstate_sqlite::{Adoption, Config, Duty, Report, Settings};
use flowstate_tasks::{EgressPolicy, Tasks};
use sha2::{Digest, Sha256};
use tokio::runtime::{Handle, Runtime};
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
/// and the same egress policy as the one that accepted it, and never by `flow`. Flowstate cannot see what a
/// [`Function`](crate::Function) does, so give programs whose functions may do different things different names.
///
/// Dropping the last clone abandons the attempts in flight, as a crash would. Call [`close`](Self::close) first.
#[derive(Clone)]
pub struct Store(Arc<Open>);

struct Open {
    store: Arc<flowstate_sqlite::Store>,
    service: Service,
    tasks: Tasks,
    identity: Identity,
    threads: Threads,
    closed: CancellationToken,
}

/// A runtime whose threads have the stack that the engine needs, and which may be dropped inside another.
struct Threads {
    handle: Handle,
    runtime: Option<Runtime>,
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
        self.runtime.take().into_iter().for_each(Runtime::shutdown_background);
    }
}

/// The settings of a [`Store`].
#[must_use]
pub struct StoreBuilder {
    path: PathBuf,
    program: String,
    tasks: Tasks,
    identity: Identity,
    on_trouble: Box<dyn Fn(&str) + Send + Sync>,
}

impl StoreBuilder {
    /// Sets the tasks that runs can use. The default is `log`, and `http` with all egress denied.
    pub fn tasks(self, tasks: Tasks) -> Self {
        Self { tasks, ..self }
    }

    /// Sets who starts runs and sends signals. The default is [`Identity::local`].
    pub fn identity(self, identity: Identity) -> Self {
        Self { identity, ..self }
    }

    /// Sets what hears that the file cannot be used for now, or that a run has stalled. It must not block. The default
    /// writes to standard error.
    pub fn on_trouble(self, listener: impl Fn(&str) + Send + Sync + 'static) -> Self {
        Self { on_trouble: Box::new(listener), ..self }
    }

    /// Opens the file, or creates it, and resumes this program's open runs.
    ///
    /// # Errors
    /// If the file cannot be written, or is no store that this release can read.
    pub async fn open(self) -> Result<Store, Error> {
        let Self { path, program, tasks, identity, on_trouble } = self;
        let no_thread = |error| Error(Status::new(Code::Internal, format!("cannot start a thread: {error}")));
        let report = Arc::new(move |report| {
            if let Report::Trouble(trouble) = report {
                on_trouble(&trouble);
            }
        });
        let settings = Settings { digest: digest(&program, &tasks), worker_command: program };
        let config = Config { path, tasks: tasks.clone(), settings, duty: Duty::All, report };
        let threads = Threads::start().map_err(no_thread)?;
        let store = {
            let _on_its_own_runtime = threads.handle.enter();
            Arc::new(flowstate_sqlite::Store::open(config).map_err(no_thread)?)
        };
        store.ready().await.map_err(Error)?;
        let caller = Caller { identity: identity.clone(), local: true };
        let service = Service::new(tasks.catalogs().clone()).durable(store.clone(), caller);
        Ok(Store(Arc::new(Open { store, service, tasks, identity, threads, closed: CancellationToken::new() })))
    }
}

/// Each run stores it, so it must be the same in every release. No digest of `flow`'s has the prefix.
fn digest(program: &str, tasks: &Tasks) -> String {
    let parts = Sha256::new().chain_update(Sha256::digest(program)).chain_update(tasks.egress_statement());
    format!("program-{}", hex::encode(&parts.finalize()[..16]))
}

impl Store {
    /// Starts describing the store at `path`, as the program of this name uses it. If nothing is executing one of its
    /// runs, a reader is told to start `program`.
    pub fn builder(path: impl Into<PathBuf>, program: impl Into<String>) -> StoreBuilder {
        StoreBuilder {
            path: path.into(),
            program: program.into(),
            tasks: Tasks::new(EgressPolicy::deny_all()),
            identity: Identity::local(),
            on_trouble: Box::new(|trouble| eprintln!("flowstate: {}", trouble.escape_debug())),
        }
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
        self.0.closed.cancel();
    }

    async fn on_own_threads<T, Working>(&self, work: impl FnOnce(Service) -> Working) -> Result<T, Status>
    where
        T: Send + 'static,
        Working: Future<Output = Result<T, Status>> + Send + 'static,
    {
        let working = AbortOnDropHandle::new(self.0.threads.handle.spawn(work(self.0.service.clone())));
        working.await.unwrap_or_else(|_| Err(Status::new(Code::Internal, "the store stopped on an internal error")))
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
        self.tasks(store.0.tasks.clone()).identity(store.0.identity.clone()).service(store.clone())
    }
}
