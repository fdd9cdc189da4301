//! MCP over Streamable HTTP, for callers who each prove who they are. `rmcp` speaks the protocol; this decides who may.

mod batch;
mod resource;
mod sessions;

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::body::Body;
use axum::extract::{Request, State};
use axum::response::Response;
use axum::routing::any;
use flowstate_api::WorkflowService;
use flowstate_mcp::internal::{Batch, Handler, PerRequest};
use flowstate_mcp::{Builder, Server};
use flowstate_service::Caller;
use futures_util::StreamExt;
use http::request::Parts;
use http::{HeaderMap, Method};
use rmcp::model::{ClientJsonRpcMessage, ClientRequest};
use rmcp::transport::common::http_header::HEADER_SESSION_ID;
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use tokio_util::sync::CancellationToken;

pub use self::resource::{ProtectedResource, ResourceUrl};
use self::sessions::Sessions;
use crate::refusal::internal_error;
use crate::{Authenticator, Guard, HttpRefusal, Services, read_body};

/// How many calls can still run when every session is at its limit of requests.
const SPARE_CALLS: usize = 128;
/// Each call has a thread. Further calls wait their turn.
const MAX_CALLS: usize = 2048;

/// How much of an MCP endpoint its clients may take up.
#[derive(Clone, Copy, Debug)]
pub struct McpLimits {
    /// The body of one request.
    pub request_bytes: usize,
    /// Open sessions. An idle one is ended to make room for another.
    pub sessions: usize,
    /// Requests in flight in one session, or of one caller outside any.
    pub session_requests: usize,
    /// How long a session lasts with no request and no open stream.
    pub session_idle_time: Duration,
}

impl McpLimits {
    /// What holds unless the operator says otherwise.
    pub const DEFAULT: Self =
        Self { request_bytes: 1 << 20, sessions: 32, session_requests: 8, session_idle_time: Duration::from_mins(5) };
}

/// The tools of a deployment. Each call acts as the caller of the request that carries it, whoever opened the session.
pub fn durable_tools(version: &str, services: Services) -> Builder<PerRequest> {
    Server::per_request(version, move |extensions| {
        let caller =
            extensions.get::<Parts>().and_then(|head| head.extensions.get::<Caller>()).ok_or_else(internal_error)?;
        Ok(Arc::new(services.of(caller.clone())) as Arc<dyn WorkflowService>)
    })
}

/// Serves one set of tools to many callers, in both the session-based and the stateless revisions of MCP.
pub struct McpEndpoint {
    transport: StreamableHttpService<Handler, LocalSessionManager>,
    sessions: Sessions,
    request_bytes: usize,
    stop: CancellationToken,
}

impl McpEndpoint {
    /// Once `stop` is cancelled, streams that only listen are ended. Calls in flight are left to finish.
    pub fn new<Kind>(tools: Builder<Kind>, limits: McpLimits, stop: CancellationToken) -> Self {
        // One caller could fill every session, so allow more calls than that. Other callers can then still be served.
        let calls = limits.sessions.saturating_mul(limits.session_requests).saturating_add(SPARE_CALLS);
        let handler = tools.calls_at_once(calls.min(MAX_CALLS)).build().into_handler();
        let sessions = Sessions::new(limits);
        // Turn off rmcp's own check of `Host`. `Guard` does that check, and audits its refusals.
        let config = StreamableHttpServerConfig::default()
            .disable_allowed_hosts()
            .with_max_request_body_bytes(limits.request_bytes);
        let transport = StreamableHttpService::new(move || Ok(handler.clone()), sessions.manager(), config);
        Self { transport, sessions, request_bytes: limits.request_bytes, stop }
    }

    /// The endpoint at `path`, for those whom `authenticator` admits. With a `resource`, their token must be for it.
    pub fn route(self, path: &str, authenticator: &Authenticator, resource: Option<&ProtectedResource>) -> Router {
        let url = resource.map(ProtectedResource::url);
        let authenticator = match url {
            Some(url) => authenticator.for_resource(&url.to_string(), url.challenge()),
            None => authenticator.clone(),
        };
        let guard = if url.is_some_and(ResourceUrl::is_local) { Guard::Loopback } else { Guard::SameOrigin };
        guard.protect(authenticator.protect(Router::new().route(path, any(answer)).with_state(Arc::new(self))))
    }

