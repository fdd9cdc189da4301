//! Tests of the schema and its wire forms, through the crate's public surface.
#![allow(clippy::unwrap_used)]

mod depth;
mod descriptor;
mod expr;
mod json;
mod plain;
mod rules;
mod service;
mod value;
mod wire;

use flowstate_api::pb;

/// A message from its protojson.
fn read<M: pb::Message + pb::MessageName>(json: serde_json::Value) -> M {
    flowstate_api::json::from_json(&json).unwrap()
}
