//! Runs each call on a thread of its own, and relays its progress and its cancellation.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, LazyLock};
use std::time::Duration;
use std::{future, io};

use flowstate_api::Refusal;
use flowstate_api::STACK_BYTES;
use rmcp::RoleServer;
use rmcp::model::{JsonObject, ProgressNotificationParam};
use rmcp::service::RequestContext;
use tokio::runtime::{Builder, Handle, Runtime};
use tokio::sync::{Semaphore, watch};
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use crate::ask::Reply;
use crate::size::bound::Bound;
use crate::tool::link::Link;
use crate::tools::Tool;
use crate::{Answer, Call};

/// Further calls wait their turn.
pub(crate) const CALLS_AT_ONCE: usize = 128;
/// Of the progress that a call reports within this time, only the latest is sent.
const PROGRESS_PAUSE: Duration = Duration::from_millis(100);
/// Progress is repeated this often, because a host may give up on a call that falls silent.
const HEARTBEAT: Duration = Duration::from_secs(5);

/// A runtime that is used only for its pool of blocking threads. The pool reuses idle threads, and never makes a call
/// wait for one.
static THREADS: LazyLock<io::Result<Runtime>> = LazyLock::new(|| {
    let mut pool = Builder::new_current_thread();
    pool.thread_name("tool call").thread_stack_size(STACK_BYTES).max_blocking_threads(Semaphore::MAX_PERMITS).build()
});

pub(crate) struct Runner {
    pub(crate) bound: Bound,
    /// Cancels every call.
    pub(crate) closing: CancellationToken,
    turns: Arc<Semaphore>,
}

impl Runner {
    pub(crate) fn new(bound: Bound, calls_at_once: usize) -> Self {
        Self { bound, closing: CancellationToken::new(), turns: Arc::new(Semaphore::new(calls_at_once)) }
    }

    /// Whatever goes wrong, a panic included, becomes an error result.
    pub(crate) async fn call(
        &self,
        tool: &Arc<Tool>,
        arguments: JsonObject,
        link: Link,
        can_ask: bool,
        reply: Option<Reply>,
        context: &RequestContext<RoleServer>,
    ) -> Answer {
        let cancel = self.closing.child_token();
        let _stop_the_work_once_nobody_waits = cancel.drop_guard_ref();
        let (progress, reports) = watch::channel("working".to_owned());
        let called = tool.clone();
        let bound = self.bound;
        let stop = cancel.clone();
        let takes_tasks = takes_tasks(context);
        let work = async move || {
            let tool = called.declaration.name.clone();
            let arguments = called.declaration.read(arguments);
            let call = Call {
                tool,
                arguments,
                bound,
                cancel: stop,
                progress,
                link,
                takes_tasks,
                can_ask: can_ask && reply.is_none(),
                reply,
            };
            bound.enforce(called.handler.run(call).await)
        };
        let relay_cancellation = async {
            context.ct.cancelled().await;
            cancel.cancel();
            future::pending().await
        };
        let answer = tokio::select! {
            biased;
            never = relay_cancellation => never,
            answer = self.in_turn(&tool.declaration.name, &cancel, work) => answer,
            reason = tool.expiry() => Err(reason.into()),
            never = relay_progress(reports, context) => never,
        };
        answer.unwrap_or_else(Answer::error)
    }

    /// Waits until fewer calls than the limit are running, and then does `work` [`on_own_thread`].
    pub(crate) async fn in_turn<T: Send + 'static>(
        &self,
        what: &str,
        cancel: &CancellationToken,
        work: impl AsyncFnOnce() -> T + Send + 'static,
    ) -> Result<T, Refusal> {
        let turn = cancel.run_until_cancelled(self.turns.clone().acquire_owned()).await;
        let turn = turn.ok_or("the call was cancelled before it began")?;
        on_own_thread(what, async move || {
            let _turn = turn;
            work().await
        })
        .await
    }
}

/// Compiling and evaluating can keep a thread busy for long, and need more stack than a runtime's threads have.
pub(crate) async fn on_own_thread<T: Send + 'static>(
    what: &str,
    work: impl AsyncFnOnce() -> T + Send + 'static,
) -> Result<T, Refusal> {
    let runtime = Handle::current();
    let work = move || runtime.block_on(work());
    // Tokio panics if the system gives it no thread.
    let spawned =
        THREADS.as_ref().ok().and_then(|pool| catch_unwind(AssertUnwindSafe(|| pool.spawn_blocking(work))).ok());
    spawned
        .ok_or("no thread could be started for this call; try it again")?
        .await
        .map_err(|error| {
            error
                .try_into_panic()
                .map_or("the call ended without an answer; try it again".into(), |it| crashed(what, &*it))
        })
        .map_err(Refusal::from)
}

/// Whether the client can be answered with an MCP task. The extension exists only in the revisions without
/// `initialize`. A client that falls back to `initialize` may still declare it, and would then read a task as an empty
/// result.
fn takes_tasks(context: &RequestContext<RoleServer>) -> bool {
    context.protocol_version().is_some_and(|version| !version.has_initialize())
        && context.client_capabilities().is_some_and(|declared| declared.supports_tasks())
}

/// A panic's text may quote a run's values, so it is shown only if it is a constant. Standard error has it all.
fn crashed(what: &str, panic: &(dyn Any + Send)) -> String {
    let cause = panic.downcast_ref::<&str>().map(|text| format!(" ({text})")).unwrap_or_default();
    format!(
        "{what} stopped on an internal error{cause}. This is a bug in the server, whose standard error has the \
         details to report. The server is still running."
    )
}

async fn relay_progress<Never>(mut reports: watch::Receiver<String>, context: &RequestContext<RoleServer>) -> Never {
    if let Some(token) = context.meta.get_progress_token() {
        let mut sent = 0.0;
        while !matches!(timeout(HEARTBEAT, reports.changed()).await, Ok(Err(_))) {
            sent += 1.0;
            let doing = reports.borrow_and_update().clone();
            let progress = ProgressNotificationParam::new(token.clone(), sent).with_message(doing);
            if context.peer.notify_progress(progress).await.is_err() {
                break;
            }
            sleep(PROGRESS_PAUSE).await;
        }
    }
    future::pending().await
}
