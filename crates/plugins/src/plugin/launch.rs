//! Starting one process of a plugin, as far as its handshake, and ending it.

use std::fs::File;
use std::io::{self, PipeWriter, Read};
use std::path::Path;
use std::time::Duration;

use flowstate_api::quoted;
use flowstate_tasks::Unavailable;
use sha2::{Digest, Sha256};
use tempfile::TempDir;
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt, BufReader};
use tokio::time::timeout;
use tokio_util::task::AbortOnDropHandle;

use super::PROTOCOL_VERSION;
use super::connect::Endpoint;
use super::discover::Found;
use crate::child::{self, Group, Relay};
use crate::{Log, platform};

/// Tells a plugin that a host started it, and not a person.
const MAGIC_COOKIE: &str = "flowstate-plugin-8f2b1c4e6a9d47f3b5e8c1a0d9f6b3e7";
/// Where a plugin finds the pipe that closes when this process ends, however it ends.
const HOST_FD: i32 = 3;

const SOCKET_NAME: &str = "plugin.sock";
const MAX_SOCKET_BYTES: usize = 100;

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_HANDSHAKE_BYTES: u64 = 4096;
/// How long to wait for a plugin's final output. A process that left its process group may be holding the pipe open.
const LAST_WORDS: Duration = Duration::from_secs(1);

/// One launch of a plugin.
pub(super) struct Process {
    pub(super) endpoint: Endpoint,
    pub(super) group: Group,
    lifeline: PipeWriter,
    streams: Vec<AbortOnDropHandle<()>>,
    _directory: TempDir,
}

impl Process {
    pub(super) async fn launch(found: &Found, log: &Log) -> Result<Self, Unavailable> {
        found.check_permissions().map_err(|error| error.to_string())?;
        let mut process = Self::spawn(&found.path, log).map_err(|error| unlaunchable(&found.path, &error))?;
        let label = format!("plugin {}", found.name);
        let relay = process.endpoint.relay.clone();
        let leader = &mut process.group.leader;
        let (stdout, stderr) = leader.stdout.take().zip(leader.stderr.take()).expect("a child's streams are piped");
        process.keep(relay.clone().drain(label.clone(), stderr));
        let mut stdout = BufReader::new(stdout);
        if let Err(fault) = handshake(&mut stdout, &process.endpoint.socket).await {
            process.stop().await;
            return Err(fault);
        }
        process.keep(relay.drain(format!("{label}, on stdout, which is for the handshake only"), stdout));
        Ok(process)
    }

    fn spawn(program: &Path, log: &Log) -> io::Result<Self> {
        let directory = private_directory()?;
        let endpoint = Endpoint {
            socket: directory.path().join(SOCKET_NAME),
            token: uuid::Uuid::new_v4().simple().to_string(),
            relay: Relay::new(log.clone()),
        };
        let (their_end, lifeline) = io::pipe()?;
        let mut command = child::command(program);
        command
            .current_dir(directory.path())
            .env("FLOWSTATE_PLUGIN_MAGIC_COOKIE", MAGIC_COOKIE)
            .env("FLOWSTATE_PLUGIN_PROTOCOL_VERSIONS", PROTOCOL_VERSION.to_string())
            .env("FLOWSTATE_PLUGIN_SOCKET", &endpoint.socket)
            .env("FLOWSTATE_PLUGIN_TOKEN", &endpoint.token)
            .env("FLOWSTATE_PLUGIN_HOST_FD", HOST_FD.to_string());
        platform::hand_over(&mut command, &their_end, HOST_FD)?;
        Ok(Self { endpoint, group: Group::spawn(&mut command)?, lifeline, streams: Vec::new(), _directory: directory })
    }

    fn keep(&mut self, draining: impl Future<Output = ()> + Send + 'static) {
        self.streams.push(AbortOnDropHandle::new(tokio::spawn(draining)));
    }

    pub(super) async fn stop(mut self) {
        drop(self.lifeline);
        self.group.stop().await;
        let _heard_or_not = timeout(LAST_WORDS, futures_util::future::join_all(self.streams)).await;
    }
}

/// Makes the directory for the socket. A socket's path has a low length limit, which the usual temporary directory may
/// exceed.
fn private_directory() -> io::Result<TempDir> {
    let fits = |directory: &TempDir| directory.path().join(SOCKET_NAME).as_os_str().len() <= MAX_SOCKET_BYTES;
    let usual = platform::private_directory(&std::env::temp_dir()).ok().filter(fits);
    usual.map_or_else(|| platform::private_directory(Path::new("/tmp")), Ok)
}

async fn handshake(stdout: &mut (impl AsyncBufRead + Unpin), socket: &Path) -> Result<(), Unavailable> {
    let expected = format!("FLOWSTATE-PLUGIN|1|{PROTOCOL_VERSION}|unix|{}", socket.display());
    let mut limited = stdout.take(MAX_HANDSHAKE_BYTES);
    let mut line = Vec::new();
    let read = timeout(HANDSHAKE_TIMEOUT, limited.read_until(b'\n', &mut line)).await;
    let line = String::from_utf8_lossy(&line);
    let fault = match (read, Vec::from_iter(line.splitn(4, '|')).as_slice()) {
        (Ok(_), _) if line.ends_with('\n') && line.trim_end() == expected => return Ok(()),
        (Err(_), _) => format!("it wrote no line within {HANDSHAKE_TIMEOUT:?}"),
        (_, [""]) => "it ended before its handshake".into(),
        (_, ["FLOWSTATE-PLUGIN", _, version, _]) if version.parse() != Ok(PROTOCOL_VERSION) => {
            format!("it speaks version {} of the protocol", quoted(version))
        }
        _ => format!("its first line is {}", quoted(line.trim_end())),
    };
    Err(format!(
        "{fault}; a plugin must first write and flush `FLOWSTATE-PLUGIN|1|{PROTOCOL_VERSION}|unix|<its socket>`"
    )
    .into())
}

fn unlaunchable(program: &Path, error: &io::Error) -> String {
    let hint = if error.kind() == io::ErrorKind::NotFound { "; check the interpreter on its #! line" } else { "" };
    format!("cannot start {}: {error}{hint}", program.display())
}

/// The digest of an executable.
pub(super) async fn distribution_digest(path: &Path) -> Result<String, Unavailable> {
    let owned = path.to_owned();
    let digest = tokio::task::spawn_blocking(move || {
        let mut file = File::open(owned)?;
        let mut hash = Sha256::new();
        let mut chunk = vec![0; 64 << 10];
        while let length @ 1.. = file.read(&mut chunk)? {
            hash.update(&chunk[..length]);
        }
        Ok(super::manifest::spelled(hash))
    });
    let digest = digest.await.unwrap_or_else(|panic| Err(io::Error::other(panic)));
    digest.map_err(|error| format!("cannot read {}: {error}", path.display())).map_err(Unavailable::from)
}
