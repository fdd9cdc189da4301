//! The tool of an RPC, derived wholly from its descriptor.

use std::sync::Arc;

use flowstate_api::descriptor::Method;
use flowstate_api::{WorkflowService, dispatch, json};
use flowstate_engine::Disclosure;
use serde_json::Value;

use super::durable_run::DurableRun;
use super::{Outcome, Tool, handler};
use crate::arguments::Parameter;
use crate::bound::Document;
use crate::call::Call;

/// The field, hidden from tools, by which a request asks for sensitive values.
const REVEAL: &str = "revealSensitive";

pub(super) fn tool(method: &'static Method, service: Arc<dyn WorkflowService>, disclosure: Disclosure) -> Tool {
    Tool {
        name: name(&method.name),
        description: method.comment.clone(),
        manner: method.tool.clone(),
        parameters: Parameter::all_of(method.request()),
        handler: handler(move |request, call| answer(method, service.clone(), disclosure, request, call)),
    }
}

/// `flowstate_get_catalog` for `GetCatalog`.
fn name(rpc: &str) -> String {
    let mut name = String::from("flowstate");
    for letter in rpc.chars() {
        if letter.is_ascii_uppercase() {
            name.push('_');
        }
        name.push(letter.to_ascii_lowercase());
    }
    name
}

async fn answer(
    method: &'static Method,
    service: Arc<dyn WorkflowService>,
    disclosure: Disclosure,
    mut request: Value,
    call: Call,
) -> Outcome {
    if disclosure == Disclosure::Revealed && method.request().field(REVEAL).is_some() {
        request[REVEAL] = true.into();
    }
    let answered = call.cancel.run_until_cancelled(dispatch(&*service, &method.name, request)).await;
    let protojson = answered.ok_or("the call was cancelled")?.map_err(|status| status.to_string())?;
    Ok(match DurableRun::find(method.response(), &protojson, call.bound) {
        Some(run) => call.bound.fit(run),
        None => call.bound.fit(Response { method, protojson }),
    })
}

/// An answer that holds no run. It has no ladder: a list with items left out, of runs or of diagnostics, would pass for the whole.
struct Response {
    method: &'static Method,
    protojson: Value,
}

impl Document for Response {
    fn text(&self) -> String {
        self.protojson.to_string()
    }

    fn structured(&self) -> Option<Value> {
        Some(json::plain(self.method.response(), self.protojson.clone()))
    }

    fn remedy(&self) -> String {
        "ask for less at once: fewer or smaller files, one task, a smaller page or a narrower filter".into()
    }
}
