use flowstate_cel::Value;
use flowstate_engine::ErrorKind::{InvalidInput, PolicyDenied, Upstream};

use crate::harness::{LOOPBACK, TOKEN, assert_fails, attempt, cel, http, tasks};
use crate::server::{Answer, Received, Server, redirect};

async fn sent(origin: &str, path: &str, inputs: &str) -> Received {
    let server = Server::ok().await;
    attempt(&tasks(LOOPBACK), &http(&server.at(origin, path), inputs)).await.unwrap();
    server.last()
}

#[tokio::test]
async fn the_request_line_is_as_written_with_the_query_added() {
    let cases = [
        ("", "", "GET /"),
        ("/a?z=1&a=%7e#part", "'method': 'delete'", "DELETE /a?z=1&a=%7e"),
        ("/?z=1&a=0", "'query': {}", "GET /?z=1&a=0"),
        (
            "/?z=%ff+1&a=0&flag",
            "'query': {'a': ['x y', 2], 'm': 'é&=+'}",
            "GET /?z=%ff+1&a=0&flag&a=x%20y&a=2&m=%C3%A9%26%3D%2B",
        ),
        ("/?by=size;dir=down&n='é'", "'query': {'z': 1, 'a': 2}", "GET /?by=size;dir=down&n='%C3%A9'&z=1&a=2"),
        ("/?", "'query': {'k': 'secret text:a&b c', 'a': 1}", "GET /?k=a%26b%20c&a=1"),
        ("/", "'query': {'a': null, 'b': true, 'c': 1000000.0, 'd': 1.5, 'e': []}", "GET /?a=&b=true&c=1000000&d=1.5"),
    ];
    for (path, inputs, line) in cases {
        assert_eq!(sent("http://api.test", path, inputs).await.line, line);
    }
}

#[tokio::test]
async fn each_kind_of_body_has_its_type() {
    let json = Some("application/json");
    let form = Some("application/x-www-form-urlencoded");
    let cases = [
        ("", "", None),
        ("'body': 'a\\r\\nb'", "a\r\nb", None),
        ("'json': {'b': [1, 2.5, null], 'a': b'hi'}", r#"{"b":[1,2.5,null],"a":"aGk="}"#, json),
        (
            "'json': [{'z': {'y': 1, 'x': 'secret text:s'}, 'a': {'d': 1, 'c': 2}}]",
            r#"[{"z":{"y":1,"x":"s"},"a":{"d":1,"c":2}}]"#,
            json,
        ),
        ("'body': b'raw'", "raw", Some("application/octet-stream")),
        ("'json': {'a': [{'k': 'secret safe:token'}]}", r#"{"a":[{"k":"tk/9 \"é\"&z"}]}"#, json),
        ("'json': 1, 'form': {}", "1", json),
        ("'json': 1, 'headers': {'content-type': 'text/x'}", "1", Some("text/x")),
        ("'form': {'b': [1, 2], 'a': 'secret text:p w'}", "b=1&b=2&a=p%20w", form),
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
        ("", "'headers': {'Accept-Encoding': 'zstd, br;q=0.9, gzip'}", "accept-encoding", Some("br;q=0.9, gzip")),
        ("", "'headers': {'Accept-Encoding': 'zstd'}", "accept-encoding", Some("zstd")),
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
}

#[tokio::test]
async fn head_reads_no_body_and_stays_head_across_a_redirect() {
    let server = Server::start(None, |request| match request.path() {
        "/old" => redirect(302, "/new?n='1'"),
        _ => Answer::Send("HTTP/1.1 200 X\r\nContent-Length: 5000000\r\nContent-Encoding: gzip\r\n\r\n".into()),
    })
    .await;
    let request = http(&server.url("/old"), "'method': 'head', 'parse_json': true");
    let outputs = attempt(&tasks(LOOPBACK), &request).await.unwrap();
    let headers = "{'Content-Encoding': 'gzip', 'Content-Length': '5000000'}";
    assert_eq!(
        Value::Map(outputs),
        cel(&format!("{{'status_code': 200, 'body': '', 'json': null, 'headers': {headers}}}"))
    );
    assert_eq!(server.last().line, "HEAD /new?n='1'");
}

#[tokio::test]
async fn bytes_are_sent_as_they_are() {
    let request = sent("http://api.test", "/", r"'method': 'PUT', 'body': b'\x89PNG\x00\xfe'").await;
    assert_eq!(request.bytes, b"\x89PNG\x00\xfe");
}

#[tokio::test]
async fn multipart_has_its_parts_in_written_order() {
    let parts = r#"{'title': ['a', 2], 'key': 'secret text:s3', 'raw': b'\xff',
        'file': {'filename': 'q"\r\n.csv', 'content_type': 'text/csv', 'content': 'x,y'}}"#;
    let request = sent("http://api.test", "/", &format!("'method': 'POST', 'multipart': {parts}")).await;
    let boundary = request.header("content-type").unwrap().strip_prefix("multipart/form-data; boundary=").unwrap();
    let expected = [
        "name=\"title\"\r\n\r\na",
        "name=\"title\"\r\n\r\n2",
        "name=\"key\"\r\n\r\ns3",
        "name=\"raw\"; filename=\"raw\"\r\nContent-Type: application/octet-stream\r\n\r\n\u{fffd}",
        "name=\"file\"; filename=\"q%22%0D%0A.csv\"\r\nContent-Type: text/csv\r\n\r\nx,y",
    ];
    let expected = expected.map(|part| format!("--{boundary}\r\nContent-Disposition: form-data; {part}\r\n")).concat();
    assert_eq!(request.body, format!("{expected}--{boundary}--\r\n"));
    assert!(request.bytes.contains(&0xff));

    let inputs = "'method': 'POST', 'multipart': {'a': 1}, 'headers': {'content-type': 'multipart/related'}";
    let request = sent("http://api.test", "/", inputs).await;
    assert!(request.header("content-type").unwrap().starts_with("multipart/related; boundary=flowstate-"));
}

#[tokio::test]
async fn bad_inputs_send_nothing() {
    let server = Server::ok().await;
    let many: Vec<_> = (0..1001).map(|n| format!("'h{n}': 'v'")).collect();
    let cases = [
        (&*format!("'headers': {{{}}}", many.join(",")), InvalidInput, "more than 1000 entries"),
        ("'method': 'TRACE'", InvalidInput, "method"),
        ("'headers': {'HOST': 'other.test'}", InvalidInput, "headers cannot set Host"),
        ("'json': 1, 'multipart': {'a': 1}", InvalidInput, "json and multipart are both set"),
        ("'multipart': {'a': {'filename': 'x'}}", InvalidInput, "multipart \"a\" has no `content`"),
        ("'multipart': {'a': {'content': 'x', 'type': 'y'}}", InvalidInput, "has the unknown key \"type\""),
        ("'multipart': {'a': {'content': {'k': 1}}}", InvalidInput, "json.encode()"),
        ("'multipart': {'a': {'content': 'x', 'content_type': 'a\\r\\nB: c'}}", InvalidInput, "line break"),
        ("'multipart': {'a': 1}, 'headers': {'Content-Type': 'text/plain'}", InvalidInput, "remove the header"),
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
        ("'query': 'secret safe:token'", InvalidInput, "secret"),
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
