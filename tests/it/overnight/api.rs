//! An HTTP server on loopback that answers as a test tells it to, and remembers each request.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

#[derive(Clone, Debug)]
pub(super) struct Request {
    pub(super) method: String,
    /// The path and the query.
    pub(super) target: String,
    headers: Vec<(String, String)>,
    pub(super) body: String,
}

impl Request {
    /// It is empty if there is none.
    pub(super) fn header(&self, name: &str) -> &str {
        self.headers.iter().find(|(it, _)| it.eq_ignore_ascii_case(name)).map_or("", |(_, value)| value)
    }
}

/// A status, header lines that each end with CRLF, and a body.
pub(super) type Reply = (u16, String, String);

pub(super) struct Api {
    /// With its port.
    pub(super) host: String,
    requests: Arc<Mutex<Vec<Request>>>,
}

impl Api {
    pub(super) fn ok() -> Self {
        Self::answering(|_| (200, String::new(), "fine".into()))
    }

    pub(super) fn answering(answer: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let api = Self { host: listener.local_addr().unwrap().to_string(), requests: Arc::default() };
        let shared = Arc::new((answer, api.requests.clone()));
        thread::spawn(move || {
            for mut stream in listener.incoming().map_while(Result::ok) {
                let shared = shared.clone();
                thread::spawn(move || {
                    let request = read(&stream)?;
                    shared.1.lock().unwrap().push(request.clone());
                    let (status, headers, body) = shared.0(&request);
                    let length = body.len();
                    write!(
                        stream,
                        "HTTP/1.1 {status} X\r\n{headers}Content-Length: {length}\r\nConnection: close\r\n\r\n{body}"
                    )
                    .ok()
                });
            }
        });
        api
    }

    pub(super) fn url(&self, path: &str) -> String {
        format!("http://{}{path}", self.host)
    }

    pub(super) fn requests(&self) -> Vec<Request> {
        self.requests.lock().unwrap().clone()
    }

    pub(super) fn targets(&self) -> Vec<String> {
        self.requests().into_iter().map(|request| request.target).collect()
    }
}

fn read(stream: &TcpStream) -> Option<Request> {
    let mut reader = BufReader::new(stream);
    let head = Vec::from_iter((&mut reader).lines().map_while(Result::ok).take_while(|line| !line.is_empty()));
    let mut words = head.first()?.split(' ').map(String::from);
    let headers = head.iter().filter_map(|line| line.split_once(": ")).map(|(name, value)| (name.into(), value.into()));
    let mut request =
        Request { method: words.next()?, target: words.next()?, headers: headers.collect(), body: String::new() };
    reader.take(request.header("content-length").parse().unwrap_or(0)).read_to_string(&mut request.body).ok()?;
    Some(request)
}
