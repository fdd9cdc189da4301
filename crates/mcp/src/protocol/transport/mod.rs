//! JSON-RPC messages as lines of a byte stream.
//!
//! rmcp has such a transport, but it drops a malformed line in silence, which leaves the sender waiting for ever.

pub(crate) mod batch;
mod line;
mod outline;
pub(crate) mod repair;

use std::io;
use std::time::Duration;

use rmcp::RoleServer;
use rmcp::model::{ClientJsonRpcMessage, ClientNotification, ClientRequest, JsonRpcMessage, ServerJsonRpcMessage};
use rmcp::transport::Transport;
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use self::batch::{Answers, Batch, OpenBatches, Outgoing};
use self::line::Line;

/// How many messages may wait in each direction.
const QUEUE: usize = 16;
const READ_BYTES: usize = 64 << 10;
/// At the end, a client that has stopped reading is waited for this long.
const FLUSH_TIMEOUT: Duration = Duration::from_secs(2);

pub(crate) struct Lines {
    incoming: mpsc::Receiver<ClientJsonRpcMessage>,
    outgoing: mpsc::Sender<Outgoing>,
}

/// The tasks that read and write for [`Lines`]. Dropping this stops them.
pub(crate) struct Pumps {
    reader: JoinSet<()>,
    writer: JoinSet<io::Result<()>>,
    input_ended: CancellationToken,
}

impl Lines {
    pub(crate) fn open(
        input: impl AsyncRead + Send + Unpin + 'static,
        output: impl AsyncWrite + Send + Unpin + 'static,
    ) -> (Self, Pumps) {
        let (received, incoming) = mpsc::channel(QUEUE);
        let (outgoing, to_write) = mpsc::channel(QUEUE);
        let mut pumps = Pumps { reader: JoinSet::new(), writer: JoinSet::new(), input_ended: CancellationToken::new() };
        let writer = outgoing.clone();
        let ending = pumps.input_ended.clone().drop_guard();
        pumps.reader.spawn(async move {
            read(input, received, writer).await;
            drop(ending);
        });
        pumps.writer.spawn(write(output, to_write));
        (Self { incoming, outgoing }, pumps)
    }
}

impl Pumps {
    pub(crate) async fn input_ended(&self) {
        self.input_ended.cancelled().await;
    }

    /// Writes what is still queued. The [`Lines`] must be gone.
    pub(crate) async fn flush(mut self) {
        self.reader.shutdown().await;
        // A failed write means that the client has left, which is how a session ends.
        drop(tokio::time::timeout(FLUSH_TIMEOUT, self.writer.join_next()).await);
    }
}

/// Ends with the input, or with the session.
async fn read(
    input: impl AsyncRead + Unpin,
    received: mpsc::Sender<ClientJsonRpcMessage>,
    writer: mpsc::Sender<Outgoing>,
) -> Option<()> {
    let mut input = BufReader::with_capacity(READ_BYTES, input);
    let mut takes_batches = false;
    let mut has_begun = false;
    loop {
        let line = Line::read(&mut input).await.ok()??;
        let parsed = match takes_batches.then(|| line.batch()).flatten() {
            Some(Ok(Batch { messages, faults })) => {
                writer.send(Outgoing::Batch(Answers::new(&messages, faults))).await.ok()?;
                Ok(messages)
            }
            Some(Err(error)) => Err(JsonRpcMessage::error(error, None)),
            None => line.parse().map(Vec::from_iter).map_err(|fault| JsonRpcMessage::error(fault.error, fault.id)),
        };
        let messages = match parsed {
            Ok(messages) => messages,
            Err(error) => {
                writer.send(error.into()).await.ok()?;
                continue;
            }
        };
        for message in messages {
            match &message {
                JsonRpcMessage::Request(it) => {
                    takes_batches |= Batch::is_agreed_by(&it.request);
                    has_begun |= matches!(it.request, ClientRequest::CallToolRequest(_));
                }
                JsonRpcMessage::Notification(it) => {
                    if let ClientNotification::CancelledNotification(cancelled) = &it.notification
                        && let Some(id) = cancelled.params.request_id.clone().filter(|_| takes_batches)
                    {
                        writer.send(Outgoing::Cancelled(id)).await.ok()?;
                    }
                }
                // This server asks only during a call. Before the handshake, rmcp would end the session on a stray response.
                _ if !has_begun => continue,
                _ => {}
            }
            received.send(message).await.ok()?;
        }
    }
}

async fn write(mut output: impl AsyncWrite + Unpin, mut queue: mpsc::Receiver<Outgoing>) -> io::Result<()> {
    let mut batches = OpenBatches::default();
    while let Some(outgoing) = queue.recv().await {
        let Some(mut line) = batches.take(outgoing)? else { continue };
        line.push(b'\n');
        output.write_all(&line).await?;
        output.flush().await?;
    }
    output.shutdown().await
}

impl Transport<RoleServer> for Lines {
    type Error = io::Error;

    fn send(&mut self, message: ServerJsonRpcMessage) -> impl Future<Output = io::Result<()>> + Send + 'static {
        let outgoing = self.outgoing.clone();
        async move { outgoing.send(message.into()).await.map_err(|_| io::ErrorKind::BrokenPipe.into()) }
    }

    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        self.incoming.recv().await
    }

    async fn close(&mut self) -> io::Result<()> {
        Ok(())
    }
}
