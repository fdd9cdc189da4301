use std::io::Write;
use std::time::Duration;

use flate2::Compression;
use flate2::write::GzEncoder;
use flowstate_cel::Value;
use flowstate_engine::ErrorKind::{InvalidInput, LimitExceeded, Timeout, Upstream, UpstreamUnknown};
use flowstate_engine::{SideEffect, TaskRequest};
use flowstate_tasks::CancellationToken;

use crate::harness::{LOOPBACK, assert_fails, attempt, body, cel, context, http, network, tasks, tasks_on};
use crate::server::{Answer, SILENCE, Server, closed_port, reply};

const POST: &str = "'method': 'POST'";
const GZIP: &[&str] = &["Content-Encoding: gzip"];

fn gzip(text: &str) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

#[tokio::test]
async fn bodies_are_decoded() {
    let chunked = "HTTP/1.1 200 X\r\nTransfer-Encoding: chunked\r\n\r\n1\r\nh\r\n1\r\ni\r\n0\r\n\r\n";
    let cases = [
        (reply(200, &["etag: a", "etag: b"], "hi"), "'body': 'hi', 'headers': {'Content-Length': '2', 'Etag': 'a, b'}"),
        (reply(200, GZIP, [gzip("h"), gzip("i")].concat()), "'body': 'hi', 'headers': {}"),
        (Answer::Send(chunked.into()), "'body': 'hi', 'headers': {}"),
        (Answer::SendAndClose("HTTP/1.0 200 X\r\n\r\nhi".into()), "'body': 'hi', 'headers': {}"),
        (reply(200, GZIP, ""), "'body': '', 'headers': {'Content-Encoding': 'gzip', 'Content-Length': '0'}"),
    ];
    for (answer, expected) in cases {
        let server = Server::answering(answer).await;
        let outputs = attempt(&tasks(LOOPBACK), &http(&server.url("/"), "")).await.unwrap();
        assert_eq!(Value::Map(outputs), cel(&format!("{{'status_code': 200, {expected}}}")));
    }
}

#[tokio::test]
async fn the_cap_holds_after_decoding() {
    let caps = [
        ("", 32 << 20),
        ("max_response_bytes: 5", 5),
        ("max_response_bytes: 2kB", 2000),
        ("max_response_bytes: 2 kib", 2048),
    ];
    for (setting, cap) in caps {
        let tasks = tasks(&format!("{LOOPBACK}, {setting}"));
        for encode in [|text: &str| reply(200, &[], text), |text: &str| reply(200, GZIP, gzip(text))] {
            let server = Server::answering(encode(&"x".repeat(cap))).await;
            assert_eq!(body(attempt(&tasks, &http(&server.url("/"), "")).await).len(), cap);
            let server = Server::answering(encode(&"x".repeat(cap + 1))).await;
            let cause = format!("response body from {} is too large: over {cap} bytes", server.url("/"));
            assert_fails(attempt(&tasks, &http(&server.url("/"), POST)).await, LimitExceeded, &cause);
        }
    }
}

#[tokio::test]
async fn response_headers_are_bounded() {
    let padded = |bytes: usize| reply(200, &[&format!("X-Pad: {}", "x".repeat(bytes))], "ok");
    let server = Server::answering(padded(900_000)).await;
    assert_eq!(body(attempt(&tasks(LOOPBACK), &http(&server.url("/"), "")).await), "ok");
    let server = Server::answering(padded(3_000_000)).await;
    assert_fails(attempt(&tasks(LOOPBACK), &http(&server.url("/"), "")).await, Upstream, "too large");
}

#[tokio::test]
async fn a_request_that_never_left_is_retried_whatever_its_method() {
    let (_held, port) = closed_port();
    let cases =
        [("missing.test", "looking up missing.test: no such host"), ("api.test", "connecting to api.test port")];
    for (host, cause) in cases {
        let url = format!("http://{host}:{port}/");
        assert_fails(attempt(&tasks(LOOPBACK), &http(&url, POST)).await, Upstream, &format!("POST {url}: {cause}"));
    }
    let stuck = tasks_on(LOOPBACK, network().with_resolver(|_| std::future::pending()));
    let request = TaskRequest { timeout: Duration::from_millis(20), ..http("http://api.test/", POST) };
    assert_fails(attempt(&stuck, &request).await, Timeout, "timed out: one attempt exceeded 20ms");
}

