use std::collections::BTreeMap;

use flowstate_engine::ErrorKind::{PolicyDenied, Upstream};
use flowstate_tasks::Network;

use crate::harness::{LOOPBACK, assert_fails, attempt, body, http, network, tasks_on};
use crate::server::{Answer, Server, reply};
use crate::tls::Certificate;

const PROXIED: &str = "allow_loopback: true, proxy_from_environment: true";

fn with_variables(network: Network, variables: &[(&'static str, &str)]) -> Network {
    let variables: BTreeMap<_, _> = variables.iter().map(|&(name, value)| (name, value.to_owned())).collect();
    network.with_environment(move |name| variables.get(name).cloned())
}

#[tokio::test]
async fn a_proxy_is_used_only_where_the_policy_and_the_variables_say() {
    let target = Server::ok().await;
    let proxy = Server::answering(reply(200, &[], "proxied")).await;
    let address = proxy.at("http://me:pw@proxy.test", "");
    let cases: [(_, &[(_, &str)], _); 5] = [
        (PROXIED, &[("HTTP_PROXY", &address)], "proxied"),
        (PROXIED, &[("http_proxy", &address)], "proxied"),
        (PROXIED, &[("HTTPS_PROXY", &address)], "ok"),
        (PROXIED, &[("HTTP_PROXY", &address), ("NO_PROXY", "x.test,api.test")], "ok"),
        (LOOPBACK, &[("HTTP_PROXY", &address)], "ok"),
    ];
    for (settings, variables, expected) in cases {
        let tasks = tasks_on(settings, with_variables(network(), variables));
        assert_eq!(body(attempt(&tasks, &http(&target.url("/x"), "")).await), expected, "{variables:?}");
    }
    assert_eq!(proxy.last().path(), target.url("/x"));
    assert_eq!(proxy.last().header("proxy-authorization"), Some("Basic bWU6cHc="));
    assert!(target.received().iter().all(|request| request.header("proxy-authorization").is_none()));
}

#[tokio::test]
async fn https_goes_through_a_tunnel() {
    let certificate = Certificate::new();
    let target = certificate.serve(reply(200, &[], "safe")).await;
    let tunnel = Answer::Tunnel(target.address);
    for (scheme, proxy) in
        [("http", Server::answering(tunnel.clone()).await), ("https", certificate.serve(tunnel).await)]
    {
        let address = proxy.at(&format!("{scheme}://me:pw@127.0.0.1"), "");
        let tasks = tasks_on(PROXIED, with_variables(certificate.trusted(), &[("HTTPS_PROXY", &address)]));
        assert_eq!(body(attempt(&tasks, &http(&target.at("https://api.test", "/"), "")).await), "safe");
        assert_eq!(proxy.last().line, target.at("CONNECT api.test", ""));
        assert_eq!(proxy.last().header("proxy-authorization"), Some("Basic bWU6cHc="));
        assert_eq!((target.last().path(), target.last().header("proxy-authorization")), ("/", None));
    }
}

#[tokio::test]
async fn the_target_and_the_proxy_are_both_judged() {
    let target = Server::ok().await;
    let proxy = Server::ok().await;
    let resolve = async |host: String| match host.as_str() {
        "missing.test" => Err(std::io::Error::other("no such host")),
        "mixed.test" => Ok(vec![[127, 0, 0, 1].into(), std::net::Ipv6Addr::LOCALHOST.into()]),
        _ => Ok(vec![[127, 0, 0, 1].into()]),
    };
    let network = with_variables(network().with_resolver(resolve), &[("HTTP_PROXY", &proxy.url(""))]);
    let cases = [
        ("http://missing.test", "", "(address: looking up missing.test"),
        ("http://mixed.test", "deny_networks: ['::1/128']", "denied network ::1/128"),
        ("http://api.test", &format!("deny_ports: [{}]", proxy.address.port()), &format!("{} (port: ", proxy.address)),
    ];
    for (origin, settings, reason) in cases {
        let tasks = tasks_on(&format!("{PROXIED}, {settings}"), network.clone());
        assert_fails(attempt(&tasks, &http(&target.at(origin, "/"), "")).await, PolicyDenied, reason);
    }
    assert_eq!(proxy.connections() + target.connections(), 0);
}

#[tokio::test]
async fn an_unusable_proxy_is_not_gone_around() {
    let target = Server::ok().await;
    let proxy = Server::answering(reply(407, &[], "")).await;
    let cases = [
        (proxy.url(""), "the proxy gave no tunnel"),
        (proxy.at("socks5://api.test", ""), "HTTPS_PROXY is not an http or https URL"),
        ("not a url".into(), "HTTPS_PROXY is not an http or https URL"),
    ];
    for (address, cause) in cases {
        let tasks = tasks_on(PROXIED, with_variables(network(), &[("HTTPS_PROXY", &address)]));
        let request = http(&target.at("https://api.test", "/"), "'method': 'POST'");
        assert_fails(attempt(&tasks, &request).await, Upstream, cause);
    }
    assert_eq!(target.connections(), 0);
}
