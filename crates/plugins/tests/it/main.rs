//! Tasks that other processes serve, with real processes.
#![allow(clippy::unwrap_used)]

#[cfg(unix)]
mod plugin_host;
mod plugin_schemas;
