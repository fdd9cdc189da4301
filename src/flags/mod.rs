//! Groups of flags that several commands take.

mod client;
mod duration;
mod egress;
mod follow;
mod given;
mod grantees;
mod identity;
mod inputs;
mod json;
mod listen;
mod mcp;
mod metrics;
mod output;
mod plugins;
mod policy;
mod profile;
mod secrets;
mod servers;
mod signals;
mod store;
mod view;
mod webhooks;
mod words;

use std::ffi::OsString;
use std::path::PathBuf;

pub(crate) use self::client::{ADDRESS, ClientFlags, ConnectionFlags, keep_token_private, login_file};
pub(crate) use self::duration::{duration, positive_duration};
pub(crate) use self::follow::Following;
pub(crate) use self::given::Given;
pub(crate) use self::grantees::{ConfigFlag, Grantees};
pub(crate) use self::identity::IdentityFlags;
pub(crate) use self::inputs::Inputs;
pub(crate) use self::json::parse_json;
pub(crate) use self::listen::{LogFlags, TlsFlags, listen_address};
pub(crate) use self::mcp::{EndpointFlags, ResourceFlags, ToolFlags};
pub(crate) use self::metrics::MetricsFlag;
pub(crate) use self::output::{Format, Output};
pub(crate) use self::plugins::{CatalogFlags, PluginFlags};
pub(crate) use self::policy::Policy;
pub(crate) use self::profile::ProfileFlags;
pub(crate) use self::signals::{Signals, payload};
pub(crate) use self::store::{Db, Grace, StoreFlags, WhichRun};
pub(crate) use self::view::{Reveal, View};
pub(crate) use self::webhooks::DeliveryLimit;
pub(crate) use self::words::PolicyWords;
use crate::failure::{Failure, Outcome};

/// The value of an environment variable. An empty one counts as unset.
pub(crate) fn variable(name: &str) -> Option<OsString> {
    std::env::var_os(name).filter(|value| !value.is_empty())
}

/// The path that a flag names, or else the variable `name`.
pub(crate) fn path_or(flag: Option<&PathBuf>, name: &str) -> Option<PathBuf> {
    flag.cloned().or_else(|| variable(name).map(PathBuf::from))
}

/// The text of a flag, or else of the variable `name`.
pub(crate) fn text_or(flag: Option<&String>, name: &str) -> Outcome<Option<String>> {
    let text = flag.map(OsString::from).or_else(|| variable(name)).map(OsString::into_string);
    text.transpose().map_err(|_| Failure::new(format!("{name} is not UTF-8; set it to text")))
}

/// Whether a flag was given, or else the variable `name` is true.
fn switch_or(flag: bool, name: &str) -> Outcome<bool> {
    match text_or(None, name)?.filter(|_| !flag).map(|text| text.trim().to_ascii_lowercase()).as_deref() {
        None => Ok(flag),
        Some("true" | "t" | "1") => Ok(true),
        Some("false" | "f" | "0") => Ok(false),
        Some(other) => Err(Failure::new(format!("{name} is {other:?}; set it to true or false"))),
    }
}

/// Refuses the first of `flags` that was typed, since it would be ignored. `why` follows "has no effect".
pub(crate) fn refuse_ignored<'a>(flags: impl IntoIterator<Item = &'a str>, why: &str) -> Outcome {
    match flags.into_iter().next() {
        Some(flag) => Err(Failure::new(format!("{flag} has no effect {why}"))),
        None => Ok(()),
    }
}

/// Splits the argument of `flag` at its first `=`.
pub(crate) fn split_pair<'a>(flag: &str, argument: &'a str) -> Outcome<(&'a str, &'a str)> {
    match argument.split_once('=') {
        Some((name, value)) if !name.trim().is_empty() => Ok((name.trim(), value)),
        _ => Err(Failure::new(format!("{flag} {argument:?} needs a name, then `=`, then a value"))),
    }
}

pub(crate) fn tenant(name: &str) -> Result<flowstate_backend::Tenant, flowstate_api::Refusal> {
    flowstate_tasks::secrets::check_tenant(name).map(|()| flowstate_backend::Tenant(name.into()))
}
