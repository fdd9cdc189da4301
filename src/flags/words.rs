//! The policy flags and variables of a process, as words for another command line.

use std::path::{Path, PathBuf};

use crate::files::absolute;
use crate::terminal::shell_word;

/// The words are also the name of the process's profile, which runs store. So the same flags must give the same words
/// in every release: in a fixed order, and with absolute paths.
#[derive(Clone, Default)]
pub(crate) struct PolicyWords {
    variables: String,
    flags: String,
}

impl PolicyWords {
    pub(super) fn add(&mut self, words: &[&str]) {
        for word in words {
            self.flags.extend([" ", &shell_word(word)]);
        }
    }

    /// Adds a flag that names `path`, and gives the path back.
    pub(super) fn add_path(&mut self, flag: &str, path: &Path) -> PathBuf {
        self.add(&[flag, &absolute(path)]);
        path.into()
    }

    /// Adds `NAME=value`.
    pub(super) fn add_variable(&mut self, assignment: &str) {
        self.variables.extend([assignment, " "]);
    }

    /// Puts `flag` before the others.
    pub(super) fn prepend(&mut self, flag: &str) {
        self.flags = format!(" {flag}{}", self.flags);
    }

    /// All the words. It is empty if there are none.
    pub(super) fn profile_name(&self) -> String {
        format!("{}{}", self.variables, self.flags.trim_start()).trim_end().into()
    }

    /// A command line with these words. `command` is what follows `flow`.
    pub(crate) fn command(&self, command: &str) -> String {
        format!("{}flow {command}{}", self.variables, self.flags)
    }
}
