//! The async runtime, and what it runs as the process ends.

mod interrupts;
mod suspend;

use std::io;
use std::pin::Pin;
use std::sync::{Mutex, OnceLock, PoisonError};

use tokio::runtime::{Builder, Runtime};
use tokio::task::JoinSet;

pub(crate) use self::interrupts::{cancel_on_interrupt, leave_on_interrupt};
pub(crate) use self::suspend::suspend_between_commits;
use crate::failure::{Failure, Outcome};

/// It is never dropped: a read of stdin or a DNS lookup cannot be interrupted, and must not keep the process alive.
static RUNTIME: OnceLock<io::Result<Runtime>> = OnceLock::new();

type ExitHook = Pin<Box<dyn Future<Output = ()> + Send>>;
static EXIT_HOOKS: Mutex<Vec<ExitHook>> = Mutex::new(Vec::new());

/// Runs `work` to its end. What it spawns goes on until the process ends.
pub(crate) fn block_on<T>(work: impl Future<Output = Outcome<T>>) -> Outcome<T> {
    runtime()?.block_on(work)
}

fn runtime() -> Outcome<&'static Runtime> {
    let start = || Builder::new_multi_thread().thread_stack_size(flowstate_api::STACK_BYTES).enable_all().build();
    let runtime = RUNTIME.get_or_init(start).as_ref();
    runtime.map_err(|error| Failure::new(format!("cannot start the async runtime: {error}")))
}

/// Runs `exit_hook` once the command has ended, however it ended. It is for stopping child processes.
pub(crate) fn at_exit(exit_hook: impl Future<Output = ()> + Send + 'static) {
    EXIT_HOOKS.lock().unwrap_or_else(PoisonError::into_inner).push(Box::pin(exit_hook));
}

/// Runs all that [`at_exit`] was given, at once.
pub(crate) fn finish() {
    let exit_hooks = std::mem::take(&mut *EXIT_HOOKS.lock().unwrap_or_else(PoisonError::into_inner));
    if let Some(Ok(runtime)) = RUNTIME.get() {
        runtime.block_on(async { JoinSet::from_iter(exit_hooks).join_all().await });
    }
}
