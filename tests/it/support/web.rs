//! An HTTP server on loopback that gives one answer, and remembers who asked.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};
use std::thread;

pub(crate) struct Web {
    pub(crate) url: String,
    connections: Arc<Mutex<Vec<String>>>,
}

impl Web {
    pub(crate) fn serving(body: &'static str) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let web = Self { url: format!("http://{}", listener.local_addr().unwrap()), connections: Arc::default() };
        let connections = Arc::clone(&web.connections);
        thread::spawn(move || {
            for mut stream in listener.incoming().map_while(Result::ok) {
                let mut connections = connections.lock().unwrap();
                let lines = BufReader::new(&stream).lines().map_while(Result::ok);
                let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
                connections.push(head.into_iter().next().unwrap_or_default());
                let _ = write!(
                    stream,
                    "HTTP/1.1 200 OK\r\nContent-Length: {}\r\nConnection: close\r\n\r\n{body}",
                    body.len()
                );
            }
        });
        web
    }

    /// The request line of each connection so far; empty for one that sent nothing.
    pub(crate) fn connections(&self) -> Vec<String> {
        self.connections.lock().unwrap().clone()
    }
}
