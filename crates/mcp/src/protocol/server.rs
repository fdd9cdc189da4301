//! A server, and serving one client with it.

use std::io;
use std::time::Duration;

use rmcp::service::{QuitReason, ServerInitializeError};
use tokio::io::{AsyncRead, AsyncWrite};

use crate::protocol::handler::Handler;
use crate::protocol::transport::Lines;
use crate::settings::Surface;
use crate::{Builder, LocalOnly};

/// How long calls may go on after the client's input has ended, before they are cancelled.
const GRACE: Duration = Duration::from_secs(2);

/// An MCP server.
///
/// It needs a Tokio runtime with I/O and time enabled, of either flavour: each tool call runs on a thread of its own.
#[must_use]
pub struct Server(pub(crate) Handler);

impl Server {
    /// Starts building a server for one trusted client. It introduces itself as `flowstate`, at this version.
    pub fn builder(version: impl Into<String>) -> Builder {
        Builder::new(version.into(), Surface::Personal)
    }

    /// Starts building a server on which a client can read the manual and validate, compile, test and debug, and can
    /// run nothing. It has no credential to lend, because its builder takes no service:
    ///
    /// ```compile_fail,E0599
    /// fn lend(service: impl flowstate_mcp::WorkflowService + 'static) {
    ///     flowstate_mcp::Server::local_only("1.0.0").service(service);
    /// }
    /// ```
    pub fn local_only(version: impl Into<String>) -> Builder<LocalOnly> {
        Builder::new(version.into(), Surface::LocalOnly)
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
        let closing = self.0.closing();
        let _cancel_calls_on_drop = closing.drop_guard_ref();
        let close_after_grace = async {
            pumps.input_ended().await;
            tokio::time::sleep(GRACE).await;
            closing.cancel();
            std::future::pending().await
        };
        let served = tokio::select! {
            served = session(self.0, lines) => served,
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
