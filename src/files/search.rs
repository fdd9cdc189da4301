//! Finds the Flowfiles under a directory, among YAML of other kinds.

use std::fs;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use flowstate_yaml::{Kind, Options};
use walkdir::{DirEntry, WalkDir};

use super::{FLOWFILE, is_stdin, unreadable};
use crate::failure::{Failure, Outcome};

const MAX_FLOWFILES: usize = 10_000;

/// A top-level key that marks a Flowfile. Either will do, so a file that lacks the other is still checked.
const MARKS: [&str; 2] = ["edition", "steps"];

/// What some paths lead to.
#[derive(Default)]
pub(crate) struct Search {
    pub(crate) flowfiles: Vec<PathBuf>,
    /// YAML files under a directory that are something else, such as policies and tests.
    pub(crate) passed_over: Vec<PathBuf>,
}

impl Search {
    /// Takes each file as it is, and walks each directory in name order.
    pub(crate) fn of(paths: &[PathBuf]) -> Outcome<Self> {
        let mut search = Self::default();
        for path in paths {
            if !is_stdin(path) && path.is_dir() {
                search.walk(path)?;
            } else if is_test_file(path) {
                return Err(Failure::new(format!(
                    "{} is a test file, and this build checks only Flowfiles",
                    path.display()
                )));
            } else {
                search.add(path.clone())?;
            }
        }
        Ok(search)
    }

    fn walk(&mut self, directory: &Path) -> Outcome {
        let failure =
            |path: &Path, error: io::Error| unreadable(&path.display().to_string(), &error);
        let entries = WalkDir::new(directory).sort_by_file_name().into_iter();
        for entry in entries.filter_entry(|entry| entry.depth() == 0 || !is_private(entry)) {
            let path = entry.map_err(|error| failure(directory, error.into()))?.into_path();
            if !has_yaml_name(&path) || path.is_dir() {
                continue;
            }
            if is_flowfile(&path).map_err(|error| failure(&path, error))? {
                self.add(path)?;
            } else {
                self.passed_over.push(path);
            }
        }
        Ok(())
    }

    fn add(&mut self, path: PathBuf) -> Outcome {
        if self.flowfiles.len() == MAX_FLOWFILES {
            return Err(Failure::new(format!(
                "found more than {MAX_FLOWFILES} Flowfiles; name fewer paths at a time"
            )));
        }
        self.flowfiles.push(path);
        Ok(())
    }
}

/// Hidden entries and installed packages belong to other tools.
fn is_private(entry: &DirEntry) -> bool {
    entry.file_name().as_encoded_bytes().starts_with(b".") || entry.file_name() == "node_modules"
}

fn has_yaml_name(path: &Path) -> bool {
    path.extension().is_some_and(|extension| {
        extension.eq_ignore_ascii_case("yaml") || extension.eq_ignore_ascii_case("yml")
    })
}

fn is_test_file(path: &Path) -> bool {
    has_yaml_name(path)
        && path.with_extension("").extension().is_some_and(|extension| extension == "test")
}

fn is_flowfile(path: &Path) -> io::Result<bool> {
    // Opening a FIFO would wait for a writer.
    if is_test_file(path) || !path.is_file() {
        return Ok(false);
    }
    if path.file_stem().is_some_and(|stem| stem == "workflow") {
        return Ok(true);
    }
    let mut head = Vec::new();
    fs::File::open(path)?.take(FLOWFILE.bytes()).read_to_end(&mut head)?;
    Ok(has_mark(&flowstate_yaml::decode(&head).unwrap_or_else(|_| String::from_utf8_lossy(&head))))
}

fn has_mark(text: &str) -> bool {
    match flowstate_yaml::parse(text, Options { aliases: true }).map(|root| root.kind) {
        Ok(Kind::Map(pairs)) => pairs.iter().any(|pair| MARKS.contains(&pair.key.as_str())),
        Ok(_) => false,
        // A broken Flowfile is the one that most needs reporting.
        Err(_) => text
            .lines()
            .filter_map(|line| line.split_once(':'))
            .any(|(key, _)| MARKS.contains(&key)),
    }
}
