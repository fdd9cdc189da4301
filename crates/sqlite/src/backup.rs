//! Copying a store while it is in use, and putting a copy back.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use rusqlite::Connection;

use crate::error::Error;
use crate::file::{self, FORMAT};
use crate::locks::Locks;

/// Why a backup or a restore was not made. The store is as it was.
#[derive(Debug, thiserror::Error)]
pub enum BackupError {
    /// There is nothing to copy.
    #[error("there is no store at {}", .0.display())]
    Missing(PathBuf),
    /// The file that would be replaced is not what it should be.
    #[error("{} exists and is {}; name another file", .0.display(), .1)]
    InTheWay(PathBuf, &'static str),
    /// Processes have the store open. These are the ids that are known.
    #[error("the store is in use{}; stop every `flow` process that uses it, and try again", by(.0))]
    InUse(Vec<String>),
    /// The copy failed SQLite's check.
    #[error("{} is damaged ({}); use an earlier backup", .0.display(), .1)]
    Damaged(PathBuf, String),
    /// A file could not be read or written.
    #[error("cannot copy {} to {}: {cause}", from.display(), to.display())]
    Failed {
        /// What was being copied.
        from: PathBuf,
        /// Where to.
        to: PathBuf,
        /// Why not, and what to do.
        cause: String,
    },
}

fn by(processes: &[String]) -> String {
    if processes.is_empty() { String::new() } else { format!(" by process {}", processes.join(", ")) }
}

/// What a copy holds.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Copied {
    /// All runs.
    pub runs: usize,
    /// The runs that had not ended.
    pub open_runs: usize,
    /// Schedules.
    pub schedules: usize,
    /// Where a restore moved the store that it replaced.
    pub replaced: Option<PathBuf>,
}

/// Writes a verified copy of `store`, as it was at one moment, to `to`. It replaces only an earlier backup.
pub fn backup(store: &Path, to: &Path) -> Result<Copied, BackupError> {
    let failed = |error: io::Error| failure(store, to, error.into());
    if sibling(&to.canonicalize().unwrap_or_else(|_| to.into()), "-locks").exists() {
        return Err(BackupError::InTheWay(to.into(), "a store"));
    }
    if to.exists() && file::connect(to).and_then(|db| file::is_ours(&db)).is_err() {
        return Err(BackupError::InTheWay(to.into(), "no backup"));
    }
    let (draft, copied) = Draft::of(store, to)?;
    draft.move_to(to).map_err(failed)?;
    Ok(copied)
}

/// Puts a verified copy of the backup `from` in the place of `store`, which is kept under another name.
pub fn restore(from: &Path, store: &Path) -> Result<Copied, BackupError> {
    let failed = |error: io::Error| failure(from, store, error.into());
    let store = &store.canonicalize().unwrap_or_else(|_| store.into());
    if from.canonicalize().is_ok_and(|from| from == *store) {
        return Err(BackupError::InTheWay(from.into(), "the store itself"));
    }
    if store.is_dir() {
        return Err(BackupError::InTheWay(store.into(), "a folder"));
    }
    flowstate_tasks::files::private_folder(folder_of(store)).map_err(failed)?;
    let _only_user = Locks::at(store).exclude_others().map_err(failed)?.map_err(BackupError::InUse)?;
    let (draft, mut copied) = Draft::of(from, store)?;
    let aside = (1..).map(|number| sibling(store, &format!(".replaced-{number}"))).find(|path| !path.exists());
    let aside = aside.unwrap_or_default();
    copied.replaced = store.exists().then(|| aside.clone());
    // A log that stayed behind would be read as the copy's own, and would corrupt it.
    for suffix in ["", "-wal", "-shm"] {
        match fs::rename(sibling(store, suffix), sibling(&aside, suffix)) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(failed(error)),
            _ => {}
        }
    }
    draft.move_to(store).map_err(failed)?;
    Ok(copied)
}

/// A copy under a temporary name. Dropping it deletes it.
struct Draft(PathBuf);

impl Draft {
    fn of(from: &Path, to: &Path) -> Result<(Self, Copied), BackupError> {
        let failed = |error: Error| failure(from, to, error);
        let source = from.exists().then(|| file::connect(from)).transpose().map_err(failed)?;
        let source = match source {
            Some(db) if file::is_ours(&db).map_err(failed)? => db,
            _ => return Err(BackupError::Missing(from.into())),
        };
        let format = file::format(&source).map_err(failed)?;
        if format > FORMAT {
            return Err(failed(Error::Newer(format)));
        }
        let draft = Self(
            std::path::absolute(sibling(to, &format!(".{}.partial", uuid::Uuid::new_v4().simple())))
                .map_err(|error| failed(error.into()))?,
        );
        let (verdict, copied) = draft.fill(&source).map_err(failed)?;
        if verdict == "ok" { Ok((draft, copied)) } else { Err(BackupError::Damaged(from.into(), verdict)) }
    }

    /// Gives SQLite's verdict on the copy, and what it holds.
    fn fill(&self, source: &Connection) -> Result<(String, Copied), Error> {
        // SQLite would create it readable by everybody.
        file::private_file().create_new(true).open(&self.0)?;
        // Unlike SQLite's backup API, this does not start again when another process commits.
        source.execute("VACUUM INTO ?", [self.0.to_string_lossy()])?;
        let db = file::connect(&self.0)?;
        let verdict = db.query_row("PRAGMA integrity_check(1)", [], |row| row.get(0))?;
        let count = |sql| db.query_row(sql, [], |row| row.get::<_, u32>(0)).map(|count| count as usize);
        let copied = Copied {
            runs: count("SELECT count(*) FROM runs")?,
            open_runs: count("SELECT count(*) FROM runs WHERE closed_at IS NULL")?,
            schedules: count("SELECT count(*) FROM schedules")?,
            replaced: None,
        };
        file::use_wal(&db)?;
        Ok((verdict, copied))
    }

    fn move_to(self, path: &Path) -> io::Result<()> {
        File::options().write(true).open(&self.0)?.sync_all()?;
        fs::rename(&self.0, path)?;
        // Windows cannot open a folder, and has no need to.
        File::open(folder_of(path)).map_or(Ok(()), |folder| folder.sync_all())
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        let _already_moved = fs::remove_file(&self.0);
    }
}

fn failure(from: &Path, to: &Path, error: Error) -> BackupError {
    BackupError::Failed { from: from.into(), to: to.into(), cause: error.to_string() }
}

fn sibling(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}
