//! Process groups and signals, on Unix.

use std::ffi::OsStr;
use std::fs::Metadata;
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::{ExitStatus, Stdio};

use flowstate_api::Refusal;
use rustix::process::{Pid, Signal, kill_process_group};
use tokio::process::{Child, Command};

use super::STOP_GRACE;

/// The variables that programs need in order to work at all.
pub const BASIC_VARIABLES: &[&str] = &["HOME", "LANG", "TMPDIR", "USER"];

/// The process group that a child leads.
pub(crate) struct ProcessTree {
    /// None once the group has been killed, after which its id may be another's.
    id: Option<Pid>,
    /// `None` if there is no shell to run the watchdog.
    watchdog: Option<Child>,
}

impl ProcessTree {
    pub(crate) fn spawn(command: &mut Command, has_grace: bool) -> io::Result<(Child, Self)> {
        let leader = command.process_group(0).spawn()?;
        let id = leader.id().and_then(|id| Pid::from_raw(id.try_into().ok()?));
        Ok((leader, Self { id, watchdog: id.and_then(|id| watchdog(id, has_grace).ok()) }))
    }

    pub(crate) fn ask_to_end(&self) {
        self.signal(Signal::TERM);
    }

    pub(crate) fn kill(&mut self) {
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
fn watchdog(group: Pid, has_grace: bool) -> io::Result<Child> {
    let grace =
        if has_grace { format!("sleep 1; kill -TERM 0; sleep {};", STOP_GRACE.as_secs()) } else { String::new() };
    let script = format!("trap '' TERM; read -r _; {grace} kill -KILL 0");
    let mut shell = super::command("/bin/sh");
    shell.args(["-c", &script]).process_group(group.as_raw_pid()).current_dir("/");
    shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()
}

/// What to give `Command` for `program`. On Unix it searches the child's `PATH` itself.
pub fn find_program(program: &OsStr, _search_path: Option<&OsStr>) -> PathBuf {
    program.into()
}

/// Refuses a file that is not executable, or that anyone could replace.
pub(crate) fn check_program(file: &Metadata) -> Result<(), Refusal> {
    match file.permissions().mode() {
        mode if !file.is_file() || mode & 0o111 == 0 => Err("it is not an executable file".into()),
        mode if mode & 0o002 != 0 => Err("every user may write to it; run `chmod o-w` on it".into()),
        _ => Ok(()),
    }
}

/// Tells a program which name it was called by. Some are several programs in one.
pub(crate) fn name_program(command: &mut Command, name: &str) {
    command.arg0(name);
}

/// The signal that ended a process, in words.
pub(crate) fn signal_of(status: ExitStatus) -> Option<String> {
    let number = status.signal()?;
    let names = [
        (Signal::KILL, "killed"),
        (Signal::TERM, "terminated"),
        (Signal::INT, "interrupt"),
        (Signal::HUP, "hangup"),
        (Signal::ABORT, "aborted"),
        (Signal::SEGV, "segmentation fault"),
        (Signal::PIPE, "broken pipe"),
    ];
    let name = names.iter().find(|(signal, _)| signal.as_raw() == number);
    Some(name.map_or_else(|| format!("signal {number}"), |(_, name)| (*name).into()))
}
