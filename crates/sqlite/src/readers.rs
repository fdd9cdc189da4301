//! Connections for reading, so that a read waits for no write.

use std::path::Path;
use std::sync::{Mutex, MutexGuard, PoisonError};

use rusqlite::Connection;
use tokio::sync::Semaphore;

use crate::error::Result;
use crate::file;

/// How many reads run at once. Each has a connection, with its own cache of pages.
const MAX_READERS: usize = 4;

pub(crate) struct Readers {
    idle: Mutex<Vec<Connection>>,
    pub(crate) places: Semaphore,
}

impl Readers {
    pub(crate) fn new() -> Self {
        Self { idle: Mutex::default(), places: Semaphore::new(MAX_READERS) }
    }

    /// Runs `read` on one consistent view of the store, or gives nothing if there is no store yet.
    pub(crate) fn read<T>(&self, path: &Path, read: impl FnOnce(&Connection) -> Result<T>) -> Result<Option<T>> {
        let idle = self.idle().pop();
        let Some(mut db) = idle.map_or_else(|| file::open(path), |db| Ok(Some(db)))? else { return Ok(None) };
        let answer = {
            let view = db.transaction()?;
            file::check_format(&view)?;
            read(&view)
        };
        self.idle().push(db);
        answer.map(Some)
    }

    pub(crate) fn close(&self) {
        self.idle().clear();
    }

    fn idle(&self) -> MutexGuard<'_, Vec<Connection>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
