//! Noticing that the program has been replaced, and going on as the new one.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, SystemTime};

use flowstate_backend::FileWatch;

use crate::failure::{Failure, Outcome};
use crate::files::program_path;

const PAUSE: Duration = Duration::from_secs(1);
const CHECK_TIME: Duration = Duration::from_secs(30);

/// The file behind a path, its length and its time.
type Stamp = (PathBuf, u64, Option<SystemTime>);

pub(super) struct Program {
    path: PathBuf,
    stamp: Option<Stamp>,
}

impl Program {
    pub(super) fn this() -> Outcome<Self> {
        let path = program_path()?;
        Ok(Self { stamp: stamp(&path), path })
    }

    /// Waits until another program that works is at the path.
    pub(super) async fn replaced(&self) {
        let mut tried = self.stamp.clone();
        let mut previous = tried.clone();
        let watch = FileWatch::new([self.path.clone()]);
        loop {
            watch.changed().await;
            tokio::time::sleep(PAUSE).await;
            let now = stamp(&self.path);
            // Two looks must agree, so that a copy in progress is left alone.
            if now.is_some() && now != tried && now == previous {
                if self.works().await {
                    return;
                }
                tracing::warn!(path = %self.path.display(), "the program was replaced by one that cannot be the service, so this one goes on");
                tried = now.clone();
            }
            previous = now;
        }
    }

    async fn works(&self) -> bool {
        let mut check = tokio::process::Command::new(&self.path);
        check
            .args(["up", "--help"])
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .kill_on_drop(true);
        matches!(tokio::time::timeout(CHECK_TIME, check.status()).await, Ok(Ok(status)) if status.success())
    }

    /// Starts the new program with this process's arguments. On Unix it takes this process's place.
    pub(super) fn restart(&self) -> Outcome {
        let mut command = Command::new(&self.path);
        command.args(std::env::args_os().skip(1));
        #[cfg(unix)]
        let started = Err(std::os::unix::process::CommandExt::exec(&mut command));
        #[cfg(not(unix))]
        let started = command.spawn().map(drop);
        started.map_err(|error| Failure::new(format!("cannot start {}: {error}; run `flow up`", self.path.display())))
    }
}

fn stamp(path: &Path) -> Option<Stamp> {
    let metadata = path.metadata().ok()?;
    Some((dunce::canonicalize(path).ok()?, metadata.len(), metadata.modified().ok()))
}
