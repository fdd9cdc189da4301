//! Tasks that other processes serve: plugins, and the tools of MCP servers.
//!
//! This crate is internal to Flowstate and has no stable API.

mod child;
pub mod mcp;
mod platform;
mod plugin;
mod tenants;

pub use child::Log;
pub use plugin::{PluginError, PluginSecrets, PluginSettings, Plugins, catalog_of_deployment, catalog_of_plugins};
pub use tenants::TenantLimits;
