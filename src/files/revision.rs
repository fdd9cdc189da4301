//! The files of one commit, in the git repository that holds the working directory.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use flowstate_api::Refusal;
use flowstate_flowfile::{Callee, Resolver, callee_path};

use super::FLOWFILE;
use crate::failure::{Failure, Outcome};

/// Paths in it start at the top of the repository.
pub(crate) struct Revision {
    pub(crate) top: PathBuf,
    commit: String,
}

impl Revision {
    pub(crate) fn open(reference: &str) -> Outcome<Self> {
        let top = git(&["rev-parse", "--show-toplevel"])
            .map_err(|why| Failure::new(format!("{why}; run this in a git repository")))?;
        let commit = git(&["rev-parse", "--verify", "--quiet", "--end-of-options", &format!("{reference}^{{commit}}")]);
        let commit = commit.map_err(|_| {
            Failure::new(format!(
                "git knows no commit {reference:?}; name a branch, a tag or a commit that has been fetched"
            ))
        })?;
        let top = Path::new(top.trim_end_matches('\n'));
        Ok(Self { top: dunce::canonicalize(top).unwrap_or_else(|_| top.into()), commit: commit.trim().into() })
    }

    /// `path` from the top of the repository. It need not exist.
    pub(crate) fn place(&self, path: &Path) -> Outcome<PathBuf> {
        let whole = PathBuf::from(super::absolute(path));
        let folder = if whole.is_dir() { &whole } else { whole.parent().unwrap_or(&whole) };
        let real = folder
            .ancestors()
            .find_map(|ancestor| Some(dunce::canonicalize(ancestor).ok()?.join(whole.strip_prefix(ancestor).ok()?)));
        let inside = real.and_then(|real| Some(real.strip_prefix(&self.top).ok()?.to_owned()));
        inside.ok_or_else(|| {
            Failure::new(format!(
                "{} is outside the repository {}; run this in its own",
                path.display(),
                self.top.display()
            ))
        })
    }

    /// Every file of the commit.
    pub(crate) fn files(&self) -> Outcome<Vec<PathBuf>> {
        let listing =
            git(&["ls-tree", "-r", "-z", "--name-only", "--full-tree", &self.commit]).map_err(Failure::new)?;
        Ok(listing.split_terminator('\0').map(PathBuf::from).collect())
    }

    pub(crate) fn read(&self, path: &Path) -> Result<Vec<u8>, Refusal> {
        let object =
            format!("{}:{}", self.commit, Vec::from_iter(path.iter().map(|part| part.to_string_lossy())).join("/"));
        let mut command = Command::new("git");
        command.args(["cat-file", "blob", &object]).stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut child = command.spawn().map_err(|error| format!("cannot run git: {error}"))?;
        let bytes = child.stdout.take().map(|stdout| FLOWFILE.read(stdout)).transpose();
        let is_found = child.wait().is_ok_and(|status| status.success());
        bytes
            .map_err(|error| error.to_string())?
            .filter(|_| is_found)
            .ok_or_else(|| "the commit has no such file".into())
    }
}

impl Resolver for Revision {
    fn resolve(&self, caller: &str, path: &str) -> Result<Callee, Refusal> {
        let path = callee_path(Path::new(caller), path)?;
        Ok(Callee { source: self.read(&path)?, name: path.display().to_string() })
    }
}

/// What git prints, or its complaint.
fn git(arguments: &[&str]) -> Result<String, String> {
    let output = Command::new("git").args(arguments).output().map_err(|error| format!("cannot run git: {error}"))?;
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    if output.status.success() { Ok(text(&output.stdout)) } else { Err(text(&output.stderr).trim().into()) }
}
