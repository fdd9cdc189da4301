//! Building a server, and serving one client with it.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use flowstate_api::WorkflowService;
use flowstate_engine::{Disclosure, Identity};
use flowstate_service::Service;
use flowstate_tasks::{EgressPolicy, Tasks};
use rmcp::service::{QuitReason, ServerInitializeError};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio_util::sync::CancellationToken;

use crate::bound::{Bound, MAX_RESULT_BYTES};
use crate::handler::Handler;
use crate::tools::{self, Settings};
use crate::transport::Lines;

/// How long `flowstate_run_local` lets a run take, unless [`Builder::run_local_timeout`] says otherwise.
pub const DEFAULT_RUN_LOCAL_TIMEOUT: Duration = Duration::from_secs(120);

/// How long a call that runs tests may take, unless [`Builder::test_timeout`] says otherwise.
pub const DEFAULT_TEST_TIMEOUT: Duration = Duration::from_secs(120);

/// How long calls may go on after the client's input has ended, before they are cancelled.
const GRACE: Duration = Duration::from_secs(2);

/// The settings of a [`Server`]. They are fixed at the start: no tool argument can change one.
#[must_use]
pub struct Builder {
    version: String,
    settings: Settings,
    service: Option<Arc<dyn WorkflowService>>,
    bound: Bound,
}

impl Builder {
    /// Sets the tasks that workflows can use. The default is `log`, and `http` with all egress denied.
    pub fn tasks(mut self, tasks: Tasks) -> Self {
        self.settings.tasks = tasks;
        self
    }

    /// Sets who starts local runs. The default is [`Identity::local`].
    pub fn identity(mut self, identity: Identity) -> Self {
        self.settings.identity = identity;
        self
    }

    /// Sets how long a local run may take. The default is [`DEFAULT_RUN_LOCAL_TIMEOUT`].
    pub fn run_local_timeout(mut self, timeout: Duration) -> Self {
        self.settings.run_local_timeout = timeout;
        self
    }

    /// Sets how long a call that runs tests may take before it ends with no verdict. The default is
    /// [`DEFAULT_TEST_TIMEOUT`].
    pub fn test_timeout(mut self, timeout: Duration) -> Self {
        self.settings.test_timeout = timeout;
        self
    }

    /// Sets whether answers show the values that a workflow declares `sensitive`. By default they are withheld.
    pub fn reveal_sensitive(mut self, reveal: bool) -> Self {
        self.settings.disclosure = if reveal { Disclosure::Revealed } else { Disclosure::Redacted };
        self
    }

    /// Lowers the size of the largest tool result. `bytes` is clamped between
    /// [`MIN_RESULT_BYTES`](crate::MIN_RESULT_BYTES) and the default, [`MAX_RESULT_BYTES`].
    pub fn max_result_bytes(mut self, bytes: usize) -> Self {
        self.bound = Bound::new(bytes);
        self
    }

    /// Sets the service behind the RPC tools; only the RPCs that it serves are listed. The default validates,
    /// compiles and describes against the [`tasks`](Self::tasks).
    pub fn service(mut self, service: impl WorkflowService + 'static) -> Self {
        self.service = Some(Arc::new(service));
        self
    }

    /// Registers the tools and resources.
    pub fn build(self) -> Server {
        let local = Service::new(self.settings.tasks.catalogs().clone());
        let service = self.service.unwrap_or_else(|| Arc::new(local.clone()));
        let tools = tools::register(&service, self.settings);
        let closing = CancellationToken::new();
        Server { handler: Handler::new(self.version, tools, local, self.bound, closing.clone()), closing }
    }
}

/// An MCP server for one trusted client.
///
/// It needs a Tokio runtime with I/O and time enabled, of either flavour: each tool call runs on a thread of its own.
#[must_use]
pub struct Server {
    handler: Handler,
    closing: CancellationToken,
}

impl Server {
    /// Starts building a server that introduces itself as `flowstate`, at this version.
    pub fn builder(version: impl Into<String>) -> Builder {
        let settings = Settings {
            tasks: Tasks::new(EgressPolicy::deny_all()),
            identity: Identity::local(),
            run_local_timeout: DEFAULT_RUN_LOCAL_TIMEOUT,
            test_timeout: DEFAULT_TEST_TIMEOUT,
            disclosure: Disclosure::Redacted,
        };
        Builder { version: version.into(), settings, service: None, bound: Bound::new(MAX_RESULT_BYTES) }
    }

    /// Does what [`serve`](Self::serve) does, on standard input and output. Nothing else may write to the latter.
    pub async fn serve_stdio(self) -> io::Result<()> {
        self.serve(tokio::io::stdin(), tokio::io::stdout()).await
    }

    /// Answers JSON-RPC messages, one to a line, until `input` ends. A line that is malformed or over 16 MiB gets an
    /// error, and serving goes on.
    ///
    /// Calls in flight at the end get two seconds to finish. They are then cancelled, and get three more to undo
    /// their work and answer.
    ///
    /// # Errors
    /// If the opening handshake fails.
    pub async fn serve(
        self,
        input: impl AsyncRead + Send + Unpin + 'static,
        output: impl AsyncWrite + Send + Unpin + 'static,
    ) -> io::Result<()> {
        let (lines, pumps) = Lines::open(input, output);
        let _cancel_calls_on_drop = self.closing.drop_guard_ref();
        let close_after_grace = async {
            pumps.input_ended().await;
            tokio::time::sleep(GRACE).await;
            self.closing.cancel();
            std::future::pending().await
        };
        let served = tokio::select! {
            served = session(self.handler, lines) => served,
            never = close_after_grace => never,
        };
        pumps.flush().await;
        served
    }
}

async fn session(handler: Handler, lines: Lines) -> io::Result<()> {
    match rmcp::serve_server(handler, lines).await {
        Ok(running) => match running.waiting().await? {
            QuitReason::JoinError(error) => Err(error.into()),
            _ => Ok(()),
        },
        Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
        Err(error) => Err(io::Error::other(error)),
    }
}
