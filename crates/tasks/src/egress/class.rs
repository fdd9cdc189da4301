//! Sorts IP addresses into the classes that are not the public internet.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr};
use std::sync::LazyLock;

use ipnet::IpNet;

/// A kind of address that is not public.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AddressClass {
    /// A cloud's instance metadata, which hands out credentials. No policy admits it.
    CloudMetadata,
    /// `0.0.0.0/8` and `::`.
    Unspecified,
    /// This machine.
    Loopback,
    /// `255.255.255.255`.
    Broadcast,
    /// Local NAT64 and Teredo, which hide the IPv4 address they reach.
    Translation,
    /// Set aside for protocols, benchmarks or later use.
    Reserved,
    /// A group of hosts.
    Multicast,
    /// Valid on one link only.
    LinkLocal,
    /// IPv6's private networks.
    UniqueLocal,
    /// Shared among a provider's customers.
    CarrierGradeNat,
    /// IPv4's private networks.
    Private,
}

/// The first class that holds an address is its class.
const CLASSES: [(AddressClass, &[&str]); 11] = [
    (
        AddressClass::CloudMetadata,
        &[
            "169.254.169.254/32",
            "169.254.169.253/32",
            "169.254.169.123/32",
            "169.254.170.2/32",
            "169.254.170.23/32",
            "100.100.100.200/32",
            "192.0.0.192/32",
            "fd00:ec2::254/128",
            "fd00:ec2::23/128",
        ],
    ),
    (AddressClass::Unspecified, &["0.0.0.0/8", "::/128"]),
    (AddressClass::Loopback, &["127.0.0.0/8", "::1/128"]),
    (AddressClass::Broadcast, &["255.255.255.255/32"]),
    (AddressClass::Translation, &["64:ff9b:1::/48", "2001::/32"]),
    (AddressClass::Reserved, &["192.0.0.0/24", "198.18.0.0/15", "240.0.0.0/4", "fec0::/10", "2001:20::/28"]),
    (AddressClass::Multicast, &["224.0.0.0/4", "ff00::/8"]),
    (AddressClass::LinkLocal, &["169.254.0.0/16", "fe80::/10"]),
    (AddressClass::UniqueLocal, &["fc00::/7"]),
    (AddressClass::CarrierGradeNat, &["100.64.0.0/10"]),
    (AddressClass::Private, &["10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16"]),
];

static NETWORKS: LazyLock<Vec<(IpNet, AddressClass)>> = LazyLock::new(|| {
    let parse = |cidr: &&str| cidr.parse().expect("the table holds CIDRs");
    CLASSES.iter().flat_map(|(class, cidrs)| cidrs.iter().map(parse).map(|net| (net, *class))).collect()
});

impl AddressClass {
    /// The class of `ip`, or of the IPv4 address that it carries. A public address has none.
    pub fn of(ip: IpAddr) -> Option<Self> {
        let class = |ip| NETWORKS.iter().find(|(net, _)| net.contains(&ip)).map(|(_, class)| *class);
        reached_by(ip).find_map(class)
    }
}

/// `ip`, with an IPv4-mapped address converted to IPv4, and then the IPv4 address that a tunnel or translator would
/// take it to.
pub(super) fn reached_by(ip: IpAddr) -> impl Iterator<Item = IpAddr> {
    let ip = ip.to_canonical();
    let embedded = match ip {
        IpAddr::V6(ip) => match ip.segments() {
            [0, 0, 0, 0, 0, 0, 0, 0 | 1] => None,
            [0, 0, 0, 0, 0 | 0xffff, 0, high, low]
            | [0x64, 0xff9b, 0, 0, 0, 0, high, low]
            | [0x2002, high, low, ..] => Some(Ipv4Addr::from_bits(u32::from(high) << 16 | u32::from(low)).into()),
            _ => None,
        },
        IpAddr::V4(_) => None,
    };
    [ip].into_iter().chain(embedded)
}

impl fmt::Display for AddressClass {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::CloudMetadata => "cloud metadata",
            Self::Unspecified => "unspecified",
            Self::Loopback => "loopback",
            Self::Broadcast => "broadcast",
            Self::Translation => "IPv4 translation",
            Self::Reserved => "reserved",
            Self::Multicast => "multicast",
            Self::LinkLocal => "link-local",
            Self::UniqueLocal => "unique-local",
            Self::CarrierGradeNat => "carrier-grade NAT",
            Self::Private => "private",
        })
    }
}
