//! Tasks that other processes serve: plugins, and the tools of MCP servers.
//!
//! This crate is internal to Flowstate and has no stable API.

#[allow(dead_code, reason = "its users are not written yet")]
mod child;

pub use child::Log;
