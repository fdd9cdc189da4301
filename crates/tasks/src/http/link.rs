//! An open connection, in the form that hyper and h2 take.

use std::io;
use std::pin::Pin;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::task::{Context, Poll};

use hyper_util::client::legacy::connect::{Connected, Connection};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

pub(super) trait Duplex: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Duplex for T {}
pub(super) type Stream = Box<dyn Duplex>;

/// An open connection, and how to speak on it.
pub(super) struct Link {
    stream: Stream,
    is_proxied: bool,
    pub(super) is_http2: bool,
}

/// How many links this process has, in use or idle.
static OPEN: AtomicUsize = AtomicUsize::new(0);

impl Link {
    pub(super) fn new(stream: Stream, is_proxied: bool, is_http2: bool) -> Self {
        OPEN.fetch_add(1, Ordering::Relaxed);
        Self { stream, is_proxied, is_http2 }
    }

    /// Whether so many are open that the idle ones must be closed. Attempts use at most a quarter of the files.
    pub(super) fn are_too_many() -> bool {
        OPEN.load(Ordering::Relaxed) > crate::open_files() / 3
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        OPEN.fetch_sub(1, Ordering::Relaxed);
    }
}

impl Connection for Link {
    fn connected(&self) -> Connected {
        Connected::new().proxy(self.is_proxied)
    }
}

impl AsyncRead for Link {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context<'_>, buf: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        match Pin::new(&mut self.stream).poll_read(cx, buf) {
            // Many servers close without sending TLS `close_notify`. HTTP still detects a truncated body if that has a
            // length or is chunked.
            Poll::Ready(Err(error)) if error.kind() == io::ErrorKind::UnexpectedEof => Poll::Ready(Ok(())),
            other => other,
        }
    }
}

impl AsyncWrite for Link {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context<'_>, buf: &[u8]) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write(cx, buf)
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(cx)
    }
}
