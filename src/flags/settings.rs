//! The record of a process's settings: a digest to compare, and the words that give another process the same.

use std::path::Path;

use flowstate_tasks::EgressPolicy;
use flowstate_yaml::Problems;
use sha2::{Digest, Sha256};

use crate::failure::Outcome;
use crate::files::{ANY_YAML, File, Limit, absolute, warn_of_doubts};
use crate::terminal::shell_word;

const POLICY_FILE: Limit = Limit { what: "a policy file", mebibytes: 1 };

/// Each durable run stores the digest, so the same settings must give the same one in every release. A setting that
/// is at its default therefore notes nothing.
#[derive(Clone, Default)]
pub(crate) struct Settings {
    notes: Vec<String>,
    variables: String,
    flags: String,
}

impl Settings {
    /// Adds to what the digest covers.
    pub(super) fn note(&mut self, setting: impl Into<String>) {
        self.notes.push(setting.into());
    }

    /// Adds to the flags that another process needs.
    pub(super) fn repeat(&mut self, words: &[&str]) {
        for word in words {
            self.flags.extend([" ", &shell_word(word)]);
        }
    }

    /// Adds `NAME=value` to the variables that another process needs.
    pub(super) fn variable(&mut self, assignment: String) {
        self.variables.extend([&assignment, " "]);
    }

    /// Notes and repeats a flag whose words are all there is to it.
    pub(super) fn flag(&mut self, words: &[&str]) {
        self.note(words.join("\n"));
        self.repeat(words);
    }

    /// Parses the file that `flag` names, and notes its text under `label`.
    pub(crate) fn policy<T>(
        &mut self,
        flag: &str,
        label: &str,
        path: &Path,
        parse: impl FnOnce(&[u8]) -> Result<T, Problems>,
    ) -> Outcome<T> {
        // Not stdin: for `flow mcp` that is the protocol.
        let file = File::open(path, POLICY_FILE)?;
        warn_of_doubts(&file.name, &file.bytes, if label == "egress" { EgressPolicy::doubt } else { ANY_YAML });
        let policy = file.parse(parse)?;
        self.note(format!("{label}: file\n{}", file.text()?.replace("\r\n", "\n")));
        self.repeat(&[flag, &absolute(path)]);
        Ok(policy)
    }

    pub(crate) fn digest(&self) -> String {
        Sha256::digest(self.notes.join("\0")).iter().take(16).map(|byte| format!("{byte:02x}")).collect()
    }

    /// A command line with these settings. `command` is what follows `flow`.
    pub(crate) fn command(&self, command: &str) -> String {
        format!("{}flow {command}{}", self.variables, self.flags)
    }
}
