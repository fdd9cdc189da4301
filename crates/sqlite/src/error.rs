//! What can go wrong with a store, and what to tell whoever asked.

use std::fmt::Display;
use std::io;
use std::path::Path;

use flowstate_api::{Code, Status};
use rusqlite::ErrorCode;

use crate::file::{BUSY_LIMIT, FORMAT};

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    /// The request was refused before it wrote anything. The store is fine.
    #[error("{}", .0.message)]
    Refused(Status),
    /// One run or schedule cannot be read back. The rest of the store is fine.
    #[error("{0}")]
    Unreadable(String),
    #[error("it has format {0}, from a newer release, and this one reads up to {FORMAT}; upgrade `flow`")]
    Newer(u32),
    #[error(
        "it has to be upgraded, and a process of an earlier release has tasks in flight on it; let them finish or \
         stop that process, and try again"
    )]
    UsedByOlder,
    #[error(
        "it is busy: process {0} has held it for {seconds}s; if that is stopped, continue it (`fg`, or `kill -CONT {0}`) or end it",
        seconds = BUSY_LIMIT.as_secs()
    )]
    HeldBy(u32),
    #[error("it is a database of another program; name another file")]
    Foreign,
    #[error("flow hit an internal error, and changed nothing; please report it")]
    Panicked,
    /// A large value could not be read for now.
    #[error("{0}")]
    Unavailable(String),
    #[error("this process is shutting down")]
    Closed,
    #[error("{}", explain(.0))]
    Sqlite(#[from] rusqlite::Error),
    #[error("{0}; check that its folder can be written, or name another file")]
    Io(#[from] io::Error),
}

impl From<Status> for Error {
    fn from(status: Status) -> Self {
        Self::Refused(status)
    }
}

impl Error {
    pub(crate) fn unreadable(cause: impl Display) -> Self {
        Self::Unreadable(cause.to_string())
    }

    /// Turns an error about damaged data into `Unreadable`, which affects only the run or schedule that was being read.
    pub(crate) fn localized(self) -> Self {
        use rusqlite::Error::{
            FromSqlConversionFailure, IntegralValueOutOfRange, InvalidColumnType, QueryReturnedNoRows,
        };
        match self {
            Self::Sqlite(QueryReturnedNoRows) => Self::unreadable("part of it is missing from the store"),
            Self::Sqlite(
                error @ (InvalidColumnType(..) | FromSqlConversionFailure(..) | IntegralValueOutOfRange(..)),
            ) => Self::unreadable(error),
            Self::Sqlite(error) if error.sqlite_error_code() == Some(ErrorCode::DatabaseCorrupt) => {
                Self::unreadable(error)
            }
            other => other,
        }
    }

    pub(crate) fn status(&self, path: &Path) -> Status {
        let code = match self {
            Self::Refused(status) => return status.clone(),
            Self::Unreadable(cause) => return Status::new(Code::FailedPrecondition, stalled(cause)),
            Self::Newer(_) | Self::Foreign => Code::FailedPrecondition,
            Self::Panicked => Code::Internal,
            Self::Closed
            | Self::Unavailable(_)
            | Self::HeldBy(_)
            | Self::UsedByOlder
            | Self::Sqlite(_)
            | Self::Io(_) => Code::Unavailable,
        };
        Status::new(code, format!("cannot use the store {}: {self}", path.display()))
    }
}

/// The notice of a run that cannot go on.
pub(crate) fn stalled(cause: &str) -> String {
    format!("this run is stalled: {cause}. Execute it with the release that wrote it, or terminate it")
}

fn explain(error: &rusqlite::Error) -> String {
    match error.sqlite_error_code() {
        Some(ErrorCode::DiskFull) => "the disk is full; free some space or prune ended runs, and try again".into(),
        Some(ErrorCode::ReadOnly | ErrorCode::PermissionDenied) => {
            "it is read-only; make the file and its folder writable, or name another file".into()
        }
        Some(ErrorCode::CannotOpen) => "it cannot be opened; check that it is a file that you may write".into(),
        Some(ErrorCode::NotADatabase | ErrorCode::DatabaseCorrupt) => {
            "it is damaged, or is no store; restore it from a backup, or name another file".into()
        }
        Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked) => {
            format!(
                "it is busy: another process has held it for {}s; try again, or end that process",
                BUSY_LIMIT.as_secs()
            )
        }
        Some(ErrorCode::SystemIoFailure) => format!("{error}; check the disk and its free space, and try again"),
        _ => error.to_string(),
    }
}
