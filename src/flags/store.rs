//! `--db`: which store a command uses, and as whom; and which run in it.

use std::path::PathBuf;

use clap::{Args, ValueHint};

use super::{IdentityFlags, path_or};
use crate::failure::{Failure, Outcome};

#[derive(Args)]
pub(crate) struct StoreFlags {
    /// The file that holds runs and schedules [env: FLOWSTATE_DB] [default: flowstate/flowstate.db in your data folder]
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath, help_heading = "Store")]
    db: Option<PathBuf>,

    #[command(flatten)]
    pub(crate) identity: IdentityFlags,
}

impl StoreFlags {
    pub(crate) fn path(&self) -> Outcome<PathBuf> {
        Self::locate(self.db.as_ref())
    }

    /// The store that a `--db` flag names, or else its variable, or else the default.
    pub(crate) fn locate(db: Option<&PathBuf>) -> Outcome<PathBuf> {
        let path = Self::named(db).or_else(|| Some(dirs::data_local_dir()?.join("flowstate").join("flowstate.db")));
        let path =
            path.ok_or_else(|| Failure::new("you have no data folder to keep the store in; name a file with --db"))?;
        std::path::absolute(&path)
            .map_err(|error| Failure::new(format!("cannot use the store {}: {error}", path.display())))
    }

    /// What `--db` itself says.
    pub(crate) fn flag(&self) -> Option<&PathBuf> {
        self.db.as_ref()
    }

    /// Whether it is any but the default.
    pub(crate) fn is_named(&self) -> bool {
        Self::named(self.db.as_ref()).is_some()
    }

    pub(crate) fn named(db: Option<&PathBuf>) -> Option<PathBuf> {
        path_or(db, "FLOWSTATE_DB")
    }
}

#[derive(Args)]
pub(crate) struct WhichRun {
    /// The run's workflow id, as `flow run` or `flow list` gave it
    #[arg(value_name = "ID")]
    pub(crate) workflow_id: String,

    /// An earlier run under that id, in place of the latest
    #[arg(long, value_name = "UUID", help_heading = None)]
    pub(crate) run_id: Option<String>,
}
