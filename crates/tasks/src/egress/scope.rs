//! The variables that egress rules see.

use std::net::SocketAddr;

use flowstate_cel::{Checker, Map, Type, Value};
use flowstate_engine::Identity;
use percent_encoding::percent_decode_str;
use url::Url;

use crate::rules::{self, Rule};

/// Where a URL leads.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Origin {
    pub(crate) scheme: String,
    /// A name in lower case and punycode, or an address without brackets.
    pub(crate) host: String,
    pub(crate) port: u16,
}

impl Origin {
    pub(crate) fn of(url: &Url) -> Self {
        Self {
            scheme: url.scheme().into(),
            host: url.host_str().unwrap_or_default().trim_matches(['[', ']']).into(),
            port: url.port_or_known_default().unwrap_or_default(),
        }
    }

    /// The host without the final dot of an absolute name, which leads to the same place.
    pub(crate) fn bare_host(&self) -> &str {
        self.host.trim_end_matches('.')
    }
}

pub(crate) fn without_password(url: &Url) -> Url {
    let mut url = url.clone();
    if url.password().is_some() {
        // This fails only for a URL that can have no password.
        let _ = url.set_password(Some("xxxxx"));
    }
    url
}

pub(super) fn is_connection_rule(rule: &Rule) -> bool {
    rule.uses("ip")
}

pub(super) fn checker(rule: &Rule) -> Checker {
    let own: &[&str] = if is_connection_rule(rule) { &["ip"] } else { &["url", "method", "path"] };
    let strings = ["scheme", "host"].iter().chain(own);
    strings.fold(rules::checker().declare("port", Type::Int), |checker, name| checker.declare(*name, Type::String))
}

/// One scope for each way that a server may read the path. The request must pass in all.
pub(super) fn requests(url: &Url, method: &str, identity: &Identity) -> impl Iterator<Item = Map> {
    let origin = Origin::of(url);
    let mut scope = common(&origin, origin.port, identity);
    scope.insert("url", without_password(url).as_str().into());
    // Servers often take `delete` for DELETE, so a rule must too.
    scope.insert("method", method.to_ascii_uppercase().into());
    let resolved = clean_path(url.path(), true);
    let literal = clean_path(url.path(), false);
    let other = Some(literal).filter(|literal| *literal != resolved);
    [resolved].into_iter().chain(other).map(move |path| {
        scope.insert("path", path.into());
        scope.clone()
    })
}

pub(super) fn connection(origin: &Origin, address: SocketAddr, identity: &Identity) -> Map {
    let mut scope = common(origin, address.port(), identity);
    scope.insert("ip", address.ip().to_canonical().to_string().into());
    scope
}

fn common(origin: &Origin, port: u16, identity: &Identity) -> Map {
    Map::from_iter([
        ("scheme", origin.scheme.as_str().into()),
        ("host", origin.bare_host().into()),
        ("port", Value::Int(port.into())),
        ("identity", identity.to_value()),
    ])
}

/// The path, percent-decoded and without `.` or empty segments. URL parsing has already resolved `..`, except behind an
/// encoded slash, as in `a%2F..%2Fb`. `goes_up` resolves those too, as a server does if it decodes before it splits.
fn clean_path(path: &str, goes_up: bool) -> String {
    let decoded = percent_decode_str(path).decode_utf8_lossy();
    let mut segments = Vec::new();
    for segment in decoded.split('/') {
        match segment {
            "" | "." => {}
            ".." if goes_up => drop(segments.pop()),
            name => segments.push(name),
        }
    }
    format!("/{}", segments.join("/"))
}
