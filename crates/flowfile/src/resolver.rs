//! Where the files that a `call:` names come from.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};

use flowstate_api::Refusal;
use flowstate_cel::nearest;
use flowstate_yaml::quote;

use crate::finding::listed;

/// Finds callees. The compiler never opens a file itself.
pub trait Resolver {
    /// The file that `caller` means by `path`, or why it cannot be called and what to do about it.
    ///
    /// `caller` is the name given to the compiler, or the [`Callee::name`] of an earlier answer.
    fn resolve(&self, caller: &str, path: &str) -> Result<Callee, Refusal>;
}

/// A file that is called.
#[derive(Clone, Debug)]
pub struct Callee {
    /// Its one name, however the call spelled it. Cycles are found, and work is shared, by this
    /// name.
    pub name: String,
    /// Its bytes.
    pub source: Vec<u8>,
}

/// The path that `caller` means by `path`, by the rules that hold on disk and among submitted files
/// alike: it is relative to the caller's directory and stays within it.
///
/// This reads no file, so a resolver on disk must still follow symbolic links and see that they
/// stay within too.
pub fn callee_path(caller: &Path, path: &str) -> Result<PathBuf, Refusal> {
    if path.is_empty() {
        return Err("the path is empty; name a Flowfile, such as `./child.yaml`".into());
    }
    if matches!(Path::new(path).components().next(), Some(Component::RootDir | Component::Prefix(_))) {
        return Err("the path is absolute; write it relative to the calling file's directory".into());
    }
    let directory = normalized(caller.parent().unwrap_or(Path::new("")));
    let callee = normalized(&directory.join(path));
    match callee.strip_prefix(&directory) {
        Ok(within) if !within.starts_with("..") => Ok(callee),
        _ => Err("the path leaves the calling file's directory; move the callee into it or below it".into()),
    }
}

/// `path` without `.`, and with `..` only at its start.
fn normalized(path: &Path) -> PathBuf {
    let mut normal = PathBuf::new();
    for component in path.components() {
        match (component, normal.components().next_back()) {
            (Component::CurDir, _) | (Component::ParentDir, Some(Component::RootDir)) => {}
            (Component::ParentDir, Some(Component::Normal(_))) => _ = normal.pop(),
            _ => normal.push(component),
        }
    }
    normal
}

/// The name of a submitted file. It has `/` between folders on every system, since a server may run on another.
pub fn submitted_name(path: &Path) -> String {
    path.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/")
}

/// Refuses every call: for text that has no location and came with no other files.
#[derive(Clone, Copy, Debug)]
pub struct NoCalls;

impl Resolver for NoCalls {
    fn resolve(&self, _caller: &str, _path: &str) -> Result<Callee, Refusal> {
        Err("this Flowfile has no location to find it from; save both files and give the \
             caller's path"
            .into())
    }
}

/// Files that were submitted together, by name. Collect it from `(name, bytes)` pairs; the last of
/// a name wins.
#[derive(Clone, Debug, Default)]
pub struct Files(BTreeMap<String, Vec<u8>>);

impl<N: AsRef<str>, B: Into<Vec<u8>>> FromIterator<(N, B)> for Files {
    fn from_iter<I: IntoIterator<Item = (N, B)>>(files: I) -> Self {
        let name = |name: N| submitted_name(&normalized(Path::new(name.as_ref())));
        Self(files.into_iter().map(|(written, source)| (name(written), source.into())).collect())
    }
}

impl Resolver for Files {
    fn resolve(&self, caller: &str, path: &str) -> Result<Callee, Refusal> {
        let name = submitted_name(&callee_path(Path::new(caller), path)?);
        if let Some(source) = self.0.get(&name) {
            return Ok(Callee { name, source: source.clone() });
        }
        let names = || self.0.keys().map(String::as_str);
        let known = match nearest(&name, names()) {
            Some(near) => format!(" (the nearest is {})", quote(near)),
            None if self.0.is_empty() => String::new(),
            None => format!(" (there are {})", listed(names())),
        };
        Err(format!("no submitted file is named {}{known}; send it under that name in `files`", quote(&name)).into())
    }
}

/// Another resolver's files, some of which have been edited and not saved.
pub struct Edited<'a> {
    /// Finds the files.
    pub saved: &'a dyn Resolver,
    /// The new bytes, by [`Callee::name`].
    pub files: &'a BTreeMap<String, Vec<u8>>,
}

impl Resolver for Edited<'_> {
    fn resolve(&self, caller: &str, path: &str) -> Result<Callee, Refusal> {
        let Callee { name, source } = self.saved.resolve(caller, path)?;
        Ok(Callee { source: self.files.get(&name).cloned().unwrap_or(source), name })
    }
}
