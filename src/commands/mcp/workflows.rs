//! The flags and files by which `flow mcp` serves workflows as tools.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::{Args, ValueHint};
use flowstate_mcp::Builder;
use flowstate_tasks::Catalogs;

use super::reviewed::{Check, Reviewed};
use crate::failure::{Failure, Outcome};
use crate::files::{Search, is_test_file};
use crate::flags::positive_duration;
use crate::terminal;

#[derive(Args)]
#[command(next_help_heading = "Workflows as tools")]
pub(super) struct WorkflowFlags {
    /// Serve each Flowfile in this folder, or this one, as a tool of its own name; repeatable
    #[arg(long = "workflows", value_name = "DIR", value_hint = ValueHint::AnyPath)]
    paths: Vec<PathBuf>,

    /// Serve only those workflows and the tools that follow a run, so that the agent can write none
    #[arg(long, requires = "paths", conflicts_with_all = ["run_local_timeout", "test_timeout"])]
    only_workflows: bool,

    /// Answer with the run's id if a workflow has not ended after this long
    #[arg(long, value_name = "DURATION", default_value = "30s", value_parser = positive_duration, requires = "paths")]
    workflow_wait: Duration,
}

/// The Flowfiles whose tasks were still starting when they were read.
#[must_use]
pub(super) struct Unchecked {
    files: Vec<Reviewed>,
    catalogs: Catalogs,
}

impl WorkflowFlags {
    pub(super) fn is_empty(&self) -> bool {
        self.paths.is_empty()
    }

    pub(super) fn is_only(&self) -> bool {
        self.only_workflows
    }

    /// Adds the tools to `server`. It waits for no MCP server, since a host gives up on a slow start.
    pub(super) async fn add_to(&self, mut server: Builder, catalogs: &Catalogs) -> Outcome<(Builder, Unchecked)> {
        let mut files = self.read(catalogs).await?;
        let mut names = BTreeMap::new();
        for file in self.to_serve(&files)? {
            let name = file.workflow.name();
            if let Some(other) = names.insert(name, file) {
                let here = file.place_of_name();
                let there = other.place_of_name();
                return Err(Failure::new(format!(
                    "{here}: the workflow at {there} is named {name:?} too; rename one, as each name becomes a tool"
                )));
            }
            let added = server.workflow(&file.workflow);
            server = added.map_err(|error| Failure::new(format!("{}: {error}", file.place_of_name())))?;
        }
        files.retain(|file| file.check == Check::Pending);
        let server = if self.only_workflows { server.only_workflows() } else { server };
        Ok((server.workflow_wait(self.workflow_wait), Unchecked { files, catalogs: catalogs.clone() }))
    }

    /// Every Flowfile, once. The faults of all are shown before any stops the command.
    async fn read(&self, catalogs: &Catalogs) -> Outcome<Vec<Reviewed>> {
        let mut seen = BTreeSet::new();
        let mut read = Vec::new();
        for path in &self.paths {
            let mut found = Search::of(std::slice::from_ref(path))?.files;
            found.retain(|file| !is_test_file(file));
            if found.is_empty() {
                return Err(Failure::new(format!(
                    "--workflows {}: found no Flowfile; one ends in .yaml or .yml, and `flow init` writes a first one",
                    path.display()
                )));
            }
            for file in found.into_iter().filter(|file| seen.insert(real(file))) {
                read.push(Reviewed::read(file, catalogs).await);
            }
        }
        read.into_iter().collect()
    }

    /// A callee is left out unless a flag names it: as a tool, it would skip its caller's gates.
    fn to_serve<'a>(&self, files: &'a [Reviewed]) -> Outcome<Vec<&'a Reviewed>> {
        let named = BTreeSet::from_iter(self.paths.iter().map(|path| real(path)));
        let called =
            files.iter().flat_map(|file| file.callees.iter().map(move |callee| (real(Path::new(&callee.name)), file)));
        let callers = BTreeMap::from_iter(called.filter(|(callee, _)| !named.contains(callee)));
        let served = Vec::from_iter(files.iter().filter(|file| {
            let reason = match callers.get(&real(&file.path)) {
                _ if file.denies_manual_start => "it has `manual: denied`".to_owned(),
                Some(caller) => {
                    format!("{} calls it; to serve it too, give its own path to --workflows", caller.path.display())
                }
                None => return true,
            };
            terminal::note(&format!("{} is no tool, as {reason}", file.path.display()));
            false
        }));
        if served.is_empty() && !files.is_empty() {
            return Err(Failure::new("none of the Flowfiles under --workflows can be a tool; the notes above say why"));
        }
        Ok(served)
    }
}

impl Unchecked {
    /// Ends only if one of the files turns out to be broken, once its tasks are known.
    pub(super) async fn first_fault(self) -> Failure {
        for file in &self.files {
            if let Err(failure) = file.check_when_known(&self.catalogs).await {
                return failure;
            }
        }
        std::future::pending().await
    }
}

fn real(path: &Path) -> PathBuf {
    dunce::canonicalize(path).unwrap_or_else(|_| path.to_owned())
}
