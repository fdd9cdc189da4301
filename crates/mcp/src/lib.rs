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

mod answer;
mod arguments;
mod bound;
mod builder;
mod call;
pub mod card;
mod chain;
mod client;
mod declaration;
mod document;
mod error;
mod function;
mod gates;
mod handler;
#[doc(hidden)]
pub mod internal;
mod ladder;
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
mod store;
mod tools;
mod transport;
mod workflow;
mod wrap;

pub use answer::Answer;
pub use bound::{MAX_RESULT_BYTES, MIN_RESULT_BYTES};
pub use builder::{Builder, Full, LocalOnly};
pub use call::Call;
pub use declaration::Declaration;
pub use document::{Kept, RunDocument};
pub use error::Error;
pub use flowstate_api::WorkflowService;
pub use flowstate_engine::Identity;
pub use flowstate_tasks::{EgressPolicy, Tasks};
pub use function::{Attempt, Failure, Function, Type};
pub use gates::SignalsFrom;
pub use ladder::{Fitted, Ladder};
pub use projection::{MAX_SCHEMA_NODES, request_schema};
pub use rpc::Rpc;
pub use server::Server;
pub use settings::{DEFAULT_RUN_LOCAL_TIMEOUT, DEFAULT_TEST_TIMEOUT, DEFAULT_WORKFLOW_WAIT};
pub use store::{Run, Store, StoreBuilder};
pub use workflow::Workflow;
pub use wrap::{Next, Read};
