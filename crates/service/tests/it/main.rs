//! The service. Its durable half is tested by the contract that each back end runs.
#![allow(clippy::unwrap_used)]

mod authoring;
