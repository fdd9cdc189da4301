//! The well-known forms that a rule can demand of a string.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

const MAX_HOSTNAME_BYTES: usize = 253;
const MAX_LABEL_BYTES: usize = 63;

/// A well-known form of string.
#[derive(Clone, Copy, Debug)]
pub struct Format {
    pub(super) name: &'static str,
    pub(super) phrase: &'static str,
    pub(super) holds: fn(&str) -> bool,
}

impl Format {
    /// A UUID with its dashes.
    pub const UUID: Self = Self { name: "uuid", phrase: "a UUID", holds: is_uuid };
    /// A URI with a scheme.
    pub const URI: Self = Self { name: "uri", phrase: "an absolute URI", holds: is_uri };
    /// An email address.
    pub const EMAIL: Self = Self { name: "email", phrase: "an email address", holds: is_email };
    /// A DNS name.
    pub const HOSTNAME: Self = Self { name: "hostname", phrase: "a host name", holds: is_hostname };
    /// An IP address of either version.
    pub const IP: Self = Self { name: "ip", phrase: "an IP address", holds: is_address::<IpAddr> };
    /// An IPv4 address.
    pub const IPV4: Self = Self { name: "ipv4", phrase: "an IPv4 address", holds: is_address::<Ipv4Addr> };
    /// An IPv6 address.
    pub const IPV6: Self = Self { name: "ipv6", phrase: "an IPv6 address", holds: is_address::<Ipv6Addr> };
    /// A DNS name or an IP address.
    pub const HOST: Self = Self { name: "address", phrase: "a host name or an IP address", holds: is_host };
}

fn is_uuid(text: &str) -> bool {
    text.split('-').map(str::len).eq([8, 4, 4, 4, 12]) && text.bytes().all(|b| b == b'-' || b.is_ascii_hexdigit())
}

/// Looser than RFC 3986, since people write braces and accents in URLs and an HTTP client escapes them.
fn is_uri(text: &str) -> bool {
    let Some((scheme, _)) = text.split_once(':') else { return false };
    scheme.starts_with(|first: char| first.is_ascii_alphabetic())
        && scheme.chars().all(|c| c.is_ascii_alphanumeric() || "+-.".contains(c))
        && !text.chars().any(|c| c.is_whitespace() || c.is_control())
}

fn is_email(text: &str) -> bool {
    text.split_once('@').is_some_and(|(user, host)| !user.is_empty() && is_hostname(host))
}

fn is_host(text: &str) -> bool {
    is_hostname(text) || is_address::<IpAddr>(text)
}

fn is_hostname(text: &str) -> bool {
    let is_label = |label: &str| {
        (1..=MAX_LABEL_BYTES).contains(&label.len())
            && label.trim_matches('-') == label
            && label.bytes().all(|byte| byte == b'-' || byte.is_ascii_alphanumeric())
    };
    let name = text.strip_suffix('.').unwrap_or(text);
    name.len() <= MAX_HOSTNAME_BYTES && name.split('.').all(is_label)
}

/// An IPv6 address may have a zone after `%`.
fn is_address<A: std::str::FromStr>(text: &str) -> bool {
    text.split_once('%').filter(|_| text.contains(':')).map_or(text, |(address, _)| address).parse::<A>().is_ok()
}
