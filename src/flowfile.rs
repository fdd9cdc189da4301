//! Compiles a Flowfile that the user named, and words its faults for a stream.

use std::io::{self, IsTerminal};
use std::path::Path;

use flowstate_api::pb;
use flowstate_engine::Catalog;
use flowstate_flowfile::{Diagnostics, NoCalls, Resolver};

use crate::failure::{Failure, Outcome};
use crate::files::{Disk, FLOWFILE, File, is_stdin};
use crate::terminal;
use crate::unsupported::PLUGINS;

/// A file that could be read, and what the compiler made of it.
pub(crate) struct Compiled {
    pub(crate) name: String,
    pub(crate) result: Result<pb::Workflow, Diagnostics>,
}

/// The tasks that a Flowfile may use, for a command that runs none.
pub(crate) fn catalog() -> Outcome<Catalog> {
    PLUGINS.refuse_variables()?;
    Ok(Catalog::builtin())
}

/// Reads and compiles `path`, or stdin for `-`.
pub(crate) fn compile(path: &Path, catalog: &Catalog) -> Outcome<Compiled> {
    let File { name, bytes } = File::read(path, FLOWFILE)?;
    let resolver: &dyn Resolver = if is_stdin(path) { &NoCalls } else { &Disk };
    Ok(Compiled { result: flowstate_flowfile::compile(&name, &bytes, catalog, resolver), name })
}

/// The workflow at `path`. Its faults, if it has any, are shown on stderr.
pub(crate) fn load(path: &Path, catalog: &Catalog) -> Outcome<pb::Workflow> {
    let Compiled { name, result } = compile(path, catalog)?;
    result.map_err(|faults| {
        terminal::tell(describe(&faults, &name, &io::stderr()));
        Failure::Shown
    })
}

/// Annotated source for a terminal, and one line for each fault for anything else.
pub(crate) fn describe(faults: &Diagnostics, name: &str, stream: &impl IsTerminal) -> String {
    let text = if stream.is_terminal() { faults.render(name, true) } else { faults.lines(name) };
    text.trim_end().into()
}
