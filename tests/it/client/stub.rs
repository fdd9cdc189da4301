//! An HTTP server on loopback that answers as a test says, and remembers what it was asked.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};
use std::thread;

use flowstate_api::Code;
use flowstate_api::pb::Message;
use rustls::{ServerConfig, ServerConnection, StreamOwned};
use serde_json::json;

#[derive(Clone)]
pub(super) struct Call {
    /// The last part of its path.
    pub(super) method: String,
    pub(super) headers: BTreeMap<String, String>,
}

pub(super) struct Stub {
    /// Without a scheme.
    pub(super) address: String,
    calls: Arc<Mutex<Vec<Call>>>,
}

impl Stub {
    /// `answer` gives the bytes to write before hanging up.
    pub(super) fn start(answer: impl Fn(&Call) -> Vec<u8> + Send + Sync + 'static) -> Self {
        Self::start_with(None, answer)
    }

    pub(super) fn start_with(
        tls: Option<ServerConfig>,
        answer: impl Fn(&Call) -> Vec<u8> + Send + Sync + 'static,
    ) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let stub = Self { address: listener.local_addr().unwrap().to_string(), calls: Arc::default() };
        let calls = stub.calls.clone();
        let tls = tls.map(Arc::new);
        let answer = Arc::new(move |call: Call| {
            calls.lock().unwrap().push(call.clone());
            answer(&call)
        });
        thread::spawn(move || {
            for stream in listener.incoming().map_while(Result::ok) {
                let answer = answer.clone();
                let tls = tls.clone();
                thread::spawn(move || match tls {
                    Some(tls) => serve(StreamOwned::new(ServerConnection::new(tls).unwrap(), stream), &*answer),
                    None => serve(stream, &*answer),
                });
            }
        });
        stub
    }

    pub(super) fn calls(&self) -> Vec<Call> {
        self.calls.lock().unwrap().clone()
    }
}

fn serve(stream: impl Read + Write, answer: &dyn Fn(Call) -> Vec<u8>) -> io::Result<()> {
    let mut stream = BufReader::new(stream);
    let lines = stream.by_ref().lines().take_while(|line| !line.as_ref().is_ok_and(String::is_empty));
    let head = lines.collect::<io::Result<Vec<_>>>()?;
    let method = head.first().and_then(|line| line.split(' ').nth(1)?.rsplit('/').next());
    let method = method.ok_or(io::ErrorKind::UnexpectedEof)?.into();
    let headers = head.iter().filter_map(|line| line.split_once(": "));
    let headers: BTreeMap<_, _> = headers.map(|(name, value)| (name.to_lowercase(), value.to_owned())).collect();
    let mut body = vec![0; headers.get("content-length").map_or(0, |length| length.parse().unwrap())];
    stream.read_exact(&mut body)?;
    stream.get_mut().write_all(&answer(Call { method, headers }))?;
    stream.get_mut().flush()
}

/// `head` is the status, and any headers after it.
pub(super) fn http(head: &str, body: &[u8]) -> Vec<u8> {
    [format!("HTTP/1.1 {head}\r\nContent-Length: {}\r\nConnection: close\r\n\r\n", body.len()).as_bytes(), body]
        .concat()
}

pub(super) fn success(message: &impl Message) -> Vec<u8> {
    http("200 OK\r\nContent-Type: application/proto", &message.encode_to_vec())
}

pub(super) fn failure(code: Code, message: &str) -> Vec<u8> {
    let error = json!({"code": code.to_string(), "message": message});
    http("400 Bad Request\r\nContent-Type: application/json", error.to_string().as_bytes())
}
