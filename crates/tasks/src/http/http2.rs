//! One HTTP/2 connection, which many requests share.
//!
//! This uses `h2` directly. When a GOAWAY comes, hyper's client fails the request that it was opening a stream for,
//! even if the server will still process that stream. Only the stream's own error proves that it was not processed.

use std::io;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::task::{Poll, ready};
use std::time::Duration;

use futures_util::StreamExt;
use h2::client::SendRequest;
use h2::{Ping, PingPong, Reason, RecvStream};
use hyper::body::Bytes;
use hyper::{Request, Response};
use tokio::time::{Instant, sleep, timeout};

use super::connect::ConnectError;
use super::link::Link;
use super::pool::{Chunks, MAX_RESPONSE_HEADER_BYTES, SendError};
use crate::describe;

/// Without pings, a connection that a NAT has dropped would be used for ever.
const PING_INTERVAL: Duration = Duration::from_secs(30);
const PING_TIMEOUT: Duration = Duration::from_secs(30);
/// A connection that has had no new request for this long takes no more.
const IDLE_TIMEOUT: Duration = Duration::from_secs(90);
/// How many streams are opened before the server has said how many it allows. RFC 9113 asks it to allow this many.
const INITIAL_MAX_STREAMS: usize = 100;
const STREAM_WINDOW_BYTES: u32 = 2 << 20;
const CONNECTION_WINDOW_BYTES: u32 = 5 << 20;

/// These describe an HTTP/1.1 connection, and HTTP/2 forbids them.
const CONNECTION_HEADERS: [&str; 4] = ["connection", "keep-alive", "proxy-connection", "upgrade"];

#[derive(Clone)]
pub(super) struct Http2Connection(Arc<Mutex<State>>);

struct State {
    /// `None` once the connection takes no new request. It then closes after its last response.
    sender: Option<SendRequest<Bytes>>,
    last_used: Instant,
}

impl Http2Connection {
    pub(super) async fn open(link: Link) -> Result<Self, ConnectError> {
        let handshake = h2::client::Builder::new()
            .enable_push(false)
            .initial_max_send_streams(INITIAL_MAX_STREAMS)
            .initial_window_size(STREAM_WINDOW_BYTES)
            .initial_connection_window_size(CONNECTION_WINDOW_BYTES)
            .max_header_list_size(MAX_RESPONSE_HEADER_BYTES)
            .handshake(link);
        let (sender, mut connection) =
            handshake.await.map_err(|error| ConnectError::Unreachable(format!("starting HTTP/2: {error}")))?;
        let pings = connection.ping_pong().expect("nothing else has taken a new connection's pings");
        let state = Arc::new(Mutex::new(State { sender: Some(sender), last_used: Instant::now() }));
        let weak = Arc::downgrade(&state);
        tokio::spawn(async move {
            // Each open stream is told how the connection ended.
            tokio::select! {
                _ = connection => {}
                () = keep_alive(pings, &weak) => {}
            }
            if let Some(state) = weak.upgrade() {
                Self(state).retire();
            }
        });
        Ok(Self(state))
    }

    /// Whether it still takes new requests.
    pub(super) fn is_open(&self) -> bool {
        self.state().sender.is_some()
    }

    pub(super) async fn send(
        &self,
        request: Request<Bytes>,
        on_sending: &(dyn Fn() + Sync),
    ) -> Result<Response<Chunks>, SendError> {
        let (mut head, body) = request.into_parts();
        for name in CONNECTION_HEADERS {
            head.headers.remove(name);
        }
        if head.headers.get("te").is_some_and(|value| value != "trailers") {
            head.headers.remove("te");
        }
        if !body.is_empty() {
            head.headers.insert("content-length", body.len().into());
        }
        let not_sent = |error: h2::Error| SendError::NotProcessed(describe(&error));
        let sender = self.sender().ok_or_else(|| SendError::NotProcessed("the connection has closed".into()))?;
        let mut sender = sender.ready().await.inspect_err(|_| self.retire()).map_err(not_sent)?;
        let (response, mut stream) =
            sender.send_request(Request::from_parts(head, ()), body.is_empty()).map_err(not_sent)?;
        on_sending();
        if !body.is_empty() {
            // This fails only if the stream has already ended, and then `response` says how.
            let _ = stream.send_data(body, true);
        }
        drop((sender, stream));
        response.await.map(|response| response.map(chunks)).map_err(|error| self.failure(&error))
    }

    fn failure(&self, error: &h2::Error) -> SendError {
        if error.is_go_away() {
            self.retire();
        }
        // h2 gives a server's GOAWAY only to the streams above its last stream id (RFC 9113, section 8.7).
        if error.is_remote() && (error.is_go_away() || error.reason() == Some(Reason::REFUSED_STREAM)) {
            SendError::NotProcessed(describe(error))
        } else {
            SendError::Broken(describe(error))
        }
    }

    fn sender(&self) -> Option<SendRequest<Bytes>> {
        let mut state = self.state();
        state.last_used = Instant::now();
        state.sender.clone()
    }

    fn retire(&self) {
        self.state().sender = None;
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Ends when the server no longer answers pings.
async fn keep_alive(mut pings: PingPong, state: &Weak<Mutex<State>>) {
    loop {
        sleep(PING_INTERVAL).await;
        if let Some(connection) = state.upgrade().map(Http2Connection) {
            let idle_for = connection.state().last_used.elapsed();
            if idle_for >= IDLE_TIMEOUT {
                connection.retire();
            }
        }
        if !matches!(timeout(PING_TIMEOUT, pings.ping(Ping::opaque())).await, Ok(Ok(_))) {
            return;
        }
    }
}

fn chunks(mut body: RecvStream) -> Chunks {
    let chunks = futures_util::stream::poll_fn(move |cx| {
        let chunk = ready!(body.poll_data(cx)).map(|chunk| {
            let chunk = chunk?;
            body.flow_control().release_capacity(chunk.len())?;
            Ok(chunk)
        });
        Poll::Ready(chunk.map(|chunk| chunk.map_err(|error: h2::Error| io::Error::other(error))))
    });
    chunks.boxed()
}
