//! A system without process groups or Unix sockets. MCP servers run, and plugins are refused.

use std::fs::Metadata;
use std::io::{self, PipeReader};
use std::path::Path;

use tempfile::TempDir;
use tokio::process::{Child, Command};

/// The variables of this process that an MCP server is given. On Windows, sockets do not work without SYSTEMROOT.
pub(crate) const INHERITED: &[&str] = &[
    "PATH",
    "HOME",
    "APPDATA",
    "LOCALAPPDATA",
    "PATHEXT",
    "SYSTEMROOT",
    "TEMP",
    "USERPROFILE",
    "HOMEDRIVE",
    "HOMEPATH",
    "PROCESSOR_ARCHITECTURE",
    "PROGRAMFILES",
    "SYSTEMDRIVE",
    "USERNAME",
];

pub(crate) type Socket = tokio::io::Empty;

/// Only the child itself can be ended here, and not what it starts.
pub(crate) struct ProcessTree;

impl ProcessTree {
    pub(crate) fn spawn(command: &mut Command) -> io::Result<(Child, Self)> {
        Ok((command.spawn()?, Self))
    }

    /// This system has no SIGTERM. Closing the child's stdin has already asked it to exit.
    pub(crate) fn ask_to_end(&self) {}

    pub(crate) fn kill(&mut self, leader: &mut Child) {
        let _already_gone = leader.start_kill();
    }

    pub(crate) async fn reap(&mut self) {}
}

pub(crate) async fn connect(_socket: &Path) -> io::Result<Socket> {
    refused()
}

pub(crate) fn hand_over(_command: &mut Command, _pipe: &PipeReader, _number: i32) -> io::Result<()> {
    refused()
}

pub(crate) fn private_directory(_parent: &Path) -> io::Result<TempDir> {
    refused()
}

pub(crate) fn mode(_file: Metadata) -> io::Result<u32> {
    refused()
}

pub(crate) fn allow_plugins() -> io::Result<()> {
    refused()
}

fn refused<T>() -> io::Result<T> {
    Err(io::ErrorKind::Unsupported.into())
}
