//! Speaking MCP: reading requests, running each call, and writing its answer.

pub(crate) mod chain;
pub(crate) mod handler;
pub(crate) mod registry;
pub(crate) mod runner;
pub(crate) mod server;
pub(crate) mod transport;
