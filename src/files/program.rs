//! Where this program is, for the settings that start it.

use std::path::{Path, PathBuf};

use crate::failure::{Failure, Outcome};

/// The absolute path of this program. A link to it on `PATH` is preferred, since a package manager keeps that across
/// upgrades.
pub(crate) fn program_path() -> Outcome<PathBuf> {
    let own = std::env::current_exe().map_err(|error| Failure::new(format!("cannot find this program: {error}")))?;
    let real = dunce::canonicalize(&own).ok();
    let folders = std::env::var_os("PATH").unwrap_or_default();
    let links =
        std::env::split_paths(&folders).map(|folder| folder.join(format!("flow{}", std::env::consts::EXE_SUFFIX)));
    Ok(links
        .filter(|link| link.is_absolute())
        .find(|link| real.is_some() && dunce::canonicalize(link).ok() == real)
        .unwrap_or(own))
}

/// As [`program_path`], for settings that must still find it next month.
pub(crate) fn lasting_program_path() -> Outcome<PathBuf> {
    let path = program_path()?;
    match installer_for_cached(&path) {
        None => Ok(path),
        Some(install) => Err(Failure::new(format!(
            "this flow is in a cache that may be emptied at any time; install it with `{install} flowstate-rs`, and run this again with `flow`"
        ))),
    }
}

/// The path of this program, if typing `flow` in a terminal may not start it.
pub(crate) fn program_off_path() -> Option<String> {
    let path = program_path().ok().filter(|path| installer_for_cached(path).is_some() || which::which("flow").is_err());
    path_text(&path?).ok()
}

/// If `npx` or `uvx` fetched `program` into its cache, the command that installs a package for good.
fn installer_for_cached(program: &Path) -> Option<&'static str> {
    program.ancestors().find_map(|folder| match folder.file_name()?.to_str()? {
        "_npx" => Some("npm install --global"),
        name if name.starts_with("archive-v") && folder.with_file_name("CACHEDIR.TAG").exists() => {
            Some("uv tool install")
        }
        _ => None,
    })
}

/// `path` as text, for a settings file.
pub(crate) fn path_text(path: &Path) -> Outcome<String> {
    let not_text = || Failure::new(format!("{} is not UTF-8, so settings cannot name it; rename it", path.display()));
    path.to_str().map(String::from).ok_or_else(not_text)
}
