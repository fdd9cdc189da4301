//! The crate's behaviour, through its public surface. Every connection goes to a server that the
//! test itself started on loopback; other addresses are only classified.
#![allow(clippy::unwrap_used)]

mod addresses;
mod attempts;
mod egress;
mod harness;
mod log;
mod policy_file;
mod providers;
mod proxies;
mod redirects;
mod requests;
mod responses;
mod scrubbing;
mod server;
mod tls;
mod transport;
mod vault;
mod webhook;
