use std::time::Duration;

use flowstate_cel::Value;
use flowstate_engine::ErrorKind::{Expression, InvalidInput, LimitExceeded, RateLimited, Upstream, UpstreamUnknown};
use flowstate_tasks::{HttpResponse, ResponseBody, Scrubber};

use crate::harness::{Outcome, assert_fails, cel, http};

const JSON: &str = "'parse_json': true";

fn outcome(inputs: &str, status: u16, headers: &[(&str, &str)], body: impl Into<Vec<u8>>) -> Outcome {
    let headers = headers.iter().map(|&(name, value)| (name.into(), value.into())).collect();
    let now = "2026-03-02T10:00:00Z".parse().unwrap();
    HttpResponse { status, headers, body: ResponseBody::Bytes(body.into()) }.outputs(
        &http("http://api.test/x", inputs),
        &Scrubber::default(),
        now,
    )
}

#[test]
fn outputs_are_the_defaults_or_the_steps_own() {
    let defaults = "'status_code': 201, 'body': '[1]', 'headers': {'X-Tag': 'a, b'}";
    let cases = [
        ("", defaults),
        ("'outputs': {}", defaults),
        (JSON, &format!("{defaults}, 'json': [1.0]")),
        ("'outputs': {'tags': \"= response.headers['X-Tag']\", 'n': 1}", "'tags': ['a', 'b'], 'n': 1"),
        ("'outputs': {'deep': {'in': ['= vars.wanted']}}", "'deep': {'in': [404]}"),
        ("'outputs': \"= {'parsed': has(response.json)}\"", "'parsed': false"),
        ("'outputs': {'fixed': 1}", "'fixed': 1"),
    ];
    for (inputs, expected) in cases {
        let outputs = outcome(inputs, 201, &[("x-tag", "a"), ("X-TAG", "b")], "[1]").unwrap();
        assert_eq!(Value::Map(outputs), cel(&format!("{{{expected}}}")));
    }
}

#[test]
fn odd_bodies_are_still_read() {
    assert_eq!(outcome("", 200, &[], b"caf\xe9").unwrap().field("body"), Some(&cel(r"b'caf\xe9'")));
    assert_eq!(outcome(JSON, 200, &[], "\u{feff}{\"\": 1}").unwrap().field("json"), Some(&cel("{'': 1.0}")));
}

#[test]
fn expect_replaces_the_status_rule() {
    let outputs = outcome("'expect': '= response.status_code == vars.wanted'", 404, &[], "").unwrap();
    assert_eq!(outputs.field("status_code"), Some(&Value::Int(404)));
}

#[test]
fn json_is_null_for_an_empty_body_or_one_that_expect_accepts() {
    let expecting = "'parse_json': true, 'expect': '= response.status_code in [200, 404]'";
    for (inputs, status, body) in [(JSON, 204, ""), (JSON, 200, " \r\n"), (expecting, 404, "<h1>Gone</h1>")] {
        assert_eq!(outcome(inputs, status, &[], body).unwrap().field("json"), Some(&Value::Null), "{status}");
    }
}

#[test]
fn a_header_is_found_in_any_letter_case() {
    let read = "[response.headers['ETAG'][0], has(response.headers.etag), 'eTag' in response.headers, \
                response.headers[?'etag'].hasValue(), response.headers.?etag.hasValue(), 'tag' in response.headers]";
    let outputs = outcome(&format!("'outputs': {{'read': \"= {read}\"}}"), 200, &[("ETag", "v1")], "").unwrap();
    assert_eq!(outputs.field("read"), Some(&cel("['v1', true, true, true, true, false]")));
}

