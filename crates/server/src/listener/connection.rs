//! One connection, from its handshake to its close.

use std::convert::Infallible;
use std::panic::AssertUnwindSafe;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use axum::Router;
use axum::body::{Body, Bytes, HttpBody};
use axum::response::Response;
use futures_util::FutureExt;
use http::{HeaderValue, Request, Version, header};
use hyper::body::{Frame, Incoming, SizeHint};
use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto::Builder;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;
use tower::ServiceExt;

use super::activity::{Activity, Seat, Work};
use super::linger::Lingering;
use super::upload::Upload;
use super::{Limits, Peer, Tls};
use crate::HttpRefusal;
use crate::health::LIVENESS_PATH;
use crate::telemetry::{Counted, METRICS};

/// Room for the largest token and the usual headers beside it.
const MAX_HEADER_BYTES: u32 = 128 << 10;
/// The requests at once on one HTTP/2 connection.
const MAX_STREAMS: u32 = 256;
/// How long a client that was asked to leave gets to read its last answers.
const LEAVE_TIME: Duration = Duration::from_secs(5);

/// What the connections of one listener share.
pub(super) struct Site {
    pub(super) router: Router,
    pub(super) tls: Option<Tls>,
    pub(super) limits: Limits,
    pub(super) places: Semaphore,
    pub(super) stop: CancellationToken,
}

impl Site {
    pub(super) async fn serve(self: Arc<Self>, stream: TcpStream, peer: Peer, seat: Seat) {
        let activity = &seat.activity;
        let _only_slower_without = stream.set_nodelay(true);
        let stream = Lingering::new(stream);
        let conversation = async {
            let Some(acceptor) = self.tls.as_ref().map(Tls::acceptor) else {
                return self.converse(stream, peer, activity).await;
            };
            match self.stop.run_until_cancelled(acceptor.accept(stream)).await {
                Some(Ok(stream)) => self.converse(stream, peer, activity).await,
                Some(Err(error)) => tracing::debug!(peer = %peer.0, error = error.to_string(), "TLS handshake failed"),
                None => {}
            }
        };
        let says_nothing = async {
            tokio::time::sleep(self.limits.header_time).await;
            if activity.has_worked() {
                std::future::pending().await
            }
        };
        tokio::select! {
            () = conversation => {}
            () = says_nothing => {}
            () = activity.evicted.cancelled() => {}
        }
    }

    async fn converse(
        self: &Arc<Self>,
        stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
        peer: Peer,
        activity: &Arc<Activity>,
    ) {
        let mut builder = Builder::new(TokioExecutor::new());
        // Turn off hyper's header timeout, which would also limit the idle time between two requests.
        builder.http1().header_read_timeout(None).max_buf_size(MAX_HEADER_BYTES as usize);
        builder.http2().max_header_list_size(MAX_HEADER_BYTES).max_concurrent_streams(MAX_STREAMS);
        let service =
            service_fn(|request| self.clone().answer(request, peer, activity.clone()).map(Ok::<_, Infallible>));
        let mut connection = pin!(builder.serve_connection(TokioIo::new(stream), service));
        tokio::select! {
            _ = connection.as_mut() => return,
            () = self.stop.cancelled() => {}
            () = activity.idle_for(self.limits.idle_time) => {}
        }
        connection.as_mut().graceful_shutdown();
        tokio::select! {
            _ = connection => {}
            () = activity.idle_for(LEAVE_TIME) => {}
        }
    }

    async fn answer(
        self: Arc<Self>,
        request: Request<Incoming>,
        peer: Peer,
        activity: Arc<Activity>,
    ) -> Response<Watched> {
        let _work = activity.work();
        let _counted = Counted::in_gauge(&METRICS.requests);
        let (mut head, body) = request.into_parts();
        let (body, is_read) = Upload::watch(body);
        head.extensions.insert(peer);
        head.extensions.insert(self.limits);
        let place = self.places.try_acquire();
        // Answer the liveness probe even at the request limit, so that a busy server is not restarted.
        let mut response = if place.is_err() && head.uri.path() != LIVENESS_PATH {
            HttpRefusal::busy(format!("the server has {} requests at work", self.limits.requests)).answer(&head)
        } else {
            let routed = self.router.clone().oneshot(Request::from_parts(head.clone(), body));
            match AssertUnwindSafe(routed).catch_unwind().await {
                Ok(Ok(response)) => response,
                Err(_panic) => HttpRefusal::internal().answer(&head),
            }
        };
        if head.version < Version::HTTP_2 && !is_read() {
            // hyper may close the connection unannounced, and the client would lose its next request. So announce it.
            response.headers_mut().insert(header::CONNECTION, HeaderValue::from_static("close"));
        }
        response.map(|body| Watched { body, activity, work: None })
    }
}

/// A response's body. The connection counts as busy while the body waits for more data, and as idle while it waits for
/// the client to read.
struct Watched {
    body: Body,
    activity: Arc<Activity>,
    work: Option<Work>,
}

impl HttpBody for Watched {
    type Data = Bytes;
    type Error = axum::Error;

    fn poll_frame(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Result<Frame<Bytes>, axum::Error>>> {
        let work = self.activity.work();
        let polled = Pin::new(&mut self.body).poll_frame(cx);
        self.work = polled.is_pending().then_some(work);
        polled
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}
