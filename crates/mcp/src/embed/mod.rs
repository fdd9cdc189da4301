//! The stable API with which another program embeds Flowstate. `lib.rs` exports it.

pub(crate) mod builder;
pub(crate) mod client;
pub(crate) mod document;
pub(crate) mod error;
pub(crate) mod function;
pub(crate) mod ladder;
pub(crate) mod projection;
pub(crate) mod store;
pub(crate) mod workflow;
pub(crate) mod wrap;
