//! Groups of flags that several commands take.

mod duration;
mod follow;
mod identity;
mod inputs;
mod json;
mod output;
mod policy;
mod signals;
mod store;
mod view;

use std::ffi::OsString;

pub(crate) use self::duration::{duration, positive_duration};
pub(crate) use self::follow::Following;
pub(crate) use self::identity::IdentityFlags;
pub(crate) use self::inputs::Inputs;
pub(crate) use self::json::parse_json;
pub(crate) use self::output::{Format, Output};
pub(crate) use self::policy::{DefaultEgress, Policy, Rights};
pub(crate) use self::signals::{Signals, payload};
pub(crate) use self::store::{StoreFlags, WhichRun};
pub(crate) use self::view::{Reveal, View};
use crate::failure::{Failure, Outcome};

/// The value of an environment variable. An empty one counts as unset.
pub(crate) fn variable(name: &str) -> Option<OsString> {
    std::env::var_os(name).filter(|value| !value.is_empty())
}

/// Splits the argument of `flag` at its first `=`.
pub(crate) fn split_pair<'a>(flag: &str, argument: &'a str) -> Outcome<(&'a str, &'a str)> {
    match argument.split_once('=') {
        Some((name, value)) if !name.trim().is_empty() => Ok((name.trim(), value)),
        _ => Err(Failure::new(format!("{flag} {argument:?} needs a name, then `=`, then a value"))),
    }
}
