//! Finds the file that a `call:` or a `use:` names, on disk.

use std::path::Path;
use std::{env, fs};

use flowstate_flowfile::{Callee, Resolver, callee_path};

use super::{FLOWFILE, describe_written};

/// Reads regular files at or below the calling file's directory, and no others.
pub(crate) struct Disk;

impl Disk {
    /// The name that the file at `path` has as a callee.
    pub(crate) fn name(path: &Path) -> String {
        name_of(&dunce::canonicalize(path).unwrap_or_else(|_| path.into()))
    }
}

impl Resolver for Disk {
    fn resolve(&self, caller: &str, path: &str) -> Result<Callee, flowstate_api::Refusal> {
        let caller = Path::new(caller);
        let unreadable = |error| describe_written(&caller.with_file_name(path).to_string_lossy(), &error);
        let directory = caller.parent().filter(|parent| *parent != Path::new("")).unwrap_or(Path::new("."));
        let directory = dunce::canonicalize(directory).map_err(unreadable)?;
        let real = dunce::canonicalize(callee_path(&directory.join(caller.file_name().unwrap_or_default()), path)?)
            .map_err(unreadable)?;
        if !real.starts_with(&directory) {
            return Err("a symbolic link leads out of the calling file's directory; copy the callee into it".into());
        }
        // Checked before opening, which for a FIFO would wait for a writer.
        if !real.is_file() {
            return Err("it is not a regular file; name a Flowfile".into());
        }
        let source = fs::File::open(&real).and_then(|file| FLOWFILE.read(file)).map_err(unreadable)?;
        Ok(Callee { name: name_of(&real), source })
    }
}

/// The short name of a canonical path, which is as unique as the path.
fn name_of(real: &Path) -> String {
    let here = env::current_dir().and_then(dunce::canonicalize).unwrap_or_default();
    real.strip_prefix(here).unwrap_or(real).display().to_string()
}
