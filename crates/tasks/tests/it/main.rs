//! The crate's behaviour, through its public surface. Every connection goes to a server that the
//! test itself started on loopback; other addresses are only classified.
#![allow(clippy::unwrap_used)]

mod addresses;
mod attempts;
mod capacity;
mod decoding;
mod egress;
mod harness;
mod http2;
mod log;
mod policy_file;
mod providers;
mod proxies;
mod redirects;
mod requests;
mod responses;
mod scrubbing;
mod secret_urls;
mod server;
mod tls;
mod transport;
mod vault;
mod webhook;
mod writes;
