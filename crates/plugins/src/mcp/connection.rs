//! Keeps a server up for each tenant that needs it, across its failures.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use flowstate_tasks::Unavailable;
use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared};
use rmcp::ServiceError;
use rmcp::model::{
    CallToolRequest, CallToolRequestParams, CancelledNotificationParam, ClientRequest, ListToolsRequest, RequestId,
};
use rmcp::service::PeerRequestOptions;
use serde_json::Value as Json;
use tokio::sync::oneshot;
use tokio::time::{Instant, timeout};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::ServerConfig;
use super::fault::{self, Fault};
use super::link::{self, Link};
use crate::Log;
use crate::child::Relay;
use crate::tenants::{Busy, Lease, TenantLimits, Tenants};

/// After a failed start, calls get the same error for this long. After that, the step's own backoff spaces out new starts.
const REST: Duration = Duration::from_secs(1);

/// How long a server that left a call unanswered has to show that it is alive.
const PROBE_TIMEOUT: Duration = Duration::from_secs(5);

/// A link, or when and why there is none.
type Opened = Result<Arc<Link>, (Instant, String)>;

/// All the connections to one server.
pub(super) struct Connections {
    /// The one that lists the tools. Calls go through [`Self::of_tenant`].
    pub(super) first: Arc<Connection>,
    tenants: Tenants<Connection>,
    stopping: CancellationToken,
}

impl Connections {
    pub(super) fn new(config: ServerConfig, log: Log) -> Self {
        let credentials = config.credentials.clone();
        let log: Log = Arc::new(move |line| log(credentials.text(&line)));
        let stopping = CancellationToken::new();
        let first = Connection::new(config.into(), log, TaskTracker::new(), stopping.child_token());
        let tenants = Tenants::new(first.clone(), first.stopping.clone(), TenantLimits::default(), stopping.clone());
        Self { first, tenants, stopping }
    }

    pub(super) fn of_tenant<'a>(&'a self, tenant: &'a str) -> Result<Lease<'a, Connection>, Busy> {
        let Connection { config, log, lives, .. } = &*self.first;
        self.tenants.lease(tenant, |stop| Connection::new(config.clone(), log.clone(), lives.clone(), stop))
    }

    pub(super) async fn stop(&self) {
        self.stopping.cancel();
        self.first.lives.close();
        self.first.lives.wait().await;
    }
}

/// One process of a server, or one HTTP session, and those that replace it.
pub(super) struct Connection {
    pub(super) config: Arc<ServerConfig>,
    log: Log,
    latest: Mutex<Option<Shared<BoxFuture<'static, Opened>>>>,
    calls: AtomicUsize,
    /// Held for writing while the server is probed, so that no call is sent to one that is about to be ended.
    probing: Arc<tokio::sync::RwLock<()>>,
    stopping: CancellationToken,
    /// Shared by all the connections to the server.
    lives: TaskTracker,
}

impl Connection {
    fn new(config: Arc<ServerConfig>, log: Log, lives: TaskTracker, stopping: CancellationToken) -> Arc<Self> {
        let calls = AtomicUsize::new(0);
        Arc::new(Self { config, log, latest: Mutex::default(), calls, probing: Arc::default(), stopping, lives })
    }

    /// Logs something that follows the server's name.
    pub(super) fn remark(&self, remark: &str) {
        (self.log)(self.about(remark));
    }

    pub(super) fn about(&self, remark: &str) -> String {
        self.config.credentials.text(&format!("the MCP server {:?} {remark}", self.config.prefix))
    }

    /// The server, once it is up. All who ask meanwhile share one start, which goes on if they leave.
    pub(super) async fn link(self: &Arc<Self>) -> Result<Arc<Link>, Unavailable> {
        drop(self.probing.read().await);
        let opening = {
            let mut latest = self.latest();
            let is_over = |opened: Opened| match opened {
                Ok(link) => link.ended.is_cancelled() || link.peer.is_transport_closed(),
                Err((since, _)) => since.elapsed() >= REST,
            };
            latest.take_if(|opening| opening.clone().now_or_never().is_some_and(is_over));
            latest.get_or_insert_with(|| self.open().shared()).clone()
        };
        opening.await.map_err(|(_, why)| why).map_err(Unavailable::from)
    }

