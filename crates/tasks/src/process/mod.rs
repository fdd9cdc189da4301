//! Starting another program so that nothing of it outlives this process.

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod platform;

use std::ffi::OsStr;
use std::io;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use tokio::process::{Child, Command};
use tokio::time::timeout;

use self::platform::ProcessTree;
pub use self::platform::{BASIC_VARIABLES, find_program};
pub(crate) use self::platform::{check_program, name_program, signal_of};

/// How long a process has between SIGTERM and SIGKILL.
const STOP_GRACE: Duration = Duration::from_secs(5);

/// A command that inherits no variables and no streams. Its stdout and stderr are pipes.
pub fn command(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    command.env_clear().stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

pub(crate) fn is_variable_name(name: &str) -> bool {
    name.starts_with(|first: char| !first.is_ascii_digit())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

/// A child and all that it starts. Dropping it kills them.
pub struct Group {
    /// For taking its streams.
    pub leader: Child,
    members: ProcessTree,
}

impl Group {
    /// Starts what [`command`] made, in a process group of its own.
    pub fn spawn(command: &mut Command) -> io::Result<Self> {
        ProcessTree::spawn(command, true).map(|(leader, members)| Self { leader, members })
    }

    /// The same, but if this process dies the group is killed at once, with no SIGTERM first.
    pub(crate) fn spawn_without_grace(command: &mut Command) -> io::Result<Self> {
        ProcessTree::spawn(command, false).map(|(leader, members)| Self { leader, members })
    }

    /// Waits for the child to end, and kills what it left behind. It is safe to cancel.
    pub async fn ended(&mut self) -> io::Result<ExitStatus> {
        let status = self.leader.wait().await;
        self.kill();
        self.members.reap().await;
        status
    }

    /// Sends SIGTERM, and SIGKILL if that has not ended the child in five seconds.
    pub async fn stop(&mut self) {
        self.members.ask_to_end();
        if timeout(STOP_GRACE, self.ended()).await.is_err() {
            self.kill();
            let _reaped_or_stuck_in_the_kernel = timeout(STOP_GRACE, self.ended()).await;
        }
    }

    fn kill(&mut self) {
        self.members.kill();
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        self.kill();
    }
}
