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
    let (status, events) = match fs::read_to_string(folder.join(format!("{name}.json"))) {
        _ if header("authorization") != Some(&format!("Bearer {TOKEN}")) => (401, String::new()),
        _ if name == "vanish" => return None,
        _ if name.parse::<u16>().is_ok() => (name.parse().ok()?, String::new()),
        Ok(answer) => (200, format!("data: {{\"jsonrpc\":\"2.0\",\"id\":{},{answer}}}\n\n", message["id"])),
        Err(_) => (202, String::new()),
    };
    let head = format!("Content-Type: text/event-stream\r\nContent-Length: {}\r\nConnection: close", events.len());
    write!(stream, "HTTP/1.1 {status} X\r\n{head}\r\n\r\n{events}").ok()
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
        (tool("400"), "InvalidInput", 1),
        (tool("403"), "PolicyDenied", 1),
        (tool("429"), "Upstream", 2),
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
