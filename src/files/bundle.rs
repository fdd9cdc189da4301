//! A Flowfile and its callees as text, to be submitted together so that a run keeps its source.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::path::Path;

use flowstate_api::pb;
use flowstate_engine::Catalog;
use flowstate_flowfile::{Callee, Resolver, callee_path, compile};

use super::{Disk, FLOWFILE, File};
use crate::failure::Outcome;
use crate::flowfile;

/// The most files that a request takes.
const MAX_FILES: usize = 64;

/// The fields in which a request takes a workflow: `source` and `files`, or else `compiled`.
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
        let collector = Collector { directory: path.parent().unwrap_or(Path::new("")), files: RefCell::default() };
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        // Symbolic links can make a call mean one thing on disk and another among submitted files.
        let means_the_same = compile(&name, &file.bytes, catalog, &collector).is_ok_and(|bundled| bundled == workflow);
        let files = Vec::from_iter(
            collector.files.into_inner().into_iter().map(|(name, source)| pb::SourceFile { name, source }),
        );
        let bundle = match means_the_same && files.len() <= MAX_FILES {
            true => Self { compiled: None, source: file.text()?.into_owned(), files },
            false => Self { compiled: Some(workflow.clone()), source: String::new(), files: Vec::new() },
        };
        Ok((workflow, bundle))
    }
}

/// Reads callees from disk, and names each by its path from the first file's directory.
struct Collector<'a> {
    directory: &'a Path,
    files: RefCell<BTreeMap<String, Vec<u8>>>,
}

impl Resolver for Collector<'_> {
    fn resolve(&self, caller: &str, path: &str) -> Result<Callee, String> {
        let source = Disk.resolve(&self.directory.join(caller).to_string_lossy(), path)?.source;
        let name = callee_path(Path::new(caller), path)?.to_string_lossy().into_owned();
        self.files.borrow_mut().insert(name.clone(), source.clone());
        Ok(Callee { name, source })
    }
}