#[test]
fn each_failure_has_its_kind() {
    let nested = |depth: usize| "[".repeat(depth) + &"]".repeat(depth);
    let list = |length: usize| format!("{:?}", vec![0; length]);
    let refused = "GET http://api.test/x returned status 503, which the step's expect expression does not accept: busy";
    let cases = [
        ("", 404, "", InvalidInput, "GET http://api.test/x returned status 404"),
        ("", 408, "", Upstream, "returned status 408"),
        ("", 429, "", RateLimited, "returned status 429"),
        ("", 304, "", Upstream, "returned status 304"),
        ("'method': 'post'", 500, "", UpstreamUnknown, "POST http://api.test/x returned status 500"),
        ("'expect': '= false'", 503, "busy", Upstream, refused),
        ("'expect': '= false'", 404, "", InvalidInput, "which the step's expect expression does not accept"),
        ("'expect': '= response.json.ok', 'parse_json': true", 502, "<html>", Upstream, "status 502: <html>"),
        ("'expect': '= response.json.ok', 'parse_json': true", 200, "<html>", Expression, "(status 200): <html>"),
        ("'expect': '= 1'", 200, "", InvalidInput, "expect must evaluate to a boolean, got int"),
        ("'expect': '= response.json.ok'", 200, "", Expression, "evaluating expect: no such key"),
        ("'outputs': '= response.nope'", 200, "", Expression, "evaluating outputs: "),
        ("'outputs': {'x': '= 1 / 0'}", 200, "", Expression, "evaluating output \"x\": "),
        ("'outputs': '= [1]'", 200, "", InvalidInput, "outputs must evaluate to a map, got list"),
        ("'outputs': '= {1: 1}'", 200, "", InvalidInput, "keys are strings"),
        (JSON, 200, "{", InvalidInput, "GET http://api.test/x: response body is not valid json: "),
        (JSON, 200, "<html>", InvalidInput, "(status 200): <html>"),
        (JSON, 404, "<html>", InvalidInput, "returned status 404: <html>"),
        (JSON, 502, "<html>", Upstream, "returned status 502: <html>"),
        (JSON, 200, &list(4_000_001), LimitExceeded, "the JSON response from http://api.test/x has more than 4000000"),
        (JSON, 200, &nested(33), LimitExceeded, "more than 32 levels"),
        (JSON, 200, &nested(100_000), LimitExceeded, "more than 32 levels"),
    ];
    for (inputs, status, body, kind, part) in cases {
        assert_fails(outcome(inputs, status, &[], body), kind, part);
    }
    assert!(outcome(JSON, 200, &[], list(4_000_000)).is_ok() && outcome(JSON, 200, &[], nested(32)).is_ok());
}

#[test]
fn a_status_failure_shows_the_start_of_the_body_as_text() {
    let cause = |body: &str| {
        outcome("", 400, &[], body).unwrap_err().cause.replace("GET http://api.test/x returned status 400", "")
    };
    assert_eq!(cause("\n"), "");
    assert_eq!(cause("no\nway\u{1b}[2J\n"), ": no way [2J");
    assert_eq!(cause(&format!("a{}", "é".repeat(600))), format!(": a{}...", "é".repeat(511)));
}

#[test]
fn retry_after_is_read_in_every_form() {
    let cases = [
        (503, "7", Some(7)),
        (429, "300", Some(300)),
        (408, "Mon, 02 Mar 2026 10:01:30 GMT", Some(90)),
        (503, "Mon, 02 Mar 2026 09:00:00 GMT", None),
        (503, "3600", Some(3600)),
        (429, "4.0", Some(4)),
        (403, " 2 ", Some(2)),
        (429, "99999999999999999999999", Some(1_000_000_000)),
        (404, "7", None),
        (503, "", None),
        (503, "0", None),
        (503, "-1", None),
        (503, "soon", None),
        (500, "7", Some(7)),
    ];
    for (status, header, seconds) in cases {
        let error = outcome("", status, &[("retry-after", header)], "").unwrap_err();
        assert_eq!(error.retry_after, seconds.map(Duration::from_secs), "{status} {header}");
    }
    let error = outcome("'expect': '= false'", 429, &[("Retry-After", "0.25")], "").unwrap_err();
    assert_eq!(error.retry_after, Some(Duration::from_millis(250)));
}
