//! Flowstate over HTTP: the RPCs, authentication, webhooks, remote MCP, and the client.
//!
//! This crate is internal to Flowstate and has no stable API.

mod policy;

pub use policy::AuthPolicy;
