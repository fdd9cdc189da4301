//! Each limit gives its refusal to whoever passes it, and others are still served.

use std::sync::mpsc;
use std::thread;

use reqwest::Method;
use reqwest::blocking::{Body, Response};
use serde_json::{Value, json};

use super::client::{Client, ERAS, Era, header, outcome, reply};
use super::{GATED, SERVE, SERVER, Site};
use crate::support::{assert_mentions, eventually, flowfile};

/// Both servers, with one limit set.
fn limited(limit: &str, value: &str) -> [Site; 2] {
    [Site::start(SERVE, &[&format!("--{limit}"), value]), Site::start(SERVER, &[&format!("--mcp-{limit}"), value])]
}

fn endless_test() -> Value {
    let spin = "{id: spin, value: 'lists.range(9000).map(n, n * n).size()'}";
    let workflow =
        flowfile(&format!("steps: [{{id: again, loop: {{until: 'false', max_iterations: 100000, steps: [{spin}]}}}}]"));
    json!({"workflow": workflow, "tests": "tests: [{name: a, expect: {failed: true}}]"})
}

#[track_caller]
fn assert_busy(response: Response, retry_after: &str, words: &str) {
    assert_eq!((response.status().as_u16(), header(&response, "retry-after")), (503, retry_after));
    assert_mentions(&response.text().unwrap(), &[words]);
}

