//! Tasks that other processes serve, with real processes.
#![allow(clippy::unwrap_used)]

mod plugin_host;
mod plugin_schemas;
