//! The files that a process's profiles were loaded from, remembered so that an edit is noticed.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use flowstate_backend::FileWatch;
use flowstate_yaml::Problems;
use sha2::{Digest, Sha256};

use crate::Error;

pub(crate) const MAX_FILE_MEBIBYTES: u64 = 1;
pub(crate) const POLICY_FILE: &str = "a policy file";
pub(crate) const CONFIG_FILE: &str = "a configuration file";

/// The files beside the configuration: the values of `user:` secrets, the MCP servers of `flow tools`, and the
/// service's port. Only their owner can read the first two.
pub(crate) const SECRETS: &str = "secrets.toml";
pub(crate) const TOOLS: &str = "tools.json";
pub(crate) const SERVICE_PORT: &str = "service.port";
/// The channels of `flow notify`, and the token of `flow open`. Only their owner can read them.
pub(crate) const CHANNELS: &str = "channels.toml";
pub(crate) const CONSOLE_TOKEN: &str = "console.token";
/// The digests of the tokens of `flow token`.
pub(crate) const TOKENS: &str = "tokens.toml";
/// The folders beside it: the tokens of MCP servers that a person signed in to, and the state of each `rate`.
pub(crate) const SIGN_INS: &str = "sign-ins";
pub(crate) const RATES: &str = "rates";

/// As [`flowstate_tasks::files::replace`], with an error that names the file.
pub fn replace_file(path: &Path, contents: impl AsRef<[u8]>) -> Result<(), Error> {
    flowstate_tasks::files::replace(path, contents.as_ref())
        .map_err(|source| Error::Unwritable { path: path.into(), source })
}

#[derive(Clone, Default, PartialEq, Eq)]
pub(crate) struct Files {
    /// What each file held, or `None` if it could not be read.
    watched: BTreeMap<PathBuf, Option<Arc<[u8]>>>,
    /// What came through a pipe, such as a shell's `<(...)`. It can be read only once.
    piped: BTreeMap<PathBuf, Arc<[u8]>>,
}

impl Files {
    /// Has `watch` look at the files that an edit may change.
    pub(crate) fn register(&self, watch: &FileWatch) {
        watch.set(self.watched.keys().cloned());
    }

    /// What the same files hold now.
    pub(crate) fn reread(&self) -> Self {
        let watched = self.watched.keys().map(|path| (path.clone(), read(path).ok()));
        Self { watched: watched.collect(), piped: self.piped.clone() }
    }

    /// Whether there is a file at `path`. If there is none, its creation counts as an edit.
    pub(crate) fn exists(&mut self, path: &Path) -> bool {
        // A file that cannot be looked at may hold restrictions, so reading it has to fail.
        let exists = path.try_exists().unwrap_or_else(|error| error.kind() != io::ErrorKind::NotADirectory);
        if !exists {
            self.watched.insert(path.into(), None);
        }
        exists
    }

    /// `what` says what kind of file it is, such as "a policy file".
    pub(crate) fn bytes(&mut self, what: &str, path: &Path) -> Result<Arc<[u8]>, Error> {
        if let Some(bytes) = self.piped.get(path).or(self.watched.get(path).and_then(Option::as_ref)) {
            return Ok(bytes.clone());
        }
        let contents = read(path);
        match &contents {
            Ok(bytes) if is_pipe(path) => drop(self.piped.insert(path.into(), bytes.clone())),
            _ => drop(self.watched.insert(path.into(), contents.as_ref().ok().cloned())),
        }
        contents.map_err(|mut source| {
            if source.kind() == io::ErrorKind::FileTooLarge {
                let limit = format!("it is over {MAX_FILE_MEBIBYTES} MiB, the limit for {what}");
                source = io::Error::new(source.kind(), format!("{limit}; check the path, or make it smaller"));
            }
            Error::Unreadable { path: path.into(), source }
        })
    }

    pub(crate) fn parse<T>(
        &mut self,
        what: &str,
        path: &Path,
        parse: impl FnOnce(&[u8]) -> Result<T, Problems>,
    ) -> Result<T, Error> {
        parse(&self.bytes(what, path)?).map_err(|problems| Error::Invalid { path: path.into(), problems })
    }

    pub(crate) fn text(&mut self, what: &str, path: &Path) -> Result<String, Error> {
        self.parse(what, path, |bytes| {
            flowstate_yaml::decode(bytes).map(Into::into).map_err(|error| Problems::locate("", vec![error]))
        })
    }

    /// As [`Self::text`], and empty if there is no such file.
    pub(crate) fn text_if_any(&mut self, what: &str, path: &Path) -> Result<String, Error> {
        if self.exists(path) { self.text(what, path) } else { Ok(String::new()) }
    }

    /// The values in the file of secrets, by name.
    pub(crate) fn secrets(&mut self, path: &Path) -> Result<BTreeMap<String, String>, Error> {
        let text = self.text_if_any("the file of secrets", path)?;
        toml::from_str(&text).map_err(|error| Error::in_secrets(path, &text, &error))
    }

    /// A digest of what came through pipes, if anything did. A pipe's path says nothing of what it held.
    pub(crate) fn digest_of_pipes(&self) -> Option<String> {
        let digest = self.piped.values().fold(Sha256::new(), |sum, bytes| sum.chain_update(Sha256::digest(bytes)));
        (!self.piped.is_empty()).then(|| hex::encode(&digest.finalize()[..16]))
    }
}

/// Whether the file may give its contents only once, as a shell's `<(...)` does.
pub fn is_pipe(path: &Path) -> bool {
    !path.is_file() || ["/dev/stdin", "/dev/fd", "/proc"].into_iter().any(|special| path.starts_with(special))
}

fn read(path: &Path) -> io::Result<Arc<[u8]>> {
    let limit = MAX_FILE_MEBIBYTES << 20;
    let mut bytes = Vec::new();
    if File::open(path)?.take(limit + 1).read_to_end(&mut bytes)? as u64 > limit {
        return Err(io::ErrorKind::FileTooLarge.into());
    }
    Ok(bytes.into())
}
