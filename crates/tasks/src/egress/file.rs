//! Reads an egress policy file.

use std::time::Duration;

use flowstate_cel::parse_duration;
use flowstate_yaml::{Kind, Mapping, Node, Options, Problems, Reader, quote};
use ipnet::{IpNet, Ipv4Net};

use super::{EgressPolicy, TlsVersion, scope};
use crate::rules::{Rules, refuse_empty};

const KEYS: [&str; 14] = [
    "schemes",
    "allow_loopback",
    "allow_private_networks",
    "allow_networks",
    "deny_networks",
    "allow_ports",
    "deny_ports",
    "allow",
    "deny",
    "max_redirects",
    "max_response_bytes",
    "timeout",
    "min_tls_version",
    "proxy_from_environment",
];

impl EgressPolicy {
    /// Reads a policy file: YAML with the settings under `egress:`.
    pub fn parse(bytes: &[u8]) -> Result<Self, Problems> {
        let policy = flowstate_yaml::read(bytes, Options { aliases: true }, |reader, root| {
            let file = reader.mapping(root, "the policy file", &["egress"]);
            if file.is_some_and(|file| file.present("egress").is_none())
                && root.as_map().is_some_and(|pairs| pairs.iter().all(|pair| &*pair.key == "egress"))
            {
                let remedy = "add `allow` rules, or write `egress: {}` to allow every public address";
                reader.error(root.span, format!("there is nothing under `egress`; {remedy}"));
            }
            let egress = file.and_then(|file| reader.mapping(file.present("egress")?, "`egress`", &KEYS));
            egress.map_or_else(|| Self::public_only(false), |keys| Section { reader, keys }.policy())
        })?;
        let text = flowstate_yaml::decode(bytes).unwrap_or_default().replace("\r\n", "\n");
        Ok(Self { statement: format!("file\n{text}").into(), ..policy })
    }
}

struct Section<'a> {
    reader: &'a mut Reader,
    keys: Mapping<'a>,
}

impl Section<'_> {
    fn policy(mut self) -> EgressPolicy {
        for key in ["schemes", "allow_networks", "allow_ports"] {
            refuse_empty(self.reader, self.keys, key);
        }
        let default = EgressPolicy::public_only(false);
        super::letter_case::check(self.reader, self.keys);
        let rules = Rules::read(self.reader, self.keys, scope::checker);
        let (connection_rules, request_rules) = rules.partition(scope::is_connection_rule);
        let redirects = |reader: &mut Reader, node: &Node, what: &str| reader.int(node, what, 0, u32::MAX);
        EgressPolicy {
            schemes: self.list("schemes", scheme).unwrap_or(default.schemes),
            allow_loopback: self.one("allow_loopback", Reader::bool).unwrap_or_default(),
            allow_private_networks: self.one("allow_private_networks", Reader::bool).unwrap_or_default(),
            allow_networks: self.list("allow_networks", network).unwrap_or_default(),
            deny_networks: self.list("deny_networks", network).unwrap_or_default(),
            allow_ports: self.list("allow_ports", port).unwrap_or_default(),
            deny_ports: self.list("deny_ports", port).unwrap_or_default(),
            request_rules,
            connection_rules,
            max_redirects: self.one("max_redirects", redirects).unwrap_or(default.max_redirects),
            max_response_bytes: self.one("max_response_bytes", size).unwrap_or(default.max_response_bytes),
            timeout: self.one("timeout", timeout),
            min_tls_version: self.one("min_tls_version", tls_version).unwrap_or(default.min_tls_version),
            proxy_from_environment: self.one("proxy_from_environment", Reader::bool).unwrap_or_default(),
            ..default
        }
    }

    fn one<T>(&mut self, key: &str, read: impl Fn(&mut Reader, &Node, &str) -> Option<T>) -> Option<T> {
        read(self.reader, self.keys.present(key)?, &format!("`{key}`"))
    }

    fn list<T>(&mut self, key: &str, read: fn(&mut Reader, &Node, &str) -> Option<T>) -> Option<Vec<T>> {
        let items = self.reader.list(self.keys.present(key)?, &format!("`{key}`"))?;
        let what = format!("an entry of `{key}`");
        Some(items.iter().filter_map(|item| read(self.reader, item, &what)).collect())
    }
}

/// Parses a string or a number by its text.
fn scalar<T>(reader: &mut Reader, node: &Node, what: &str, expected: &str, parse: fn(&str) -> Option<T>) -> Option<T> {
    let text = match &node.kind {
        Kind::Int(number) => number.to_string(),
        Kind::Uint(number) => number.to_string(),
        Kind::Double(number) => number.to_string(),
        _ => reader.text(node, what)?.to_owned(),
    };
    let value = parse(text.trim());
    if value.is_none() {
        reader.error(node.span, format!("{what} must be {expected}, not {}", quote(&text)));
    }
    value
}

fn port(reader: &mut Reader, node: &Node, what: &str) -> Option<u16> {
    reader.int(node, what, 1, u16::MAX)
}

fn scheme(reader: &mut Reader, node: &Node, what: &str) -> Option<&'static str> {
    scalar(reader, node, what, "http or https", |text| {
        ["http", "https"].into_iter().find(|scheme| scheme.eq_ignore_ascii_case(text))
    })
}

fn network(reader: &mut Reader, node: &Node, what: &str) -> Option<IpNet> {
    scalar(reader, node, what, "a network such as 10.0.0.0/8 or 10.1.2.3/32", |text| text.parse().ok().map(unmapped))
}

/// Converts an IPv4-mapped network to IPv4. Addresses are converted before they are checked, so `::ffff:10.0.0.0/104`
/// would match none.
fn unmapped(network: IpNet) -> IpNet {
    let IpNet::V6(v6) = network else { return network };
    let v4 = v6.addr().to_ipv4_mapped().zip(v6.prefix_len().checked_sub(96));
    v4.and_then(|(ip, prefix)| Ipv4Net::new(ip, prefix).ok()).map_or(network, IpNet::V4)
}

pub(crate) fn size(reader: &mut Reader, node: &Node, what: &str) -> Option<u64> {
    scalar(reader, node, what, "a positive size such as 65536, 500kB or 2MiB", |text| {
        let (count, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len()));
        let unit = unit.trim_start().to_ascii_lowercase();
        let power = |units: [&str; 5], base: u64| {
            units.into_iter().zip(0..).find(|(name, _)| *name == unit).map(|(_, exponent)| base.pow(exponent))
        };
        let scale = power(["", "kb", "mb", "gb", "tb"], 1000).or(power(["b", "kib", "mib", "gib", "tib"], 1024))?;
        count.parse::<u64>().ok()?.checked_mul(scale).filter(|bytes| *bytes > 0)
    })
}

pub(crate) fn timeout(reader: &mut Reader, node: &Node, what: &str) -> Option<Duration> {
    scalar(reader, node, what, "a positive duration such as 30s or 2m", |text| {
        parse_duration(text).ok()?.to_std().filter(|length| !length.is_zero())
    })
}

fn tls_version(reader: &mut Reader, node: &Node, what: &str) -> Option<TlsVersion> {
    scalar(reader, node, what, "\"1.2\" or \"1.3\"", |text| match text {
        "1.2" => Some(TlsVersion::V1_2),
        "1.3" => Some(TlsVersion::V1_3),
        _ => None,
    })
}
