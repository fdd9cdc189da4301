//! A loopback server that records requests and answers with exactly the bytes a test gives it.

use std::net::SocketAddr;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::sync::Notify;
use tokio_rustls::TlsAcceptor;

#[derive(Clone, Debug)]
pub(crate) struct Received {
    /// `GET /path?query`.
    pub(crate) line: String,
    headers: Vec<(String, String)>,
    pub(crate) body: String,
    pub(crate) bytes: Vec<u8>,
}

impl Received {
    pub(crate) fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| &**value)
    }

    pub(crate) fn path(&self) -> &str {
        self.line.split_once(' ').unwrap().1
    }
}

#[derive(Clone)]
pub(crate) enum Answer {
    /// Sends these bytes and waits for the next request.
    Send(Vec<u8>),
    SendAndClose(Vec<u8>),
    Tunnel(SocketAddr),
}

pub(crate) const SILENCE: Answer = Answer::Send(Vec::new());

pub(crate) fn reply(status: u16, headers: &[&str], body: impl AsRef<[u8]>) -> Answer {
    let headers: String = headers.iter().flat_map(|header| [header, "\r\n"]).collect();
    let head = format!("HTTP/1.1 {status} X\r\n{headers}Content-Length: {}\r\n\r\n", body.as_ref().len());
    Answer::Send([head.as_bytes(), body.as_ref()].concat())
}

pub(crate) fn redirect(status: u16, to: &str) -> Answer {
    reply(status, &[&format!("Location: {to}")], "")
}

type Handler = dyn Fn(&Received) -> Answer + Send + Sync;

pub(crate) struct Server {
    pub(crate) address: SocketAddr,
    /// Notified of each request.
    pub(crate) asked: Notify,
    handler: Box<Handler>,
    connections: AtomicUsize,
    received: Mutex<Vec<Received>>,
}

impl Server {
    pub(crate) async fn ok() -> Arc<Self> {
        Self::answering(reply(200, &[], "ok")).await
    }

    pub(crate) async fn answering(answer: Answer) -> Arc<Self> {
        Self::start(None, move |_| answer.clone()).await
    }

    pub(crate) async fn start(
        tls: Option<TlsAcceptor>,
        handler: impl Fn(&Received) -> Answer + Send + Sync + 'static,
    ) -> Arc<Self> {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let server = Arc::new(Self {
            address: listener.local_addr().unwrap(),
            asked: Notify::new(),
            handler: Box::new(handler),
            connections: AtomicUsize::new(0),
            received: Mutex::default(),
        });
        let accepting = server.clone();
        tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                accepting.connections.fetch_add(1, Ordering::SeqCst);
                let server = accepting.clone();
                let tls = tls.clone();
                tokio::spawn(async move {
                    match tls {
                        Some(tls) => server.serve(tls.accept(stream).await.ok()?).await,
                        None => server.serve(stream).await,
                    }
                });
            }
        });
        server
    }

    /// `origin`, such as `http://api.test`, with this server's port, and then `path`.
    pub(crate) fn at(&self, origin: &str, path: &str) -> String {
        format!("{origin}:{}{path}", self.address.port())
    }

    pub(crate) fn url(&self, path: &str) -> String {
        self.at("http://api.test", path)
    }

    pub(crate) fn connections(&self) -> usize {
        self.connections.load(Ordering::SeqCst)
    }

    pub(crate) fn received(&self) -> Vec<Received> {
        self.received.lock().unwrap().clone()
    }

    pub(crate) fn last(&self) -> Received {
        self.received().pop().unwrap()
    }

    async fn serve(&self, stream: impl AsyncRead + AsyncWrite + Unpin) -> Option<()> {
        let mut stream = BufReader::new(stream);
        loop {
            let request = read_request(&mut stream).await?;
            let answer = (self.handler)(&request);
            self.received.lock().unwrap().push(request);
            self.asked.notify_one();
            match answer {
                Answer::Send(bytes) => stream.write_all(&bytes).await.ok()?,
                Answer::SendAndClose(bytes) => return stream.write_all(&bytes).await.ok(),
                Answer::Tunnel(target) => {
                    stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await.ok()?;
                    let mut target = TcpStream::connect(target).await.ok()?;
                    return tokio::io::copy_bidirectional(&mut stream, &mut target).await.ok().map(drop);
                }
            }
            stream.flush().await.ok()?;
        }
    }
}

async fn read_request(stream: &mut BufReader<impl AsyncRead + Unpin>) -> Option<Received> {
    let mut lines = (&mut *stream).lines();
    let line = lines.next_line().await.ok()??.strip_suffix(" HTTP/1.1")?.to_owned();
    let mut request = Received { line, headers: Vec::new(), body: String::new(), bytes: Vec::new() };
    while let Some((name, value)) = lines.next_line().await.ok()??.split_once(':') {
        request.headers.push((name.into(), value.trim().into()));
    }
    let length = request.header("content-length").map_or(0, |length| length.parse().unwrap());
    stream.take(length).read_to_end(&mut request.bytes).await.ok()?;
    request.body = String::from_utf8_lossy(&request.bytes).into();
    Some(request)
}

/// A port that refuses connections for as long as the socket, which never listens, is held.
pub(crate) fn closed_port() -> (TcpSocket, u16) {
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let port = socket.local_addr().unwrap().port();
    (socket, port)
}
