//! Stopping on an operating system signal.

use std::io;

use tokio_util::sync::CancellationToken;

use crate::failure::{Failure, Outcome};
use crate::terminal;

/// A token that an interrupt cancels, for a local run that then undoes its steps.
pub(crate) fn cancel_on_interrupt() -> Outcome<CancellationToken> {
    on_interrupt("cancelling the run and undoing its steps", "steps that were not yet undone stay as they are")
}

/// A token that an interrupt cancels, for a command that then leaves its durable runs to another.
pub(crate) fn leave_on_interrupt() -> Outcome<CancellationToken> {
    on_interrupt("stopping once the tasks in flight have finished", "the tasks in flight count as lost attempts")
}

/// A token that the first SIGINT or SIGTERM cancels. The second ends the process. `stopping` is the message for the
/// first, and `cost` tells the user what the second has lost.
fn on_interrupt(stopping: &'static str, cost: &'static str) -> Outcome<CancellationToken> {
    let mut interrupts =
        Interrupts::listen().map_err(|error| Failure::new(format!("cannot listen for interrupts: {error}")))?;
    let token = CancellationToken::new();
    let cancel = token.clone();
    tokio::spawn(async move {
        interrupts.next().await;
        let remark = format!("{stopping}; interrupt again to exit at once");
        // If the command writes a log, write there, so that stderr holds only log lines.
        if tracing::enabled!(tracing::Level::INFO) {
            tracing::info!("{remark}")
        } else {
            terminal::note(&remark)
        }
        cancel.cancel();
        interrupts.next().await;
        Failure::new(format!("interrupted again; {cost}")).report();
        terminal::flush_stderr();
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
