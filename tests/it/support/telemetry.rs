//! Taking what a process exports: its metrics, and its traces.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::mpsc;

use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceRequest;
use prost::Message;

use super::Server;

/// It has a task on each side of the gate `go`, and then fails.
pub(crate) const TWO_ATTEMPTS: &str = "edition: v2026.4
name: traced
inputs: {n: {type: int, default: 0}}
steps:
  - {id: before, log: {message: one}}
  - {id: gate, wait_for_signal: go}
  - {id: after, log: {message: two}}
  - {id: share, value: '${1 / inputs.n}'}";

/// A server on loopback that answers 200, and passes on the head and the body of each request.
pub(crate) fn recorder() -> (String, mpsc::Receiver<(String, Vec<u8>)>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (sender, requests) = mpsc::channel();
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let mut reader = BufReader::new(stream);
            let head = Vec::from_iter((&mut reader).lines().map_while(Result::ok).take_while(|line| !line.is_empty()));
            let head = head.join("\n").to_lowercase();
            let mut body = vec![0; header(&head, "content-length").map_or(0, |length| length.parse().unwrap())];
            reader.read_exact(&mut body).unwrap();
            sender.send((head, body)).unwrap();
            reader.get_mut().write_all(b"HTTP/1.1 200 OK\r\ncontent-length: 0\r\nconnection: close\r\n\r\n").unwrap();
        }
    });
    (url, requests)
}

pub(crate) fn header<'a>(head: &'a str, name: &str) -> Option<&'a str> {
    head.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(": "))
}

/// The metrics of a process, given its log up to the line that says where it serves them.
pub(crate) fn scrape(log: &str) -> String {
    let line = log.lines().last().unwrap();
    let url = &line[line.find("http://").unwrap()..line.find("/metrics").unwrap()];
    let http = Server::client().tls_certs_only([]).build().unwrap();
    http.get(format!("{url}/metrics")).send().unwrap().text().unwrap()
}

/// Checks that a run of [`TWO_ATTEMPTS`] has one trace, with a root and then `children` right under that.
pub(crate) fn assert_one_trace(exports: &mpsc::Receiver<(String, Vec<u8>)>, children: &[&str]) {
    let requests = exports.try_iter().map(|(_, body)| ExportTraceServiceRequest::decode(&body[..]).unwrap());
    let spans = requests.flat_map(|it| it.resource_spans).flat_map(|it| it.scope_spans).flat_map(|it| it.spans);
    let spans = Vec::from_iter(spans.filter(|span| span.attributes.iter().any(|it| it.key == "flowstate.run_id")));
    let (roots, mut others): (Vec<_>, Vec<_>) = spans.iter().partition(|span| span.parent_span_id.is_empty());
    let [root] = roots[..] else { panic!("{spans:#?}") };
    assert_eq!((root.name.as_str(), root.status.as_ref().unwrap().code), ("run traced", 2));
    others.sort_by_key(|span| &span.name);
    assert_eq!(Vec::from_iter(others.iter().map(|span| span.name.as_str())), children);
    assert!(
        others.iter().all(|span| (&span.trace_id, &span.parent_span_id) == (&root.trace_id, &root.span_id)),
        "{spans:#?}"
    );
}
