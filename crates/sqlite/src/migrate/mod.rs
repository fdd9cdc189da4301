//! Bringing a store that an earlier release wrote up to this release's format.

mod format2;

use std::path::Path;
use std::time::{Duration, Instant};

use rusqlite::{Connection, Transaction, TransactionBehavior};

use crate::error::{Error, Result};
use crate::file::{self, BUSY_LIMIT, FORMAT};
use crate::locks::Locks;
use crate::tables::executors;

/// The first turns format 1 into format 2, and so on. Each uses only SQL of its own, so that it never has to change.
const MIGRATIONS: [fn(&Connection) -> Result<()>; FORMAT as usize - 1] = [format2::migrate];

const RETRY_PAUSE: Duration = Duration::from_millis(100);

/// Migrates the store at `path` in one transaction, if its format is older than [`FORMAT`].
///
/// A process of an earlier release cannot write to the store afterwards. So this waits, briefly, for any that has tasks
/// in flight, whose results would be lost.
pub(crate) fn migrate(db: &Connection, path: &Path) -> Result<()> {
    let began = Instant::now();
    while (1..FORMAT).contains(&file::format(db)?) {
        match try_migrate(db, path) {
            Err(Error::UsedByOlder) if began.elapsed() < BUSY_LIMIT => std::thread::sleep(RETRY_PAUSE),
            Err(error) => return Err(error),
            Ok(()) => break,
        }
    }
    Ok(())
}

fn try_migrate(connection: &Connection, path: &Path) -> Result<()> {
    let locks = Locks::beside(path)?;
    let db = Transaction::new_unchecked(connection, TransactionBehavior::Immediate)?;
    // Another process may have got here first.
    let format = file::format(&db)?;
    if format >= FORMAT {
        return Ok(());
    }
    for executor in executors::all(&db)? {
        if locks.is_alive(executor) && executors::owns_runs(&db, executor)? {
            return Err(Error::UsedByOlder);
        }
        executors::retire(&db, executor)?;
    }
    MIGRATIONS[format as usize - 1..].iter().try_for_each(|migration| migration(&db))?;
    db.pragma_update(None, "user_version", FORMAT)?;
    db.commit()?;
    // Without room for this the store works all the same, and keeps the space that a prune frees.
    let _needs_free_disk = file::rewrite(connection);
    Ok(())
}
