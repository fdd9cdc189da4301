//! File locks beside the store: which executors are alive, and whose turn it is to write.
//!
//! The operating system releases a lock when its process ends, and not before. So there are no leases, and a
//! process that is merely stalled never has its effects repeated by another.

use std::fs::{File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use uuid::Uuid;

use crate::file::{private_file, private_folder};
use crate::tables::ExecutorId;

/// How long to wait for a turn. Past that its holder has stalled, and turns are only a courtesy.
const TURN_LIMIT: Duration = Duration::from_millis(100);

/// The folder of locks that belongs to a store.
pub(crate) struct Locks(PathBuf);

impl Locks {
    /// The store must exist: links are followed, so that every process finds the same folder.
    pub(crate) fn beside(store: &Path) -> io::Result<Self> {
        let mut folder = store.canonicalize()?.into_os_string();
        folder.push("-locks");
        Ok(Self(folder.into()))
    }

    pub(crate) fn turnstile(&self) -> io::Result<Turnstile> {
        self.create("turn").map(Turnstile)
    }

    /// Makes this process an executor, for as long as it keeps the answer.
    pub(crate) fn come_alive(&self) -> io::Result<Life> {
        let id = ExecutorId((Uuid::new_v4().as_u64_pair().1 >> 2).cast_signed() | 1);
        let file = self.create(&id.0.to_string())?;
        file.lock()?;
        Ok(Life { id, path: self.path_of(id), _lock: file })
    }

    /// In any doubt an executor is alive, since taking its runs could repeat an effect.
    pub(crate) fn is_alive(&self, executor: ExecutorId) -> bool {
        match File::open(self.path_of(executor)) {
            // A shared lock, so that two processes that ask at once do not mistake each other for the executor.
            Ok(file) => file.try_lock_shared().is_err(),
            Err(error) => error.kind() != io::ErrorKind::NotFound,
        }
    }

    pub(crate) fn bury(&self, executor: ExecutorId) {
        let _already_gone = std::fs::remove_file(self.path_of(executor));
    }

    fn path_of(&self, executor: ExecutorId) -> PathBuf {
        self.0.join(executor.0.to_string())
    }

    fn create(&self, name: &str) -> io::Result<File> {
        private_folder(&self.0)?;
        private_file().create(true).truncate(false).open(self.0.join(name))
    }
}

/// This process's claim to be a live executor.
pub(crate) struct Life {
    pub(crate) id: ExecutorId,
    path: PathBuf,
    _lock: File,
}

impl Drop for Life {
    fn drop(&mut self) {
        let _already_gone = std::fs::remove_file(&self.path);
    }
}

/// Held by a writer while it waits for the store's write lock, so that a busy one cannot take that lock twice running.
pub(crate) struct Turnstile(File);

impl Turnstile {
    pub(crate) fn pass<T>(&self, enter: impl FnOnce() -> T) -> T {
        let began = Instant::now();
        while matches!(self.0.try_lock(), Err(TryLockError::WouldBlock)) && began.elapsed() < TURN_LIMIT {
            std::thread::sleep(Duration::from_micros(250));
        }
        let entered = enter();
        let _not_held = self.0.unlock();
        entered
    }
}
