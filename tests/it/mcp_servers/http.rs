//! Servers that are reached by streamable HTTP.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::{fs, thread};

use serde_json::{Value, json};

use super::{Served, assert_fails, hinted, tool};
use crate::support::assert_mentions;

const TOKEN: &str = "for-the-server";

/// Serves the files of `served` on loopback. A tool whose name is a number is answered with that status.
/// A file `NAME.once` holds the status, headers and body of the next answer to NAME, where `#` stands for its id.
fn serve(served: &Served, token: &str) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/mcp?key=in-the-url", listener.local_addr().unwrap());
    let entry = json!({"type": "http", "url": url, "headers": {"Authorization": format!("Bearer {token}")}});
    served.0.write("servers.json", json!({"mcpServers": {"s": entry}}).to_string());
    let folder = served.0.path("");
    thread::spawn(move || {
        listener.incoming().map_while(Result::ok).filter_map(|stream| answer(stream, &folder)).count()
    });
}

fn answer(mut stream: TcpStream, folder: &Path) -> Option<()> {
    let mut reader = BufReader::new(&stream);
    let head = Vec::from_iter((&mut reader).lines().map_while(Result::ok).take_while(|line| !line.is_empty()));
    let header = |name: &str| head.iter().find_map(|line| line.strip_prefix(name)?.strip_prefix(": "));
    let body = reader.take(header("content-length").map_or(0, |length| length.parse().unwrap()));
    let message: Value = serde_json::from_reader(body).unwrap_or_default();
    writeln!(fs::File::options().create(true).append(true).open(folder.join("heard")).ok()?, "{message}").ok()?;
    let name = message["params"]["name"].as_str().or(message["method"].as_str()).unwrap_or("405").replace("tools/", "");
    let once = folder.join(format!("{name}.once"));
    if let Ok(raw) = fs::read_to_string(&once) {
        fs::rename(once.with_extension("twice"), &once).or_else(|_| fs::remove_file(&once)).ok()?;
        let raw = raw.replace('#', &message["id"].to_string()).replacen("\r\n", "\r\nConnection: close\r\n", 1);
        return write!(stream, "HTTP/1.1 {raw}").ok();
    }
    let (status, events) = match fs::read_to_string(folder.join(format!("{name}.json"))) {
        _ if header("authorization") != Some(&format!("Bearer {TOKEN}")) => (401, String::new()),
        _ if !header("user-agent").is_some_and(|agent| agent.starts_with("flowstate/")) => (403, String::new()),
        _ if name == "vanish" => return None,
        _ if name.parse::<u16>().is_ok() => (name.parse().ok()?, String::new()),
        Ok(answer) => (200, format!("data: {{\"jsonrpc\":\"2.0\",\"id\":{},{answer}}}\n\n", message["id"])),
        Err(_) => (202, String::new()),
    };
    let head = format!("Content-Type: text/event-stream\r\nContent-Length: {}\r\nConnection: close", events.len());
    let session = if name == "initialize" { "Mcp-Session-Id: one\r\n" } else { "" };
    write!(stream, "HTTP/1.1 {status} X\r\n{session}{head}\r\n\r\n{events}").ok()
}

#[test]
fn a_url_is_called_with_its_headers_whatever_the_egress_policy() {
    let served = Served::with(json!([tool("get")]));
    serve(&served, TOKEN);
    served.say("get", &format!("you sent {TOKEN}"));
    assert_mentions(&served.flow("task run s.get --no-egress --input n=1").exits(0).stdout, &["you sent [REDACTED]"]);
    assert_eq!(served.calls()[0]["arguments"], json!({"n": 1}));

    serve(&served, "mistaken");
    served.flow("task run s.get").refuses(&["refused our credentials"]);
}

#[test]
fn a_status_tells_whether_the_tool_may_have_acted() {
    let cases = [
        // The second call is in a new session.
        (tool("400"), "InvalidInput", 2),
        (tool("403"), "PolicyDenied", 1),
        (tool("429"), "RateLimited", 2),
        (tool("500"), "UpstreamUnknown", 1),
        (hinted("500", "readOnlyHint"), "Upstream", 2),
        (tool("vanish"), "UpstreamUnknown", 1),
    ];
    for (tool, kind, calls) in cases {
        let name = tool["name"].as_str().unwrap();
        let task = if name == "vanish" { name.into() } else { format!("x{name}") };
        let served = Served::with(json!([tool]));
        serve(&served, TOKEN);
        let run = served.run(&format!("[{{id: a, retry: {{attempts: 2, interval: 1ms}}, s.{task}: {{}}}}]"));
        assert_fails(&run, kind, "");
        assert_eq!((served.calls().len(), run.to_string().contains("in-the-url")), (calls, false), "{run}");
    }
}

