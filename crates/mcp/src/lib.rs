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

mod answer;
mod arguments;
mod bound;
mod builder;
mod call;
pub mod card;
mod chain;
mod declaration;
mod error;
mod gates;
mod handler;
#[doc(hidden)]
pub mod internal;
mod link;
mod manual;
mod offer;
mod projection;
mod reduce;
mod reduction;
mod registry;
pub mod resources;
mod rpc;
mod runner;
mod server;
mod settings;
mod tools;
mod transport;
mod wrap;

pub use answer::Answer;
pub use bound::{MAX_RESULT_BYTES, MIN_RESULT_BYTES};
pub use builder::{Builder, Full, LocalOnly};
pub use call::Call;
pub use declaration::Declaration;
pub use error::Error;
pub use flowstate_api::WorkflowService;
pub use flowstate_engine::Identity;
pub use flowstate_tasks::{EgressPolicy, Tasks};
pub use gates::SignalsFrom;
pub use projection::{MAX_SCHEMA_NODES, request_schema};
pub use rpc::Rpc;
pub use server::Server;
pub use settings::{DEFAULT_RUN_LOCAL_TIMEOUT, DEFAULT_TEST_TIMEOUT};
pub use wrap::{Next, Read};
