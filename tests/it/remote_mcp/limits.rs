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
        let [first, second] = ["a", "b"].map(|subject| site.client(Era::Sessions, subject, "red"));
        let late = Client::new(site.url(), site.token("late", "red", |_| {}), Era::Sessions);
        for _ in 0..3 {
            assert_eq!(late.with_token("token".into()).initialize().status(), 401);
            assert_eq!(late.knock().status(), 400, "only initialize opens a session");
        }
        assert_eq!(first.knock().status(), 200);
        first.bare(Method::DELETE).send().unwrap();
        assert_eq!([late.open().knock().status(), second.knock().status()], [200; 2]);
    }
}

#[test]
fn a_host_that_abandons_its_sessions_loses_only_those() {
    let site = Site::start(SERVE, &["--max-sessions", "4"]);
    let colleague = site.client(Era::Sessions, "colleague", "red");
    let listener = site.client(Era::Sessions, "eager", "red");
    let _stream = listener.bare(Method::GET).send().unwrap();
    let abandoned = Vec::from_iter((0..8).map(|_| site.client(Era::Sessions, "eager", "red")));
    let clients = [&colleague, &listener, &abandoned[0], &abandoned[5], &abandoned[6], &abandoned[7]];
    assert_eq!(clients.map(|client| client.knock().status().as_u16()), [200, 200, 404, 404, 200, 200]);
}

#[test]
fn a_session_with_a_call_in_flight_is_not_evicted() {
    let site = Site::start(SERVE, &["--max-sessions", "1", "--test-timeout", "1h"]);
    let busy = site.client(Era::Sessions, "a", "red");
    drop(busy.begin("test", endless_test()));
    let late = Client::new(site.url(), site.token("late", "red", |_| {}), Era::Sessions);
    assert_busy(late.initialize(), "30", "1 sessions are at work");
    assert_eq!([busy.knock().status(), site.client(Era::Stateless, "late", "red").knock().status()], [200; 2]);
}

#[test]
fn sessions_that_open_together_cannot_pass_the_limit() {
    let site = Site::start(SERVE, &["--max-sessions", "3"]);
    let client = Client::new(site.url(), site.token("a", "red", |_| {}), Era::Sessions);
    let answers = thread::scope(|scope| {
        [(); 12].map(|()| scope.spawn(|| client.initialize())).map(|opening| opening.join().unwrap())
    });
    let is_open = |answer: &&Response| {
        let mut client = client.clone();
        client.session = Some(header(answer, "mcp-session-id").into());
        client.notify("notifications/initialized", json!({})).status() == 202
    };
    assert_eq!(answers.iter().filter(|answer| answer.status() != 503).filter(is_open).count(), 3);
}

#[test]
fn a_batch_is_taken_in_the_revision_that_has_them_and_waits_for_its_turns() {
    let site = Site::start(SERVE, &["--max-session-requests", "2"]);
    let token = site.token("a", "red", |_| {});
    for (version, takes_batches) in [("2025-03-26", true), ("2025-06-18", false)] {
        let post = |session: Option<&str>, body: Value| {
            let request = super::client::http().post(site.url()).bearer_auth(&token).json(&body);
            let request = request.header("accept", "application/json, text/event-stream");
            match session {
                Some(session) => request.header("mcp-session-id", session).send().unwrap(),
                None => request.send().unwrap(),
            }
        };
        let hello =
            json!({"protocolVersion": version, "capabilities": {}, "clientInfo": {"name": "t", "version": "1"}});
        let opened = post(None, json!({"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": hello}));
        let session = Some(header(&opened, "mcp-session-id"));
        let told = post(session, json!([{"jsonrpc": "2.0", "method": "notifications/initialized"}]));
        if !takes_batches {
            assert_eq!(reply(told)["error"]["code"], -32600);
            continue;
        }
        assert_eq!(told.status(), 202);
        let requests = (1..=9).map(|id| json!({"jsonrpc": "2.0", "id": id, "method": "tools/list"}));
        let answers: Vec<Value> = post(session, requests.chain([json!(7)]).collect()).json().unwrap();
        assert_eq!(answers[0]["error"]["code"], -32600);
        let listed = answers.iter().filter(|answer| answer["result"]["tools"].is_array());
        assert_eq!(Value::from_iter(listed.map(|answer| answer["id"].clone())), Value::from_iter(1..=9));
        assert_eq!(post(session, json!([])).status(), 400);
        assert_eq!(post(Some("evicted"), json!([{"jsonrpc": "2.0", "id": 1, "method": "ping"}])).status(), 404);
    }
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
