//! The tool of an RPC, derived wholly from its descriptor.

use std::sync::Arc;

use flowstate_api::{Status, json, pb};
use flowstate_service::Service;
use serde_json::Value;

use super::catalog::CatalogAnswer;
use super::durable_run::DurableRun;
use super::{Audience, Outcome, Tool};
use crate::ask::{self, Reply, Topic};
use crate::settings::{Surface, ToolSettings};
use crate::size::bound::Document;
use crate::tool::arguments::Parameter;
use crate::tool::link::Link;
use crate::{Answer, Call, Declaration, Rpc, SignalsFrom};

/// The field, hidden from tools, by which a request asks for sensitive values.
const REVEAL: &str = "revealSensitive";
/// The same by which a signal says that it may answer no prompt.
const FROM_AGENT: &str = "fromAgent";

pub(super) fn tool(rpc: Rpc, settings: &Arc<ToolSettings>, local: &Service) -> Tool {
    let description =
        Vec::from_iter([rpc.description().to_owned()].into_iter().chain(note(rpc, settings))).join("\n\n");
    let parameters = Parameter::all_of(rpc.0.request());
    let declaration = Declaration::built_in(&rpc.tool_name(), description, rpc.0.tool.clone(), parameters);
    let stays_here = match settings.address {
        Some(_) => rpc.is_local() && !rpc.0.serving.describes_deployment,
        None => rpc.is_local() && settings.has_client,
    };
    let view = rpc.view().filter(|_| settings.has_resources);
    let here = stays_here.then(|| Link::to(local.clone()));
    let settings = settings.clone();
    let handler = async move |mut request: Value, mut call: Call| {
        match call.reply.take() {
            Some(Reply { topic: Topic::Gate(asked), content }) => {
                return ask::gate::conclude(*asked, content, &call).await;
            }
            Some(Reply { topic: Topic::Hosts(asked), content }) => {
                let (response, note) = ask::hosts::conclude(*asked, content, &settings, &call).await;
                return Ok(present(rpc, response, Some(note), &settings, &call));
            }
            None => {}
        }
        if rpc.0.serving.answers_gates && settings.signals_from() == SignalsFrom::Person {
            if rpc.0.request().is::<pb::SignalRequest>()
                && let Some(question) = ask::gate::intercept(&request, &settings, &call).await?
            {
                return Ok(question);
            }
            request[FROM_AGENT] = true.into();
        }
        answer(rpc, here.as_ref().unwrap_or(&call.link), &settings, request, &call).await
    };
    Tool { view, ..Tool::new(declaration, handler) }
}

/// The tool by which the approval card sends a person's answer. A host hides it from its model.
pub(super) fn card_tool(settings: &Arc<ToolSettings>) -> Option<Tool> {
    let rpc = Rpc::named("Signal")?;
    let description = "Send the answer that a person gave on the approval card.".into();
    let declaration = Declaration::built_in(
        "flowstate_answer_gate",
        description,
        rpc.0.tool.clone(),
        Parameter::all_of(rpc.0.request()),
    );
    let settings = settings.clone();
    let handler = async move |request, call: Call| answer(rpc, &call.link, &settings, request, &call).await;
    Some(Tool { audience: Audience::Views, ..Tool::new(declaration, handler) })
}

/// Text to add to the RPC's description, for what is true only on this server.
fn note(rpc: Rpc, settings: &ToolSettings) -> Option<String> {
    let sender = match settings.surface {
        Surface::Shared => "A signal's sender is the identity that this server attests for your request.",
        _ => "A signal's sender is this process, so no human is attested.",
    };
    Some(match &settings.address {
        _ if rpc.0.request().is::<pb::SignalRequest>() && settings.signals_from() == SignalsFrom::Person => {
            "A gate with a `prompt` is the user's to answer: this call then asks them, or tells you how they can."
                .into()
        }
        _ if rpc.0.serving.has_card => {
            settings.signals_from().who_answers().into_iter().chain([sender]).collect::<Vec<_>>().join(" ")
        }
        Some(address) if rpc.0.serving.describes_deployment => {
            format!("It asks the deployment at {address}, and fails if that cannot answer.")
        }
        _ if rpc.is_local() && settings.surface != Surface::Shared => {
            "It is answered here, and needs no server.".into()
        }
        _ => return None,
    })
}

async fn answer(rpc: Rpc, link: &Link, settings: &ToolSettings, mut request: Value, call: &Call) -> Outcome {
    if settings.reveals() && rpc.0.request().field(REVEAL).is_some() {
        request[REVEAL] = true.into();
    }
    let is_one_task = request["task"].as_str().is_some_and(|task| !task.is_empty());
    let answered = call.cancel.run_until_cancelled(link.call(rpc.name(), request)).await;
    let response = answered.ok_or("the call was cancelled")?.map_err(|status| refusal(rpc, settings, &status))?;
    if let Some(catalog) = response.message() {
        return Ok(call.bound.fit(CatalogAnswer::new(catalog, is_one_task, settings, call.bound)));
    }
    if let Some(question) = ask::hosts::question(&response, settings, call).await {
        return Ok(Answer::asking(question));
    }
    Ok(present(rpc, response, None, settings, call))
}

fn present(rpc: Rpc, response: json::Document, note: Option<String>, settings: &ToolSettings, call: &Call) -> Answer {
    // Only the answer of `flowstate_get` is shown as a card.
    let pointer = |has_gate: bool| (has_gate && rpc.view().is_none()).then(|| settings.signals_from().pointer());
    let advice =
        |run: &_| if rpc.view().is_none() { Some(settings.gate_advice(run)) } else { settings.answer_commands(run) };
    match DurableRun::find(rpc.0.response(), response, settings, call.bound) {
        Ok(run) => call.bound.fit(run.pointing(advice).noting(note)),
        Err(response) => call
            .bound
            .fit(Response { pointer: note.or_else(|| pointer(has_open_gate(&response.to_value()))), response }),
    }
}

fn refusal(rpc: Rpc, settings: &ToolSettings, status: &Status) -> String {
    match &settings.address {
        Some(address) if rpc.0.serving.describes_deployment && !status.message.contains(address) => {
            format!("{status} (asked of the deployment at {address})")
        }
        _ => status.to_string(),
    }
}

/// Whether the response lists an open gate. Users' values are tagged in protojson, so they cannot produce a
/// `pendingWaits` key.
fn has_open_gate(protojson: &Value) -> bool {
    match protojson {
        Value::Array(items) => items.iter().any(has_open_gate),
        Value::Object(members) => {
            protojson["pendingWaits"].as_array().is_some_and(|gates| !gates.is_empty())
                || members.values().any(has_open_gate)
        }
        _ => false,
    }
}

/// Some hosts show a model only the structured content, so what the second text block says must be in there too.
pub(super) fn with_note(mut plain: Value, note: Option<&str>) -> Value {
    if let Some(note) = note {
        plain["note"] = note.into();
    }
    plain
}

/// An answer that holds no run. It is never shrunk, because a shortened list of runs or diagnostics would look complete.
struct Response {
    response: json::Document,
    pointer: Option<String>,
}

impl Document for Response {
    fn text(&self) -> String {
        self.response.to_string()
    }

    fn announcement(&self) -> Option<String> {
        self.pointer.clone()
    }

    fn structured(&self) -> Option<Value> {
        Some(with_note(self.response.clone().plain().to_value(), self.pointer.as_deref()))
    }

    fn remedy(&self) -> String {
        "ask for less at once: fewer or smaller files, a smaller page or a narrower filter".into()
    }
}
