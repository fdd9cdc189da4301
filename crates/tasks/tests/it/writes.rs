//! A write is neither repeated nor lost, and its failure says whether it took effect.

use flowstate_engine::ErrorKind::{
    self, Expression, InvalidInput, LimitExceeded, PolicyDenied, RateLimited, Upstream, UpstreamUnknown,
};
use flowstate_engine::SideEffect::{self, Applied, NotApplied, Unknown};

use crate::harness::{LOOPBACK, assert_fails, attempt, body, http, tasks};
use crate::server::{Answer, SILENCE, Server, closed_port, redirect, reply};

const POST: &str = "'method': 'POST'";
const REPEATABLE_POST: &str = "'method': 'POST', 'retry_on_unknown_outcome': true";
const LATER: &[&str] = &["Retry-After: 1"];

/// How a request fails when `/` answers with `first`, and `/next` with `second`.
async fn failure(inputs: &str, first: Answer, second: Answer) -> (ErrorKind, SideEffect) {
    let server = Server::start(None, move |request| if request.path() == "/" { &first } else { &second }.clone()).await;
    let tasks = tasks(&format!("{LOOPBACK}, max_response_bytes: 20, deny: [\"path == '/denied'\"]"));
    let error = attempt(&tasks, &http(&server.url("/"), inputs)).await.unwrap_err();
    assert_eq!(server.received().iter().filter(|request| request.path() == "/").count(), 1);
    (error.kind, error.side_effect)
}

#[tokio::test]
async fn a_post_is_retried_only_after_a_status_that_shows_it_had_no_effect() {
    let cases = [
        (408, &[][..], Upstream, NotApplied),
        (429, &[], RateLimited, NotApplied),
        (403, LATER, RateLimited, NotApplied),
        (503, LATER, Upstream, NotApplied),
        (503, &["Retry-After: 0"], Upstream, NotApplied),
        (403, &[], InvalidInput, NotApplied),
        (409, LATER, InvalidInput, NotApplied),
        (500, LATER, UpstreamUnknown, Unknown),
        (502, &[], UpstreamUnknown, Unknown),
        (503, &[], UpstreamUnknown, Unknown),
        (504, &[], UpstreamUnknown, Unknown),
    ];
    for (status, headers, kind, side_effect) in cases {
        for inputs in [POST, "'method': 'patch'", "'method': 'POST', 'expect': '= response.status_code == 201'"] {
            let found = failure(inputs, reply(status, headers, ""), SILENCE).await;
            assert_eq!(found, (kind.clone(), side_effect), "{status} {headers:?} {inputs}");
        }
    }
    assert_eq!(failure("", reply(504, &[], ""), SILENCE).await, (Upstream, NotApplied), "a GET changes nothing");
    for inputs in ["'method': 'PUT'", "'method': 'DELETE'", REPEATABLE_POST] {
        assert_eq!(failure(inputs, reply(504, &[], ""), SILENCE).await, (Upstream, Unknown), "{inputs}");
    }
}

#[tokio::test]
async fn a_failure_after_an_accepted_write_is_applied() {
    let cut = Answer::SendAndClose("HTTP/1.1 201 X\r\nContent-Length: 9\r\n\r\ncut".into());
    let cases = [
        ("'parse_json': true", reply(201, &[], "<ok>"), InvalidInput),
        ("'expect': '= false'", reply(201, &[], ""), InvalidInput),
        ("'outputs': {'id': '= response.id'}", reply(201, &[], ""), Expression),
        (
            "'outputs': {'all': '= cel.bind(m, lists.range(1000000), [m, m, m, m, m])'}",
            reply(201, &[], ""),
            LimitExceeded,
        ),
        ("", reply(201, &[], "x".repeat(21)), LimitExceeded),
        ("", cut, UpstreamUnknown),
        ("", redirect(303, "/denied"), PolicyDenied),
    ];
    for (inputs, answer, kind) in cases {
        assert_eq!(failure(&format!("{POST}, {inputs}"), answer, SILENCE).await, (kind, Applied), "{inputs}");
    }
}

