//! The async runtime, and stopping on an operating system signal.

use std::io;
use std::pin::Pin;
use std::sync::{Mutex, OnceLock, PoisonError};

use tokio::runtime::{Builder, Runtime};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use crate::failure::{Failure, Outcome};
use crate::terminal;

/// It is never dropped: a read of stdin or a DNS lookup cannot be interrupted, and must not keep the process alive.
static RUNTIME: OnceLock<io::Result<Runtime>> = OnceLock::new();

type Farewell = Pin<Box<dyn Future<Output = ()> + Send>>;
static FAREWELLS: Mutex<Vec<Farewell>> = Mutex::new(Vec::new());

/// Runs `work` to its end. What it spawns goes on until the process ends.
pub(crate) fn block_on<T>(work: impl Future<Output = Outcome<T>>) -> Outcome<T> {
    runtime()?.block_on(work)
}

/// Starts `work` in the background.
pub(crate) fn spawn(work: impl Future<Output = ()> + Send + 'static) -> Outcome {
    runtime().map(|runtime| drop(runtime.spawn(work)))
}

fn runtime() -> Outcome<&'static Runtime> {
    let start = || Builder::new_multi_thread().thread_stack_size(flowstate_api::STACK_BYTES).enable_all().build();
    let runtime = RUNTIME.get_or_init(start).as_ref();
    runtime.map_err(|error| Failure::new(format!("cannot start the async runtime: {error}")))
}

/// Has `farewell` run once the command has ended, however it ended. It is for stopping child processes.
pub(crate) fn at_exit(farewell: impl Future<Output = ()> + Send + 'static) {
    FAREWELLS.lock().unwrap_or_else(PoisonError::into_inner).push(Box::pin(farewell));
}

/// Runs all that [`at_exit`] was given, at once.
pub(crate) fn finish() {
    let farewells = std::mem::take(&mut *FAREWELLS.lock().unwrap_or_else(PoisonError::into_inner));
    if let Some(Ok(runtime)) = RUNTIME.get() {
        runtime.block_on(async { JoinSet::from_iter(farewells).join_all().await });
    }
}

/// A token that an interrupt cancels, for a local run that then undoes its steps.
pub(crate) fn cancel_on_interrupt() -> Outcome<CancellationToken> {
    on_interrupt("cancelling the run and undoing its steps", "steps that were not yet undone stay as they are")
}

/// A token that an interrupt cancels, for a command that then leaves its durable runs to another.
pub(crate) fn leave_on_interrupt() -> Outcome<CancellationToken> {
    on_interrupt("stopping once the tasks in flight have finished", "the tasks in flight count as lost attempts")
}

/// A token that the first SIGINT or SIGTERM cancels, to begin `stopping`. The second ends the process, at this `cost`.
fn on_interrupt(stopping: &'static str, cost: &'static str) -> Outcome<CancellationToken> {
    let mut interrupts =
        Interrupts::listen().map_err(|error| Failure::new(format!("cannot listen for interrupts: {error}")))?;
    let token = CancellationToken::new();
    let cancel = token.clone();
    tokio::spawn(async move {
        interrupts.next().await;
        let remark = format!("{stopping}; interrupt again to exit at once");
        // A command that keeps a log has nothing else on stderr.
        if tracing::enabled!(tracing::Level::INFO) {
            tracing::info!("{remark}")
        } else {
            terminal::note(&remark)
        }
        cancel.cancel();
        interrupts.next().await;
        Failure::new(format!("interrupted again; {cost}")).report();
        std::process::exit(1);
    });
    Ok(token)
}

#[cfg(unix)]
struct Interrupts([tokio::signal::unix::Signal; 2]);

#[cfg(unix)]
impl Interrupts {
    fn listen() -> io::Result<Self> {
        use tokio::signal::unix::{SignalKind, signal};
        Ok(Self([signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?]))
    }

    async fn next(&mut self) {
        let [interrupt, terminate] = &mut self.0;
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    }
}

#[cfg(windows)]
struct Interrupts(tokio::signal::windows::CtrlC);

#[cfg(windows)]
impl Interrupts {
    fn listen() -> io::Result<Self> {
        tokio::signal::windows::ctrl_c().map(Self)
    }

    async fn next(&mut self) {
        self.0.recv().await;
    }
}
