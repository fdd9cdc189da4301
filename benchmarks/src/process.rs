//! The programs under measurement, and what Linux says that they use.

use std::ffi::OsStr;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};

const START_LIMIT: Duration = Duration::from_secs(120);

/// A command that runs in `folder`, and has none of the developer's settings or files.
pub(crate) fn command(program: impl AsRef<OsStr>, folder: &Path) -> Command {
    let mut command = Command::new(program);
    command.current_dir(folder).env_clear().env("HOME", folder).stdin(Stdio::null()).stdout(Stdio::null());
    command
}

/// A child, which is killed when this is dropped.
pub(crate) struct Process {
    pub(crate) child: Child,
    log: Option<PathBuf>,
}

impl Process {
    pub(crate) fn spawn(command: &mut Command) -> Result<Self> {
        let child = command.spawn().with_context(|| format!("cannot start {}", command.get_program().display()))?;
        Ok(Self { child, log: None })
    }

    /// Spawns `command` with its stderr in the file `log`, as a deployment would have it.
    pub(crate) fn logged(command: &mut Command, log: PathBuf) -> Result<Self> {
        let mut process = Self::spawn(command.stderr(File::create(&log)?))?;
        process.log = Some(log);
        Ok(process)
    }

    /// Makes `attempt` until it succeeds, for as long as the process may be starting.
    pub(crate) async fn until_ready<T>(&mut self, mut attempt: impl AsyncFnMut() -> Result<T>) -> Result<T> {
        let began = Instant::now();
        loop {
            match attempt().await {
                Ok(answer) => return Ok(answer),
                Err(error) if self.child.try_wait()?.is_some() || began.elapsed() > START_LIMIT => {
                    bail!("{error:#}\n{}", self.last_words())
                }
                Err(_) => tokio::time::sleep(Duration::from_millis(100)).await,
            }
        }
    }

    pub(crate) fn last_words(&self) -> String {
        let log = self.log.as_ref().and_then(|log| std::fs::read_to_string(log).ok()).unwrap_or_default();
        log[log.floor_char_boundary(log.len().saturating_sub(2000))..].into()
    }

    /// The most that it has had resident, in bytes.
    pub(crate) fn peak_memory(&self) -> Result<u64> {
        Ok(self.counter("status", "VmHWM:")? << 10)
    }

    /// What it has resident now, in bytes.
    pub(crate) fn memory(&self) -> Result<u64> {
        Ok(self.counter("status", "VmRSS:")? << 10)
    }

    /// The part of that which no file backs, and so no other process shares.
    pub(crate) fn own_memory(&self) -> Result<u64> {
        Ok(self.counter("status", "RssAnon:")? << 10)
    }

    /// How long the threads that it has now have run.
    pub(crate) fn processor_time(&self) -> Result<Duration> {
        let mut total = Duration::ZERO;
        for thread in std::fs::read_dir(format!("/proc/{}/task", self.child.id()))? {
            let figures = std::fs::read_to_string(thread?.path().join("schedstat"))?;
            total += Duration::from_nanos(figures.split(' ').next().unwrap_or_default().parse()?);
        }
        Ok(total)
    }

    /// What it has sent to the disk, or is going to.
    pub(crate) fn bytes_written(&self) -> Result<u64> {
        self.counter("io", "write_bytes:")
    }

    fn counter(&self, file: &str, label: &str) -> Result<u64> {
        let text = std::fs::read_to_string(format!("/proc/{}/{file}", self.child.id()))?;
        let number = text.split_whitespace().skip_while(|&word| word != label).nth(1);
        Ok(number.with_context(|| format!("this kernel does not give {label}"))?.parse()?)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _already_gone = self.child.kill().and_then(|()| self.child.wait());
    }
}
