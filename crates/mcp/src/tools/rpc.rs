//! The tool of an RPC, derived wholly from its descriptor.

use std::sync::Arc;

use flowstate_api::{Refusal, Status, json, pb};
use flowstate_service::{SOURCE_NAME, Service};
use serde_json::{Value, json};

use super::catalog::CatalogAnswer;
use super::durable_run::{DurableRun, run_field, steps_parameter};
use super::{Audience, Outcome, Tool};
use crate::ask::{self, Reply, Topic};
use crate::settings::{Surface, ToolSettings};
use crate::size::bound::Document;
use crate::tool::arguments::{Form, Parameter, read_tagged_inputs};
use crate::tool::link::Link;
use crate::{Answer, Call, Declaration, Rpc, SignalsFrom};

/// The field, hidden from tools, by which a request asks for sensitive values.
const REVEAL: &str = "revealSensitive";
/// The same by which a signal says that it may answer no prompt.
const FROM_AGENT: &str = "fromAgent";

pub(super) fn tool(rpc: Rpc, settings: &Arc<ToolSettings>, local: &Service) -> Tool {
    let description =
        Vec::from_iter([rpc.description().to_owned()].into_iter().chain(note(rpc, settings))).join("\n\n");
    let is_signal = rpc.0.request().is::<pb::SignalRequest>();
    let mut parameters = Parameter::all_of(rpc.0.request());
    parameters.extend(run_field(rpc.0.response()).map(|_| steps_parameter()));
    parameters.extend(is_signal.then(|| {
        Parameter::optional("wait", Form::Duration, "Then wait this long, up to 50s, and answer as flowstate_get does.")
    }));
    let file_field = source_field(rpc);
    if let Some(field) = file_field {
        parameters =
            parameters.into_iter().map(|it| if it.name() == field { it.made_optional() } else { it }).collect();
        parameters.insert(0, Parameter::optional("source", Form::SourceText, "Flowfile YAML."));
    }
    let declaration = Declaration::built_in(&rpc.tool_name(), description, rpc.0.tool.clone(), parameters);
    let stays_here = match settings.address {
        Some(_) => rpc.is_local() && !rpc.0.serving.describes_deployment,
        None => rpc.is_local() && settings.has_client,
    };
    let view = rpc.view().filter(|_| settings.has_resources);
    let here = stays_here.then(|| Link::to(local.clone()));
    let settings = settings.clone();
    let handler = async move |mut request: Value, mut call: Call| {
        file_field.map(|field| place_source(&mut request, field)).transpose()?;
        if let Ok(service) = call.link.service() {
            read_tagged_inputs(&mut request, service).await;
        }
        let wait = if is_signal { take(&mut request, "wait") } else { None };
        let follow_up = wait.map(|wait| json!({"workflowId": request["workflowId"], "wait": wait}));
        let answer = handle(rpc, here.as_ref(), &settings, request, &mut call).await?;
        Ok(match follow_up {
            Some(get) if answer.question.is_none() => read_after(answer, get, &settings, &call).await,
            _ => answer,
        })
    };
    Tool { view, ..Tool::new(declaration, handler) }
}

/// The field that the tool's `source` stands for, if the request has its Flowfile as a `SourceFile`.
fn source_field(rpc: Rpc) -> Option<&'static str> {
    let request = rpc.0.request();
    request.is::<pb::ValidateRequest>().then_some("files").or(request.is::<pb::CompileRequest>().then_some("file"))
}

fn place_source(request: &mut Value, field: &str) -> Result<(), Refusal> {
    let file = take(request, "source").map(|source| json!({"name": SOURCE_NAME, "source": source}));
    match (file, &mut request[field]) {
        (None, Value::Null) => return Err("the argument \"source\" is required. Give the Flowfile's YAML text".into()),
        (None, _) => {}
        (Some(file), Value::Array(files)) => files.insert(0, file),
        (Some(file), place @ Value::Null) => *place = if field == "files" { json!([file]) } else { file },
        (Some(_), _) => return Err(format!("give `source` or `{field}`, not both").into()),
    }
    Ok(())
}

/// Removes an argument that is the tool's own, and no field of the request.
fn take(request: &mut Value, name: &str) -> Option<Value> {
    request.as_object_mut()?.remove(name)
}

/// Answers a call, or the person's reply to the question that it raised. `here` is used in place of the caller's link.
async fn handle(
    rpc: Rpc,
    here: Option<&Link>,
    settings: &ToolSettings,
    mut request: Value,
    call: &mut Call,
) -> Outcome {
    let steps = match run_field(rpc.0.response()) {
        Some(_) => take(&mut request, "steps"),
        None => request.get("steps").cloned(),
    };
    let steps: Vec<String> = steps.and_then(|steps| serde_json::from_value(steps).ok()).unwrap_or_default();
    match call.reply.take() {
        Some(Reply { topic: Topic::Gate(asked), content }) => {
            return ask::gate::conclude(*asked, content, call).await;
        }
        Some(Reply { topic: Topic::Hosts(asked), content }) => {
            let (response, note) = ask::hosts::conclude(*asked, content, settings, call).await;
            return Ok(present(rpc, response, &steps, Some(note), settings, call));
        }
        None => {}
    }
    if rpc.0.serving.answers_gates && settings.signals_from() == SignalsFrom::Person {
        if rpc.0.request().is::<pb::SignalRequest>()
            && let Some(question) = ask::gate::intercept(&request, settings, call).await?
        {
            return Ok(question);
        }
        request[FROM_AGENT] = true.into();
    }
    answer(rpc, here.unwrap_or(&call.link), settings, request, &steps, call).await
}

