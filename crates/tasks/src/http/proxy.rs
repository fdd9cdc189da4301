//! Proxies named by the environment.

use std::future::{Ready, ready};
use std::io;
use std::task::{Context, Poll};

use hyper::Uri;
use hyper_util::client::legacy::connect::proxy::Tunnel;
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use hyper_util::rt::TokioIo;
use tower_service::Service;

use super::connect::ConnectError;
use super::link::Stream;
use super::network::Environment;
use crate::describe;

/// Which proxy serves which URL. A variable that cannot be used is an error, not a direct connection.
pub(super) fn from_environment(read: &Environment) -> Result<Matcher, ConnectError> {
    let variable = |name: &str| {
        let set = |name: &str| read(name).filter(|value| !value.is_empty());
        set(name).or_else(|| set(&name.to_ascii_lowercase())).unwrap_or_default()
    };
    let proxy = |name: &str| {
        let value = variable(name);
        let parsed = Matcher::builder().all(&value).build().intercept(&Uri::from_static("http://any"));
        if value.is_empty() || parsed.is_some_and(|proxy| matches!(proxy.uri().scheme_str(), Some("http" | "https"))) {
            Ok(value)
        } else {
            Err(ConnectError::Unreachable(format!("{name} is not an http or https URL; correct it or unset it")))
        }
    };
    Ok(Matcher::builder().http(proxy("HTTP_PROXY")?).https(proxy("HTTPS_PROXY")?).no(variable("NO_PROXY")).build())
}

/// Asks the proxy at the other end of `stream` for a tunnel to `target`.
pub(super) async fn tunnel(stream: Stream, proxy: &Intercept, target: Uri) -> Result<Stream, ConnectError> {
    let mut tunnel = Tunnel::new(proxy.uri().clone(), Dialled(Some(stream)));
    if let Some(credentials) = proxy.basic_auth() {
        tunnel = tunnel.with_auth(credentials.clone());
    }
    let refused = |error| ConnectError::Unreachable(format!("the proxy gave no tunnel: {}", describe(&error)));
    tunnel.call(target).await.map(TokioIo::into_inner).map_err(refused)
}

/// Hands [`Tunnel`] a connection that the policy has already judged, so that it dials nothing.
struct Dialled(Option<Stream>);

impl Service<Uri> for Dialled {
    type Response = TokioIo<Stream>;
    type Error = io::Error;
    type Future = Ready<io::Result<Self::Response>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, _: Uri) -> Self::Future {
        ready(self.0.take().map(TokioIo::new).ok_or_else(|| io::ErrorKind::NotConnected.into()))
    }
}
