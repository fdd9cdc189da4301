//! What the `http` task takes from the machine.

use std::io;
use std::net::IpAddr;
use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use rustls::pki_types::CertificateDer;

type Resolver = dyn Fn(String) -> BoxFuture<'static, io::Result<Vec<IpAddr>>> + Send + Sync;
type Roots = dyn Fn() -> Vec<CertificateDer<'static>> + Send + Sync;
pub(super) type Environment = dyn Fn(&str) -> Option<String> + Send + Sync;

/// DNS, trusted certificates and the proxy variables. The default is the machine's own.
#[derive(Clone)]
pub struct Network {
    pub(super) resolver: Arc<Resolver>,
    pub(super) roots: Arc<Roots>,
    pub(super) environment: Arc<Environment>,
}

impl Default for Network {
    fn default() -> Self {
        Self {
            resolver: Arc::new(|host| lookup(host).boxed()),
            roots: Arc::new(|| rustls_native_certs::load_native_certs().certs),
            environment: Arc::new(|name| std::env::var(name).ok()),
        }
    }
}

impl Network {
    /// Looks host names up with `resolve`.
    pub fn with_resolver<F>(self, resolve: impl Fn(String) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = io::Result<Vec<IpAddr>>> + Send + 'static,
    {
        Self { resolver: Arc::new(move |host| resolve(host).boxed()), ..self }
    }

    /// Trusts the certificates that `load` gives. It is first called for the first TLS connection.
    pub fn with_roots(self, load: impl Fn() -> Vec<CertificateDer<'static>> + Send + Sync + 'static) -> Self {
        Self { roots: Arc::new(load), ..self }
    }

    /// Reads `HTTP_PROXY` and its kin with `read`.
    pub fn with_environment(self, read: impl Fn(&str) -> Option<String> + Send + Sync + 'static) -> Self {
        Self { environment: Arc::new(read), ..self }
    }
}

async fn lookup(host: String) -> io::Result<Vec<IpAddr>> {
    Ok(tokio::net::lookup_host((host, 0)).await?.map(|address| address.ip()).collect())
}
