use flowstate_engine::ErrorKind::{PolicyDenied, Upstream, UpstreamUnknown};

use crate::harness::{LOOPBACK, assert_fails, attempt, body, http, tasks};
use crate::server::{Answer, Received, Server, closed_port, redirect, reply};

/// Answers `/<status>/<host>` with a redirect to `/end` on that host, at its own port.
fn bounce(request: &Received) -> Answer {
    let port = request.header("host").unwrap().rsplit(':').next().unwrap();
    match request.path()[1..].split_once('/') {
        Some((status, host)) => redirect(status.parse().unwrap(), &format!("http://{host}:{port}/end")),
        None => reply(200, &[], "end"),
    }
}

#[tokio::test]
async fn the_status_decides_whether_the_request_repeats() {
    let server = Server::start(None, bounce).await;
    let get = ("GET /end", "", None);
    let post = ("POST /end", "1", Some("application/json"));
    for (status, expected) in [(303, get), (307, post), (308, post)] {
        let request = http(&server.url(&format!("/{status}/api.test")), "'method': 'POST', 'json': 1");
        assert_eq!(body(attempt(&tasks(LOOPBACK), &request).await), "end");
        let last = server.last();
        assert_eq!((&*last.line, &*last.body, last.header("content-type")), expected);
    }
}

#[tokio::test]
async fn credentials_stay_with_their_host_and_secrets_with_their_origin() {
    let server = Server::start(None, bounce).await;
    let written = "'headers': {'Authorization': 'a', 'Cookie': 'c', 'X-Plain': 'p', 'X-Secret': 'secret text:s3'}";
    let bearer = "'bearer': 'secret text:s3'";
    let cases = [
        (written, "api.test", "authorization cookie x-plain x-secret"),
        (written, "eu.api.test", "authorization cookie x-plain"),
        (written, "notapi.test", "x-plain"),
        (bearer, "api.test", "authorization"),
        (bearer, "eu.api.test", ""),
    ];
    for (inputs, host, expected) in cases {
        attempt(&tasks(LOOPBACK), &http(&server.url(&format!("/307/{host}")), inputs)).await.unwrap();
        let arrived = ["authorization", "cookie", "x-plain", "x-secret"]
            .into_iter()
            .filter(|name| server.last().header(name).is_some());
        assert_eq!(arrived.collect::<Vec<_>>().join(" "), expected, "{host}");
    }
    let other_port = Server::answering(redirect(307, &server.url("/end"))).await;
    attempt(&tasks(LOOPBACK), &http(&other_port.url("/"), bearer)).await.unwrap();
    assert_eq!(server.last().header("authorization"), None);
}

#[tokio::test]
async fn a_body_with_a_secret_stays_with_its_origin() {
    let server = Server::start(None, bounce).await;
    let post = async |path| {
        attempt(&tasks(LOOPBACK), &http(&server.url(path), "'method': 'POST', 'form': {'k': 'secret text:s3'}")).await
    };
    assert_fails(post("/307/other.test").await, PolicyDenied, "(redirect: a body that holds a secret");
    assert_eq!(server.received().len(), 1);
    for (path, arrives) in [("/307/api.test", "k=s3"), ("/303/other.test", "")] {
        assert_eq!(body(post(path).await), "end");
        assert_eq!(server.last().body, arrives);
    }
}

#[tokio::test]
async fn every_hop_is_judged() {
    let target = Server::ok().await;
    let port = target.address.port();
    let server = Server::answering(redirect(302, &target.at("http://inner.test", "/admin"))).await;
    let cases = [
        ("deny: [\"path == '/admin'\"]", "/admin (deny rule: "),
        (&format!("deny: [\"ip != '' && port == {port}\"]"), "(deny rule: ip"),
        (&format!("deny_ports: [{port}]"), "(port: "),
    ];
    for (settings, reason) in cases {
        let outcome = attempt(&tasks(&format!("{LOOPBACK}, {settings}")), &http(&server.url("/"), "")).await;
        assert_fails(outcome, PolicyDenied, reason);
    }
    assert_eq!((server.received().len(), target.connections()), (3, 0));
}

#[tokio::test]
async fn redirects_are_counted() {
    for (setting, requests) in [("", 6), ("max_redirects: 0", 1), ("max_redirects: 2", 3)] {
        let server = Server::answering(redirect(302, "again")).await;
        let outcome = attempt(&tasks(&format!("{LOOPBACK}, {setting}")), &http(&server.url("/"), "")).await;
        assert_fails(outcome, PolicyDenied, "`max_redirects`");
        assert_eq!(server.received().len(), requests);
    }
}

#[tokio::test]
async fn a_redirect_that_leads_nowhere_fails_and_repeats_no_post() {
    let (_held, port) = closed_port();
    let cases = [
        (reply(302, &[], ""), "", Upstream, "returned status 302"),
        (redirect(302, "http://["), "", Upstream, "Location"),
        (redirect(302, "mailto:nobody"), "", PolicyDenied, "(scheme: mailto"),
        (redirect(303, &format!("http://api.test:{port}/")), "'method': 'POST'", UpstreamUnknown, "connecting to"),
    ];
    for (answer, inputs, kind, part) in cases {
        let server = Server::answering(answer).await;
        assert_fails(attempt(&tasks(LOOPBACK), &http(&server.url("/"), inputs)).await, kind, part);
    }
}
