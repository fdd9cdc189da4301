//! Process groups, sockets, inherited pipes and file modes, on Unix.

use std::fs::{Metadata, Permissions};
use std::io::{self, PipeReader};
use std::mem::ManuallyDrop;
use std::os::fd::{FromRawFd, OwnedFd, RawFd};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Stdio;

use rustix::process::{Pid, Signal, kill_process_group};
use tempfile::TempDir;
use tokio::net::UnixStream;
use tokio::process::{Child, Command};

use crate::child::{self, STOP_GRACE};

/// The variables of this process that an MCP server is given.
pub(crate) const INHERITED: &[&str] = &["PATH", "HOME", "LOGNAME", "SHELL", "TERM", "USER"];

pub(crate) type Socket = UnixStream;

/// The process group that a child leads.
pub(crate) struct ProcessTree {
    /// None once the group has been killed, after which its id may be another's.
    id: Option<Pid>,
    /// `None` if there is no shell to run the watchdog.
    watchdog: Option<Child>,
}

impl ProcessTree {
    pub(crate) fn spawn(command: &mut Command) -> io::Result<(Child, Self)> {
        let leader = command.process_group(0).spawn()?;
        let id = leader.id().and_then(|id| Pid::from_raw(id.try_into().ok()?));
        Ok((leader, Self { id, watchdog: id.and_then(|id| watchdog(id).ok()) }))
    }

    pub(crate) fn ask_to_end(&self) {
        self.signal(Signal::TERM);
    }

    pub(crate) fn kill(&mut self, _leader: &mut Child) {
        self.signal(Signal::KILL);
        self.id = None;
    }

    /// Waits for what was started beside the leader, once the group is killed.
    pub(crate) async fn reap(&mut self) {
        if let Some(watchdog) = &mut self.watchdog {
            let _killed_with_its_group = watchdog.wait().await;
        }
    }

    fn signal(&self, signal: Signal) {
        let _already_gone = self.id.map(|id| kill_process_group(id, signal));
    }
}

/// Starts a shell in `group` that kills the group when its stdin closes. That happens when this process exits, even by
/// SIGKILL.
fn watchdog(group: Pid) -> io::Result<Child> {
    let grace = STOP_GRACE.as_secs();
    let script = format!("trap '' TERM; read -r _; sleep 1; kill -TERM 0; sleep {grace}; kill -KILL 0");
    let mut shell = child::command("/bin/sh");
    shell.args(["-c", &script]).process_group(group.as_raw_pid()).current_dir("/");
    shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()
}

pub(crate) async fn connect(socket: &Path) -> io::Result<Socket> {
    UnixStream::connect(socket).await
}

/// Makes `pipe` the child's descriptor `number`.
#[allow(unsafe_code, reason = "the standard library can place only a child's first three descriptors")]
pub(crate) fn hand_over(command: &mut Command, pipe: &PipeReader, number: RawFd) -> io::Result<()> {
    // `dup2` onto the same number would leave it to be closed by `exec`.
    let pipe = rustix::io::fcntl_dupfd_cloexec(pipe, number + 1)?;
    // SAFETY: between `fork` and `exec` this makes one async-signal-safe call and allocates nothing. The `OwnedFd`
    // only names the number for `dup2`, and is never dropped.
    unsafe {
        command.pre_exec(move || Ok(rustix::io::dup2(&pipe, &mut ManuallyDrop::new(OwnedFd::from_raw_fd(number)))?));
    }
    Ok(())
}

/// A directory in `parent` that only this user can enter.
pub(crate) fn private_directory(parent: &Path) -> io::Result<TempDir> {
    tempfile::Builder::new().prefix("flowstate-").permissions(Permissions::from_mode(0o700)).tempdir_in(parent)
}

pub(crate) fn mode(file: Metadata) -> io::Result<u32> {
    Ok(file.permissions().mode())
}

pub(crate) fn allow_plugins() -> io::Result<()> {
    Ok(())
}