    fn open(self: &Arc<Self>) -> BoxFuture<'static, Opened> {
        let this = self.clone();
        let (tell, told) = oneshot::channel();
        self.lives.spawn(async move {
            let opening = link::open(&this.config, Relay::new(this.log.clone()));
            let fault = match this.stopping.run_until_cancelled(opening).await {
                None => None,
                Some(Err(why)) => {
                    this.remark(&why.0);
                    return drop(tell.send(Err((Instant::now(), this.about(&why.0)))));
                }
                Some(Ok((link, life))) => {
                    drop(tell.send(Ok(Arc::new(link))));
                    life.live(&this.stopping).await
                }
            };
            fault.inspect(|fault| this.remark(&format!("{fault}; it is started again when it is needed")));
        });
        let stopped = self.about("is stopping");
        told.map(|told| told.unwrap_or_else(|_| Err((Instant::now(), stopped)))).boxed()
    }

    /// The result as plain JSON. Dropping the future tells the server to stop the call.
    pub(super) async fn call(
        self: &Arc<Self>,
        link: &Arc<Link>,
        request: CallToolRequestParams,
    ) -> Result<Json, Fault> {
        self.calls.fetch_add(1, Ordering::SeqCst);
        let mut call = Call { connection: self, link, id: None, is_answered: false };
        link.meter.expect();
        let asking = async {
            // rmcp's `call_tool` discards a result that has a block of a kind it does not know.
            let request = ClientRequest::CallToolRequest(CallToolRequest::new(request));
            let sent = link.peer.send_cancellable_request(request, PeerRequestOptions::no_options()).await?;
            call.id = Some(sent.id.clone());
            sent.await_response().await
        };
        let answer = link.ended.run_until_cancelled(asking).await;
        call.is_answered = true;
        let result = answer.ok_or_else(fault::closed)?.map_err(|error| fault::of_call(&error))?;
        Ok(serde_json::to_value(result).unwrap_or_default())
    }

    fn latest(&self) -> MutexGuard<'_, Option<Shared<BoxFuture<'static, Opened>>>> {
        self.latest.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Ends a server that answers nothing at all, so that one hung call does not fail every later one.
    fn probe(self: &Arc<Self>, link: Arc<Link>) {
        let (Ok(turn), Ok(runtime)) = (self.probing.clone().try_write_owned(), tokio::runtime::Handle::try_current())
        else {
            return;
        };
        let this = self.clone();
        runtime.spawn(async move {
            // Unlike `ping`, this is in every revision of the protocol.
            let asked = link.peer.send_request(ClientRequest::ListToolsRequest(ListToolsRequest::default()));
            if !matches!(timeout(PROBE_TIMEOUT, asked).await, Ok(Ok(_) | Err(ServiceError::McpError(_)))) {
                this.remark("no longer answers; it is stopped, and started again when it is needed");
                link.ended.cancel();
            }
            drop(turn);
        });
    }
}

struct Call<'a> {
    connection: &'a Arc<Connection>,
    link: &'a Arc<Link>,
    id: Option<RequestId>,
    is_answered: bool,
}

impl Drop for Call<'_> {
    fn drop(&mut self) {
        if let Some(id) = self.id.take().filter(|_| !self.is_answered)
            && let Ok(runtime) = tokio::runtime::Handle::try_current()
        {
            let peer = self.link.peer.clone();
            runtime.spawn(async move { peer.notify_cancelled(CancelledNotificationParam::new(Some(id), None)).await });
        }
        // A server may be silent because it is busy with another call.
        if self.connection.calls.fetch_sub(1, Ordering::SeqCst) == 1 && !self.is_answered {
            self.connection.probe(self.link.clone());
        }
    }
}
