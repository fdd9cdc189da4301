//! A `Workflow` message that no compiler made: judged as a server judges it, and run if it is accepted.

use std::sync::LazyLock;

use flowstate_api::buffa::Message;
use flowstate_api::{json, pb, wire};
use flowstate_engine::{Catalog, Plan};
use flowstate_service::Service;
use futures_util::FutureExt;

use super::running;
use crate::samples;

static SERVICE: LazyLock<Service> = LazyLock::new(|| Service::new(samples::catalog()));

/// The input is the message as protobuf JSON if it begins with `{`, and otherwise in binary.
pub fn workflow(input: &[u8]) {
    let sent: Option<pb::Workflow> = match input {
        [b'{', ..] => json::parse(input).and_then(|document| json::from_json(&document)).ok(),
        _ => wire::decode(input).ok(),
    };
    let Some(sent) = sent else { return };
    let written = json::to_sparse_json(&sent);
    if input.starts_with(b"{") {
        let read: pb::Workflow = json::from_json(&written).expect("JSON that was read and written is read again");
        assert_eq!(json::to_sparse_json(&read), written);
    }

    let judged = SERVICE.define(Some(sent), String::new(), Vec::new()).now_or_never();
    let Ok(definition) = judged.expect("no task is still starting") else { return };
    // Any process reads a stored workflow, whatever tasks it has.
    let stored: pb::Workflow = wire::decode(&definition.encoded).expect("what is stored decodes");
    assert!(stored.encode_to_vec() == definition.encoded, "storing changed the workflow");
    let plan = Plan::new(&stored, &Catalog::builtin()).expect("what is stored can be prepared");
    running::check(&stored, plan, input.len());
}
