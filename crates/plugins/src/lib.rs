//! Tasks that other processes serve: plugins, and the tools of MCP servers.
//!
//! This crate is internal to Flowstate and has no stable API.
