//! `flow backup` and `flow restore`.

use std::path::{Path, PathBuf};

use clap::{Args, ValueHint};
use flowstate_runtime::Copied;
use serde_json::json;

use crate::deployment::insist_on_db;
use crate::failure::{Failure, Outcome};
use crate::flags::{Db, Format, Given, Output};
use crate::terminal::{self, Safe};

/// Copy the store to a file, while it is in use
///
/// The copy has every tenant's runs and schedules as they were at one moment. It is verified, and only you can read it.
/// It holds inputs and outputs in the clear. An earlier backup at FILE is replaced; any other file is not.
#[derive(Args)]
pub(crate) struct Backup {
    /// Where to write the copy
    #[arg(value_hint = ValueHint::FilePath)]
    file: PathBuf,

    #[command(flatten)]
    output: Output,

    #[command(flatten)]
    db: Given<Db>,
}

/// Replace the store with a backup
///
/// Stop every process that uses the store first. The store that is replaced is kept beside it. Open runs go on from where
/// the backup has them, so a step that ran after the backup runs again.
#[derive(Args)]
pub(crate) struct Restore {
    /// A file that `flow backup` wrote
    #[arg(value_hint = ValueHint::FilePath)]
    file: PathBuf,

    #[command(flatten)]
    output: Output,

    #[command(flatten)]
    db: Given<Db>,
}

impl Backup {
    pub(crate) fn run(self) -> Outcome {
        insist_on_db("backup", self.db.typed().next().is_some())?;
        let copied = flowstate_runtime::backup(&self.db.path()?, &self.file).map_err(Failure::new)?;
        show(self.output.format, "backed up", &copied, &self.file)
    }
}

impl Restore {
    pub(crate) fn run(self) -> Outcome {
        insist_on_db("restore", self.db.typed().next().is_some())?;
        let store = self.db.path()?;
        let copied = flowstate_runtime::restore(&self.file, &store).map_err(Failure::new)?;
        if let Some(replaced) = &copied.replaced {
            terminal::note(&format!("the store that was there is now {}", replaced.display()));
        }
        if copied.open_runs > 0 {
            terminal::warn(&format!(
                "{} will go on from the backup, and repeat any step that ran after it; before you start a worker, see \
                 `flow list --filter '!finished'`, and terminate those that must not",
                terminal::count(copied.open_runs, "open run")
            ));
        }
        show(self.output.format, "restored", &copied, &store)
    }
}

fn show(format: Format, verb: &str, copied: &Copied, file: &Path) -> Outcome {
    let Copied { runs, open_runs, schedules, .. } = *copied;
    let file = file.display().to_string();
    match format {
        Format::Text => {
            let runs = terminal::count(runs, "run");
            terminal::answer(format_args!(
                "{verb} {runs} and {} to {}",
                terminal::count(schedules, "schedule"),
                Safe(&file)
            ))
        }
        format => format.print(&json!({"file": file, "runs": runs, "openRuns": open_runs, "schedules": schedules})),
    }
}
