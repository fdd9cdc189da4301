//! One process or HTTP session of an MCP server, from the handshake until it ends.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use flowstate_cel::format_duration;
use flowstate_tasks::Unavailable;
use flowstate_tasks::process::find_program;
use rmcp::model::ProtocolVersion;
use rmcp::service::{ClientInitializeError, ClientLifecycleMode, RunningService, serve_client_with_lifecycle};
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::async_rw::AsyncRwTransport;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rmcp::{Peer, RoleClient};
use tokio::time::timeout;
use tokio_util::io::InspectReader;
use tokio_util::sync::CancellationToken;

use super::client::{Client, Meter};
use super::config::{ServerConfig, Transport};
use super::fault;
use super::http::HttpClient;
use super::listing::{Listing, list_tools};
use crate::child::{self, Group, Relay};

/// The largest message that a server may send.
/// Room for a result of 32 MiB that is sent both as text and as structured content, with its escapes.
pub(super) const MAX_MESSAGE_BYTES: usize = 80 << 20;

const FLOODED: &str = "flooded us with messages";

/// How long a server has to leave by itself, once its input has ended.
const EXIT_GRACE: Duration = Duration::from_secs(1);

/// A server that is up.
pub(super) struct Link {
    pub(super) peer: Peer<RoleClient>,
    pub(super) listing: Listing,
    pub(super) relay: Relay,
    pub(super) meter: Arc<Meter>,
    /// Cancelled to end it, and once it has ended.
    pub(super) ended: CancellationToken,
}

/// What must be held for a [`Link`] to work.
pub(super) struct Life {
    client: RunningService<RoleClient, Client>,
    process: Option<Group>,
    meter: Arc<Meter>,
    ended: CancellationToken,
}

/// Starts the server and lists its tools. The caller puts the server's name before an error.
pub(super) async fn open(config: &ServerConfig, relay: Relay) -> Result<(Link, Life), Unavailable> {
    let meter = Arc::new(Meter::new());
    let ended = CancellationToken::new();
    let opening = async {
        let (client, process) = greet(config, &relay, &meter).await?;
        let peer = client.peer().clone();
        let listing = list_tools(client.peer()).await?;
        let link = Link { peer, listing, relay: relay.clone(), meter: meter.clone(), ended: ended.clone() };
        Ok((link, Life { client, process, meter: meter.clone(), ended }))
    };
    let limit = format_duration(config.start_timeout);
    let late = format!("did not start within {limit}; if it needs longer, raise its `startTimeout`");
    tokio::select! {
        opened = timeout(config.start_timeout, opening) => opened.unwrap_or(Err(late.into())),
        () = meter.flooded.cancelled() => Err(FLOODED.into()),
    }
}

/// Does the handshake. It tries `initialize` first, because some older servers exit on any request that comes before it.
async fn greet(
    config: &ServerConfig,
    relay: &Relay,
    meter: &Arc<Meter>,
) -> Result<(RunningService<RoleClient, Client>, Option<Group>), Unavailable> {
    let (mut greeted, mut process) = connect(config, relay, meter, ClientLifecycleMode::Initialize).await?;
    if matches!(greeted, Err(ClientInitializeError::JsonRpcError(_))) {
        let stateless = ClientLifecycleMode::Discover { preferred_versions: vec![ProtocolVersion::LATEST] };
        drop(process);
        let again = connect(config, relay, meter, stateless).await?;
        (greeted, process) = (again.0.or(greeted), again.1);
    }
    match (greeted, process) {
        (Ok(client), process) => Ok((client, process)),
        (Err(error), mut process) => match timeout(EXIT_GRACE, exit(&mut process, Duration::ZERO)).await {
            Ok(how) if process.is_some() => Err(format!("{how} as it started; flow's stderr has what it wrote").into()),
            _ => Err(format!("failed its handshake: {}", cause(&error)).into()),
        },
    }
}

