//! The commands with which a person says what runs may reach. No tool offers them.

mod commands;
mod hosts;
mod models;
mod permissions;
mod secret;
mod tools;

pub(crate) use self::hosts::{Allow, Deny, Revoke};
pub(crate) use self::models::Model;
pub(crate) use self::permissions::Permissions;
pub(crate) use self::secret::{Secret, read_value};
pub(crate) use self::tools::Tools;

/// This shell's `PATH`, to keep with a program that is granted. The service and desktop hosts have a shorter one, and
/// many programs start others. Relative entries are left out, since they would mean the step's directory.
fn shell_path() -> Option<String> {
    let path = std::env::var_os("PATH")?;
    std::env::join_paths(std::env::split_paths(&path).filter(|it| it.is_absolute())).ok()?.into_string().ok()
}
