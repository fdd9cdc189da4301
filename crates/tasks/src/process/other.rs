//! A system without process groups. MCP servers run, and `exec` is refused.

use std::fs::Metadata;
use std::io;
use std::process::ExitStatus;

use flowstate_api::Refusal;
use tokio::process::{Child, Command};

/// Only the child itself can be ended here, and not what it starts.
pub(crate) struct ProcessTree;

impl ProcessTree {
    pub(crate) fn spawn(command: &mut Command, _has_grace: bool) -> io::Result<(Child, Self)> {
        Ok((command.spawn()?, Self))
    }

    /// This system has no SIGTERM. Closing the child's stdin has already asked it to exit.
    pub(crate) fn ask_to_end(&self) {}

    pub(crate) fn kill(&mut self, leader: &mut Child) {
        let _already_gone = leader.start_kill();
    }

    pub(crate) async fn reap(&mut self) {}
}

pub(crate) fn check_program(_file: &Metadata) -> Result<(), Refusal> {
    Err("`exec` works only on Unix".into())
}

pub(crate) fn name_program(_command: &mut Command, _name: &str) {}

pub(crate) fn signal_of(_status: ExitStatus) -> Option<String> {
    None
}