#[tokio::test]
async fn nothing_that_follows_a_303_repeats_the_write() {
    let (_held, port) = closed_port();
    let closed = format!("http://api.test:{port}/");
    let cases = [
        ("/next", reply(503, LATER, ""), UpstreamUnknown),
        ("/next", reply(429, &[], ""), UpstreamUnknown),
        ("/next", reply(404, &[], ""), InvalidInput),
        ("/next", Answer::SendAndClose(Vec::new()), UpstreamUnknown),
        ("/next", redirect(302, &closed), UpstreamUnknown),
        (&closed, SILENCE, UpstreamUnknown),
    ];
    for (location, second, kind) in cases {
        for inputs in [POST, REPEATABLE_POST, "'method': 'PUT'", "'method': 'DELETE'"] {
            let found = failure(inputs, redirect(303, location), second.clone()).await;
            assert_eq!(found, (kind.clone(), Applied), "{inputs} {location}");
        }
    }
    assert_eq!(failure("", redirect(303, "/next"), reply(503, &[], "")).await.0, Upstream, "a read is retried");
}

#[tokio::test]
async fn a_time_out_after_a_303_repeats_no_write() {
    let server =
        Server::start(None, |request| if request.path() == "/" { redirect(303, "/next") } else { SILENCE }).await;
    let tasks = tasks(LOOPBACK);
    let request = http(&server.url("/"), REPEATABLE_POST);
    let (outcome, ()) = tokio::join!(attempt(&tasks, &request), async {
        while server.received().len() < 2 {
            server.asked.notified().await;
        }
        tokio::time::pause();
    });
    let error = outcome.unwrap_err();
    assert_eq!((error.kind, error.side_effect, error.timed_out), (UpstreamUnknown, Applied, true));
}

#[tokio::test]
async fn only_the_first_hop_can_show_that_a_post_had_no_effect() {
    for second in [reply(429, &[], ""), reply(503, LATER, ""), Answer::SendAndClose(Vec::new())] {
        assert_eq!(failure(POST, redirect(307, "/next"), second).await, (UpstreamUnknown, Unknown));
    }
    assert_eq!(failure(POST, redirect(308, "/denied"), SILENCE).await, (PolicyDenied, Unknown));
}

#[tokio::test]
async fn a_301_or_302_never_turns_a_write_into_a_get() {
    for (status, kind) in [(301, InvalidInput), (302, UpstreamUnknown)] {
        for method in ["POST", "PUT", "PATCH", "DELETE"] {
            let answer =
                move |path: &str| if path == "/" { redirect(status, "/next") } else { reply(200, &[], "page") };
            let server = Server::start(None, move |request| answer(request.path())).await;
            let tasks = tasks(LOOPBACK);
            let send = async |inputs: String| attempt(&tasks, &http(&server.url("/"), &inputs)).await;
            assert_fails(send(format!("'method': '{method}'")).await, kind.clone(), "the redirect to /next was not");
            let accepted = send(format!("'method': '{method}', 'expect': '= response.status_code == {status}'")).await;
            assert_eq!(body(accepted), "");
            assert_eq!(server.received().len(), 2);
            assert_eq!(body(send(String::new()).await), "page");
        }
    }
}

#[tokio::test]
async fn a_failure_before_sending_is_not_applied() {
    let (_held, port) = closed_port();
    let url = format!("http://api.test:{port}/");
    for (settings, inputs) in [(LOOPBACK, ""), ("", ""), (LOOPBACK, "'bearer': 'secret down:x'")] {
        let error = attempt(&tasks(settings), &http(&url, &format!("{POST}, {inputs}"))).await.unwrap_err();
        assert_eq!((error.side_effect, error.timed_out), (NotApplied, false), "{error}");
    }
}
