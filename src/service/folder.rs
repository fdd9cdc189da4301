//! The files of one store's service, in a folder beside the store.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use flowstate_backend::FileWatch;
use serde::{Deserialize, Serialize};

use crate::failure::{Failure, Outcome};

/// Looking at the lock takes it for a moment, so a service that starts tries more than once.
const LOCK_TRIES: u32 = 20;
const LOCK_PAUSE: Duration = Duration::from_millis(10);

pub(crate) struct Folder(PathBuf);

/// What a service says of itself once it is ready. Deleting the file asks it to stop.
#[derive(Serialize, Deserialize)]
pub(crate) struct State {
    pub(crate) pid: u32,
    pub(crate) url: String,
    pub(crate) version: String,
    /// Its configuration file, beside which the console's token is.
    pub(crate) config: PathBuf,
}

impl Folder {
    pub(crate) fn beside(store: &Path) -> Self {
        let mut name = dunce::canonicalize(store).unwrap_or_else(|_| store.into()).into_os_string();
        name.push("-service");
        Self(name.into())
    }

    pub(crate) fn file(&self, name: &str) -> PathBuf {
        self.0.join(name)
    }

    pub(crate) fn log(&self) -> PathBuf {
        self.file("service.log")
    }

    fn state_file(&self) -> PathBuf {
        self.file("state.json")
    }

    /// Makes the folder, for its owner alone: the log names runs, and holds what their steps log.
    pub(crate) fn create(&self) -> Outcome {
        flowstate_tasks::files::private_folder(&self.0).map_err(|error| self.failure(&error))
    }

    /// Takes the lock that a service holds for as long as it lives.
    pub(super) fn lock(&self) -> Outcome<File> {
        self.create()?;
        let file = File::options()
            .write(true)
            .create(true)
            .truncate(false)
            .open(self.file("lock"))
            .map_err(|error| self.failure(&error))?;
        for _ in 0..LOCK_TRIES {
            match file.try_lock() {
                Ok(()) => return self.ask_to_stop().map(|()| file),
                Err(TryLockError::WouldBlock) => std::thread::sleep(LOCK_PAUSE),
                Err(TryLockError::Error(error)) => return Err(self.failure(&error)),
            }
        }
        Err(self.already_up())
    }

    pub(crate) fn is_up(&self) -> bool {
        File::open(self.file("lock")).is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }

    pub(crate) fn already_up(&self) -> Failure {
        let process = self.state().map(|state| format!(", as process {}", state.pid)).unwrap_or_default();
        Failure::new(format!("this store's service is already up{process}; `flow down` stops it"))
    }

    /// What the service that is up and ready has said.
    pub(crate) fn state(&self) -> Option<State> {
        serde_json::from_slice(&fs::read(self.state_file()).ok()?).ok().filter(|_| self.is_up())
    }

    pub(super) fn announce(&self, state: &State) -> Outcome {
        Ok(flowstate_runtime::replace_file(&self.state_file(), serde_json::json!(state).to_string())?)
    }

    pub(crate) fn ask_to_stop(&self) -> Outcome {
        match fs::remove_file(self.state_file()) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => Err(self.failure(&error)),
            _ => Ok(()),
        }
    }

    pub(super) fn is_asked_to_stop(&self) -> bool {
        self.state_file().try_exists().is_ok_and(|exists| !exists)
    }

    pub(super) async fn asked_to_stop(&self) {
        let watch = FileWatch::new([self.state_file()]);
        while !self.is_asked_to_stop() {
            watch.changed().await;
        }
    }

    fn failure(&self, error: &io::Error) -> Failure {
        Failure::new(format!("cannot write in {}: {error}; check its owner, or name another --db", self.0.display()))
    }
}
