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

impl Endpoint {
    /// Reads a URL. The error does not quote it, since a URL may hold a key.
    pub fn parse(text: &str) -> Result<Self, String> {
        let url =
            Url::parse(text.trim()).map_err(|error| format!("it is not a URL ({error}); start it with https://"))?;
        if !(url.scheme() == "https" || url.scheme() == "http" && url.host().is_some_and(is_loopback)) {
            return Err("it must start with https://, or with http:// for this machine".into());
        }
        // A machine with no CA certificates can still speak plain HTTP.
        let roots = (url.scheme() == "http").then(Vec::new);
        Ok(Self { url, roots, client: OnceCell::new() })
    }

    /// Trusts the certificates in `pem`, in place of the machine's.
    pub fn trusting(self, pem: &str) -> Result<Self, String> {
        match Certificate::from_pem_bundle(pem.as_bytes()) {
            Ok(roots) if !roots.is_empty() => Ok(Self { roots: Some(roots), ..self }),
            _ => Err("it holds no certificate; give one or more in PEM form".into()),
        }
    }

    /// Where it is.
    pub fn url(&self) -> &Url {
        &self.url
    }

    /// A client that follows no redirect. It is made on first use, because loading certificates is slow.
    pub async fn client(&self) -> Result<&Client, String> {
        let build = || async {
            let mut builder = Client::builder().redirect(Policy::none());
            if self.url.host().is_some_and(is_loopback) {
                builder = builder.no_proxy();
            }
            if let Some(roots) = self.roots.clone() {
                builder = builder.tls_certs_only(roots);
            }
            let built = tokio::task::spawn_blocking(|| builder.build()).await.map_err(|error| error.to_string())?;
            built.map_err(|error| describe(&error))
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
