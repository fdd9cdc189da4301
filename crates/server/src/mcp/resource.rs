//! The URL that tokens are issued for, and the metadata (RFC 9728) from which a host learns where to get one.

use std::collections::BTreeSet;
use std::fmt;
use std::str::FromStr;

use crate::SetupError;
use axum::Router;
use axum::extract::Request;
use axum::response::IntoResponse;
use axum::routing::get;
use flowstate_api::Refusal;
use http::{HeaderValue, header};
use serde_json::json;
use url::Url;

use crate::{AuthPolicy, HttpRefusal};

const WELL_KNOWN: &str = "/.well-known/oauth-protected-resource";
const MAX_URL_BYTES: usize = 2048;

/// The URL by which clients reach a server. A token's `aud` must hold it exactly as it was written.
#[derive(Clone, Debug)]
pub struct ResourceUrl {
    text: String,
    url: Url,
    challenge: HeaderValue,
}

impl ResourceUrl {
    /// Its path, which is `/` if it has none.
    pub fn path(&self) -> &str {
        self.url.path()
    }

    /// Its scheme, host and port, at which clients also reach the RPCs.
    pub fn origin(&self) -> String {
        self.url.origin().ascii_serialization()
    }

    /// Whether it is plain HTTP, and so on this machine with no proxy in front.
    pub(super) fn is_local(&self) -> bool {
        self.url.scheme() == "http"
    }

    /// The `WWW-Authenticate` of a refusal, which leads to the metadata.
    pub(super) fn challenge(&self) -> HeaderValue {
        self.challenge.clone()
    }
}

fn metadata_path(url: &Url) -> String {
    format!("{WELL_KNOWN}{}", url.path().trim_end_matches('/'))
}

fn challenge(url: &Url) -> Result<HeaderValue, Refusal> {
    let metadata = url.origin().ascii_serialization() + &metadata_path(url);
    let header = HeaderValue::try_from(format!("Bearer resource_metadata=\"{metadata}\"")).ok();
    header.filter(|_| !metadata.contains('"')).ok_or_else(|| "remove the quotation mark".into())
}

impl FromStr for ResourceUrl {
    type Err = Refusal;

    fn from_str(text: &str) -> Result<Self, Refusal> {
        if text.len() > MAX_URL_BYTES {
            return Err(format!("it is over the limit of {MAX_URL_BYTES} bytes; use a shorter path").into());
        }
        let url = flowstate_tasks::Endpoint::parse(text).map_err(|error| error.to_string())?.url().clone();
        let (_, after_scheme) = text.split_once("://").ok_or("start it with https://")?;
        let (authority, path) = after_scheme.split_at(after_scheme.find('/').unwrap_or(after_scheme.len()));
        // A router reads a segment that starts with `:` or `*` as a pattern.
        let is_clean = path == url.path() && !["//", "/:", "/*"].iter().any(|odd| path.contains(odd));
        let fault = match text {
            _ if text.contains(char::is_whitespace) => "remove the white space",
            _ if text.contains(['?', '#']) => "remove the query or the fragment",
            _ if authority.contains('@') => "remove the user name and password",
            _ if text.contains(['{', '}']) => "remove the braces: it is one URL, not a template",
            _ if text.ends_with('/') => "remove the slash at its end",
            _ if !is_clean && (!path.is_empty() || url.path() != "/") => {
                "write its path plainly, such as /mcp: no empty, `.` or `..` segment, and nothing that needs escaping"
            }
            _ => return Ok(Self { text: text.into(), challenge: challenge(&url)?, url }),
        };
        Err(fault.into())
    }
}

impl fmt::Display for ResourceUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

/// A server's URL, with the issuers whose tokens for it are accepted.
#[derive(Clone, Debug)]
pub struct ProtectedResource {
    url: ResourceUrl,
    issuers: Vec<String>,
    /// What a host should ask them for.
    scopes: BTreeSet<String>,
}

impl ProtectedResource {
    /// Refuses to send hosts to an issuer whose tokens for `url` the `policy` would turn away.
    pub fn new(url: ResourceUrl, issuers: Vec<String>, policy: &AuthPolicy) -> Result<Self, SetupError> {
        if issuers.is_empty() {
            return Err(SetupError::NoAuthorizationServer);
        }
        match issuers.iter().find(|issuer| policy.entries_for(issuer, &url.text).next().is_none()) {
            Some(issuer) => {
                Err(SetupError::UntrustedAuthorizationServer { issuer: issuer.clone(), resource: url.text })
            }
            None => {
                let entries = issuers.iter().flat_map(|issuer| policy.entries_for(issuer, &url.text));
                let scopes = entries.flat_map(|entry| entry.scopes.clone()).collect();
                Ok(Self { url, issuers, scopes })
            }
        }
    }

    /// The URL.
    pub fn url(&self) -> &ResourceUrl {
        &self.url
    }

    /// The route of its metadata, which needs no token.
    pub fn metadata(&self) -> Router {
        let mut document = json!({
            "resource": self.url.text,
            "authorization_servers": self.issuers,
            "bearer_methods_supported": ["header"],
        });
        if !self.scopes.is_empty() {
            document["scopes_supported"] = json!(self.scopes);
        }
        let document = document.to_string();
        let read = async move || ([(header::CONTENT_TYPE, "application/json")], document).into_response();
        let refuse = async |request: Request| HttpRefusal::wrong_method("GET, HEAD").answer(&request.into_parts().0);
        Router::new().route(&metadata_path(&self.url.url), get(read).fallback(refuse))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_well_known_part_goes_between_the_host_and_the_path() {
        for (text, path, metadata) in [
            ("https://flow.example", "/", format!("https://flow.example{WELL_KNOWN}")),
            ("https://Flow.example:443/a/b%20c", "/a/b%20c", format!("https://flow.example{WELL_KNOWN}/a/b%20c")),
            ("http://[::1]:8617/mcp", "/mcp", format!("http://[::1]:8617{WELL_KNOWN}/mcp")),
        ] {
            let url: ResourceUrl = text.parse().unwrap();
            assert_eq!((url.to_string().as_str(), url.path()), (text, path));
            assert_eq!(url.challenge(), format!("Bearer resource_metadata=\"{metadata}\""));
        }
    }

    #[test]
    fn a_url_that_could_be_read_in_two_ways_is_refused_with_the_remedy() {
        for (text, remedy) in [
            ("flow.example/mcp", "https://"),
            ("https:flow.example", "https://"),
            ("http://flow.example/mcp", "https://"),
            (" https://flow.example", "white space"),
            ("https://flow.example/mcp?", "query"),
            ("https://flow.example#top", "fragment"),
            ("https://@flow.example/mcp", "user name"),
            ("https://flow.example/{team}", "braces"),
            ("https://flow.example/", "slash"),
            ("https://flow.example/mcp/", "slash"),
            ("https://flow.example/a/../mcp", "plainly"),
            ("https://flow.example//mcp", "plainly"),
            ("https://flow.example\\mcp", "plainly"),
            ("https://flow.example/:team", "plainly"),
            ("https://flow\".example/mcp", "quotation mark"),
            ("https://flow.example/\"mcp\"", "plainly"),
            (&format!("https://flow.example/{}", "a".repeat(MAX_URL_BYTES)), "shorter"),
        ] {
            let refusal = text.parse::<ResourceUrl>().unwrap_err();
            assert!(refusal.0.contains(remedy), "{text}: {refusal}");
        }
    }
}
