//! `flow breaking`.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::{Path, PathBuf};

use clap::{Args, ValueHint};
use flowstate_api::pb;
use flowstate_engine::Catalog;
use flowstate_flowfile::tools::breaking_changes;
use flowstate_flowfile::{Resolver, outline};
use flowstate_yaml::Document;

use crate::failure::{Failure, Outcome};
use crate::files::{Disk, FLOWFILE, File, Revision, Search, is_searched, is_test_file};
use crate::flags::split_pair;
use crate::flowfile::describe;
use crate::terminal::{self, Safe, count};

/// Show what your changes break for callers, and what more they let a run do
///
/// It compares each Flowfile and module with its version at a git ref. It finds changed inputs, outputs and module
/// declarations; new hosts, secrets, commands, tools and models; and gates that were removed or weakened.
#[derive(Args)]
#[command(after_help = "\
Examples:
  flow breaking --against origin/main .
  flow breaking --against HEAD --moved deploy.yaml=ops/deploy.yaml .")]
pub(crate) struct Breaking {
    /// Flowfiles, and directories to search
    #[arg(required = true, value_name = "PATH", value_hint = ValueHint::AnyPath)]
    paths: Vec<PathBuf>,

    /// The branch, tag or commit to compare with
    #[arg(long, value_name = "REF")]
    against: String,

    /// Compare a file that has moved with its old self (repeatable)
    #[arg(long, value_name = "OLD=NEW")]
    moved: Vec<String>,

    /// Accept that this file was deleted (repeatable)
    #[arg(long, value_name = "PATH", value_hint = ValueHint::FilePath)]
    removed: Vec<PathBuf>,
}

/// For each file of the commit that is compared, where it is now.
type Pairs = BTreeMap<PathBuf, PathBuf>;

impl Breaking {
    pub(crate) fn run(self) -> Outcome {
        let revision = Revision::open(&self.against)?;
        let mut compared = BTreeSet::new();
        let mut broken = 0;
        for (then, now) in self.pairs(&revision)? {
            // Most YAML files that do not compile are no Flowfiles.
            let Some(old) =
                revision.read(&then).ok().and_then(|source| compiled(&then.display().to_string(), &source, &revision))
            else {
                continue;
            };
            let path = revision.top.join(now);
            broken += usize::from(self.compare(&old, &path)?);
            compared.insert(Disk::name(&path));
        }
        self.present()?
            .iter()
            .filter(|path| !is_test_file(path) && !compared.contains(&Disk::name(path)))
            .try_for_each(|path| show_reach(path))?;
        if broken > 0 {
            return Err(Failure::Shown);
        }
        terminal::answer(format_args!("no breaking change in {}", count(compared.len(), "file")))
    }

    /// The files that are under the paths now.
    fn present(&self) -> Outcome<Vec<PathBuf>> {
        Ok(Search::of(&Vec::from_iter(self.paths.iter().filter(|path| path.exists()).cloned()))?.files)
    }

    fn pairs(&self, revision: &Revision) -> Outcome<Pairs> {
        let files = BTreeSet::from_iter(revision.files()?);
        let against = &self.against;
        let mut pairs = Pairs::new();
        for path in &self.paths {
            let place = revision.place(path)?;
            let mut inside = files.range(place.clone()..).take_while(|file| file.starts_with(&place)).peekable();
            if inside.peek().is_none() && !path.exists() {
                return Err(Failure::new(format!(
                    "{} is neither here nor at {against}; check the path",
                    path.display()
                )));
            }
            let wanted = inside.filter(|file| {
                !is_test_file(file) && (**file == place || file.strip_prefix(&place).is_ok_and(is_searched))
            });
            pairs.extend(wanted.map(|file| (file.clone(), file.clone())));
        }
        for pair in &self.moved {
            let (old, new) = split_pair("--moved", pair)?;
            let (then, now) = (revision.place(old.as_ref())?, revision.place(new.as_ref())?);
            let faults = [
                (!files.contains(&then), format!("{old} is not at {against}")),
                (!Path::new(new).is_file(), format!("there is no file {new}")),
                (files.contains(&now), format!("{new} was at {against} too")),
            ];
            if let Some((_, fault)) = faults.into_iter().find(|(holds, _)| *holds) {
                return Err(Failure::new(format!("--moved {pair}: {fault}; give the old path and the new one")));
            }
            pairs.insert(then, now);
        }
        for path in &self.removed {
            if path.exists() {
                return Err(Failure::new(format!(
                    "--removed {}: it still exists; delete it, or leave out the flag",
                    path.display()
                )));
            }
            pairs.remove(&revision.place(path)?);
        }
        Ok(pairs)
    }

    /// Prints what breaks between `old` and the file at `path`, and says whether anything does.
    fn compare(&self, old: &pb::Workflow, path: &Path) -> Outcome<bool> {
        let name = Disk::name(path);
        if !path.is_file() {
            terminal::answer(Safe(&format!(
                "{name}: it is gone; restore it, or pass --moved {name}=NEW or --removed {name}"
            )))?;
            return Ok(true);
        }
        let file = File::open(path, FLOWFILE)?;
        let Some(new) = compiled(&name, &file.bytes, &Disk) else {
            terminal::answer(Safe(&format!(
                "{name}: it no longer compiles, so it cannot be compared; `flow validate` says why"
            )))?;
            return Ok(true);
        };
        let Some(findings) = breaking_changes(old, &new, &file.text()?) else { return Ok(false) };
        terminal::answer(describe(&findings, &name, &io::stdout()))?;
        if new.steps.is_empty() {
            for importer in self.present()?.iter().filter(|file| imports(file, &name)) {
                terminal::answer(Safe(&format!("{name}: used by {}", Disk::name(importer))))?;
            }
        }
        Ok(true)
    }
}

/// Prints all that a new workflow can reach. It has no callers to break, so this is for the reviewer only.
fn show_reach(path: &Path) -> Outcome {
    let name = Disk::name(path);
    let file = File::open(path, FLOWFILE)?;
    let Some(new) = compiled(&name, &file.bytes, &Disk) else { return Ok(()) };
    let nothing = pb::Workflow { steps: Vec::new(), ..new.clone() };
    let Some(findings) = breaking_changes(&nothing, &new, &file.text()?) else { return Ok(()) };
    terminal::answer(Safe(&format!("{name} is new:")))?;
    terminal::answer(describe(&findings, &name, &io::stdout()))
}

/// Tasks are not looked up, so no plugin or server has to start.
fn compiled(name: &str, source: &[u8], resolver: &dyn Resolver) -> Option<pb::Workflow> {
    Some(outline(name, source, &Catalog::builtin(), resolver).ok()?.workflow)
}

fn imports(path: &Path, module: &str) -> bool {
    let Ok(root) = File::open(path, FLOWFILE).and_then(|file| Ok(Document::parse(&file.text()?).root)) else {
        return false;
    };
    let entries = root.get("use").and_then(|entries| entries.as_map()).unwrap_or_default();
    entries
        .iter()
        .filter_map(|entry| entry.value.get("path")?.as_str())
        .any(|written| Disk::name(&path.with_file_name(written)) == module)
}