/// The run after a signal was `sent`. A read that fails is no error, as the caller would then send the signal again.
async fn read_after(sent: Answer, mut get: Value, settings: &ToolSettings, call: &Call) -> Answer {
    let Some(rpc) = Rpc::named("Get") else { return sent };
    get[REVEAL] = settings.reveals().into();
    let note = sent.structured.as_ref().and_then(|sent| sent["note"].as_str()).unwrap_or("The signal was sent.");
    match call.cancel.run_until_cancelled(call.link.call(rpc.name(), get)).await {
        Some(Ok(run)) => present(rpc, run, &[], Some(note.into()), settings, call),
        Some(Err(status)) => Answer::json(json!({"note": format!("{note} The run could not be read: {status}")})),
        None => sent,
    }
}

/// The tool by which the approval card sends a person's answer. A host hides it from its model.
pub(super) fn card_tool(settings: &Arc<ToolSettings>) -> Option<Tool> {
    let rpc = Rpc::named("Signal")?;
    let description = "Send the answer given on the approval card.".into();
    let declaration = Declaration::built_in(
        "flowstate_answer_gate",
        description,
        rpc.0.tool.clone(),
        Parameter::all_of(rpc.0.request()),
    );
    let settings = settings.clone();
    let handler = async move |request, call: Call| answer(rpc, &call.link, &settings, request, &[], &call).await;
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
            "A gate with a `prompt` is the user's to answer: this asks them, or says how they can.".into()
        }
        _ if rpc.0.serving.has_card => {
            settings.signals_from().who_answers().into_iter().chain([sender]).collect::<Vec<_>>().join(" ")
        }
        Some(address) if rpc.0.serving.describes_deployment => {
            format!("It asks the deployment at {address}, and fails if that cannot answer.")
        }
        Some(_) if rpc.is_local() => "It is answered here, and needs no server.".into(),
        _ => return None,
    })
}

async fn answer(
    rpc: Rpc,
    link: &Link,
    settings: &ToolSettings,
    mut request: Value,
    steps: &[String],
    call: &Call,
) -> Outcome {
    if settings.reveals() && rpc.0.request().field(REVEAL).is_some() {
        request[REVEAL] = true.into();
    }
    let is_one_task = request["task"].as_str().is_some_and(|task| !task.is_empty());
    let answered = call.cancel.run_until_cancelled(link.call(rpc.name(), request)).await;
    let response = answered.ok_or("the call was cancelled")?.map_err(|status| refusal(rpc, settings, &status))?;
    if let Some(catalog) = response.message() {
        let bound = if is_one_task { call.bound } else { call.bound.aimed() };
        return Ok(bound.fit(CatalogAnswer::new(catalog, is_one_task, settings, bound)));
    }
    if let Some(question) = ask::hosts::question(&response, settings, call).await {
        return Ok(Answer::asking(question));
    }
    Ok(present(rpc, response, steps, None, settings, call))
}

fn present(
    rpc: Rpc,
    response: json::Document,
    steps: &[String],
    note: Option<String>,
    settings: &ToolSettings,
    call: &Call,
) -> Answer {
    // Only the answer of `flowstate_get` is shown as a card.
    let pointer = |has_gate: bool| (has_gate && rpc.view().is_none()).then(|| settings.signals_from().pointer());
    let advice =
        |run: &_| if rpc.view().is_none() { Some(settings.gate_advice(run)) } else { settings.answer_commands(run) };
    match DurableRun::find(rpc.0.response(), response, steps, settings, call.bound) {
        Ok(run) => run.bound.fit(run.pointing(advice).noting(note)),
        Err(response) => {
            // A compiled workflow keeps its tags, so that it can be sent back as `workflow`.
            let is_program = rpc.0.response().is::<pb::CompileResponse>();
            let note = note.or_else(|| pointer(!is_program && has_open_gate(&response.to_value())));
            let remedy = match rpc.0.response().is::<pb::ExportTestResponse>() {
                true => "the user can write it to a file with `flow test export ID`",
                false => "ask for less at once: fewer or smaller files, a smaller page or a narrower filter",
            };
            call.bound.fit(Response {
                response: if is_program { response.sparse() } else { response.brief() },
                pointer: note,
                remedy,
            })
        }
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

/// A note stands in the document, since some hosts show a model only the structured content.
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
    remedy: &'static str,
}

impl Response {
    fn document(&self) -> Value {
        with_note(self.response.to_value(), self.pointer.as_deref())
    }
}

impl Document for Response {
    fn text(&self) -> String {
        match self.pointer {
            Some(_) => self.document().to_string(),
            // One that is far too large is measured, and never becomes a tree.
            None => self.response.to_string(),
        }
    }

    fn structured(&self) -> Option<Value> {
        Some(self.document())
    }

    fn remedy(&self) -> String {
        self.remedy.into()
    }
}
