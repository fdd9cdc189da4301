//! The service that `flow up` starts: its files, its life, and how each system starts it at login.

mod folder;
mod log;
mod login;
mod serve;
mod upgrade;

pub(crate) use self::folder::Folder;
pub(crate) use self::login::{Launch, Login, Manager};
pub(crate) use self::serve::Settings;
