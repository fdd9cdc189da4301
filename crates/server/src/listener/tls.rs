//! A server's certificate and key.

use std::sync::{Arc, Mutex};

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{InconsistentKeys, ServerConfig};
use tokio_rustls::TlsAcceptor;

use crate::SetupError;
use crate::lock::lock;

/// TLS 1.2 and 1.3 under one certificate at a time. Clones share it.
#[derive(Clone)]
pub struct Tls(Arc<Mutex<TlsAcceptor>>);

impl Tls {
    /// Reads a certificate, followed by any intermediates, and its private key.
    pub fn from_pem(chain: &str, key: &str) -> Result<Self, SetupError> {
        let chain: Option<Vec<_>> = CertificateDer::pem_slice_iter(chain.as_bytes()).map(Result::ok).collect();
        let chain = chain.filter(|chain| !chain.is_empty()).ok_or(SetupError::NoCertificate)?;
        // The parser's own error could quote a line of the key.
        let key = PrivateKeyDer::from_pem_slice(key.as_bytes()).map_err(|_| SetupError::NoKey)?;
        let config = ServerConfig::builder_with_provider(Arc::new(rustls::crypto::aws_lc_rs::default_provider()))
            .with_safe_default_protocol_versions()
            .and_then(|builder| builder.with_no_client_auth().with_single_cert(chain, key));
        let mut config = config.map_err(|error| match error {
            rustls::Error::InconsistentKeys(InconsistentKeys::KeyMismatch) => SetupError::KeyMismatch,
            other => SetupError::Tls(other),
        })?;
        config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
        Ok(Self(Arc::new(Mutex::new(Arc::new(config).into()))))
    }

    /// Uses the certificate of `renewed` for each connection from now on.
    pub fn renew(&self, renewed: &Self) {
        let acceptor = renewed.acceptor();
        *lock(&self.0) = acceptor;
    }

    pub(super) fn acceptor(&self) -> TlsAcceptor {
        lock(&self.0).clone()
    }
}
