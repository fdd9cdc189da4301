//! Opening and creating the store's file, and knowing its format.

use std::fs::File;
use std::io;
use std::path::Path;
use std::time::{Duration, Instant};

use flowstate_tasks::files::private_folder;
use rusqlite::config::DbConfig;
use rusqlite::{Connection, ErrorCode, OpenFlags};

use crate::error::{Error, Result};
use crate::migrate::migrate;

/// The version of `schema.sql`, and of all that its blobs hold.
pub(crate) const FORMAT: u32 = 2;
/// Marks a SQLite file as ours: "FLOW".
const APPLICATION_ID: u32 = 0x464c_4f57;

/// How long to wait for another process to release the file.
pub(crate) const BUSY_LIMIT: Duration = Duration::from_secs(5);
const BUSY_PAUSE: Duration = Duration::from_millis(1);

/// Opens the store at `path`, if there is one yet.
pub(crate) fn open(path: &Path) -> Result<Option<Connection>> {
    if !path.try_exists()? {
        return Ok(None);
    }
    let db = connect(path)?;
    if is_ours(&db)? { up_to_date(db, path).map(Some) } else { Ok(None) }
}

/// Opens the store at `path`, and makes it first if need be.
pub(crate) fn open_or_create(path: &Path) -> Result<Connection> {
    if let Some(folder) = path.parent().filter(|folder| !folder.as_os_str().is_empty()) {
        private_folder(folder)?;
    }
    match private_file().create_new(true).open(path) {
        Err(error) if error.kind() != io::ErrorKind::AlreadyExists => return Err(error.into()),
        _ => {}
    }
    let db = connect(path)?;
    if !is_ours(&db)? {
        // This can be chosen only before the first table. It lets a prune give space back a little at a time.
        let _another_process_chose = db.execute_batch("PRAGMA auto_vacuum = INCREMENTAL");
        use_wal(&db)?;
        db.execute_batch("BEGIN IMMEDIATE")?;
        // Another process may have got here first.
        if !is_ours(&db)? {
            db.execute_batch(include_str!("schema.sql"))?;
            db.pragma_update(None, "application_id", APPLICATION_ID)?;
            db.pragma_update(None, "user_version", FORMAT)?;
        }
        db.execute_batch("COMMIT")?;
    }
    up_to_date(db, path)
}

fn up_to_date(db: Connection, path: &Path) -> Result<Connection> {
    migrate(&db, path)?;
    check_format(&db).map(|()| db)
}

pub(crate) fn format(db: &Connection) -> Result<u32> {
    Ok(db.prepare_cached("PRAGMA user_version")?.query_row([], |row| row.get(0))?)
}

/// Refuses a file that a newer release has taken over since it was opened.
pub(crate) fn check_format(db: &Connection) -> Result<()> {
    match format(db)? {
        FORMAT => Ok(()),
        newer if newer > FORMAT => Err(Error::Newer(newer)),
        _ => Err(Error::Foreign),
    }
}

pub(crate) fn connect(path: &Path) -> Result<Connection> {
    // Made absolute, so that SQLite reads no meaning into a name such as `:memory:`.
    let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let mut db = Connection::open_with_flags(std::path::absolute(path)?, flags)?;
    // SQLite's own handler backs off to 100 ms between tries, which would miss the gaps that a busy writer leaves.
    db.busy_handler(Some(|tries: i32| {
        std::thread::sleep(BUSY_PAUSE);
        BUSY_PAUSE * tries.unsigned_abs() < BUSY_LIMIT
    }))?;
    db.set_prepared_statement_cache_capacity(64);
    // Without this, a statement with `LIMIT ?` is planned again each time that it is bound.
    db.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true)?;
    // On macOS only `fullfsync` reaches the disk; elsewhere it does nothing.
    db.execute_batch("PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA journal_size_limit = 67108864")?;
    // What is deleted or replaced is overwritten, so that a pruned run leaves no value in the file.
    db.execute_batch("PRAGMA secure_delete = ON")?;
    Ok(db)
}

/// False for an empty database, and an error for another program's.
pub(crate) fn is_ours(db: &Connection) -> Result<bool> {
    let sql = "SELECT application_id, (SELECT count(*) FROM sqlite_schema) FROM pragma_application_id";
    match db.query_row(sql, [], |row| Ok((row.get::<_, i64>(0)?, row.get::<_, u32>(1)?)))? {
        (0, 0) => Ok(false),
        (id, _) if id == i64::from(APPLICATION_ID) => Ok(true),
        _ => Err(Error::Foreign),
    }
}

/// Changing the journal mode does not wait for other processes, as other statements do.
pub(crate) fn use_wal(db: &Connection) -> Result<()> {
    let began = Instant::now();
    loop {
        match db.pragma_update(None, "journal_mode", "WAL") {
            Err(error)
                if error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy) && began.elapsed() < BUSY_LIMIT =>
            {
                std::thread::sleep(BUSY_PAUSE);
            }
            result => return Ok(result?),
        }
    }
}

/// Copies the write-ahead log into the file, as far as readers allow.
pub(crate) fn checkpoint(db: &Connection) -> Result<()> {
    Ok(db.query_row("PRAGMA wal_checkpoint(PASSIVE)", [], |_| Ok(()))?)
}

/// Removes the copies of deleted rows that the log still has, and rewrites a small store whole.
pub(crate) fn erase_leftovers(db: &Connection) -> Result<()> {
    /// Rewriting this many pages holds the write lock for some tens of milliseconds.
    const MAX_REWRITTEN_PAGES: i64 = 2048;
    const TRIES: usize = 50;
    let sql = "SELECT page_count - freelist_count FROM pragma_page_count, pragma_freelist_count";
    if db.query_row(sql, [], |row| row.get::<_, i64>(0))? <= MAX_REWRITTEN_PAGES {
        let _needs_free_disk = rewrite(db);
    }
    // Writers wait while this waits for readers, so it tries often and briefly.
    db.busy_timeout(Duration::from_millis(20))?;
    for _ in 0..TRIES {
        checkpoint(db)?;
        if !db.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get::<_, bool>(0))? {
            break;
        }
        std::thread::sleep(Duration::from_millis(20));
    }
    Ok(())
}

/// Writes the file anew with no free pages, in the form that can give space back later.
pub(crate) fn rewrite(db: &Connection) -> Result<()> {
    Ok(db.execute_batch("PRAGMA auto_vacuum = INCREMENTAL; VACUUM")?)
}

pub(crate) fn private_file() -> std::fs::OpenOptions {
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.write(true);
    options
}
