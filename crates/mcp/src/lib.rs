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
//! Each RPC that the server's service has is one tool, named `flowstate_` and the RPC in snake case. Beside them are
//! `flowstate_test`, `flowstate_debug`, `flowstate_run_local`, `flowstate_docs`, the [`resources`] and the approval
//! [`card`]. A client may open with `initialize`, or speak the stateless revision 2026-07-28.
//!
//! | To | Use |
//! |---|---|
//! | Serve everything, or only what can run nothing | [`Server::builder`], [`Server::local_only`] |
//! | Add a tool, or wrap every tool and resource | [`Builder::tool`], [`Builder::wrap_tools`], [`Builder::wrap_resources`] |
//! | Let steps call Rust | [`Function`] |
//! | Run workflows durably, with or without a server | [`Store`], [`Builder::store`] |
//! | Make a workflow a tool | [`Workflow`], [`Builder::workflow`] |
//! | Use a deployment's runs | [`Builder::client`], [`Builder::address`] |
//! | Withhold more, or bring an answer within the bound | [`Builder::redactor`], [`RunDocument`], [`Ladder`] |
//! | Build a surface of your own | [`Rpc`], [`request_schema`], [`Declaration`] |
//!
//! # Stability
//!
//! What this crate documents is kept in later releases. The other `flowstate-*` crates are internal, and so are their
//! types where a signature here shows one. Requests and responses cross this API as protobuf JSON, which gains fields
//! and never loses any.

mod ask;
pub mod card;
mod docs;
mod embed;
mod gates;
#[doc(hidden)]
pub mod internal;
mod protocol;
pub mod resources;
mod settings;
mod size;
mod tool;
mod tools;

pub use embed::builder::{Builder, Full, LocalOnly};
pub use embed::document::{Kept, RunDocument};
pub use embed::error::Error;
pub use embed::function::{Attempt, Failure, Function, Type};
pub use embed::ladder::{Fitted, Ladder};
pub use embed::projection::{MAX_SCHEMA_NODES, request_schema};
pub use embed::store::{Run, Store, StoreBuilder};
pub use embed::workflow::Workflow;
pub use embed::wrap::{Next, Read};
pub use flowstate_api::WorkflowService;
pub use flowstate_engine::Identity;
pub use flowstate_tasks::{EgressPolicy, Tasks};
pub use gates::SignalsFrom;
pub use protocol::server::Server;
pub use settings::{DEFAULT_RUN_LOCAL_TIMEOUT, DEFAULT_TEST_TIMEOUT, DEFAULT_WORKFLOW_WAIT};
pub use size::bound::{MAX_RESULT_BYTES, MIN_RESULT_BYTES};
pub use tool::answer::Answer;
pub use tool::call::Call;
pub use tool::declaration::Declaration;
pub use tool::rpc::Rpc;
