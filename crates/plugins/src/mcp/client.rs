//! Handles the requests and notifications that an MCP server sends on its own. We offer it no capabilities, and
//! rate-limit its messages.

use std::future;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use rmcp::model::{ClientCapabilities, ClientConfig, ClientResult, Implementation, ServerNotification, ServerRequest};
use rmcp::service::{NotificationContext, RequestContext};
use rmcp::{ErrorData, RoleClient, Service};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

/// A server floods if it sends more lines or messages than this within [`FLOOD_WINDOW`], beyond its answers.
const MAX_UNASKED: usize = 20_000;
const FLOOD_WINDOW: Duration = Duration::from_secs(10);

/// Counts what a server sends, so that a flood cannot take our memory or our time.
pub(super) struct Meter {
    /// When the window began, and how much more may come in it.
    allowance: Mutex<(Instant, usize)>,
    pub(super) flooded: CancellationToken,
}

impl Meter {
    pub(super) fn new() -> Self {
        Self { allowance: Mutex::new((Instant::now(), MAX_UNASKED)), flooded: CancellationToken::new() }
    }

    /// Allows for the answer to one call, and for a few notifications around it.
    pub(super) fn expect(&self) {
        self.change(|left| Some(left + 16));
    }

    pub(super) fn hear_output(&self, bytes: &[u8]) {
        self.change(|left| left.checked_sub(bytes.iter().filter(|&&byte| byte == b'\n').count()));
    }

    fn hear_message(&self) {
        self.change(|left| left.checked_sub(1));
    }

    fn change(&self, change: impl FnOnce(usize) -> Option<usize>) {
        let mut allowance = self.allowance.lock().unwrap_or_else(PoisonError::into_inner);
        if allowance.0.elapsed() >= FLOOD_WINDOW {
            *allowance = (Instant::now(), MAX_UNASKED);
        }
        match change(allowance.1) {
            Some(left) => allowance.1 = left,
            None => self.flooded.cancel(),
        }
    }
}

/// A client with no capabilities: a server cannot sample, elicit or list roots through it.
pub(super) struct Client {
    info: ClientConfig,
    /// `None` if the server's output is already counted by the line, since that includes its messages.
    meter: Option<Arc<Meter>>,
}

impl Client {
    pub(super) fn new(meter: Option<Arc<Meter>>) -> Self {
        let name = Implementation::new("flowstate", env!("CARGO_PKG_VERSION"));
        Self { info: ClientConfig::new(ClientCapabilities::default(), name), meter }
    }
}

impl Service<RoleClient> for Client {
    async fn handle_request(
        &self,
        request: ServerRequest,
        context: RequestContext<RoleClient>,
    ) -> Result<ClientResult, ErrorData> {
        self.meter.iter().for_each(|meter| meter.hear_message());
        self.info.handle_request(request, context).await
    }

    fn handle_notification(
        &self,
        _: ServerNotification,
        _: NotificationContext<RoleClient>,
    ) -> impl Future<Output = Result<(), ErrorData>> + Send {
        self.meter.iter().for_each(|meter| meter.hear_message());
        future::ready(Ok(()))
    }

    fn get_info(&self) -> ClientConfig {
        self.info.clone()
    }
}