#[test]
fn a_request_is_taken_up_to_its_limit_whether_or_not_it_states_its_length() {
    for site in limited("max-request-bytes", "1000") {
        let client = site.client(Era::Sessions, "a", "red");
        let post = |body: Body| {
            client.bare(Method::POST).header("content-type", "application/json").body(body).send().unwrap()
        };
        let ping = |bytes| format!("{:bytes$}", r#"{"jsonrpc":"2.0","id":"p","method":"ping"}"#);
        for refused in [post(ping(1001).into()), post(Body::new(std::io::Cursor::new(ping(1001))))] {
            assert_eq!(refused.status(), 413);
            assert_mentions(&refused.text().unwrap(), &["limit of 1000 bytes"]);
        }
        assert_eq!(reply(post(ping(1000).into()))["result"], json!({}));
        for (malformed, code) in [("{".to_owned(), -32700), ("[]".into(), -32600), ("[".repeat(1000), -32700)] {
            assert_eq!(reply(post(Body::from(malformed)))["error"]["code"], code);
        }
    }
}

#[test]
fn sessions_are_counted_after_authentication_and_freed_by_delete() {
    for site in limited("max-sessions", "2") {
        let late = Client::new(site.url(), site.token("late", "red", |_| {}), Era::Sessions);
        for _ in 0..3 {
            assert_eq!(late.with_token("token".into()).initialize().status(), 401);
            assert_eq!(late.knock().status(), 400, "only initialize opens a session");
        }
        let [first, second] = ["a", "b"].map(|subject| site.client(Era::Sessions, subject, "red"));
        assert_busy(late.initialize(), "30", "2 sessions are open");
        assert_eq!([second.knock().status(), site.client(Era::Stateless, "late", "red").knock().status()], [200; 2]);
        first.bare(Method::DELETE).send().unwrap();
        assert_eq!(late.open().knock().status(), 200);
    }
}

#[test]
fn sessions_that_open_together_cannot_pass_the_limit() {
    let site = Site::start(SERVE, &["--max-sessions", "3"]);
    let client = Client::new(site.url(), site.token("a", "red", |_| {}), Era::Sessions);
    let mut statuses = thread::scope(|scope| {
        [(); 12].map(|()| scope.spawn(|| client.initialize().status().as_u16())).map(|opening| opening.join().unwrap())
    });
    statuses.sort_unstable();
    assert_eq!(statuses[..], [[200; 3].as_slice(), &[503; 9]].concat());
}

#[test]
fn requests_in_flight_are_limited_for_each_caller_in_both_eras() {
    let site = Site::start(SERVER, &["--mcp-max-session-requests", "2"]);
    for era in ERAS {
        let eager = site.client(era, "eager", "red");
        let other = site.client(era, "other", "red");
        let id = other.start(GATED);
        let (sender, answers) = mpsc::channel();
        for number in 0..3 {
            let mut eager = eager.clone();
            let sender = sender.clone();
            let wait = json!({"workflowId": id, "wait": "50s", "waitForEnd": true});
            eager.session.get_or_insert(format!("made-up-{number}"));
            thread::spawn(move || match eager.begin("get", wait) {
                refused if refused.status() != 200 => drop(sender.send(Err(refused))),
                taken => drop(sender.send(Ok(outcome(taken).unwrap()))),
            });
        }
        assert_busy(answers.recv().unwrap().unwrap_err(), "1", "2 requests in flight");
        other.call("signal", json!({"workflowId": id, "name": "go"})).unwrap();
        for _ in 0..2 {
            assert_eq!(answers.recv().unwrap().unwrap()["status"], "STATUS_COMPLETED");
        }
        for _ in 0..20 {
            assert_eq!(eager.list("tools")[0]["name"], "flowstate_run", "an answered request has left its place");
        }
    }
}

#[test]
fn a_full_session_can_cancel_a_call_and_hanging_up_does_not_free_its_place() {
    let site = Site::start(SERVER, &["--mcp-max-session-requests", "1", "--mcp-test-timeout", "1h"]);
    let client = site.client(Era::Sessions, "a", "red");
    drop(client.begin("test", endless_test()));
    let waiting = client.last_id();
    assert_busy(client.knock(), "1", "this session has 1 requests in flight");
    assert_eq!(client.notify("notifications/cancelled", json!({"requestId": waiting})).status(), 202);
    eventually(|| client.knock().status() == 200);
}

#[test]
fn deleting_a_session_cancels_its_calls() {
    let site = Site::start(SERVE, &["--max-sessions", "1", "--test-timeout", "1h"]);
    let client = site.client(Era::Sessions, "a", "red");
    drop(client.begin("test", endless_test()));
    client.bare(Method::DELETE).send().unwrap();
    let next = Client::new(site.url(), client.token, Era::Sessions);
    eventually(|| next.initialize().status() == 200);
}

#[test]
fn hanging_up_cancels_a_stateless_call() {
    let site = Site::start(SERVE, &["--max-session-requests", "1", "--test-timeout", "1h"]);
    let client = site.client(Era::Stateless, "a", "red");
    let call = json!({"name": "flowstate_test", "arguments": endless_test(), "_meta": {"progressToken": 1}});
    let at_work = client.request("tools/call", call).send().unwrap();
    assert_busy(client.knock(), "1", "you have 1 requests in flight");
    drop(at_work);
    eventually(|| client.knock().status() == 200);
}

#[test]
fn a_test_that_runs_out_of_time_has_no_verdict() {
    for site in limited("test-timeout", "50ms") {
        let refusal = site.client(Era::Stateless, "a", "red").call("test", endless_test()).unwrap_err();
        assert_mentions(&refusal, &["no verdict", "50ms"]);
    }
}

#[cfg(unix)]
#[test]
fn stopping_answers_the_calls_in_flight_and_does_not_wait_for_streams_that_only_listen() {
    let site = Site::start(SERVER, &[]);
    let client = site.client(Era::Sessions, "a", "red");
    let listening = client.bare(Method::GET).send().unwrap();
    let waiting = client.begin("get", json!({"workflowId": client.start(GATED), "wait": "50s", "waitForEnd": true}));
    assert!(!site.server.stop().contains("did not finish in time"));
    assert_eq!(outcome(waiting).unwrap()["status"], "STATUS_RUNNING");
    assert_eq!(listening.status(), 200);
    listening.text().unwrap();
}
