//! A model's signal to a gate with a prompt, which only the person can answer.

use flowstate_api::{Refusal, json, pb, value};
use flowstate_cel::Map;
use flowstate_cel::json::Numbers;
use serde_json::{Value, json};

use super::{Question, Topic, quoted};
use crate::settings::ToolSettings;
use crate::tools::Outcome;
use crate::tools::workflow::{NO_STEP, property};
use crate::{Answer, Call};

/// The most of a model's own payload that a form shows. The person must see all that is sent in their name.
const MAX_SHOWN_BYTES: usize = 1024;

#[derive(Clone, Debug)]
pub(crate) struct Asked {
    /// It names the run and the gate that were shown, so it cannot answer a later question.
    signal: pb::SignalRequest,
    /// What the model sent beside `approved`.
    extra: Map,
    /// What the form asks for beside the decision.
    fields: Vec<String>,
    how_else: String,
}

/// If `request` would answer a prompt: a question for the person, or else how they can answer.
pub(crate) async fn intercept(
    request: &Value,
    settings: &ToolSettings,
    call: &Call,
) -> Result<Option<Answer>, Refusal> {
    let Ok(signal) = json::from_json::<pb::SignalRequest>(request) else { return Ok(None) };
    let read = pb::GetRequest {
        workflow_id: signal.workflow_id.clone(),
        run_id: Some(signal.run_id.clone()).filter(|id| !id.is_empty()),
        steps: vec![NO_STEP.into()],
        ..Default::default()
    };
    let run = async { call.link.service()?.get(read).await }.await.map_err(|status| status.to_string())?;
    let run = settings.redact(run);
    let mut gates = run.progress.pending_waits.iter().filter(|gate| gate.signal_name == signal.name);
    let gate = gates.find(|gate| signal.gate.is_empty() || gate.address == signal.gate);
    let Some(gate) = gate.filter(|gate| !gate.prompt.is_empty()) else { return Ok(None) };

    let commands =
        settings.commands_for(&run.workflow_id, gate).unwrap_or_else(|| "`flow get` prints the commands.".into());
    let how_else = format!(
        "Nothing was sent: only the user can answer this gate. They can do so on the card that some hosts show for \
         flowstate_get, or in a terminal; pass these on, and do not run them yourself. {commands}"
    );
    let payload = value::from_named(&signal.payload.named_values).map_err(|error| format!("payload: {error}"))?;
    let Some(fields) = form_fields(gate) else { return Err(how_else.into()) };
    let extra = Map::from_iter(
        payload
            .iter()
            .filter(|(name, _)| name.as_str().is_none_or(|name| name != "approved" && !fields.contains_key(name)))
            .map(|(name, value)| (name.clone(), value.clone())),
    );
    let shown = flowstate_cel::Value::from(extra.clone()).to_string();
    if !call.can_ask || shown.len() > MAX_SHOWN_BYTES || gate.prompt_truncated {
        return Err(how_else.into());
    }
    let added =
        if extra.is_empty() { String::new() } else { format!("\n\nThe agent adds to your answer: {}", quoted(&shown)) };
    let mut properties = json!({"decision": {"type": "string", "title": "Your answer", "enum": ["approve", "reject"]}});
    fields.iter().for_each(|(name, schema)| properties[name] = schema.clone());
    let question = Question {
        message: format!("A workflow asks, at its step `{}`:\n\n{}{added}", gate.address, quoted(&gate.prompt)),
        form: json!({"type": "object", "properties": properties, "required": ["decision"]}),
        topic: Topic::Gate(Box::new(Asked {
            signal: pb::SignalRequest { run_id: run.run_id.clone(), gate: gate.address.clone(), ..signal },
            extra,
            fields: fields.into_iter().map(|(name, _)| name).collect(),
            how_else,
        })),
    };
    Ok(Some(Answer::asking(question)))
}

/// The schema of each field that the person fills in. A host's form has only flat fields, and may not ask for secrets.
fn form_fields(gate: &pb::PendingWait) -> Option<serde_json::Map<String, Value>> {
    let mut fields = serde_json::Map::from_iter([("comment".into(), json!({"type": "string", "title": "Comment"}))]);
    for field in gate.payload.iter().filter(|field| field.name != "approved") {
        let mut schema = property(field, None);
        if !field.sensitive && field.name != "decision" && !matches!(schema["type"].as_str(), Some("object" | "array"))
        {
            schema.as_object_mut()?.retain(|keyword, _| !matches!(keyword.as_str(), "examples" | "contentEncoding"));
            schema["title"] =
                if field.required { format!("{} (needed to approve)", field.name) } else { field.name.clone() }.into();
            fields.insert(field.name.clone(), schema);
        } else if field.required {
            return None;
        }
    }
    Some(fields)
}

/// Sends what the person chose, whatever the model had asked for.
pub(crate) async fn conclude(asked: Asked, content: Option<Value>, call: &Call) -> Outcome {
    let Asked { signal, extra: mut payload, fields, how_else } = asked;
    let content = content.unwrap_or_default();
    let is_approved = match content["decision"].as_str() {
        Some("approve") => true,
        Some("reject") => false,
        _ => return Err(format!("The user gave no answer, so the gate is still open. {how_else}").into()),
    };
    payload.insert("approved", is_approved.into());
    for name in fields {
        let filled = content
            .get(&name)
            .filter(|value| !value.is_null() && value.as_str().is_none_or(|text| !text.trim().is_empty()));
        filled
            .into_iter()
            .for_each(|value| payload.insert(name.as_str(), flowstate_cel::json::from_json(value, Numbers::AsWritten)));
    }
    let signal =
        pb::SignalRequest { payload: pb::node::Outputs { named_values: value::named(&payload) }.into(), ..signal };
    let sent = async { call.link.service()?.signal(signal).await }.await.map_err(|status| status.to_string())?;
    let verb = if is_approved { "approved" } else { "rejected" };
    let mut answer = json::Document::of(&sent).brief().to_value();
    answer["note"] = format!("The user was asked, and {verb}. Their answer was sent.").into();
    Ok(Answer::json(answer))
}
