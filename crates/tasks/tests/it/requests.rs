use flowstate_engine::ErrorKind::{InvalidInput, PolicyDenied, Upstream};

use crate::harness::{LOOPBACK, TOKEN, assert_fails, attempt, http, tasks};
use crate::server::{Received, Server};

async fn sent(origin: &str, path: &str, inputs: &str) -> Received {
    let server = Server::ok().await;
    attempt(&tasks(LOOPBACK), &http(&server.at(origin, path), inputs)).await.unwrap();
    server.last()
}

#[tokio::test]
async fn the_request_line_is_as_written_with_the_query_merged() {
    let cases = [
        ("", "", "GET /"),
        ("/a?z=1&a=%7e#part", "'method': 'delete'", "delete /a?z=1&a=%7e"),
        ("/?z=1&a=0", "'query': {}", "GET /?z=1&a=0"),
        (
            "/?z=%ff+1&a=0&flag",
            "'query': {'a': ['x y', 2], 'm': 'é&=+'}",
            "GET /?a=0&a=x+y&a=2&flag=&m=%C3%A9%26%3D%2B&z=%FF+1",
        ),
        ("/", "'query': {'a': null, 'b': true, 'c': 1000000.0, 'd': 1.5, 'e': []}", "GET /?a=&b=true&c=1000000&d=1.5"),
    ];
    for (path, inputs, line) in cases {
        assert_eq!(sent("http://api.test", path, inputs).await.line, line);
    }
}

#[tokio::test]
async fn each_kind_of_body_has_its_type() {
    let (json, form) = (Some("application/json"), Some("application/x-www-form-urlencoded"));
    let cases = [
        ("", "", None),
        ("'body': 'a\\r\\nb'", "a\r\nb", None),
        ("'json': {'b': [1, 2.5, null], 'a': b'hi'}", r#"{"a":"aGk=","b":[1,2.5,null]}"#, json),
        ("'json': {'a': [{'k': 'secret safe:token'}]}", r#"{"a":[{"k":"tk/9 \"é\"&z"}]}"#, json),
        ("'json': 1, 'form': {}", "1", json),
        ("'json': 1, 'headers': {'content-type': 'text/x'}", "1", Some("text/x")),
        ("'form': {'b': [1, 2], 'a': 'secret text:p w'}", "a=p+w&b=1&b=2", form),
    ];
    for (inputs, body, content_type) in cases {
        let request = sent("http://api.test", "/", &format!("'method': 'POST', {inputs}")).await;
        assert_eq!((&*request.body, request.header("content-type")), (body, content_type));
        assert_eq!(request.header("content-length"), Some(&*body.len().to_string()));
    }
}

#[tokio::test]
async fn headers_have_defaults_that_a_step_can_replace() {
    let user_agent = format!("flowstate/{}", env!("CARGO_PKG_VERSION"));
    let cases = [
        ("", "", "user-agent", Some(&*user_agent)),
        ("", "'headers': {'User-Agent': 'mine'}", "user-agent", Some("mine")),
        ("", "", "accept-encoding", Some("gzip")),
        ("", "'headers': {'Range': 'bytes=0-1'}", "accept-encoding", None),
        ("", "", "authorization", None),
        ("", "'bearer': 'secret text:abc'", "authorization", Some("Bearer abc")),
        ("me:p%40w@", "", "authorization", Some("Basic bWU6cEB3")),
        ("me:pw@", "'bearer': 'secret text:abc'", "authorization", Some("Bearer abc")),
        ("", "'headers': {'X-Key': 'secret safe:token'}", "x-key", Some(TOKEN)),
        ("", "'headers': {'Content-Length': '9'}", "content-length", None),
        ("", "'headers': {'Transfer-Encoding': 'chunked'}", "transfer-encoding", None),
    ];
    for (user, inputs, name, expected) in cases {
        assert_eq!(sent(&format!("http://{user}api.test"), "/", inputs).await.header(name), expected, "{inputs}");
    }
    let request = sent("http://api.test", "/", "'headers': {'Host': 'other.test'}").await;
    assert!(request.header("host").unwrap().starts_with("api.test:"));
}

#[tokio::test]
async fn bad_inputs_send_nothing() {
    let server = Server::ok().await;
    let many: Vec<_> = (0..1001).map(|n| format!("'h{n}': 'v'")).collect();
    let cases = [
        (&*format!("'headers': {{{}}}", many.join(",")), InvalidInput, "more than 1000 entries"),
        ("'method': 'HEAD'", InvalidInput, "method"),
        ("'parse_json': 'true'", InvalidInput, "expected a boolean"),
        ("'body': 'a', 'json': 1", InvalidInput, "body and json are both set"),
        ("'json': 1, 'form': {'a': 1}", InvalidInput, "json and form are both set"),
        ("'json': [{'': 1}]", InvalidInput, "empty key"),
        ("'json': 0.0 / 0.0", InvalidInput, "NaN"),
        ("'query': {'a': {'b': 1}}", InvalidInput, "query \"a\" must be a scalar"),
        ("'form': {'a': [[1]]}", InvalidInput, "form \"a\" must be a scalar"),
        ("'headers': {'A': 'x\\r\\nB: y'}", InvalidInput, "\"A\""),
        ("'headers': {'A': 'secret text:x\\ny'}", InvalidInput, "header \"A\" holds a line break"),
        ("'headers': {'a b': 'x'}", InvalidInput, "\"a b\" is not a header name"),
        ("'bearer': 'plain'", InvalidInput, "bearer must be a secret reference"),
        ("'bearer': 'secret text:a', 'headers': {'authorization': 'x'}", InvalidInput, "only one of"),
        ("'bearer': 'secret text:a', 'credential': 'cloud'", InvalidInput, "only one of"),
        ("'body': 'secret safe:token'", InvalidInput, "secret"),
        ("'form': 'secret safe:token'", InvalidInput, "secret"),
        ("'query': {'k': 'secret safe:token'}", InvalidInput, "secret"),
        ("'outputs': {'k': 'secret safe:token'}", InvalidInput, "outputs cannot hold the secret safe:token"),
        ("'credential': 'cloud'", PolicyDenied, "authorizing federation target \"cloud\": `credential:`"),
        ("'bearer': 'secret safe:other'", PolicyDenied, "resolving bearer reference safe:other: "),
        ("'method': 'POST', 'json': ['secret down:x']", Upstream, "resolving reference down:x: "),
    ];
    for (inputs, kind, part) in cases {
        assert_fails(attempt(&tasks(LOOPBACK), &http(&server.url("/"), inputs)).await, kind, part);
    }
    for url in ["/relative", "http://", &server.url("/a\nb"), &server.url(&"/a".repeat(40_000))] {
        let error = attempt(&tasks(LOOPBACK), &http(url, "")).await.unwrap_err();
        assert!(error.kind == InvalidInput && error.cause.to_lowercase().contains("url"), "{error}");
    }
    assert_eq!(server.connections(), 0);
}

#[test]
fn only_post_and_patch_are_unsafe_to_repeat() {
    let cases = [
        ("", true),
        ("'method': 'PUT'", true),
        ("'method': 'DELETE'", true),
        ("'method': 'post'", false),
        ("'method': 'PATCH'", false),
        ("'method': 'POST', 'retry_on_unknown_outcome': true", true),
    ];
    for (inputs, expected) in cases {
        assert_eq!(tasks("").is_repeatable(&http("http://api.test", inputs)), expected, "{inputs}");
    }
}
