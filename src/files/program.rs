//! Where this program is, for the settings that start it.

use std::path::PathBuf;

use crate::failure::{Failure, Outcome};

/// The absolute path of this program. A link to it on `PATH` is preferred, since a package manager keeps that across
/// upgrades.
pub(crate) fn program_path() -> Outcome<PathBuf> {
    let own = std::env::current_exe().map_err(|error| Failure::new(format!("cannot find this program: {error}")))?;
    let real = own.canonicalize().ok();
    let folders = std::env::var_os("PATH").unwrap_or_default();
    let links =
        std::env::split_paths(&folders).map(|folder| folder.join(format!("flow{}", std::env::consts::EXE_SUFFIX)));
    Ok(links
        .filter(|link| link.is_absolute())
        .find(|link| real.is_some() && link.canonicalize().ok() == real)
        .unwrap_or(own))
}

/// `path` as text, for a settings file.
pub(crate) fn path_text(path: &std::path::Path) -> Outcome<String> {
    let not_text = || Failure::new(format!("{} is not UTF-8, so settings cannot name it; rename it", path.display()));
    path.to_str().map(String::from).ok_or_else(not_text)
}
