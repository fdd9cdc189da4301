//! TLS, set up on first use.

use std::sync::Arc;
use std::time::Duration;

use crate::Unavailable;
use rustls::pki_types::ServerName;
use rustls::version::{TLS12, TLS13};
use rustls::{ClientConfig, RootCertStore};
use tokio::sync::OnceCell;
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;

use super::Network;
use super::connect::ConnectError;
use super::link::Stream;
use crate::egress::TlsVersion;

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);
pub(super) const HTTP2: &[u8] = b"h2";
pub(super) const HTTP1: &[u8] = b"http/1.1";

pub(super) struct Tls {
    network: Network,
    min_version: TlsVersion,
    connector: OnceCell<TlsConnector>,
}

impl Tls {
    pub(super) fn new(network: Network, min_version: TlsVersion) -> Self {
        Self { network, min_version, connector: OnceCell::new() }
    }

    /// Secures `stream` to `host`, offering `protocols`.
    pub(super) async fn handshake(
        &self,
        stream: Stream,
        host: &str,
        protocols: &[&[u8]],
    ) -> Result<TlsStream<Stream>, ConnectError> {
        let failed = |why: &dyn std::fmt::Display| format!("TLS handshake with {host}: {why}");
        let connector = self.connector.get_or_try_init(|| self.build()).await;
        let connector = connector.map_err(|why| ConnectError::Unreachable(failed(&why)))?;
        let name = ServerName::try_from(host.to_owned()).map_err(|error| ConnectError::Unreachable(failed(&error)))?;
        let protocols = protocols.iter().map(|protocol| protocol.to_vec()).collect();
        tokio::time::timeout(HANDSHAKE_TIMEOUT, connector.with_alpn(protocols).connect(name, stream))
            .await
            .map_err(|_| ConnectError::Unreachable(failed(&format!("timed out after {HANDSHAKE_TIMEOUT:?}"))))?
            .map_err(|error| ConnectError::Unreachable(failed(&error)))
    }

    async fn build(&self) -> Result<TlsConnector, Unavailable> {
        let load = self.network.roots.clone();
        let certificates = tokio::task::spawn_blocking(move || load()).await.map_err(|error| error.to_string())?;
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(certificates);
        if roots.is_empty() {
            return Err("this machine has no CA certificates; install them, or set SSL_CERT_FILE".into());
        }
        let versions: &[_] = match self.min_version {
            TlsVersion::V1_2 => &[&TLS13, &TLS12],
            TlsVersion::V1_3 => &[&TLS13],
        };
        let config = ClientConfig::builder_with_provider(Arc::new(rustls::crypto::aws_lc_rs::default_provider()))
            .with_protocol_versions(versions)
            .map_err(|error| error.to_string())?
            .with_root_certificates(roots)
            .with_no_client_auth();
        Ok(Arc::new(config).into())
    }
}
