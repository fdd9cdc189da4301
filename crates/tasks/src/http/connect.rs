//! Opens connections, only to addresses that the egress policy has judged.

use std::io;
use std::net::{IpAddr, SocketAddr};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use flowstate_engine::Identity;
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use hyper::Uri;
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use tokio::net::TcpStream;
use url::Url;

use super::link::{Link, Stream};
use super::tls::{HTTP1, HTTP2, Tls};
use super::{Network, proxy};
use crate::egress::Origin;
use crate::{Denial, EgressPolicy};

/// For each of a lookup and the dialling that follows it.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// How long one address has before the next is tried beside it (RFC 8305).
const HEAD_START: Duration = Duration::from_millis(250);

/// Why there is no connection. No request has been sent.
#[derive(Clone, Debug, thiserror::Error)]
pub(super) enum ConnectError {
    #[error(transparent)]
    Denied(#[from] Denial),
    #[error("{0}")]
    Unreachable(String),
    /// This machine has run out of files or buffers.
    #[error("{0}")]
    Exhausted(String),
}

impl ConnectError {
    fn of(doing: &str, error: &io::Error) -> Self {
        let cause = format!("{doing}: {error}");
        if is_exhaustion(error) { Self::Exhausted(cause) } else { Self::Unreachable(cause) }
    }
}

#[cfg(unix)]
fn is_exhaustion(error: &io::Error) -> bool {
    use rustix::io::Errno;
    matches!(Errno::from_io_error(error), Some(Errno::MFILE | Errno::NFILE | Errno::NOBUFS | Errno::NOMEM))
}

#[cfg(not(unix))]
fn is_exhaustion(error: &io::Error) -> bool {
    error.kind() == io::ErrorKind::OutOfMemory
}

/// What all connections share.
pub(super) struct Dialer {
    pub(super) policy: EgressPolicy,
    network: Network,
    tls: Arc<Tls>,
    proxies: OnceLock<Result<Matcher, ConnectError>>,
}

impl Dialer {
    pub(super) fn new(policy: EgressPolicy, network: Network) -> Self {
        let tls = Tls::new(network.clone(), policy.min_tls_version).into();
        Self { policy, network, tls, proxies: OnceLock::new() }
    }

    /// A dialer under another policy. It shares the certificates, which are slow to load, if it can.
    pub(super) fn under(&self, policy: EgressPolicy) -> Self {
        let mut dialer = Self::new(policy, self.network.clone());
        if dialer.policy.min_tls_version == self.policy.min_tls_version {
            dialer.tls = self.tls.clone();
        }
        dialer
    }

    pub(super) fn proxy_for(&self, target: &Uri) -> Result<Option<Intercept>, ConnectError> {
        if !self.policy.proxy_from_environment {
            return Ok(None);
        }
        match self.proxies.get_or_init(|| proxy::from_environment(&*self.network.environment)) {
            Ok(proxies) => Ok(proxies.intercept(target)),
            Err(why) => Err(why.clone()),
        }
    }

    /// Connects to the server of `uri`. Over TLS it offers `protocols`.
    pub(super) async fn connect(
        &self,
        uri: Uri,
        identity: &Identity,
        protocols: &[&[u8]],
    ) -> Result<Link, ConnectError> {
        let target = origin(&uri)?;
        let is_https = target.scheme == "https";
        let stream = match self.proxy_for(&uri)? {
            None => self.dial(&target, &target, identity).await?,
            Some(proxy) => {
                let stream = self.reach_proxy(&proxy, &target, identity).await?;
                if !is_https {
                    return Ok(Link::new(stream, true, false));
                }
                proxy::tunnel(stream, &proxy, uri).await?
            }
        };
        if !is_https {
            return Ok(Link::new(stream, false, false));
        }
        let stream = self.tls.handshake(stream, &target.host, protocols).await?;
        let is_http2 = stream.get_ref().1.alpn_protocol() == Some(HTTP2);
        Ok(Link::new(Box::new(stream), false, is_http2))
    }

    /// A proxy picks the address itself, so every address of the target must pass first.
    async fn reach_proxy(
        &self,
        proxy: &Intercept,
        target: &Origin,
        identity: &Identity,
    ) -> Result<Stream, ConnectError> {
        let remedy = "a target behind a proxy must also resolve on this machine, so that it can be judged";
        let unresolved = |error| match error {
            ConnectError::Exhausted(_) => error,
            _ => Denial::new(&target.host, format!("address: {error}"), remedy).into(),
        };
        for address in self.resolve(target).await.map_err(unresolved)? {
            self.policy.judge_connection(target, address, identity)?;
        }
        let proxy = origin(proxy.uri())?;
        let stream = self.dial(&proxy, target, identity).await?;
        if proxy.scheme == "https" {
            return Ok(Box::new(self.tls.handshake(stream, &proxy.host, &[HTTP1]).await?));
        }
        Ok(stream)
    }

    /// Connects to an admitted address of `peer`, which is `target` or its proxy.
    async fn dial(&self, peer: &Origin, target: &Origin, identity: &Identity) -> Result<Stream, ConnectError> {
        let mut admitted = Vec::new();
        let mut denied = None;
        for address in self.resolve(peer).await? {
            let judge = if peer == target { EgressPolicy::judge_connection } else { EgressPolicy::judge_dialling };
            match judge(&self.policy, target, address, identity) {
                Ok(()) => admitted.push(address),
                Err(denial) => denied = denied.or(Some(denial)),
            }
        }
        if admitted.is_empty()
            && let Some(denial) = denied
        {
            return Err(denial.into());
        }
        let stream = in_time(first_to_answer(admitted))
            .await
            .map_err(|error| ConnectError::of(&format!("connecting to {} port {}", peer.host, peer.port), &error))?;
        Ok(Box::new(stream))
    }

    async fn resolve(&self, Origin { host, port, .. }: &Origin) -> Result<Vec<SocketAddr>, ConnectError> {
        let failed = |error: &io::Error| ConnectError::of(&format!("looking up {host}"), error);
        let ips = match host.parse::<IpAddr>() {
            Ok(literal) => vec![literal],
            Err(_) => in_time((self.network.resolver)(host.clone())).await.map_err(|error| failed(&error))?,
        };
        if ips.is_empty() {
            return Err(failed(&io::Error::other("it has no address")));
        }
        Ok(ips.into_iter().map(|ip| SocketAddr::new(ip.to_canonical(), *port)).collect())
    }
}

fn origin(uri: &Uri) -> Result<Origin, ConnectError> {
    let url = Url::parse(&uri.to_string());
    url.map(|url| Origin::of(&url)).map_err(|error| ConnectError::Unreachable(format!("{uri}: {error}")))
}

async fn in_time<T>(work: impl Future<Output = io::Result<T>>) -> io::Result<T> {
    let late = |_| io::Error::other(format!("timed out after {CONNECT_TIMEOUT:?}"));
    tokio::time::timeout(CONNECT_TIMEOUT, work).await.map_err(late)?
}

async fn first_to_answer(addresses: Vec<SocketAddr>) -> io::Result<TcpStream> {
    let mut waiting = addresses.into_iter();
    let mut dialling = FuturesUnordered::new();
    let mut failure = io::ErrorKind::AddrNotAvailable.into();
    loop {
        dialling.extend(waiting.next().map(TcpStream::connect));
        match tokio::time::timeout(HEAD_START, dialling.next()).await {
            Ok(Some(Ok(stream))) => return stream.set_nodelay(true).map(|()| stream),
            Ok(Some(Err(error))) => failure = error,
            Ok(None) => return Err(failure),
            Err(_still_dialling) => {}
        }
    }
}
