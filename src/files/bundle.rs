//! A Flowfile and its callees as text, to be submitted together so that a run keeps its source.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::path::Path;

use flowstate_api::pb;
use flowstate_engine::Catalog;
use flowstate_flowfile::{Callee, Resolver, callee_path, compile, submitted_name};
use flowstate_service::SOURCE_NAME;

use super::{Disk, FLOWFILE, File};
use crate::failure::Outcome;
use crate::flowfile;

/// The longest name of a file that a request takes.
const MAX_NAME_CHARS: usize = 512;
/// What a server's largest message leaves for text, beside a run's inputs.
const MAX_TEXT_BYTES: usize = 3 << 20;

/// The fields in which a request takes a workflow: `source` and `files`, or else `compiled`.
#[derive(Default)]
pub(crate) struct Bundle {
    pub(crate) compiled: Option<pb::Workflow>,
    pub(crate) source: String,
    pub(crate) files: Vec<pb::SourceFile>,
}

impl Bundle {
    /// The workflow at `path`, and how to submit it. Its faults, if it has any, are shown on stderr.
    pub(crate) fn read(path: &Path, catalog: &Catalog) -> Outcome<(pb::Workflow, Self)> {
        let file = File::read(path, FLOWFILE)?;
        let workflow = flowfile::load_file(path, &file, catalog)?;
        let bundle =
            Self::of(path, &file, &workflow, |name, callees| compile(name, &file.bytes, catalog, callees).ok())?;
        Ok((workflow, bundle))
    }

    /// How to submit the `workflow` in `file`. `compile` reads that file again, under a name and with a resolver.
    pub(crate) fn of(
        path: &Path,
        file: &File,
        workflow: &pb::Workflow,
        compile: impl FnOnce(&str, &dyn Resolver) -> Option<pb::Workflow>,
    ) -> Outcome<Self> {
        let collector = Collector { directory: path.parent().unwrap_or(Path::new("")), files: RefCell::default() };
        // A call can mean one thing on disk and another among submitted files: through a symbolic link, or because the
        // callee has the name that a service gives to the first file.
        let means_the_same = compile(SOURCE_NAME, &collector).is_some_and(|bundled| bundled == *workflow);
        let files = Vec::from_iter(
            collector.files.into_inner().into_iter().map(|(name, source)| pb::SourceFile { name, source }),
        );
        let fits = files.len() <= flowstate_api::MAX_SOURCE_FILES
            && files.iter().all(|callee| callee.name.chars().count() <= MAX_NAME_CHARS)
            && files.iter().map(|callee| callee.source.len()).sum::<usize>() + file.bytes.len() <= MAX_TEXT_BYTES;
        Ok(match means_the_same && fits {
            true => Self { compiled: None, source: file.text()?.into_owned(), files },
            false => Self { compiled: Some(workflow.clone()), source: String::new(), files: Vec::new() },
        })
    }
}

/// Reads callees from disk, and names each by its path from the first file's directory.
struct Collector<'a> {
    directory: &'a Path,
    files: RefCell<BTreeMap<String, Vec<u8>>>,
}

impl Resolver for Collector<'_> {
    fn resolve(&self, caller: &str, path: &str) -> Result<Callee, flowstate_api::Refusal> {
        let source = Disk.resolve(&self.directory.join(caller).to_string_lossy(), path)?.source;
        let name = submitted_name(&callee_path(Path::new(caller), path)?);
        self.files.borrow_mut().insert(name.clone(), source.clone());
        Ok(Callee { name, source })
    }
}
