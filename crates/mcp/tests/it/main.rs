//! The server, as a client sees it.
#![allow(clippy::unwrap_used)]

mod arguments;
mod bound;
mod card;
mod catalog;
mod client;
mod debug;
mod docs;
mod durable_run;
mod embedding;
mod examples;
mod projection;
mod protocol;
mod run_local;
mod side_effects;
mod store;
mod surfaces;
mod test_tool;
mod tools;
mod workflows;
