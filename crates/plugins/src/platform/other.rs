//! A system without Unix sockets. MCP servers run, and plugins are refused.

use std::fs::Metadata;
use std::io::{self, PipeReader};
use std::path::Path;

use tempfile::TempDir;
use tokio::process::Command;

pub(crate) type Socket = tokio::io::Empty;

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
