//! A test file on disk, and the files around it.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use flowstate_api::pb;
use flowstate_engine::Catalog;
use flowstate_flowfile::{Callee, Edited, Resolver};
use flowstate_rehearse::testing::{Source, Suite};

use super::{Disk, Limit, describe_written, print_warnings};

pub(crate) const TEST_FILE: Limit = Limit { what: "a test file and for each file that it names", mebibytes: 8 };

/// The suite at `path`, or all that is wrong with the file.
pub(crate) fn load_suite(path: &Path, catalog: &Catalog) -> Result<Suite, Vec<pb::Diagnostic>> {
    let unreadable = |message| vec![pb::Diagnostic { message, code: "general".into(), ..Default::default() }];
    let text = read_regular(path).map_err(|error| unreadable(error.0))?;
    load_edited_suite(path, &text, BTreeMap::new(), catalog)
}

/// As [`load_suite`], where the file has `text`, and others have the `unsaved` bytes under their [`Disk::name`].
pub(crate) fn load_edited_suite(
    path: &Path,
    text: &[u8],
    unsaved: BTreeMap<String, Vec<u8>>,
    catalog: &Catalog,
) -> Result<Suite, Vec<pb::Diagnostic>> {
    let directory = Directory { path: path.parent().unwrap_or(Path::new("")).to_owned(), unsaved };
    Suite::load(&path.display().to_string(), text, Arc::new(directory), catalog)
        .map_err(|refused| refused.diagnostics())
}

/// A test file's directory, to which its paths are relative.
struct Directory {
    path: PathBuf,
    unsaved: BTreeMap<String, Vec<u8>>,
}

impl Directory {
    fn read_path(&self, path: &Path) -> Result<Vec<u8>, flowstate_api::Refusal> {
        self.unsaved.get(&Disk::name(path)).map_or_else(|| read_regular(path), |bytes| Ok(bytes.clone()))
    }
}

impl Resolver for Directory {
    fn resolve(&self, caller: &str, path: &str) -> Result<Callee, flowstate_api::Refusal> {
        Edited { saved: &Disk, files: &self.unsaved }.resolve(caller, path)
    }
}

impl Source for Directory {
    fn locate(&self, path: &str) -> String {
        let mut located = PathBuf::new();
        for component in self.path.join(path).components() {
            match component {
                Component::CurDir => {}
                // The parent of a link is not the directory that holds the link.
                Component::ParentDir if located.file_name().is_some() && !located.is_symlink() => _ = located.pop(),
                _ => located.push(component),
            }
        }
        located.display().to_string()
    }

    fn read(&self, name: &str) -> Result<Vec<u8>, flowstate_api::Refusal> {
        self.read_path(Path::new(name))
    }

    fn neighbour(&self, name: &str) -> Result<Option<Vec<u8>>, flowstate_api::Refusal> {
        let path = self.path.join(name);
        (path.symlink_metadata().is_ok() || self.unsaved.contains_key(&Disk::name(&path)))
            .then(|| self.read_path(&path))
            .transpose()
    }
}

fn read_regular(path: &Path) -> Result<Vec<u8>, flowstate_api::Refusal> {
    let name = path.to_string_lossy();
    let unreadable = |error| describe_written(&name, &error);
    // Checked before opening, which for a FIFO would wait for a writer.
    if !fs::metadata(path).map_err(unreadable)?.is_file() {
        return Err("it is not a regular file; name one".into());
    }
    let bytes = fs::File::open(path).and_then(|file| TEST_FILE.read(file)).map_err(unreadable)?;
    // It may be the workflow under test.
    print_warnings(&name, &bytes, flowstate_flowfile::lint);
    Ok(bytes)
}
