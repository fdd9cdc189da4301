//! A process's handle on a store: its life cycle, and the two ways in, reading and writing.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError, mpsc};
use std::time::Duration;

use flowstate_api::{STACK_BYTES, Status};
use flowstate_backend::{FileWatch, RunRef};
use flowstate_engine::Identity;
use rusqlite::Connection;
use tokio::runtime::Handle;
use tokio::sync::{Semaphore, oneshot, watch};
use tokio_util::sync::CancellationToken;

use crate::audit::Logged;
use crate::batch::Batch;
use crate::error::{Error, Result};
use crate::host::Host;
use crate::large::{Copies, MAX_JOBS};
use crate::plans::Plans;
use crate::readers::Readers;
use crate::tables::runs;
use crate::watchers::Watchers;
use crate::writer::{Command, Request, Writer};
use crate::{Adopted, Adoption, Config};

/// The embedded store, as a [`Backend`](flowstate_backend::Backend) and an executor.
///
/// Dropping its last clone abandons the attempts in flight, as a crash would. Call [`close`](Self::close) first.
#[derive(Clone)]
pub struct Store {
    pub(crate) shared: Arc<Shared>,
    writer: Arc<WriterHandle>,
    /// Whom its audit lines name. With none, it writes no lines for requests.
    pub(crate) caller: Option<Identity>,
}

/// Stops the writer when it is dropped.
struct WriterHandle {
    commands: mpsc::Sender<Command>,
    host: Arc<dyn Host>,
}

/// What the writer's thread and the readers both use.
pub(crate) struct Shared {
    pub(crate) config: Config,
    pub(crate) host: Arc<dyn Host>,
    pub(crate) plans: Plans,
    pub(crate) readers: Arc<Readers>,
    pub(crate) copies: Copies,
    /// The places of the large runs that are taking a turn.
    pub(crate) jobs: Semaphore,
    pub(crate) watchers: Watchers,
    /// Held for as long as this process has the write lock, or is waiting for it.
    pub(crate) writing: Mutex<()>,
    pub(crate) logged: Mutex<Option<Logged>>,
}

/// What a write does if there is no store yet.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum IfMissing {
    Create,
    Skip,
}

impl Store {
    /// Opens the store in the background if it exists, and begins to execute what is due.
    ///
    /// Tasks and reads run on the current Tokio runtime, whose threads need [`STACK_BYTES`] of stack.
    pub fn open(config: Config) -> std::io::Result<Self> {
        let (store, writer) = Self::on(Arc::new(Handle::current()), config);
        let stopped = CancellationToken::new();
        tokio::spawn(
            stopped
                .clone()
                .run_until_cancelled_owned(wake_on_change(store.shared.config.path.clone(), store.commands().clone())),
        );
        let stop = stopped.drop_guard();
        std::thread::Builder::new().name("store".into()).stack_size(STACK_BYTES).spawn(move || {
            writer.run();
            drop(stop);
        })?;
        Ok(store)
    }

    /// A store, and the writer that somebody must drive for it.
    pub(crate) fn on(host: Arc<dyn Host>, config: Config) -> (Self, Writer) {
        let plans = Plans::new(config.profile.tasks.get().catalog().clone());
        let shared = Arc::new(Shared {
            config,
            host,
            plans,
            readers: Readers::new().into(),
            copies: Copies::default(),
            jobs: Semaphore::new(MAX_JOBS),
            watchers: Watchers::default(),
            writing: Mutex::default(),
            logged: Mutex::default(),
        });
        let (commands, inbox) = mpsc::channel();
        let writer = Writer::new(shared.clone(), (commands.clone(), inbox));
        let handle = Arc::new(WriterHandle { commands, host: shared.host.clone() });
        (Self { shared, writer: handle, caller: None }, writer)
    }

    /// Creates the store if it is missing, and says now whether it can be written.
    pub async fn ready(&self) -> Result<(), Status> {
        self.write(IfMissing::Create, |_| Ok(())).await.map(drop)
    }

    /// Says whether the store could be written now. It does not create a missing one.
    pub async fn check_writable(&self) -> Result<(), Status> {
        self.write(IfMissing::Skip, |_| Ok(())).await.map(drop)
    }

    /// Makes `run` the one that this process executes under [`ExecutorMode::One`](crate::ExecutorMode::One).
    pub async fn follow(&self, run: &RunRef) -> Result<(), Status> {
        self.write_run(run, |batch, run| batch.follow(runs::named(batch.db, run)?.key)).await
    }

    /// Moves runs and schedules to this process's profile. If any of them cannot be moved, none is.
    pub async fn adopt(&self, adoptions: Vec<Adoption>) -> Result<Adopted, Status> {
        let missing = adoptions.iter().find_map(|adoption| match adoption {
            Adoption::All(_) => None,
            Adoption::Run(run) => Some(run.missing()),
            Adoption::Schedule(schedule) => Some(schedule.missing()),
        });
        let adopted = self.write(IfMissing::Skip, move |batch| batch.adopt(&adoptions)).await?;
        adopted.map_or_else(|| missing.map_or(Ok(Adopted::default()), Err), Ok)
    }

    /// Changes after each commit to the store, by this process or another.
    pub fn commits(&self) -> watch::Receiver<u64> {
        self.shared.watchers.commits()
    }

