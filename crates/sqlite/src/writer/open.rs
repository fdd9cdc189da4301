//! The writer's connection to the store, with the locks that it holds while that is open.

use std::path::Path;

use rusqlite::{Connection, ErrorCode};

use crate::batch::Executor;
use crate::error::{Error, Result};
use crate::locks::{ExecutorLock, Locks, Turnstile};
use crate::tables::executors;
use crate::{Actor, Config, ExecutorMode, file};

/// The store while this process has it open.
pub(super) struct Open {
    pub(super) db: Connection,
    pub(super) locks: Locks,
    pub(super) turnstile: Turnstile,
    /// Keeps a restore from replacing the file.
    _in_use: std::fs::File,
    pub(super) has_reserve: bool,
    pub(super) life: Option<ExecutorLock>,
    pub(super) registered: bool,
    /// Whether the last commit was reported as failed. It may still be on disk, with its tasks not started.
    pub(super) is_commit_unknown: bool,
    data_version: i64,
}

impl Open {
    /// Gives none if there is no store, unless it `creates` one.
    pub(super) fn connect(path: &Path, creates: bool, mode: ExecutorMode) -> Result<Option<Self>> {
        // Before the file is opened, since a restore may be replacing it.
        let _restored = Locks::beside(path).and_then(|locks| locks.share_if_made());
        let db = if creates { Some(file::open_or_create(path)?) } else { file::open(path)? };
        let Some(db) = db else { return Ok(None) };
        let locks = Locks::beside(path)?;
        let life = (mode != ExecutorMode::None).then(|| locks.lock_executor()).transpose()?;
        Ok(Some(Self {
            db,
            turnstile: locks.turnstile()?,
            _in_use: locks.share()?,
            has_reserve: false,
            locks,
            life,
            registered: false,
            is_commit_unknown: false,
            data_version: 0,
        }))
    }

    /// Works out which profiles `executor` is to execute now.
    pub(super) fn find_profiles(&self, config: &Config, executor: &mut Executor) -> Result<()> {
        executor.is_deferring = config.actor == Actor::Agent
            && executors::services(&self.db)?.into_iter().any(|id| self.locks.is_alive(id));
        let mut profiles = match config.actor {
            Actor::Service => executors::named_profiles(&self.db)?,
            _ => config.profiles().map(|profile| profile.name.clone()).collect(),
        };
        profiles.retain(|profile| executor.executes(config, profile));
        executor.profiles = profiles;
        Ok(())
    }

    pub(super) fn begin(&self) -> Result<()> {
        match self.turnstile.pass(|| self.db.prepare_cached("BEGIN IMMEDIATE")?.execute([])) {
            Ok(_) => file::check_format(&self.db),
            Err((error, Some(holder))) if error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy) => {
                Err(Error::HeldBy(holder))
            }
            Err((error, _)) => Err(error.into()),
        }
    }

    /// Whether another connection has committed since this was last asked.
    pub(super) fn has_changed(&mut self) -> Result<bool> {
        let version = self.db.prepare_cached("PRAGMA data_version")?.query_row([], |row| row.get(0))?;
        Ok(std::mem::replace(&mut self.data_version, version) != version)
    }
}
