//! Job objects, on Windows.

use std::ffi::OsStr;
use std::fs::Metadata;
use std::io;
use std::path::PathBuf;
use std::process::ExitStatus;

use flowstate_api::Refusal;
use tokio::process::{Child, Command};
use win32job::{ExtendedLimitInfo, Job};

/// The variables that programs need in order to work at all. Without `SYSTEMROOT`, they cannot open a socket.
pub const BASIC_VARIABLES: &[&str] = &[
    "APPDATA",
    "COMSPEC",
    "HOME",
    "HOMEDRIVE",
    "HOMEPATH",
    "LOCALAPPDATA",
    "PATHEXT",
    "PROCESSOR_ARCHITECTURE",
    "PROGRAMFILES",
    "SYSTEMDRIVE",
    "SYSTEMROOT",
    "TEMP",
    "TMP",
    "USERNAME",
    "USERPROFILE",
];

/// The child opens no window, and does not get the Ctrl-C that is meant for this process.
const CREATE_NO_WINDOW: u32 = 0x0800_0000;

/// The job that a child and all that it starts are in. Windows kills them when it is closed, even by a crash.
pub(crate) struct ProcessTree(Option<Job>);

impl ProcessTree {
    pub(crate) fn spawn(command: &mut Command, _has_grace: bool) -> io::Result<(Child, Self)> {
        let job = Job::create_with_limit_info(ExtendedLimitInfo::new().limit_kill_on_job_close())?;
        let mut leader = command.creation_flags(CREATE_NO_WINDOW).kill_on_drop(true).spawn()?;
        // A child that has already ended cannot join a job, and need not.
        if let Some(Err(error)) = leader.raw_handle().map(|handle| job.assign_process(handle as isize))
            && leader.try_wait()?.is_none()
        {
            return Err(error.into());
        }
        Ok((leader, Self(Some(job))))
    }

    /// Windows has no SIGTERM. Closing the child's stdin has already asked it to exit.
    pub(crate) fn ask_to_end(&self) {}

    pub(crate) fn kill(&mut self) {
        self.0 = None;
    }

    pub(crate) async fn reap(&mut self) {}
}

/// The file that a shell would start for `program`. `Command` alone finds no `npx.cmd` for `npx`.
pub fn find_program(program: &OsStr, search_path: Option<&OsStr>) -> PathBuf {
    let search_path = search_path.map(Into::into).or_else(|| std::env::var_os("PATH"));
    which::which_in(program, search_path, ".").unwrap_or_else(|_| program.into())
}

pub(crate) fn check_program(file: &Metadata) -> Result<(), Refusal> {
    if file.is_file() { Ok(()) } else { Err("it is not a file".into()) }
}

pub(crate) fn name_program(_command: &mut Command, _name: &str) {}

pub(crate) fn signal_of(_status: ExitStatus) -> Option<String> {
    None
}