    /// Blocks until this process is between two commits, and starts no other until `pause` returns.
    ///
    /// A process that is suspended inside `pause` keeps no other from writing.
    pub fn between_commits(&self, pause: impl FnOnce()) {
        let _no_writes = self.shared.writing.lock().unwrap_or_else(PoisonError::into_inner);
        pause();
    }

    /// Starts nothing new, gives the attempts in flight up to `grace` to finish, and hands its runs back.
    pub async fn close(&self, grace: Duration) {
        self.forget_logged().await;
        let (closer, closed) = oneshot::channel();
        self.writer.send(Command::Close(self.shared.host.instant() + grace, Some(closer)));
        let _dropped_when_closed = closed.await;
    }

    /// The answer of `read`, or none if there is no store.
    pub(crate) async fn view<T: Send + 'static>(
        &self,
        read: impl FnOnce(&Connection, &Shared) -> Result<T> + Send + 'static,
    ) -> Result<Option<T>, Status> {
        let _place = self.shared.readers.places.acquire().await;
        let shared = self.shared.clone();
        let reading =
            self.shared.in_background(move || shared.readers.read(&shared.config.path, |db| read(db, &shared)));
        reading.await.map_err(|error| self.status(&error))
    }

    /// As [`view`](Self::view), on this thread. It is for a few look-ups by index, which cost less than a change of threads.
    pub(crate) async fn peek<T>(&self, read: impl FnOnce(&Connection) -> Result<T>) -> Result<Option<T>, Status> {
        let _place = self.shared.readers.places.acquire().await;
        self.shared.readers.read(&self.shared.config.path, read).map_err(|error| self.status(&error))
    }

    /// The answer of `work` once it is on disk, or none if there is no store.
    pub(crate) async fn write<T: Send + 'static>(
        &self,
        if_missing: IfMissing,
        work: impl FnOnce(&mut Batch<'_>) -> Result<T> + Send + 'static,
    ) -> Result<Option<T>, Status> {
        request(&self.writer.commands, if_missing, work).await.map_err(|error| self.status(&error))
    }

    pub(crate) async fn write_run<T: Send + 'static>(
        &self,
        run: &RunRef,
        work: impl FnOnce(&mut Batch<'_>, &RunRef) -> Result<T> + Send + 'static,
    ) -> Result<T, Status> {
        let named = run.clone();
        self.write(IfMissing::Skip, move |batch| work(batch, &named)).await?.ok_or_else(|| run.missing())
    }

    pub(crate) fn commands(&self) -> &mpsc::Sender<Command> {
        &self.writer.commands
    }

    pub(crate) fn status(&self, error: &Error) -> Status {
        error.status(&self.shared.config.path)
    }
}

/// Wakes an idle writer when another process writes to the store at `path`.
async fn wake_on_change(path: PathBuf, writer: mpsc::Sender<Command>) {
    let mut log = path.canonicalize().unwrap_or_else(|_| path.clone()).into_os_string();
    log.push("-wal");
    let watch = FileWatch::new([path, log.into()]);
    loop {
        watch.changed().await;
        drop(writer.send(Command::Look));
    }
}

impl Shared {
    /// Does `work` on a thread that may block.
    pub(crate) async fn in_background<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (reply, answer) = oneshot::channel();
        self.host.spawn_blocking(Box::new(move || drop(reply.send(work()))));
        answer.await.unwrap_or(Err(Error::Panicked))
    }
}

impl WriterHandle {
    /// If the writer has stopped, the command is dropped, which closes its reply channel.
    fn send(&self, command: Command) {
        drop(self.commands.send(command));
    }
}

impl Drop for WriterHandle {
    fn drop(&mut self) {
        self.send(Command::Close(self.host.instant(), None));
    }
}

/// Sends `work` to the writer now. The future gives its answer once that is on disk, or none if there is no store.
pub(crate) fn request<T: Send + 'static, F: FnOnce(&mut Batch<'_>) -> Result<T> + Send + 'static>(
    writer: &mpsc::Sender<Command>,
    if_missing: IfMissing,
    work: F,
) -> impl Future<Output = Result<Option<T>>> + use<T, F> {
    let (reply, answer) = oneshot::channel();
    drop(writer.send(Command::Request(Box::new(Write { if_missing, work: Some(work), kept: None, reply }))));
    async { answer.await.unwrap_or(Err(Error::Closed)) }
}

struct Write<F, T> {
    if_missing: IfMissing,
    work: Option<F>,
    kept: Option<Result<T>>,
    reply: oneshot::Sender<Result<Option<T>>>,
}

impl<F: FnOnce(&mut Batch<'_>) -> Result<T> + Send, T: Send> Request for Write<F, T> {
    fn creates_store(&self) -> bool {
        self.if_missing == IfMissing::Create
    }

    fn perform(&mut self, batch: &mut Batch<'_>) -> Result<()> {
        match self.work.take().map(|work| work(batch)) {
            Some(Err(error)) if !matches!(error, Error::Refused(_) | Error::Unreadable(_)) => return Err(error),
            answer => self.kept = answer,
        }
        Ok(())
    }

    fn answer(self: Box<Self>, failure: Option<Status>) {
        let Self { kept, reply, .. } = *self;
        let _caller_left = reply.send(failure.map_or(kept.transpose(), |status| Err(status.into())));
    }
}
