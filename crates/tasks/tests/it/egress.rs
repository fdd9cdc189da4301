use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use flowstate_engine::ErrorKind::PolicyDenied;
use flowstate_tasks::{CancellationToken, EgressPolicy, Network, Tasks};

use crate::harness::{LOOPBACK, assert_fails, attempt, body, context, http, network, tasks, tasks_on};
use crate::server::Server;

/// A network on which every name has `addresses`, and the count of its lookups.
fn resolving_to(addresses: &[IpAddr]) -> (Network, Arc<AtomicUsize>) {
    let addresses = addresses.to_vec();
    let lookups = Arc::new(AtomicUsize::new(0));
    let counted = lookups.clone();
    let resolve = move |_| {
        counted.fetch_add(1, Ordering::SeqCst);
        std::future::ready(Ok(addresses.clone()))
    };
    (network().with_resolver(resolve), lookups)
}

#[tokio::test]
async fn deny_all_refuses_before_any_lookup() {
    let server = Server::ok().await;
    let (network, lookups) = resolving_to(&[server.address.ip()]);
    let outcome = attempt(&Tasks::on_network(EgressPolicy::deny_all(), network), &http(&server.url("/"), "")).await;
    let denial = format!("denied by egress policy: {} (deny rule: true)", server.url("/"));
    assert_fails(outcome.clone(), PolicyDenied, &denial);
    assert_fails(outcome, PolicyDenied, "the operator must give it an egress policy");
    assert_eq!((lookups.load(Ordering::SeqCst), server.connections()), (0, 0));
}

#[tokio::test]
async fn loopback_is_refused_however_it_is_spelled() {
    let server = Server::ok().await;
    for host in ["api.test", "127.0.0.1", "127.1", "2130706433", "0x7f.0.0.1", "[::ffff:127.0.0.1]"] {
        let request = http(&server.at(&format!("http://{host}"), "/"), "");
        let denial = format!("{} (address: loopback addresses are not allowed)", server.address);
        assert_fails(attempt(&tasks(""), &request).await, PolicyDenied, &denial);
    }
    assert_eq!(server.connections(), 0);
}

#[tokio::test]
async fn the_machines_own_resolver_is_judged_too() {
    let server = Server::ok().await;
    let request = http(&server.at("http://localhost", "/"), "");
    let outcome = attempt(&Tasks::new(EgressPolicy::public_only(false)), &request).await;
    assert_fails(outcome, PolicyDenied, "`allow_loopback: true`");
    let only_ours = tasks_on("allow_networks: [127.0.0.1/32]", Network::default());
    assert_eq!(body(attempt(&only_ours, &request).await), "ok");
}

#[tokio::test]
async fn one_lookup_gives_the_addresses_that_are_judged_and_dialled() {
    let server = Server::ok().await;
    let (network, lookups) = resolving_to(&[Ipv6Addr::LOCALHOST.into(), Ipv4Addr::LOCALHOST.into()]);
    let tasks = tasks_on("allow_loopback: true, deny_networks: ['::1/128']", network);
    assert_eq!(body(attempt(&tasks, &http(&server.url("/"), "")).await), "ok");
    assert_eq!(lookups.load(Ordering::SeqCst), 1);
}

#[tokio::test]
async fn rules_see_the_request_as_a_server_would() {
    let server = Server::ok().await;
    let port = server.address.port();
    let request = http(&server.at("http://me:pw@BÜCHER.test.", "/a/%2e%2e/.%2f/b%20c//?q=1"), "'method': 'put'");
    let facts = [
        "scheme == 'http'",
        "host == 'xn--bcher-kva.test'",
        &format!("port == {port}"),
        "method == 'PUT'",
        "path == '/b c'",
        "url.startsWith('http://me:xxxxx@') && url.endsWith('?q=1')",
        "identity.subject.upperAscii() == 'LOCAL-USER' && identity.issuer == 'flowstate:local'",
        "identity.namespace == '' && identity.claims.size() == 0",
        &format!("ip == '127.0.0.1' && port == {port} && scheme == 'http' && host == 'xn--bcher-kva.test'"),
    ];
    for fact in facts {
        let allowing = tasks(&format!("{LOOPBACK}, allow: [{fact:?}]"));
        assert_eq!(body(attempt(&allowing, &request).await), "ok");
        let denying = tasks(&format!("{LOOPBACK}, deny: [{fact:?}]"));
        assert_fails(attempt(&denying, &request).await, PolicyDenied, &format!("(deny rule: {fact})"));
    }
    assert_eq!(server.connections(), facts.len());
}

