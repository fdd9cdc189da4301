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
mod projection;
mod protocol;
mod run_local;
mod surfaces;
mod test_tool;
mod tools;
