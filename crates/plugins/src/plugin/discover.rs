//! Finding the executables of plugins.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{fs, io};

use flowstate_api::nearest;

use super::{PluginError, PluginSettings};
use crate::platform;

const PREFIX: &str = "flowstate-plugin-";
const MAX_NAME_BYTES: usize = 64;

const EXECUTABLE: u32 = 0o111;
const WRITABLE_BY_OTHERS: u32 = 0o022;

/// A plugin's executable.
#[derive(Clone)]
pub(super) struct Found {
    pub(super) name: String,
    pub(super) path: PathBuf,
    allow_insecure: bool,
}

impl Found {
    /// Whoever can replace the executable can act as this process, so this is checked before every launch.
    pub(super) fn check_permissions(&self) -> Result<(), PluginError> {
        [self.path.parent(), Some(&self.path)]
            .into_iter()
            .flatten()
            .try_for_each(|path| guard(path, self.allow_insecure))
    }
}

/// Plugins run in a directory of their own, so their paths must be absolute.
pub(super) fn search_path(settings: &PluginSettings) -> Result<Vec<PathBuf>, PluginError> {
    let absolute = |directory: &PathBuf| std::path::absolute(directory).map_err(|error| unreadable(directory, &error));
    settings.directories.iter().map(absolute).collect()
}

/// The plugins to start, in name order.
pub(super) fn plugins(search_path: &[PathBuf], settings: &PluginSettings) -> Result<Vec<Found>, PluginError> {
    let mut paths = BTreeMap::new();
    for directory in search_path {
        for (name, path) in candidates(directory, settings)? {
            match fault(&name, &path) {
                None => drop(paths.entry(name).or_insert(path)),
                Some(fault) => (settings.log)(format!("passed over {}: {fault}", path.display())),
            }
        }
    }
    if let Some(missing) = settings.only.iter().find(|name| !paths.contains_key(*name)) {
        let absent = PluginError::Missing(missing.clone());
        return Err(match nearest(missing, paths.keys().map(String::as_str)) {
            Some(near) => PluginError::Unusable(format!("{absent}; did you mean {near:?}?")),
            None => absent,
        });
    }
    paths.retain(|name, _| settings.only.is_empty() || settings.only.contains(name));
    Ok(paths.into_iter().map(|(name, path)| Found { name, path, allow_insecure: settings.allow_insecure }).collect())
}

/// The entries of `directory` that have a plugin's prefix, each with the rest of its name.
fn candidates(directory: &Path, settings: &PluginSettings) -> Result<Vec<(String, PathBuf)>, PluginError> {
    let entries = match fs::read_dir(directory).and_then(Iterator::collect::<io::Result<Vec<_>>>) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
        entries => entries.map_err(|error| unreadable(directory, &error))?,
    };
    guard(directory, settings.allow_insecure)?;
    let named = |entry: &fs::DirEntry| Some((entry.file_name().to_str()?.strip_prefix(PREFIX)?.into(), entry.path()));
    Ok(entries.iter().filter_map(named).collect())
}

fn fault(name: &str, path: &Path) -> Option<String> {
    if !is_name(name) {
        return Some(format!("a plugin's name is up to {MAX_NAME_BYTES} lower-case letters, digits and dashes"));
    }
    match fs::metadata(path) {
        Err(error) => Some(error.to_string()),
        Ok(file) if !file.is_file() => Some("it is not a file".into()),
        Ok(file) => platform::mode(file)
            .is_ok_and(|mode| mode & EXECUTABLE == 0)
            .then(|| "it is not executable; use chmod +x".into()),
    }
}

pub(super) fn is_name(name: &str) -> bool {
    (1..=MAX_NAME_BYTES).contains(&name.len())
        && !name.starts_with('-')
        && name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'))
}

fn guard(path: &Path, allow_insecure: bool) -> Result<(), PluginError> {
    let mode = fs::metadata(path)
        .and_then(platform::mode)
        .map_err(|error| PluginError::Unusable(format!("cannot read {}: {error}", path.display())))?;
    if mode & WRITABLE_BY_OTHERS == 0 || allow_insecure {
        return Ok(());
    }
    Err(PluginError::Insecure(path.into()))
}

fn unreadable(directory: &Path, error: &io::Error) -> PluginError {
    PluginError::Unusable(format!("cannot read the plugin directory {}: {error}", directory.display()))
}
