//! `HOST[:PORT]` or `*.DOMAIN[:PORT]`.

use std::fmt;
use std::net::IpAddr;
use std::str::FromStr;

use flowstate_api::{Refusal, shell_word};
use url::{Host, Url};

use crate::AddressClass;
use crate::egress::Origin;

const USUAL_PORTS: [u16; 2] = [80, 443];

/// One host, or all the hosts under a domain. With no port, it stands for ports 80 and 443.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct HostPattern {
    /// A name in lower case and punycode, or an address without brackets.
    host: String,
    is_wildcard: bool,
    port: Option<u16>,
}

impl HostPattern {
    /// The narrowest pattern that matches `origin`.
    pub(crate) fn of(origin: &Origin) -> Self {
        let port = Some(origin.port).filter(|port| !USUAL_PORTS.contains(port));
        Self { host: origin.bare_host().into(), is_wildcard: false, port }
    }

    /// The same for the text of a URL.
    pub fn of_url(url: &str) -> Option<Self> {
        Url::parse(url).ok().filter(Url::has_host).map(|url| Self::of(&Origin::of(&url)))
    }

    /// Whether it matches every host and port that `other` does.
    pub fn covers(&self, other: &Self) -> bool {
        let is_under = other.host.strip_suffix(&self.host).is_some_and(|start| start.ends_with('.'));
        let same_host = self.host == other.host && self.is_wildcard == other.is_wildcard;
        let same_port =
            self.port == other.port || self.port.is_none() && other.port.is_some_and(|it| USUAL_PORTS.contains(&it));
        (same_host || self.is_wildcard && is_under) && same_port
    }

    pub(crate) fn matches(&self, origin: &Origin) -> bool {
        self.covers(&Self { port: Some(origin.port), ..Self::of(origin) })
    }

    pub(crate) fn is_wildcard(&self) -> bool {
        self.is_wildcard
    }

    /// The class of its address, if that shows without a lookup and is not public.
    pub fn class(&self) -> Option<AddressClass> {
        match self.host.parse::<IpAddr>() {
            Ok(ip) => AddressClass::of(ip),
            Err(_) => (self.host == "localhost").then_some(AddressClass::Loopback),
        }
    }

    /// The pattern as one word of a shell.
    pub fn word(&self) -> String {
        let text = self.to_string();
        if shell_word(&self.host) == self.host && !self.is_wildcard { text } else { shell_word(&text) }
    }
}

impl FromStr for HostPattern {
    type Err = Refusal;

    fn from_str(written: &str) -> Result<Self, Refusal> {
        let refuse = |why: &str| Refusal(format!("{written:?} is not a host: {why}"));
        let form = "write HOST, HOST:PORT or *.DOMAIN, such as api.github.com";
        let text = written.trim();
        let text = text.strip_prefix("https://").or(text.strip_prefix("http://")).unwrap_or(text).trim_end_matches('/');
        if text.contains(['/', '?', '#', '@']) {
            return Err(refuse("a permission covers a whole host, so leave out the scheme, the path and any user"));
        }
        let (host, port) = match text.rsplit_once(':').filter(|_| !text.ends_with(']')) {
            Some((host, port)) => (host, Some(port.parse().ok().filter(|&port| port > 0).ok_or_else(|| refuse(form))?)),
            None => (text, None),
        };
        let domain = host.strip_prefix("*.");
        // Parsing turns other dots, such as `。`, into `.`, so a final one shows only then.
        let plain = Host::parse(domain.unwrap_or(host)).map_err(|_| refuse(form))?.to_string();
        let host = match Host::parse(plain.trim_end_matches('.')).map_err(|_| refuse(form))? {
            Host::Domain(name) if name.contains(['*', ',']) => return Err(refuse(form)),
            Host::Domain(name) if domain.is_some() && !name.contains('.') => {
                return Err(refuse("that would be every site under a top-level domain; name a domain"));
            }
            Host::Domain(name) => name,
            _ if domain.is_some() => return Err(refuse(form)),
            Host::Ipv4(ip) => ip.to_string(),
            ip @ Host::Ipv6(_) => ip.to_string().trim_matches(['[', ']']).into(),
        };
        let pattern = Self { host, is_wildcard: domain.is_some(), port };
        match pattern.class() {
            Some(AddressClass::CloudMetadata) => Err(Refusal(format!(
                "{written} is a cloud's metadata address, which hands out credentials; nothing allows it"
            ))),
            Some(AddressClass::Unspecified) => Err(refuse("for this machine, write 127.0.0.1:PORT")),
            _ => Ok(pattern),
        }
    }
}

impl fmt::Display for HostPattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self { is_wildcard: true, host, .. } => write!(f, "*.{host}")?,
            Self { host, .. } if host.contains(':') => write!(f, "[{host}]")?,
            Self { host, .. } => f.write_str(host)?,
        }
        self.port.map_or(Ok(()), |port| write!(f, ":{port}"))
    }
}
