//! Compiles a Flowfile that the user named, and words its faults for a stream.

use std::io::{self, IsTerminal};
use std::path::Path;

use flowstate_api::pb;
use flowstate_engine::Catalog;
use flowstate_flowfile::{Analysis, Diagnostics, NoCalls, Resolver};
use flowstate_tasks::Catalogs;

use crate::failure::{Failure, Outcome};
use crate::files::{Disk, FLOWFILE, File, is_stdin, warn_once};
use crate::{runtime, terminal};

/// A file that could be read, and what the compiler made of it.
pub(crate) struct Compiled {
    pub(crate) name: String,
    pub(crate) analysis: Analysis,
}

/// A catalog that is enough for the Flowfile at `path`. It waits only for the servers that the file or a callee names.
pub(crate) fn catalog_for(path: &Path, catalogs: &Catalogs) -> Outcome<Catalog> {
    if !catalogs.has_providers() {
        return Ok(catalogs.fixed().clone());
    }
    if !can_reread(path) {
        return runtime::block_on(async { Ok(catalogs.whole().await) });
    }
    let file = File::open(path, FLOWFILE)?;
    runtime::block_on(async {
        let mut catalog = catalogs.for_files(&[&file.bytes]).await;
        // The errors name the tasks that a callee needs, so use them to find which servers to wait for.
        while let Err(faults) = analyze(path, &file, &catalog).result {
            let wider = catalogs.for_files(&[&file.bytes, faults.lines("").as_bytes()]).await;
            if wider.tasks().count() == std::mem::replace(&mut catalog, wider.clone()).tasks().count() {
                break;
            }
        }
        Ok(catalog)
    })
}

/// Whether the Flowfile at `path` is known to be valid with no other tasks than those that every deployment has.
pub(crate) fn needs_only_builtins(path: &Path) -> bool {
    can_reread(path) && compile(path, &Catalog::builtin()).is_ok_and(|compiled| compiled.analysis.result.is_ok())
}

/// A pipe can be read only once.
fn can_reread(path: &Path) -> bool {
    !is_stdin(path) && path.is_file()
}

/// Reads and compiles `path`, or stdin for `-`.
pub(crate) fn compile(path: &Path, catalog: &Catalog) -> Outcome<Compiled> {
    let file = File::read(path, FLOWFILE)?;
    Ok(Compiled { analysis: analyze(path, &file, catalog), name: file.name })
}

/// The workflow at `path`. Its faults, if it has any, are shown on stderr.
pub(crate) fn load(path: &Path, catalog: &Catalog) -> Outcome<pb::Workflow> {
    load_file(path, &File::read(path, FLOWFILE)?, catalog)
}

/// As [`load`], for a file that has been read.
pub(crate) fn load_file(path: &Path, file: &File, catalog: &Catalog) -> Outcome<pb::Workflow> {
    analyze(path, file, catalog).into_workflow(&file.name).map_err(|faults| {
        terminal::tell(describe(&faults, &file.name, &io::stderr()));
        Failure::Shown
    })
}

fn analyze(path: &Path, file: &File, catalog: &Catalog) -> Analysis {
    let resolver: &dyn Resolver = if is_stdin(path) { &NoCalls } else { &Disk };
    let analysis = flowstate_flowfile::analyze(&file.name, &file.bytes, catalog, resolver);
    analysis.warnings.iter().for_each(|warning| warn_once(warning.to_string()));
    analysis
}

/// Annotated source for a terminal, and one line for each fault for anything else.
pub(crate) fn describe(faults: &Diagnostics, name: &str, stream: &impl IsTerminal) -> String {
    let text = if stream.is_terminal() { faults.render(name, true) } else { faults.lines(name) };
    text.trim_end().into()
}
