//! File locks beside the store: which executors are alive, and whose turn it is to write. A reserve of space is kept
//! with them.
//!
//! The operating system releases a lock when its process ends, and not before. So there are no leases, and a
//! process that is merely stalled never has its effects repeated by another.

use std::fs::{File, TryLockError};
use std::io::{self, Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use uuid::Uuid;

use crate::file::private_file;
use crate::tables::ExecutorId;

/// How long to wait for the `Turnstile`. After that its holder has stalled, and we go ahead: it gives fairness, not safety.
const TURN_LIMIT: Duration = Duration::from_millis(100);

/// Space that a prune frees first, so that it can work on a full disk. It is more than a checkpoint adds to the file.
const RESERVE_BYTES: usize = 5 << 20;
/// Pruning a smaller store would free less than the reserve takes.
const MIN_STORE_FOR_RESERVE: u64 = 1 << 20;

/// The folder of locks that belongs to a store.
pub(crate) struct Locks(PathBuf);

impl Locks {
    /// The store must exist: links are followed, so that every process finds the same folder.
    pub(crate) fn beside(store: &Path) -> io::Result<Self> {
        Ok(Self::at(&store.canonicalize()?))
    }

    /// As [`beside`](Self::beside), for a path that is no link.
    pub(crate) fn at(store: &Path) -> Self {
        let mut folder = store.as_os_str().to_owned();
        folder.push("-locks");
        Self(folder.into())
    }

    pub(crate) fn turnstile(&self) -> io::Result<Turnstile> {
        self.create("turn").map(Turnstile)
    }

    /// Takes an executor's lock. This process counts as alive for as long as it keeps the returned `ExecutorLock`.
    pub(crate) fn lock_executor(&self) -> io::Result<ExecutorLock> {
        let id = ExecutorId((Uuid::new_v4().as_u64_pair().1 >> 2).cast_signed() | 1);
        let file = self.create(&id.0.to_string())?;
        // Only to name this process in a message, so a full disk is no bar.
        let _unnamed = write!(&file, "{}", std::process::id());
        file.lock()?;
        Ok(ExecutorLock { id, path: self.path_of(id), _lock: file })
    }

    /// Whether `executor` still holds its lock. If that cannot be told, it counts as alive, since taking its runs could
    /// repeat a side effect.
    pub(crate) fn is_alive(&self, executor: ExecutorId) -> bool {
        match File::open(self.path_of(executor)) {
            // A shared lock, so that two processes that ask at once do not mistake each other for the executor.
            Ok(file) => file.try_lock_shared().is_err(),
            Err(error) => error.kind() != io::ErrorKind::NotFound,
        }
    }

    /// Held by the process that sends notifications.
    pub(crate) fn lock_outbox(&self) -> Option<File> {
        self.create("outbox").ok().filter(|file| file.try_lock().is_ok())
    }

    pub(crate) fn is_outbox_locked(&self) -> bool {
        File::open(self.0.join("outbox")).is_ok_and(|file| file.try_lock_shared().is_err())
    }

    /// Held by each process that has the store open.
    pub(crate) fn share(&self) -> io::Result<File> {
        let file = self.create("open")?;
        file.lock_shared().map(|()| file)
    }

    /// The same, but it creates nothing beside a file that may be no store.
    pub(crate) fn share_if_made(&self) -> io::Result<File> {
        let file = File::open(self.0.join("open"))?;
        file.lock_shared().map(|()| file)
    }

    /// Keeps every other process from opening the store. If some have it open, it gives the ids of those that it knows.
    pub(crate) fn exclude_others(&self) -> io::Result<Result<File, Vec<String>>> {
        let file = self.create("open")?;
        let mut users = Vec::new();
        for entry in std::fs::read_dir(&self.0)? {
            let id = entry?.file_name().to_str().and_then(|name| name.parse().ok()).map(ExecutorId);
            if let Some(id) = id.filter(|&id| self.is_alive(id)) {
                users.push(std::fs::read_to_string(self.path_of(id)).unwrap_or_default());
            }
        }
        let is_free = users.is_empty() && file.try_lock().is_ok();
        users.retain(|process| !process.is_empty());
        Ok(if is_free { Ok(file) } else { Err(users) })
    }

    /// Sets the reserve aside if `store` is large enough to need one, and says whether it is.
    pub(crate) fn keep_reserve(&self, store: &Path) -> bool {
        let size = |path: &Path| path.metadata().map_or(0, |file| file.len());
        if size(store) < MIN_STORE_FOR_RESERVE {
            return false;
        }
        let is_kept = size(&self.0.join("reserve")) >= RESERVE_BYTES as u64
            || self.create("reserve").and_then(|mut file| file.write_all(&vec![0xA5; RESERVE_BYTES])).is_ok();
        if !is_kept {
            self.release_reserve();
        }
        true
    }

    pub(crate) fn release_reserve(&self) {
        let _none_was_kept = std::fs::remove_file(self.0.join("reserve"));
    }

    pub(crate) fn bury(&self, executor: ExecutorId) {
        let _already_gone = std::fs::remove_file(self.path_of(executor));
    }

    fn path_of(&self, executor: ExecutorId) -> PathBuf {
        self.0.join(executor.0.to_string())
    }

    fn create(&self, name: &str) -> io::Result<File> {
        flowstate_tasks::files::private_folder(&self.0)?;
        private_file().read(true).create(true).truncate(false).open(self.0.join(name))
    }
}

/// This process's claim to be a live executor.
pub(crate) struct ExecutorLock {
    pub(crate) id: ExecutorId,
    path: PathBuf,
    _lock: File,
}

impl Drop for ExecutorLock {
    fn drop(&mut self) {
        let _already_gone = std::fs::remove_file(&self.path);
    }
}

/// A lock that a writer holds while it waits for SQLite's write lock, so that a busy writer cannot take the write lock
/// twice in a row.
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

    /// Writes down that this process has the write lock, so that one which waits in vain can name it.
    pub(crate) fn sign_in(&self) {
        self.sign(std::process::id());
    }

    pub(crate) fn sign_out(&self) {
        self.sign(0);
    }

    fn sign(&self, process: u32) {
        let _only_for_messages = (&self.0).rewind().and_then(|()| (&self.0).write_all(&process.to_le_bytes()));
    }

    /// The process that has the write lock, unless that is another program.
    pub(crate) fn holder(&self) -> Option<u32> {
        let mut bytes = [0; 4];
        (&self.0).rewind().and_then(|()| (&self.0).read_exact(&mut bytes)).ok()?;
        Some(u32::from_le_bytes(bytes)).filter(|&process| process != 0)
    }
}