    async fn serve(self: Arc<Self>, head: &Parts, body: Body) -> Result<Response, HttpRefusal> {
        let caller: &Caller = head.extensions.get().ok_or_else(HttpRefusal::internal)?;
        let session = session_id(&head.headers);
        session.map_or(Ok(()), |id| self.sessions.check_owner(id, caller))?;
        let body = read_body(head, body, self.request_bytes).await?;
        if let Some(id) =
            session.filter(|id| head.method == Method::POST && self.sessions.takes_batches(id) != Some(false))
            && let Some(batch) = Batch::parse(&body)
        {
            return self.serve_batch(head, id, caller, batch).await;
        }
        let body = flowstate_mcp::internal::repair_message(&body).into_owned();
        let message = serde_json::from_slice(&body);
        let mut request = Request::from_parts(head.clone(), body.into());
        match message {
            _ if head.method == Method::GET => Ok(self.listen(request).await),
            Ok(ClientJsonRpcMessage::Request(asked)) if head.method == Method::POST => {
                if session.is_none() && matches!(asked.request, ClientRequest::InitializeRequest(_)) {
                    return self.open(request, caller.clone(), Batch::is_agreed_by(&asked.request)).await;
                }
                // Store the permit in the request, so that it is held until the work ends, even if the client disconnects.
                request.extensions_mut().insert(self.sessions.admit(session, caller)?);
                Ok(self.forward(request).await)
            }
            // A session that is at its limit must still be able to cancel a call, and to end.
            _ => Ok(self.forward(request).await),
        }
    }

    async fn open(
        self: Arc<Self>,
        request: Request,
        opener: Caller,
        takes_batches: bool,
    ) -> Result<Response, HttpRefusal> {
        let place = self.sessions.reserve().await?;
        // On a task of its own, so that a client that leaves halfway cannot leave a session uncounted.
        let opening = tokio::spawn(async move {
            let response = self.forward(request).await;
            if let Some(id) = session_id(response.headers()) {
                self.sessions.record(id, &opener, place, takes_batches);
            }
            response
        });
        opening.await.map_err(|_| HttpRefusal::internal())
    }

    async fn listen(&self, request: Request) -> Response {
        let listening = session_id(request.headers()).and_then(|id| self.sessions.listen(id));
        let response = self.forward(request).await;
        let stop = self.stop.clone();
        let stop = async move {
            let _until_the_stream_is_dropped = listening;
            stop.cancelled().await;
        };
        response.map(|body| Body::from_stream(body.into_data_stream().take_until(stop)))
    }

    async fn forward(&self, request: Request) -> Response {
        self.transport.handle(request).await.map(Body::new)
    }
}

async fn answer(State(endpoint): State<Arc<McpEndpoint>>, request: Request) -> Response {
    let (head, body) = request.into_parts();
    endpoint.serve(&head, body).await.unwrap_or_else(|refusal| refusal.answer(&head))
}

fn session_id(headers: &HeaderMap) -> Option<&str> {
    headers.get(HEADER_SESSION_ID)?.to_str().ok()
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use tower::ServiceExt;

    use super::*;
    use crate::Attribution;

    #[tokio::test]
    async fn a_session_that_is_left_alone_ends() {
        let limits = McpLimits { session_idle_time: Duration::from_millis(10), ..McpLimits::DEFAULT };
        let endpoint = McpEndpoint::new(Server::local_only("1"), limits, CancellationToken::new());
        let manager = endpoint.sessions.manager();
        let router = endpoint.route("/", &Authenticator::anonymous(Attribution::default()), None);
        let hello = json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}});
        let message = json!({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": hello}).to_string();
        let request = Request::post("/").header("host", "localhost").header("content-type", "application/json");
        let request = request.header("accept", "application/json, text/event-stream").body(message).unwrap();
        assert!(session_id(router.oneshot(request).await.unwrap().headers()).is_some());
        for _ in 0..1000 {
            if manager.sessions.read().await.is_empty() {
                return;
            }
            tokio::time::sleep(limits.session_idle_time).await;
        }
        panic!("the session is still open");
    }
}