#[tokio::test]
async fn a_broken_exchange_is_unknown_unless_it_can_be_repeated() {
    let no_response = "failed with no response, so whether it took effect is unknown: ";
    let unread = "returned 200 and then the response could not be read: ";
    let breaks = [
        (Answer::SendAndClose(Vec::new()), no_response),
        (Answer::Send("not http\r\n\r\n".into()), no_response),
        (Answer::SendAndClose("HTTP/1.1 200 X\r\nContent-Length: 9\r\n\r\ncut".into()), unread),
        (reply(200, GZIP, "this is not gzip"), unread),
        (reply(200, GZIP, &gzip("cut short")[..15]), unread),
    ];
    for (answer, summary) in breaks {
        let server = Server::answering(answer).await;
        let tasks = tasks(LOOPBACK);
        let url = server.url("/");
        for method in ["POST", "patch"] {
            let outcome = attempt(&tasks, &http(&url, &format!("'method': '{method}'"))).await;
            assert_fails(outcome, UpstreamUnknown, &format!("{} {url} {summary}", method.to_uppercase()));
        }
        for inputs in
            ["", "'method': 'PUT'", "'method': 'DELETE'", "'method': 'POST', 'retry_on_unknown_outcome': true"]
        {
            assert_fails(attempt(&tasks, &http(&url, inputs)).await, Upstream, &format!("{url}: "));
        }
        assert_eq!(server.received().len(), 6, "each is sent once");
    }
}

/// Lets the clock run to the next timer, once `server` has the request.
async fn skip_ahead(server: &Server) {
    server.asked.notified().await;
    tokio::time::pause();
}

#[tokio::test]
async fn a_slow_server_meets_the_shorter_of_two_timeouts() {
    let cases = [
        ("", "timed out: one attempt exceeded 1m"),
        ("timeout: 2m", "timed out: one attempt exceeded 1m"),
        ("timeout: 45s", "the egress policy's `timeout` of 45s"),
    ];
    for (setting, cause) in cases {
        for (inputs, kind, side_effect) in
            [("", Timeout, SideEffect::NotApplied), (POST, UpstreamUnknown, SideEffect::Unknown)]
        {
            let server = Server::answering(SILENCE).await;
            let tasks = tasks(&format!("{LOOPBACK}, {setting}"));
            let request = http(&server.url("/"), inputs);
            let (outcome, ()) = tokio::join!(attempt(&tasks, &request), skip_ahead(&server));
            tokio::time::resume();
            let error = outcome.clone().unwrap_err();
            assert_eq!((error.timed_out, error.side_effect), (true, side_effect));
            assert_fails(outcome, kind, cause);
        }
    }
}

#[tokio::test]
async fn a_post_cancelled_in_flight_is_unknown() {
    let server = Server::answering(SILENCE).await;
    let tasks = tasks(LOOPBACK);
    let request = http(&server.url("/"), POST);
    let context = context();
    let cancel = CancellationToken::new();
    let (outcome, ()) = tokio::join!(tasks.attempt(&request, &context, &cancel), async {
        server.asked.notified().await;
        cancel.cancel();
    });
    let error = outcome.clone().unwrap_err();
    assert_eq!((error.timed_out, error.side_effect), (false, SideEffect::Unknown));
    assert_fails(outcome, UpstreamUnknown, "whether it took effect is unknown: the attempt was cancelled");
}

#[tokio::test]
async fn messages_leave_out_the_query_input_and_a_password() {
    let server = Server::answering(reply(403, &[], "")).await;
    let outcome = attempt(&tasks(LOOPBACK), &http(&server.at("http://me:pw@api.test", "/"), "'query': {'a': 1}")).await;
    let cause = format!("GET {} returned status 403", server.at("http://me:xxxxx@api.test", "/"));
    assert_fails(outcome, InvalidInput, &cause);
}

#[tokio::test(start_paused = true)]
async fn a_lookup_that_never_ends_is_given_up() {
    let stuck = tasks_on(LOOPBACK, network().with_resolver(|_| std::future::pending()));
    let outcome = attempt(&stuck, &http("http://api.test/", POST)).await;
    assert_fails(outcome, Upstream, "looking up api.test: timed out after 10s");
}

// Other systems have only one IPv4 loopback address.
#[cfg(target_os = "linux")]
#[tokio::test]
async fn the_next_address_is_tried_when_one_refuses() {
    let server = Server::ok().await;
    let addresses = [[127, 0, 0, 2].into(), server.address.ip()];
    let refusing = tokio::net::TcpSocket::new_v4().unwrap();
    refusing.bind((addresses[0], server.address.port()).into()).unwrap();
    let network = network().with_resolver(move |_| std::future::ready(Ok(addresses.to_vec())));
    assert_eq!(body(attempt(&tasks_on(LOOPBACK, network), &http(&server.url("/"), POST)).await), "ok");
}