#[tokio::test]
async fn a_path_that_servers_read_in_two_ways_must_pass_in_both() {
    let server = Server::ok().await;
    let request = http(&server.url("/admin/purge/..%2F..%2Fok"), "");
    for rules in ["deny: [\"path.startsWith('/admin')\"]", "deny: [\"path == '/ok'\"]", "allow: [\"path == '/ok'\"]"] {
        assert_fails(attempt(&tasks(&format!("{LOOPBACK}, {rules}")), &request).await, PolicyDenied, "rule");
    }
    assert_eq!(body(attempt(&tasks(&format!("{LOOPBACK}, deny: [\"path == '/no'\"]")), &request).await), "ok");
}

#[tokio::test]
async fn each_refusal_gives_its_reason() {
    let server = Server::ok().await;
    let costly = "[0,1,2,3,4,5,6,7,8,9].all(a, ".repeat(5) + "true)))))";
    let cases = [
        ("schemes: [https]", "(scheme: http is not allowed); use https"),
        ("allow_ports: [443]", "(port: "),
        (&format!("deny_ports: [{}]", server.address.port()), "`deny_ports`"),
        ("deny_networks: [127.0.0.0/8]", "(address: it is in the denied network"),
        ("allow: ['true'], deny: ['false', 'port > 0']", "(deny rule: port > 0)"),
        ("allow: ['false']", "(allow rules: no allow rule matched)"),
        ("allow: ['true', \"ip == ''\"]", "(allow rules: "),
        ("allow: ['false', \"ip != ''\"]", "(allow rules: "),
        ("deny: [\"identity.claims.team == 'a'\"]", "(rule error: identity.claims.team == 'a': no such key"),
        (&format!("allow: ['{costly}']"), "(rule error: "),
    ];
    for (settings, reason) in cases {
        let outcome = attempt(&tasks(&format!("{LOOPBACK}, {settings}")), &http(&server.url("/"), "")).await;
        assert_fails(outcome, PolicyDenied, reason);
    }
    let ftp = http(&server.at("ftp://api.test", "/"), "");
    assert_fails(attempt(&tasks(LOOPBACK), &ftp).await, PolicyDenied, "(scheme: ftp is not allowed)");
    assert_eq!(server.connections(), 0);
}

#[tokio::test]
async fn connections_are_reused_unless_a_rule_judges_them() {
    for (rule, connections) in [("host != ''", 1), ("ip != ''", 3)] {
        let server = Server::ok().await;
        let tasks = tasks(&format!("{LOOPBACK}, allow: [{rule:?}]"));
        for _ in 0..3 {
            assert_eq!(body(attempt(&tasks.clone(), &http(&server.url("/"), "")).await), "ok");
        }
        assert_eq!(server.connections(), connections, "{rule}");
    }
}

#[tokio::test]
async fn one_identity_does_not_inherit_the_connection_of_another() {
    let server = Server::ok().await;
    let tasks = tasks("allow_loopback: true, allow: [\"ip != '' && identity.namespace == ''\"]");
    let request = http(&server.url("/"), "");
    assert_eq!(body(attempt(&tasks, &request).await), "ok");
    let mut other = context();
    other.identity.namespace = "other".into();
    assert_fails(tasks.attempt(&request, &other, &CancellationToken::new()).await, PolicyDenied, "allow rules");
}
