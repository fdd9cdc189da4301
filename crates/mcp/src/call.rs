//! Runs one tool call on a thread of its own, and relays its progress and its cancellation.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Duration;
use std::{future, thread};

use flowstate_api::STACK_BYTES;
use rmcp::RoleServer;
use rmcp::model::{CallToolResult, JsonObject, ProgressNotificationParam};
use rmcp::service::RequestContext;
use tokio::runtime::Handle;
use tokio::sync::{Semaphore, oneshot, watch};
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use crate::bound::{Answer, Bound, cut};
use crate::tools::Tool;

/// Further calls wait their turn.
const MAX_CALLS_AT_ONCE: usize = 128;
/// Of the progress that a call reports within this time, only the latest is sent.
const PROGRESS_PAUSE: Duration = Duration::from_millis(100);
/// Progress is repeated this often, because a host may give up on a call that falls silent.
const HEARTBEAT: Duration = Duration::from_secs(5);
const MAX_PROGRESS_BYTES: usize = 512;

/// What a tool is told of the call that it answers.
pub(crate) struct Call {
    pub(crate) bound: Bound,
    /// Fires when the client withdraws the request or goes away.
    pub(crate) cancel: CancellationToken,
    progress: watch::Sender<String>,
}

impl Call {
    /// Tells a client that asked for progress what the call is doing.
    pub(crate) fn report(&self, doing: &str) {
        self.progress.send_replace(cut(doing, MAX_PROGRESS_BYTES).into_owned());
    }
}

pub(crate) struct Runner {
    bound: Bound,
    closing: CancellationToken,
    turns: Semaphore,
}

impl Runner {
    pub(crate) fn new(bound: Bound, closing: CancellationToken) -> Self {
        Self { bound, closing, turns: Semaphore::new(MAX_CALLS_AT_ONCE) }
    }

    /// Whatever goes wrong, a panic included, becomes an error result.
    pub(crate) async fn run(
        &self,
        tool: Arc<Tool>,
        arguments: JsonObject,
        context: &RequestContext<RoleServer>,
    ) -> CallToolResult {
        let _turn = self.turns.acquire().await;
        let cancel = self.closing.child_token();
        let (progress, reports) = watch::channel("working".to_owned());
        let call = Call { bound: self.bound, cancel: cancel.clone(), progress };
        let relay_cancellation = async {
            context.ct.cancelled().await;
            cancel.cancel();
            future::pending().await
        };
        let answer = tokio::select! {
            biased;
            never = relay_cancellation => never,
            answer = on_own_thread(tool, arguments, call) => answer,
            never = relay_progress(reports, context) => never,
        };
        answer.unwrap_or_else(|reason| self.bound.refusal(&reason)).into()
    }
}

/// Compiling and evaluating can keep a thread busy for long, and need more stack than a runtime's threads have.
async fn on_own_thread(tool: Arc<Tool>, arguments: JsonObject, call: Call) -> Result<Answer, String> {
    if call.cancel.is_cancelled() {
        return Err("the call was cancelled before it began".into());
    }
    let (runtime, (answer, answered)) = (Handle::current(), oneshot::channel());
    let work = move || {
        let outcome = catch_unwind(AssertUnwindSafe(|| runtime.block_on(tool.answer(arguments, call))));
        drop(answer.send(outcome.unwrap_or_else(|panic| Err(crashed(&tool.name, &*panic)))));
    };
    let spawned = thread::Builder::new().name("tool call".into()).stack_size(STACK_BYTES).spawn(work);
    spawned.map_err(|error| format!("no thread could be started for this call ({error}); try it again"))?;
    answered.await.map_err(|_| "the call ended without an answer; try it again")?
}

/// A panic's text may quote a run's values, so it is shown only if it is a constant. Standard error has it all.
fn crashed(tool: &str, panic: &(dyn Any + Send)) -> String {
    let cause = panic.downcast_ref::<&str>().map(|text| format!(" ({text})")).unwrap_or_default();
    format!(
        "{tool} stopped on an internal error{cause}. This is a bug in Flowstate, and the server's standard error has \
         the details to report. The server is still running."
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