async fn connect(
    config: &ServerConfig,
    relay: &Relay,
    meter: &Arc<Meter>,
    mode: ClientLifecycleMode,
) -> Result<(Result<RunningService<RoleClient, Client>, ClientInitializeError>, Option<Group>), Unavailable> {
    let client = Client::new(matches!(config.transport, Transport::Http { .. }).then(|| meter.clone()));
    match &config.transport {
        Transport::Stdio { command, args, env, cwd } => {
            let mut launch = child::command(find_program(command.as_os_str(), env.get("PATH").map(AsRef::as_ref)));
            launch.args(args).envs(env).current_dir(cwd).stdin(std::process::Stdio::piped());
            let failed = |error: io::Error| {
                format!("cannot be started: {error}; check its `command`, {}, and its `cwd`", command.display())
            };
            let mut process = Group::spawn(&mut launch).map_err(failed)?;
            let leader = &mut process.leader;
            let streams = leader.stdin.take().zip(leader.stdout.take()).zip(leader.stderr.take());
            let ((stdin, stdout), stderr) = streams.ok_or_else(|| failed(io::ErrorKind::BrokenPipe.into()))?;
            tokio::spawn(relay.clone().drain(config.prefix.clone(), stderr));
            let meter = meter.clone();
            let stdout = InspectReader::new(stdout, move |bytes| meter.hear_output(bytes));
            let stdout = super::repair::repaired_lines(stdout, MAX_MESSAGE_BYTES);
            let transport = AsyncRwTransport::new_client(stdout, stdin).with_max_line_length(MAX_MESSAGE_BYTES);
            Ok((serve_client_with_lifecycle(client, transport, mode).await, Some(process)))
        }
        Transport::Unusable(why) => Err(format!("is left out for its entry in the MCP configuration, at {why}").into()),
        Transport::Http { endpoint, headers } => {
            let settings = StreamableHttpClientTransportConfig::with_uri(endpoint.url().as_str())
                .custom_headers(headers.clone())
                .max_concurrent_requests(usize::from(u8::MAX))
                .max_json_response_size(MAX_MESSAGE_BYTES)
                .max_sse_event_size(MAX_MESSAGE_BYTES);
            let http = endpoint.client().await.map_err(|why| format!("cannot be reached: {why}"))?.clone();
            let transport =
                StreamableHttpClientTransport::with_client(HttpClient::new(http, config.sign_in.clone()), settings);
            Ok((serve_client_with_lifecycle(client, transport, mode).await, None))
        }
    }
}

/// rmcp's own wording of a transport error is mostly the names of its types.
fn cause(error: &ClientInitializeError) -> String {
    match error {
        ClientInitializeError::TransportError { error, .. } => fault::of_transport(&*error.error).cause,
        other => other.to_string(),
    }
}

/// Waits for the process to exit, if there is one, and then up to `drain` for its last output to be read.
async fn exit(process: &mut Option<Group>, drain: Duration) -> String {
    let Some(process) = process else { return String::new() };
    let how = process.ended().await.map_or_else(|error| format!("was lost ({error})"), |how| format!("ended ({how})"));
    tokio::time::sleep(drain).await;
    how
}

impl Life {
    /// Runs until the server fails, is ended, or `stopping` is cancelled. Returns the cause if the server failed.
    pub(super) async fn live(self, stopping: &CancellationToken) -> Option<String> {
        let Self { client, mut process, meter, ended } = self;
        let hang_up = client.cancellation_token();
        let has_process = process.is_some();
        let mut closed = Box::pin(client.waiting());
        let (fault, is_closed) = tokio::select! {
            _ = &mut closed => (Some("closed its connection".into()), true),
            how = exit(&mut process, EXIT_GRACE), if has_process => (Some(how), false),
            () = meter.flooded.cancelled() => (Some(FLOODED.into()), false),
            () = ended.cancelled() => (None, false),
            () = stopping.cancelled() => (None, false),
        };
        ended.cancel();
        hang_up.cancel();
        let farewell = async {
            if !is_closed {
                drop(closed.await);
            }
            exit(&mut process, Duration::ZERO).await
        };
        let how = timeout(EXIT_GRACE, farewell).await.ok().filter(|_| is_closed && has_process);
        if let Some(process) = &mut process {
            process.stop().await;
        }
        how.or(fault)
    }
}
