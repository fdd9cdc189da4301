//! One `flow allow --command`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use flowstate_engine::CommandCall;

use super::{Commands, Launch, MAX_OUTPUT_BYTES};
use crate::process::BASIC_VARIABLES;

/// A program that a person has allowed.
#[derive(Clone, Debug)]
pub struct CommandGrant {
    /// Its name, and the arguments that a call must start with.
    pub words: Vec<String>,
    /// Its file.
    pub program: PathBuf,
    /// It may run in these directories, and below them.
    pub roots: Vec<PathBuf>,
    /// The variables that a step may set.
    pub variables: BTreeSet<String>,
    /// Its `PATH`. With none, it gets that of this process.
    pub path: Option<String>,
}

impl CommandGrant {
    /// Whether it allows `call`, or with `has_more_arguments`, some call that starts so. An empty `dir` could be any.
    pub(super) fn covers(&self, call: &CommandCall, has_more_arguments: bool) -> bool {
        let is_under =
            |root: &PathBuf| dunce::canonicalize(root).is_ok_and(|root| Path::new(&call.dir).starts_with(root));
        (call.argv.starts_with(&self.words) || has_more_arguments && self.words.starts_with(&call.argv))
            && (call.dir.is_empty() || self.roots.iter().any(is_under))
            && call.variables.iter().all(|name| self.variables.contains(name))
    }

    pub(super) fn launch(&self) -> Launch {
        let own = |name: &str| std::env::var(name).ok().map(|value| (name.to_owned(), value));
        let path = self.path.clone().map(|path| ("PATH".into(), path)).or_else(|| own("PATH"));
        let env = BTreeMap::from_iter(BASIC_VARIABLES.iter().copied().filter_map(own).chain(path));
        Launch { program: self.program.clone(), sha256: None, env, timeout: None, max_output_bytes: MAX_OUTPUT_BYTES }
    }
}

impl Commands {
    /// Whether a grant would help `call`, as far as that is known.
    pub(crate) fn lack(&self, call: &CommandCall, has_more_arguments: bool) -> bool {
        let Self::Granted(granted) = self else { return false };
        let call = CommandCall { dir: super::resolved(&call.dir).unwrap_or_default(), ..call.clone() };
        !call.argv.is_empty() && !granted.iter().any(|grant| grant.covers(&call, has_more_arguments))
    }
}
