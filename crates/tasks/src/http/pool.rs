//! Sends one request over a pooled connection, and says on failure whether the server may have processed it.

use std::collections::HashMap;
use std::error::Error;
use std::future::poll_fn;
use std::io;
use std::sync::{Arc, Mutex, PoisonError};
use std::task::{Context, Poll};
use std::time::Duration;

use flowstate_engine::Identity;
use futures_util::future::{BoxFuture, Shared};
use futures_util::stream::BoxStream;
use futures_util::{FutureExt, StreamExt, TryStreamExt};
use http_body_util::{BodyExt, Full};
use hyper::body::Bytes;
use hyper::http::uri::Scheme;
use hyper::{Request, Response, Uri};
use hyper_util::client::legacy::connect::capture_connection;
use hyper_util::client::legacy::{self, Client};
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use tokio::time::Instant;
use tower_service::Service;

use super::connect::{ConnectError, Dialer};
use super::http2::Http2Connection;
use super::link::Link;
use super::tls::{HTTP1, HTTP2};
use crate::describe;

pub(super) const MAX_RESPONSE_HEADER_BYTES: u32 = 1 << 20;
pub(super) const MAX_RESPONSE_HEADERS: usize = 1_000;

/// How long a server that chose HTTP/1.1 is not offered HTTP/2 again.
const HTTP1_REMEMBERED_FOR: Duration = Duration::from_mins(10);
/// How long the connection on which a server chose HTTP/1.1 waits for its first request.
const SPARE_KEPT_FOR: Duration = Duration::from_secs(1);

/// A response's body, as it arrives.
pub(super) type Chunks = BoxStream<'static, io::Result<Bytes>>;

/// Why a request has no response.
pub(super) enum SendError {
    /// There was no connection, so nothing was sent.
    Connect(ConnectError),
    /// The connection closed before the request left, or the server said that it did not process it.
    NotProcessed(String),
    /// The server may have processed it.
    Broken(String),
}

/// The connections of one identity, or of all if the egress policy does not tell them apart.
pub(super) struct Pool {
    connector: Connector,
    http1: Client<Connector, Full<Bytes>>,
    /// What each https server speaks, by host and port. Requests that come together share one handshake.
    protocols: Mutex<HashMap<String, Negotiation>>,
}

type Negotiation = Shared<BoxFuture<'static, Result<Protocol, ConnectError>>>;

#[derive(Clone)]
enum Protocol {
    Http1 { until: Instant },
    Http2(Http2Connection),
}

impl Pool {
    pub(super) fn new(dialer: Arc<Dialer>, identity: Identity) -> Self {
        let connector = Connector { dialer, identity: Arc::new(identity), spares: Arc::default() };
        let http1 = Client::builder(TokioExecutor::new())
            .pool_timer(TokioTimer::new())
            .http1_title_case_headers(true)
            .http1_max_headers(MAX_RESPONSE_HEADERS)
            .http1_max_buf_size(MAX_RESPONSE_HEADER_BYTES as usize)
            .build(connector.clone());
        Self { connector, http1, protocols: Mutex::default() }
    }

    /// Sends `request` once. `on_sending` is called as soon as any of it may have left this machine.
    pub(super) async fn send(
        &self,
        request: Request<Bytes>,
        on_sending: &(dyn Fn() + Sync),
    ) -> Result<Response<Chunks>, SendError> {
        if is_https(request.uri())
            && let Protocol::Http2(connection) = self.negotiation(request.uri()).await.map_err(SendError::Connect)?
        {
            return connection.send(request, on_sending).await;
        }
        self.send_http1(request.map(Full::new), on_sending).await
    }

    fn negotiation(&self, uri: &Uri) -> Negotiation {
        let server = server_of(uri);
        let mut protocols = self.protocols.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(negotiation) = protocols.get(&server).filter(|negotiation| is_current(negotiation)) {
            return negotiation.clone();
        }
        protocols.retain(|_, negotiation| is_current(negotiation));
        // In a task of its own, so that it goes on if the request that began it is cancelled.
        let task = tokio::spawn(self.connector.clone().negotiate(uri.clone()));
        let ended = task.map(|ended| ended.unwrap_or_else(|error| Err(ConnectError::Unreachable(error.to_string()))));
        let negotiation = ended.boxed().shared();
        protocols.insert(server, negotiation.clone());
        negotiation
    }

