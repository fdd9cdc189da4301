//! A test file on disk, and the files around it.

use std::fs;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use flowstate_api::pb;
use flowstate_engine::Catalog;
use flowstate_flowfile::{Callee, Resolver};
use flowstate_rehearse::testing::{Source, Suite};

use super::{Disk, Limit, describe_written, print_warnings};

const TEST_FILE: Limit = Limit { what: "a test file and for each file that it names", mebibytes: 8 };

/// The suite at `path`, or all that is wrong with the file.
pub(crate) fn load_suite(path: &Path, catalog: &Catalog) -> Result<Suite, Vec<pb::Diagnostic>> {
    let unreadable = |message| vec![pb::Diagnostic { message, code: "general".into(), ..Default::default() }];
    let text = read_regular(path).map_err(|error| unreadable(error.0))?;
    let directory = Directory(path.parent().unwrap_or(Path::new("")).to_owned());
    Suite::load(&path.display().to_string(), &text, Arc::new(directory), catalog)
        .map_err(|refused| refused.diagnostics())
}

/// A test file's directory, to which its paths are relative.
struct Directory(PathBuf);

impl Resolver for Directory {
    fn resolve(&self, caller: &str, path: &str) -> Result<Callee, flowstate_api::Refusal> {
        Disk.resolve(caller, path)
    }
}

impl Source for Directory {
    fn locate(&self, path: &str) -> String {
        let mut located = PathBuf::new();
        for component in self.0.join(path).components() {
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
        read_regular(Path::new(name))
    }

    fn neighbour(&self, name: &str) -> Result<Option<Vec<u8>>, flowstate_api::Refusal> {
        let path = self.0.join(name);
        path.symlink_metadata().is_ok().then(|| read_regular(&path)).transpose()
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
