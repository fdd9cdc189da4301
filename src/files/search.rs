//! Finds the Flowfiles and test files under a directory, among YAML of other kinds.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use flowstate_rehearse::testing::SHARED_DEFAULTS;
use flowstate_yaml::{Kind, Options};
use walkdir::WalkDir;

use super::{Disk, FLOWFILE, is_stdin, unreadable};
use crate::failure::{Failure, Outcome};
use crate::terminal;

const MAX_FILES: usize = 10_000;

/// A top-level key that marks a Flowfile. Either will do, so a file that lacks the other is still checked.
const MARKS: [&str; 2] = ["edition", "steps"];

/// Says whether a YAML file under a directory is of the kind that is searched for.
type Wanted = fn(&Path) -> io::Result<bool>;

/// What some paths lead to.
#[derive(Default)]
pub(crate) struct Search {
    /// Flowfiles and test files.
    pub(crate) files: Vec<PathBuf>,
    /// YAML files under a directory that are something else, such as policies.
    pub(crate) passed_over: Vec<PathBuf>,
}

impl Search {
    /// Finds both Flowfiles and test files.
    pub(crate) fn of(paths: &[PathBuf]) -> Outcome<Self> {
        Self::for_kind(paths, |path| Ok(is_test_file(path) || is_flowfile(path)?))
    }

    /// The Flowfiles and test files, each once. It notes what it passed over, and fails if there are none.
    pub(crate) fn files(paths: &[PathBuf], verbose: bool) -> Outcome<Vec<PathBuf>> {
        if paths.len() > 1 && paths.iter().any(|path| is_stdin(path)) {
            return Err(Failure::new("`-` reads stdin, and cannot be given with other paths"));
        }
        let Self { mut files, passed_over } = Self::of(paths)?;
        match passed_over.as_slice() {
            [_, _, ..] if !verbose => {
                terminal::note(&format!(
                    "passed over {} YAML files that are not Flowfiles; -v lists them",
                    passed_over.len()
                ));
            }
            paths => {
                for path in paths {
                    terminal::note(&format!("passed over {}, which is not a Flowfile", path.display()));
                }
            }
        }
        if files.is_empty() {
            return Err(Failure::new(
                "found no Flowfile to check; one ends in .yaml or .yml, and has a top-level `edition` and `steps`",
            ));
        }
        let mut seen = BTreeSet::new();
        files.retain(|path| seen.insert(Disk::name(path)));
        Ok(files)
    }

    /// Takes each file as it is, and walks each directory in name order.
    fn for_kind(paths: &[PathBuf], is_wanted: Wanted) -> Outcome<Self> {
        let mut search = Self::default();
        for path in paths {
            if !is_stdin(path) && fs::metadata(path).map_err(|error| failure(path, &error))?.is_dir() {
                search.walk(path, is_wanted)?;
            } else {
                search.add(path.clone())?;
            }
        }
        Ok(search)
    }

    fn walk(&mut self, directory: &Path, is_wanted: Wanted) -> Outcome {
        let entries = WalkDir::new(directory).sort_by_file_name().into_iter();
        for entry in entries.filter_entry(|entry| entry.depth() == 0 || !is_private(entry.file_name())) {
            let path = entry.map_err(|error| failure(directory, &error.into()))?.into_path();
            // Shared defaults are read with each test file beside them.
            if !has_yaml_name(&path) || path.is_dir() || path.ends_with(SHARED_DEFAULTS) {
                continue;
            }
            if is_wanted(&path).map_err(|error| failure(&path, &error))? {
                self.add(path)?;
            } else {
                self.passed_over.push(path);
            }
        }
        Ok(())
    }

    fn add(&mut self, path: PathBuf) -> Outcome {
        if self.files.len() == MAX_FILES {
            return Err(Failure::new(format!("found more than {MAX_FILES} files; name fewer paths at a time")));
        }
        self.files.push(path);
        Ok(())
    }
}

/// The files among `paths`, whatever their names, and the test files under its directories.
pub(crate) fn test_files(paths: &[PathBuf]) -> Outcome<Vec<PathBuf>> {
    if paths.iter().any(|path| is_stdin(path)) {
        return Err(Failure::new("a test file names other files, so it cannot be stdin; give its path"));
    }
    let Search { files, .. } = Search::for_kind(paths, |path| Ok(is_test_file(path)))?;
    if files.is_empty() {
        return Err(Failure::new(
            "found no test file; one ends in .test.yaml or .test.yml, and `flow init` writes a first one",
        ));
    }
    Ok(files)
}

fn failure(path: &Path, error: &io::Error) -> Failure {
    unreadable(&path.display().to_string(), error)
}

/// Hidden entries and installed packages belong to other tools.
fn is_private(name: &OsStr) -> bool {
    name.as_encoded_bytes().starts_with(b".") || name == "node_modules"
}

/// Whether a search of a directory looks at the file that has this path inside it.
pub(crate) fn is_searched(path: &Path) -> bool {
    has_yaml_name(path) && !path.iter().any(is_private)
}

pub(crate) fn is_named_workflow(path: &Path) -> bool {
    path.file_stem().is_some_and(|stem| stem.eq_ignore_ascii_case("workflow"))
}

fn has_yaml_name(path: &Path) -> bool {
    path.extension()
        .is_some_and(|extension| extension.eq_ignore_ascii_case("yaml") || extension.eq_ignore_ascii_case("yml"))
}

pub(crate) fn is_test_file(path: &Path) -> bool {
    has_yaml_name(path)
        && path.with_extension("").extension().is_some_and(|extension| extension.eq_ignore_ascii_case("test"))
}

fn is_flowfile(path: &Path) -> io::Result<bool> {
    // Opening a FIFO would wait for a writer.
    if !path.is_file() {
        return Ok(false);
    }
    if is_named_workflow(path) {
        return Ok(true);
    }
    let mut head = Vec::new();
    fs::File::open(path)?.take(FLOWFILE.bytes()).read_to_end(&mut head)?;
    Ok(has_mark(&flowstate_yaml::decode(&head).unwrap_or_else(|_| String::from_utf8_lossy(&head))))
}

pub(crate) fn has_mark(text: &str) -> bool {
    match flowstate_yaml::parse(text, Options { aliases: true }).map(|root| root.kind) {
        Ok(Kind::Map(pairs)) => pairs.iter().any(|pair| MARKS.contains(&pair.key.as_str())),
        Ok(_) => false,
        // A broken Flowfile is the one that most needs reporting.
        Err(_) => text.lines().filter_map(|line| line.split_once(':')).any(|(key, _)| MARKS.contains(&key)),
    }
}
