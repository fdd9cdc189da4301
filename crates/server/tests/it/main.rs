//! A server in this process, over real sockets on loopback.
#![allow(clippy::unwrap_used)]

mod guard;
mod limits;
mod open_policies;
mod policy;
mod principals;
mod protocols;
mod site;
mod tenants;
mod tokens;
mod webhook_kinds;
mod webhooks;