const JSON: &str = "Content-Type: application/json\r\n\r\n";

fn handshakes(served: &Served) -> usize {
    served.lines("heard").iter().filter(|line| line.contains(r#""method":"initialize""#)).count()
}

#[test]
fn a_session_is_renewed_once_after_a_400_however_that_is_worded() {
    let error = r#""error":{"code":-32000,"message":"no such session"}"#;
    let answers = [
        "400 X\r\n\r\nBad Request".to_owned(),
        format!("400 X\r\n{JSON}{{\"jsonrpc\":\"2.0\",\"id\":null,{error}}}"),
        format!("400 X\r\n{JSON}{{\"jsonrpc\":\"2.0\",\"id\":#,{error}}}"),
        "404 X\r\n\r\n".into(),
    ];
    for answer in &answers {
        let served = Served::with(json!([tool("put")]));
        serve(&served, TOKEN);
        served.0.write("put.once", answer);
        assert_eq!(served.run("[{id: a, retry: {attempts: 1}, s.put: {}}]")["status"], "STATUS_COMPLETED", "{answer}");
        assert_eq!((handshakes(&served), served.calls().len()), (2, 2));
    }
    let served = Served::with(json!([tool("put")]));
    serve(&served, TOKEN);
    served.0.write("put.once", &answers[1]).write("put.twice", &answers[1]);
    assert_fails(&served.run("[{id: a, s.put: {}}]"), "InvalidInput", "no such session");

    let served = Served::with(json!([tool("put")]));
    serve(&served, TOKEN);
    served.0.write("put.once", format!("400 X\r\n{JSON}{}", json!({"error": {"code": -32602, "message": "bad row"}})));
    assert_fails(&served.run("[{id: a, s.put: {}}]"), "InvalidInput", "bad row");
    assert_eq!(handshakes(&served), 1);
}

#[test]
fn retry_after_replaces_the_backoff_and_is_waited_for_in_the_handshake() {
    for status in [403, 429, 503] {
        let served = Served::with(json!([tool("put")]));
        serve(&served, TOKEN);
        let refusal = |seconds: &str| format!("{status} X\r\nRetry-After: {seconds}\r\n\r\n");
        served.0.write("initialize.once", refusal("0.01")).write("put.once", refusal("0.01"));
        let step = "[{id: a, retry: {interval: 1h, max_interval: 1h}, s.put: {}}]";
        assert_eq!(served.run(step)["status"], "STATUS_COMPLETED", "{status}");
        served.0.write("put.once", refusal("90000"));
        let kind = if matches!(status, 403 | 429) { "RateLimited" } else { "Upstream" };
        assert_fails(&served.run(step), kind, "it asked for a wait of 25h");
    }
}

#[test]
fn a_long_integer_keeps_its_digits_in_json_and_in_events() {
    let served = Served::with(json!([tool("get")]));
    serve(&served, TOKEN);
    let result = r#""result":{"content":[],"structuredContent":{"id":108204268033311374519}}"#;
    served
        .0
        .write("get.json", result)
        .write("get.once", format!("200 X\r\n{JSON}{{\"jsonrpc\":\"2.0\",\"id\":#,{result}}}"));
    let run = served.run("[{id: a, s.get: {}}, {id: b, s.get: {}}]");
    for step in ["a", "b"] {
        assert_eq!(run["outputs"]["steps"][step]["json"], json!({"id": "108204268033311374519"}), "{run}");
    }
}

#[test]
fn an_answer_over_the_limit_fails_its_step() {
    let served = Served::with(json!([tool("get")]));
    serve(&served, TOKEN);
    served.say("get", &"x".repeat(81 << 20));
    served.0.write("get.once", format!("200 X\r\n{JSON}{}", " ".repeat(81 << 20)));
    for _json_then_event in 0..2 {
        assert_fails(&served.run("[{id: a, s.get: {}}]"), "LimitExceeded", "ask for less");
    }
}
