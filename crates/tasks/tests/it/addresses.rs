use std::net::SocketAddr;

use flowstate_tasks::{AddressClass, EgressPolicy};

use crate::harness::policy;

#[test]
fn every_address_has_its_class() {
    let cases = [
        (
            "cloud metadata",
            "169.254.169.254 169.254.169.253 169.254.169.123 169.254.170.2 169.254.170.23 100.100.100.200 \
             192.0.0.192 fd00:ec2::254 fd00:ec2::23 ::ffff:169.254.169.254 64:ff9b::a9fe:a9fe",
        ),
        ("unspecified", "0.0.0.0 0.255.1.1 :: ::2"),
        ("loopback", "127.0.0.1 127.255.0.9 ::1 ::ffff:127.0.0.1 ::7f00:1 ::ffff:0:7f00:1 2002:7f00:1::5"),
        ("broadcast", "255.255.255.255"),
        ("IPv4 translation", "64:ff9b:1::1 2001::1"),
        ("reserved", "192.0.0.1 198.19.255.255 240.0.0.1 fec0::1 2001:2f::1"),
        ("multicast", "224.0.0.1 239.255.255.255 ff02::1"),
        ("link-local", "169.254.0.1 fe80::1"),
        ("unique-local", "fc00::1 fd00:ec2::1"),
        ("carrier-grade NAT", "100.64.0.0 100.127.255.255"),
        ("private", "10.0.0.1 172.16.0.0 172.31.255.255 192.168.1.1 64:ff9b::a00:1"),
        ("public", "203.0.113.7 172.32.0.0 100.128.0.0 2001:db8::1 64:ff9b::cb00:7107 2002:cb00:7107::1"),
    ];
    for (expected, addresses) in cases {
        for address in addresses.split(' ') {
            let class = AddressClass::of(address.parse().unwrap());
            assert_eq!(class.map_or("public".into(), |class| class.to_string()), expected, "{address}");
        }
    }
}

#[test]
fn settings_admit_and_deny_addresses() {
    let private = "allow_private_networks: true";
    let listed = "allow_networks: [10.1.0.0/16, 169.254.0.0/16], deny_networks: [10.1.9.0/24]";
    let cases = [
        ("", "203.0.113.7", None),
        (
            "",
            "127.0.0.1",
            Some(
                "(address: loopback addresses are not allowed); to allow it, the operator must set `allow_loopback: true`",
            ),
        ),
        ("", "10.0.0.1", Some("`allow_private_networks: true`")),
        ("allow_loopback: true", "::1", None),
        ("allow_loopback: true", "10.0.0.1", Some("private addresses are not allowed")),
        ("allow_loopback: true", "0.0.0.0", Some("unspecified addresses")),
        (private, "10.0.0.1", None),
        (private, "fc00::1", None),
        (private, "100.64.0.1", None),
        (private, "127.0.0.1", Some("loopback")),
        (private, "169.254.0.1", Some("link-local")),
        (private, "fd00:ec2::254", Some("cloud metadata")),
        (listed, "10.1.2.3", None),
        (listed, "::ffff:10.1.2.3", None),
        (listed, "169.254.0.1", None),
        (listed, "169.254.169.254", Some("no policy can allow them")),
        (listed, "10.1.9.1", Some("denied network 10.1.9.0/24")),
        (listed, "203.0.113.7", Some("`allow_networks`")),
        ("allow_networks: ['::/0']", "2002:a9fe:a9fe::", Some("cloud metadata")),
        ("deny_networks: [203.0.113.0/24]", "64:ff9b::cb00:7107", Some("denied network")),
        ("deny_networks: ['::ffff:203.0.113.0/120']", "203.0.113.7", Some("denied network")),
        ("allow_ports: [443]", "203.0.113.7", None),
        ("allow_ports: [80]", "203.0.113.7", Some("(port: 443 is not allowed)")),
        ("allow_ports: [443], deny_ports: [443]", "203.0.113.7", Some("`deny_ports`")),
    ];
    for (settings, ip, expected) in cases {
        let verdict = policy(settings).judge_address(SocketAddr::new(ip.parse().unwrap(), 443));
        match (verdict, expected) {
            (Ok(()), None) => {}
            (Err(denial), Some(part)) if denial.to_string().contains(part) => {}
            (verdict, _) => panic!("{settings} on {ip}: expected {expected:?}, got {verdict:?}"),
        }
    }
    assert!(EgressPolicy::deny_all().judge_address("203.0.113.7:443".parse().unwrap()).is_err());
}
