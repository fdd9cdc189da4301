//! `flow test --watch`.

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use crate::failure::{Failure, Outcome};
use crate::files::Search;
use crate::terminal;

const LOOK_EVERY: Duration = Duration::from_millis(300);

/// Calls `run` now and after each change, until the process is interrupted.
pub(super) fn repeat(paths: &[PathBuf], run: impl Fn() -> Outcome) -> Outcome {
    // A test file's workflow is mostly beside it.
    let folder =
        |path: &PathBuf| if path.is_dir() { path.clone() } else { Path::new(".").join(path).with_file_name("") };
    let folders = Vec::from_iter(paths.iter().map(folder));
    loop {
        let before = versions(&folders);
        match run() {
            Ok(()) | Err(Failure::Shown) => terminal::note("watching for changes; Ctrl-C stops"),
            Err(failure) => return Err(failure),
        }
        while versions(&folders) == before {
            std::thread::sleep(LOOK_EVERY);
        }
    }
}

/// Each YAML file, with its time and size.
fn versions(folders: &[PathBuf]) -> Vec<(PathBuf, Option<(SystemTime, u64)>)> {
    let files = Search::of(folders).map(|found| [found.files, found.passed_over].concat()).unwrap_or_default();
    let version = |path: &Path| path.metadata().ok().and_then(|file| Some((file.modified().ok()?, file.len())));
    files.into_iter().map(|path| (path.clone(), version(&path))).collect()
}
