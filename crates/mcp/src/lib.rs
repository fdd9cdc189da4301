//! Flowstate as a [Model Context Protocol](https://modelcontextprotocol.io) server, with which an agent reads the
//! language manual, checks a Flowfile and runs it. This is what `flow mcp` serves.
//!
//! ```no_run
//! use flowstate_mcp::{EgressPolicy, Server, Tasks};
//!
//! #[tokio::main]
//! async fn main() -> std::io::Result<()> {
//!     let tasks = Tasks::new(EgressPolicy::public_only(false));
//!     Server::builder("1.0.0").tasks(tasks).build().serve_stdio().await
//! }
//! ```
//!
//! Each RPC that the [`WorkflowService`] serves is one tool, named `flowstate_` and the RPC in snake case. Beside
//! them are `flowstate_test`, `flowstate_debug`, `flowstate_run_local`, `flowstate_docs` and the `flowstate://` resources. A client may open with
//! `initialize`, or speak the stateless revision 2026-07-28.

mod arguments;
mod bound;
mod call;
mod handler;
mod manual;
mod projection;
mod reduce;
mod reduction;
mod resources;
mod server;
mod tools;
mod transport;

pub use bound::{MAX_RESULT_BYTES, MIN_RESULT_BYTES};
pub use flowstate_api::WorkflowService;
pub use flowstate_engine::Identity;
pub use flowstate_tasks::{EgressPolicy, Tasks};
pub use projection::{MAX_SCHEMA_NODES, request_schema};
pub use server::{Builder, DEFAULT_RUN_LOCAL_TIMEOUT, DEFAULT_TEST_TIMEOUT, Server};
