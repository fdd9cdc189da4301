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
