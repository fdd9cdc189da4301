//! Flowstate over HTTP: the RPCs, authentication, webhooks, remote MCP, the console, and the client.
//!
//! A [`Listener`] serves [`Routes`]. An [`Authenticator`] decides who each request is from, and [`Services`] gives that
//! caller their service. Whatever is turned away before that is a [`HttpRefusal`].
//!
//! This crate is internal to Flowstate and has no stable API.

mod auth;
mod body;
mod client;
mod console;
mod error;
mod guard;
mod health;
mod listener;
mod lock;
mod mcp;
mod policy;
mod refusal;
mod remote;
mod routes;
mod rpc;
mod services;
mod shares;
mod subject;
mod telemetry;
mod turns;
mod webhook;

pub use auth::{Attribution, Authenticator};
use body::read_body;
pub use client::{Client, ClientTls, Misconfigured, ServerUrl, Token};
pub use console::Console;
pub use error::SetupError;
pub use guard::Guard;
pub use listener::{Address, Limits, Listener, Tls, Transport};
pub use mcp::{McpEndpoint, McpLimits, ProtectedResource, ResourceUrl, durable_tools};
pub use policy::{AuthPolicy, Namespaces};
pub use refusal::HttpRefusal;
pub use routes::Routes;
pub use services::{Served, Services};
pub use telemetry::{LogFormat, Telemetry, log_step, metrics_routes};
pub use webhook::Webhooks;
