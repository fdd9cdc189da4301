//! HTTP/1.1 on loopback: the one client that measures every engine, and a server for `http` tasks to call.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use futures_util::future::try_join_all;
use http_body_util::{BodyExt, Full};
use hyper::body::{Bytes, Incoming};
use hyper::client::conn::http1::{SendRequest, handshake};
use hyper::{Request, Response, header};
use hyper_util::rt::TokioIo;
use tokio::net::{TcpListener, TcpStream};

/// How many requests are in flight under load.
pub(crate) const IN_FLIGHT: usize = 64;
const ANSWER_LIMIT: Duration = Duration::from_secs(300);

/// A connection that is kept open.
pub(crate) struct Connection(SendRequest<Full<Bytes>>);

impl Connection {
    pub(crate) async fn to(port: u16) -> Result<Self> {
        let stream = TcpStream::connect(("127.0.0.1", port)).await?;
        stream.set_nodelay(true)?;
        let (sender, connection) = handshake(TokioIo::new(stream)).await?;
        tokio::spawn(connection);
        Ok(Self(sender))
    }

    /// The body of the answer to `json`, if that is a success.
    pub(crate) async fn post(&mut self, path: &str, json: impl Into<Bytes>) -> Result<String> {
        let request = Request::post(path).header(header::HOST, "127.0.0.1");
        let request = request.header(header::CONTENT_TYPE, "application/json").body(Full::new(json.into()))?;
        let exchange = async {
            self.0.ready().await?;
            let (head, body) = self.0.send_request(request).await?.into_parts();
            let body = String::from_utf8(body.collect().await?.to_bytes().into())?;
            ensure!(head.status.is_success(), "{}: {body}", head.status);
            Ok(body)
        };
        tokio::time::timeout(ANSWER_LIMIT, exchange).await?.with_context(|| format!("POST {path}"))
    }
}

/// Has `count` clients do `work` at once, each on a connection of its own.
pub(crate) async fn clients<T>(port: u16, count: usize, work: impl AsyncFn(Connection) -> Result<T>) -> Result<Vec<T>> {
    try_join_all((0..count).map(async |_| work(Connection::to(port).await?).await)).await
}

/// Starts a server that gives what `answer` makes of each request's body, and gives its port.
pub(crate) async fn serve(answer: impl Fn(&[u8]) -> Bytes + Clone + Send + Sync + 'static) -> Result<u16> {
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let port = listener.local_addr()?.port();
    let service = hyper::service::service_fn(move |request: Request<Incoming>| {
        let answer = answer.clone();
        async move { request.into_body().collect().await.map(|body| Response::new(Full::new(answer(&body.to_bytes())))) }
    });
    tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            tokio::spawn(
                hyper::server::conn::http1::Builder::new().serve_connection(TokioIo::new(stream), service.clone()),
            );
        }
    });
    Ok(port)
}