    async fn send_http1(
        &self,
        mut request: Request<Full<Bytes>>,
        on_sending: &(dyn Fn() + Sync),
    ) -> Result<Response<Chunks>, SendError> {
        let connection = capture_connection(&mut request);
        let mut response = self.http1.request(request);
        let mut is_sending = false;
        // The poll that gives the request a connection also starts to send it.
        let response = poll_fn(|cx| {
            let poll = response.poll_unpin(cx);
            if !is_sending && connection.connection_metadata().is_some() {
                is_sending = true;
                on_sending();
            }
            poll
        });
        let response = response.await.map_err(|error| http1_failure(&error))?;
        Ok(response.map(|body| body.into_data_stream().map_err(io::Error::other).boxed()))
    }
}

fn is_https(uri: &Uri) -> bool {
    uri.scheme() == Some(&Scheme::HTTPS)
}

fn server_of(uri: &Uri) -> String {
    uri.authority().map(ToString::to_string).unwrap_or_default()
}

/// Whether a new request should use `negotiation`, and not begin another.
fn is_current(negotiation: &Negotiation) -> bool {
    match negotiation.clone().now_or_never() {
        None => true,
        Some(Ok(Protocol::Http1 { until })) => Instant::now() < until,
        Some(Ok(Protocol::Http2(connection))) => connection.is_open(),
        Some(Err(_)) => false,
    }
}

fn http1_failure(error: &legacy::Error) -> SendError {
    // hyper's own message only names its stage.
    let cause = error.source().unwrap_or(error);
    if let Some(error) = cause.downcast_ref::<ConnectError>() {
        return SendError::Connect(error.clone());
    }
    // Over HTTP/1.1, hyper calls a request cancelled only if it never began to write it.
    let is_unwritten = cause.downcast_ref::<hyper::Error>().is_some_and(hyper::Error::is_canceled);
    if is_unwritten || error.connect_info().is_none() {
        SendError::NotProcessed(describe(cause))
    } else {
        SendError::Broken(describe(cause))
    }
}

/// Connects on behalf of one identity.
#[derive(Clone)]
struct Connector {
    dialer: Arc<Dialer>,
    identity: Arc<Identity>,
    /// The connections on which a server chose HTTP/1.1, until hyper asks for one.
    spares: Arc<Mutex<HashMap<String, Link>>>,
}

impl Connector {
    /// Connects to an https server, and offers it both protocols.
    async fn negotiate(self, uri: Uri) -> Result<Protocol, ConnectError> {
        let server = server_of(&uri);
        let link = self.dialer.connect(uri, &self.identity, &[HTTP2, HTTP1]).await?;
        if link.is_http2 {
            return Http2Connection::open(link).await.map(Protocol::Http2);
        }
        self.spares.lock().unwrap_or_else(PoisonError::into_inner).insert(server.clone(), link);
        tokio::spawn(async move {
            tokio::time::sleep(SPARE_KEPT_FOR).await;
            self.take_spare(&server);
        });
        Ok(Protocol::Http1 { until: Instant::now() + HTTP1_REMEMBERED_FOR })
    }

    fn take_spare(&self, server: &str) -> Option<Link> {
        self.spares.lock().unwrap_or_else(PoisonError::into_inner).remove(server)
    }
}

/// Gives hyper its HTTP/1.1 connections.
impl Service<Uri> for Connector {
    type Response = TokioIo<Link>;
    type Error = ConnectError;
    type Future = BoxFuture<'static, Result<Self::Response, ConnectError>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), ConnectError>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, uri: Uri) -> Self::Future {
        let connector = self.clone();
        Box::pin(async move {
            if is_https(&uri)
                && let Some(spare) = connector.take_spare(&server_of(&uri))
            {
                return Ok(TokioIo::new(spare));
            }
            connector.dialer.connect(uri, &connector.identity, &[HTTP1]).await.map(TokioIo::new)
        })
    }
}
