//! Which store a command uses, as whom, and which run in it; and how an executor leaves it.

use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, ValueHint};

use super::{IdentityFlags, path_or, positive_duration};
use crate::failure::{Failure, Outcome};
use crate::terminal::shell_word;

#[derive(Args)]
pub(crate) struct StoreFlags {
    #[command(flatten)]
    pub(crate) db: Db,

    #[command(flatten)]
    pub(crate) identity: IdentityFlags,
}

#[derive(Args, Default)]
pub(crate) struct Db {
    /// The file that holds runs and schedules [env: FLOWSTATE_DB] [default: flowstate/flowstate.db in your data folder]
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath, help_heading = "Store")]
    db: Option<PathBuf>,
}

impl Db {
    /// The store that the flag names, or else its variable, or else the default.
    pub(crate) fn path(&self) -> Outcome<PathBuf> {
        let path = self.named().or_else(Self::default_path);
        let path =
            path.ok_or_else(|| Failure::new("you have no data folder to keep the store in; name a file with --db"))?;
        std::path::absolute(&path)
            .map_err(|error| Failure::new(format!("cannot use the store {}: {error}", path.display())))
    }

    pub(crate) fn default_path() -> Option<PathBuf> {
        Some(dirs::data_local_dir()?.join("flowstate").join("flowstate.db"))
    }

    /// What another command needs to use this store, with a space before it.
    pub(crate) fn words(&self) -> Outcome<String> {
        Ok(if self.is_named() {
            format!(" --db {}", shell_word(&self.path()?.display().to_string()))
        } else {
            String::new()
        })
    }

    /// What the flag itself says.
    pub(crate) fn flag(&self) -> Option<&PathBuf> {
        self.db.as_ref()
    }

    /// Whether it is any but the default.
    pub(crate) fn is_named(&self) -> bool {
        self.named().is_some()
    }

    fn named(&self) -> Option<PathBuf> {
        path_or(self.db.as_ref(), "FLOWSTATE_DB")
    }
}

#[derive(Args)]
pub(crate) struct Grace {
    /// How long the tasks in flight get to finish when it is stopped
    #[arg(long, value_name = "DURATION", default_value = "2m", value_parser = positive_duration)]
    pub(crate) worker_stop_timeout: Duration,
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
