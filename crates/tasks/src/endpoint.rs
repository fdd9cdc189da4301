//! Services that the operator names, such as a vault or an MCP server. The egress policy does not govern them.

use reqwest::redirect::Policy;
use reqwest::{Certificate, Client};
use tokio::sync::OnceCell;
use url::{Host, Url};

use crate::describe;

/// An https URL, or an http one on this machine, with the client that reaches it.
pub struct Endpoint {
    url: Url,
    roots: Option<Vec<Certificate>>,
    client: OnceCell<Client>,
}

/// Why an [`Endpoint`] cannot be used. It does not quote the URL, which may hold a key.
#[derive(Debug, thiserror::Error)]
pub enum EndpointError {
    /// The text is no URL.
    #[error("it is not a URL ({0}); start it with https://")]
    NotUrl(#[from] url::ParseError),
    /// It would send plain text to another machine.
    #[error("it must start with https://, or with http:// for this machine")]
    Insecure,
    /// The authorities to trust cannot be read.
    #[error("it holds no certificate; give one or more in PEM form")]
    NoCertificate,
    /// TLS cannot be set up.
    #[error("{0}")]
    NoClient(String),
}

impl Endpoint {
    /// Reads a URL.
    pub fn parse(text: &str) -> Result<Self, EndpointError> {
        let url = Url::parse(text.trim())?;
        if !(url.scheme() == "https" || url.scheme() == "http" && url.host().is_some_and(is_loopback)) {
            return Err(EndpointError::Insecure);
        }
        // A machine with no CA certificates can still speak plain HTTP.
        let roots = (url.scheme() == "http").then(Vec::new);
        Ok(Self { url, roots, client: OnceCell::new() })
    }

    /// Trusts the certificates in `pem`, in place of the machine's.
    pub fn trusting(self, pem: &str) -> Result<Self, EndpointError> {
        match Certificate::from_pem_bundle(pem.as_bytes()) {
            Ok(roots) if !roots.is_empty() => Ok(Self { roots: Some(roots), ..self }),
            _ => Err(EndpointError::NoCertificate),
        }
    }

    /// Where it is.
    pub fn url(&self) -> &Url {
        &self.url
    }

    /// A client that follows no redirect. It is made on first use, because loading certificates is slow.
    pub async fn client(&self) -> Result<&Client, EndpointError> {
        let build = || async {
            let mut builder =
                Client::builder().user_agent(concat!("flowstate/", env!("CARGO_PKG_VERSION"))).redirect(Policy::none());
            if self.url.host().is_some_and(is_loopback) {
                builder = builder.no_proxy();
            }
            if let Some(roots) = self.roots.clone() {
                builder = builder.tls_certs_only(roots);
            }
            match tokio::task::spawn_blocking(|| builder.build()).await {
                Ok(built) => built.map_err(|error| EndpointError::NoClient(describe(&error))),
                Err(panic) => Err(EndpointError::NoClient(panic.to_string())),
            }
        };
        self.client.get_or_try_init(build).await
    }
}

/// Whether `host` is this machine, as far as that shows without looking it up.
pub fn is_loopback(host: Host<impl AsRef<str>>) -> bool {
    match host {
        Host::Domain(name) => name.as_ref() == "localhost",
        Host::Ipv4(address) => address.is_loopback(),
        Host::Ipv6(address) => address.to_canonical().is_loopback(),
    }
}
