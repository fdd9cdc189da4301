//! File locks beside the store: which executors are alive, and whose turn it is to write. A reserve of space is kept
//! with them.
//!
//! The operating system releases a lock when its process ends, and not before. So there are no leases, and a
//! process that is merely stalled never has its effects repeated by another.

use std::fs::{File, TryLockError};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU32, Ordering};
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
///
/// Its file lets a writer that waits in vain name the process at fault. It has three numbers: the process that has the
/// write lock, the process that is taking it, and a mark that tells one of its tries from the next.
pub(crate) struct Turnstile(File);

const HOLDER: usize = 0;
const TAKER: usize = 1;

impl Turnstile {
    /// Takes the write lock with `enter`. A failure comes with the process that has it, unless that is another program.
    pub(crate) fn pass<T, E>(&self, enter: impl FnOnce() -> Result<T, E>) -> Result<T, (E, Option<u32>)> {
        let began = Instant::now();
        let is_taken = || matches!(self.0.try_lock(), Err(TryLockError::WouldBlock));
        let mut ahead = None;
        while is_taken() {
            if began.elapsed() >= TURN_LIMIT {
                ahead = Some(self.read());
                break;
            }
            std::thread::sleep(Duration::from_micros(250));
        }
        if ahead.is_none() {
            static TRIES: AtomicU32 = AtomicU32::new(0);
            self.write(TAKER, &[std::process::id(), TRIES.fetch_add(1, Ordering::Relaxed)]);
        }
        let entered = enter().inspect(|_| self.write(HOLDER, &[std::process::id(), 0, 0])).map_err(|error| {
            if ahead.is_none() {
                self.write(TAKER, &[0, 0]);
            }
            let now = self.read();
            // A try that began before ours and has outlasted it was stopped, after it got the lock and before it said so.
            let stopped = if ahead == Some(now) { now[TAKER] } else { 0 };
            (error, [now[HOLDER], stopped].into_iter().find(|&process| process != 0))
        });
        let _not_held = self.0.unlock();
        entered
    }

    pub(crate) fn sign_out(&self) {
        self.write(HOLDER, &[0]);
    }

    fn write(&self, first: usize, numbers: &[u32]) {
        let bytes = Vec::from_iter(numbers.iter().flat_map(|number| number.to_le_bytes()));
        let _only_for_messages =
            (&self.0).seek(SeekFrom::Start(4 * first as u64)).and_then(|_| (&self.0).write_all(&bytes));
    }

    fn read(&self) -> [u32; 3] {
        let mut bytes = [[0; 4]; 3];
        let _else_nobody_is_named = (&self.0).rewind().and_then(|()| (&self.0).read(bytes.as_flattened_mut()));
        bytes.map(u32::from_le_bytes)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_writer_that_stops_just_as_it_gets_the_lock_is_named() {
        let folder = tempfile::tempdir().unwrap();
        let locks = Locks(folder.path().join("locks"));
        let (first, second) = (locks.turnstile().unwrap(), locks.turnstile().unwrap());
        let blamed = || second.pass(|| Err::<(), ()>(())).unwrap_err().1;
        assert_eq!(first.pass(|| Ok::<_, ()>(blamed())), Ok(Some(std::process::id())));
        assert_eq!(blamed(), Some(std::process::id()));
        first.sign_out();
        assert_eq!(blamed(), None);
    }
}
