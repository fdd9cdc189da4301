//! A port that serves a router over HTTP/1.1 and HTTP/2, within limits that no client can stretch.

mod activity;
mod address;
mod connection;
mod linger;
mod tls;
mod upload;

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use crate::SetupError;
use axum::Router;
use tokio::net::TcpListener;
use tokio::sync::Semaphore;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use self::activity::Connections;
pub use self::address::Address;
use self::connection::Site;
pub use self::tls::Tls;

/// How long to leave a port alone after it failed to accept, as it does while no file descriptor is free.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

/// What protects the traffic of a port.
#[derive(Clone)]
pub enum Transport {
    /// Nothing, so it must stay on this machine.
    Plain,
    /// TLS, ended here.
    Tls(Tls),
    /// Something that the operator answers for, such as a proxy that ends TLS.
    Upstream,
}

/// How much of a listener its clients may take up.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// Open connections. One more closes the one that has been idle for longest.
    pub connections: usize,
    /// Requests that have not been answered yet.
    pub requests: usize,
    /// From connecting until the headers of the first request are complete.
    pub header_time: Duration,
    /// From then until the body is complete.
    pub body_time: Duration,
    /// Between two parts of a body.
    pub body_pause: Duration,
    /// How long a connection may have no request at work.
    pub idle_time: Duration,
    /// How long the requests at work get to finish, once the listener is stopped.
    pub drain_time: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            connections: 4096,
            requests: 1024,
            header_time: Duration::from_secs(10),
            body_time: Duration::from_mins(1),
            body_pause: Duration::from_secs(10),
            idle_time: Duration::from_mins(2),
            drain_time: Duration::from_secs(10),
        }
    }
}

/// The address that a request came from. The listener puts it, and its [`Limits`], among each request's extensions.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Peer(pub(crate) SocketAddr);

/// A bound port.
pub struct Listener {
    socket: TcpListener,
    address: SocketAddr,
    tls: Option<Tls>,
    limits: Limits,
}

impl Listener {
    /// Binds `address`, unless plain traffic would leave this machine.
    pub async fn bind(address: &Address, transport: Transport) -> Result<Self, SetupError> {
        let tls = match transport {
            Transport::Plain if !address.is_loopback() => {
                return Err(SetupError::NeedsTls(address.clone()));
            }
            Transport::Plain | Transport::Upstream => None,
            Transport::Tls(tls) => Some(tls),
        };
        let refuse = |error: io::Error| match error.kind() {
            io::ErrorKind::AddrInUse => SetupError::AddressInUse(address.clone()),
            _ => SetupError::CannotListen(address.clone(), error),
        };
        let socket = TcpListener::bind(address.candidates()).await.map_err(refuse)?;
        let mut limits = Limits::default();
        limits.connections = limits.connections.min(flowstate_tasks::open_files() / 2);
        Ok(Self { address: socket.local_addr().map_err(refuse)?, socket, tls, limits })
    }

    /// Has other limits than the default.
    pub fn with_limits(self, limits: Limits) -> Self {
        Self { limits, ..self }
    }

    /// Where it listens, such as `http://127.0.0.1:9233`.
    pub fn url(&self) -> String {
        format!("{}://{}", if self.tls.is_some() { "https" } else { "http" }, self.address)
    }

    /// The port that it has.
    pub fn port(&self) -> u16 {
        self.address.port()
    }

    /// Serves until `stop` is cancelled. It then takes no new request, and returns once those at work are answered.
    pub async fn serve(self, router: Router, stop: CancellationToken) {
        let Self { socket, tls, limits, .. } = self;
        let site = Arc::new(Site { router, tls, limits, places: Semaphore::new(limits.requests), stop: stop.clone() });
        let connections = Connections::new(limits.connections);
        let mut tasks = JoinSet::new();
        while let Some(accepted) = stop.run_until_cancelled(socket.accept()).await {
            while tasks.try_join_next().is_some() {}
            match accepted {
                Ok((stream, peer)) => match connections.admit() {
                    Some(seat) => drop(tasks.spawn(site.clone().serve(stream, Peer(peer), seat))),
                    None => crate::refusal::note_turned_away(peer),
                },
                Err(error) if error.kind() == io::ErrorKind::ConnectionAborted => {}
                Err(error) => {
                    tracing::warn!(error = error.to_string(), "cannot accept a connection");
                    tokio::time::sleep(ACCEPT_PAUSE).await;
                }
            }
        }
        drop(socket);
        let drained = async { while tasks.join_next().await.is_some() {} };
        if tokio::time::timeout(limits.drain_time, drained).await.is_err() {
            tracing::warn!(connections = tasks.len(), "closing connections that did not finish in time");
        }
    }
}
