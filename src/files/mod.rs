//! Reading files, always within a limit.

mod bundle;
mod callees;
mod follow;
mod program;
mod revision;
mod search;
mod suite;
mod warnings;

use std::borrow::Cow;
use std::fs;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use flowstate_yaml::{Problem, Problems};

pub(crate) use self::bundle::Bundle;
pub(crate) use self::callees::Disk;
pub(crate) use self::follow::follow;
pub(crate) use self::program::{lasting_program_path, path_text, program_off_path, program_path};
pub(crate) use self::revision::Revision;
pub(crate) use self::search::{Search, has_mark, is_named_workflow, is_searched, is_test_file, test_files};
pub(crate) use self::suite::{TEST_FILE, load_edited_suite, load_suite};
pub(crate) use self::warnings::{print_warnings, warn_once};
use crate::failure::{Failure, Outcome};

const MAX_LISTED_FAULTS: usize = 100;

/// The largest that one kind of file may be.
#[derive(Clone, Copy)]
pub(crate) struct Limit {
    pub(crate) what: &'static str,
    pub(crate) mebibytes: u64,
}

pub(crate) const FLOWFILE: Limit = Limit { what: "a Flowfile", mebibytes: 1 };

impl Limit {
    const fn bytes(self) -> u64 {
        self.mebibytes << 20
    }

    fn read(self, reader: impl Read) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        if reader.take(self.bytes() + 1).read_to_end(&mut bytes)? as u64 > self.bytes() {
            let Self { mebibytes, what } = self;
            let reason =
                format!("it is over {mebibytes} MiB, the limit for {what}; check the path, or make it smaller");
            return Err(io::Error::new(io::ErrorKind::FileTooLarge, reason));
        }
        Ok(bytes)
    }
}

/// The contents of a file that the user named, and its name for messages.
pub(crate) struct File {
    pub(crate) name: String,
    pub(crate) bytes: Vec<u8>,
}

impl File {
    /// Reads `path`, or stdin for `-`.
    pub(crate) fn read(path: &Path, limit: Limit) -> Outcome<Self> {
        if !is_stdin(path) {
            return Self::open(path, limit);
        }
        claim_stdin(limit.what)?;
        Self::named("-".into(), limit.read(io::stdin().lock()))
    }

    /// Reads `path`. It may be a pipe, as a shell's `<(...)` is.
    pub(crate) fn open(path: &Path, limit: Limit) -> Outcome<Self> {
        Self::named(path.display().to_string(), fs::File::open(path).and_then(|file| limit.read(file)))
    }

    fn named(name: String, contents: io::Result<Vec<u8>>) -> Outcome<Self> {
        match contents {
            Ok(bytes) => Ok(Self { name, bytes }),
            Err(error) => Err(unreadable(&name, &error)),
        }
    }

    /// The contents as text, whichever way an editor encoded it.
    pub(crate) fn text(&self) -> Outcome<Cow<'_, str>> {
        flowstate_yaml::decode(&self.bytes).map_err(|error| Failure::new(format!("{}: {}", self.name, error.message)))
    }

    /// What `parse` makes of it, or each fault with its position.
    pub(crate) fn parse<T>(&self, parse: impl FnOnce(&[u8]) -> Result<T, Problems>) -> Outcome<T> {
        parse(&self.bytes).map_err(|problems| invalid(&self.name, problems))
    }
}

/// Lists the faults of the file `name`, each with its position.
pub(crate) fn invalid(name: &str, Problems(faults): Problems) -> Failure {
    let describe = |Problem { position, message }| format!("{name}:{position}: {message}");
    let more = faults.len().saturating_sub(MAX_LISTED_FAULTS);
    let rest = (more > 0).then(|| format!("{name} has {more} more faults; mend these first"));
    Failure::Refused(faults.into_iter().take(MAX_LISTED_FAULTS).map(describe).chain(rest).collect())
}

/// `path` as it reads from any directory.
pub(crate) fn absolute(path: &Path) -> String {
    let path = std::path::absolute(path).unwrap_or_else(|_| path.into());
    // Links after the last `..` are kept, since they may be pointed elsewhere later.
    let upward = path.ancestors().find(|ancestor| ancestor.ends_with(".."));
    let resolved =
        upward.and_then(|upward| Some(dunce::canonicalize(upward).ok()?.join(path.strip_prefix(upward).ok()?)));
    PathBuf::from_iter(resolved.unwrap_or(path).components()).display().to_string()
}

pub(crate) fn is_stdin(path: &Path) -> bool {
    path.as_os_str() == "-"
}

/// Notes that stdin holds `what`. It can be read only once.
pub(crate) fn claim_stdin(what: &'static str) -> Outcome {
    static HOLDS: OnceLock<&str> = OnceLock::new();
    HOLDS.set(what).map_err(|_| {
        let first = HOLDS.get().unwrap_or(&what);
        Failure::new(format!("stdin cannot hold both {first} and {what}; name a file's path in place of `-`"))
    })
}

pub(crate) fn unreadable(name: &str, error: &io::Error) -> Failure {
    Failure::new(format!("cannot read {name}: {}", describe(error)))
}

/// As [`describe`], for a `path` that was written in a file, perhaps on another system.
fn describe_written(path: &str, error: &io::Error) -> String {
    match error.kind() {
        io::ErrorKind::NotFound if path.contains('\\') => "there is no such file; write `/` between folders".into(),
        io::ErrorKind::NotFound if path.contains(char::REPLACEMENT_CHARACTER) => {
            "the name of a folder above it is not UTF-8; rename that, or work from inside it".into()
        }
        _ => describe(error),
    }
}

fn describe(error: &io::Error) -> String {
    match error.kind() {
        io::ErrorKind::NotFound => "there is no such file; check the path".into(),
        io::ErrorKind::IsADirectory => "it is a directory; name a file".into(),
        _ => error.to_string(),
    }
}
