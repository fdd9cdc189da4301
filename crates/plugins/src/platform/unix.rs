//! Sockets, inherited pipes and file modes, on Unix.

use std::fs::{Metadata, Permissions};
use std::io::{self, PipeReader};
use std::mem::ManuallyDrop;
use std::os::fd::{FromRawFd, OwnedFd, RawFd};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use tempfile::TempDir;
use tokio::net::UnixStream;
use tokio::process::Command;

pub(crate) type Socket = UnixStream;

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
