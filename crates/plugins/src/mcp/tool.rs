//! One tool as a task: its inputs out, and its result back.

use std::sync::Arc;

use flowstate_cel::json::{self, Numbers};
use flowstate_cel::{Map, Value};
use flowstate_engine::{ErrorKind, FieldType, Input, SideEffect, TaskError, TaskRequest, TaskSchema};
use flowstate_tasks::{Attempt, Progress, Task};
use rmcp::model::{CallToolRequestParams, CallToolResponse, CallToolResult, JsonObject, Tool};
use serde_json::Value as Json;

use super::connection::Connections;
use super::schema;

pub(super) struct ToolTask {
    schema: TaskSchema,
    /// The server's own name for it.
    tool: String,
    is_read_only: bool,
    is_repeatable: bool,
    connections: Arc<Connections>,
}

impl ToolTask {
    pub(super) fn new(name: String, tool: &Tool, connections: Arc<Connections>) -> Self {
        let connection = &connections.first;
        let hints = tool.annotations.clone().unwrap_or_default();
        let is_read_only = hints.read_only_hint == Some(true);
        let is_repeatable = is_read_only || hints.idempotent_hint == Some(true);
        let secret_inputs = connection.config.secret_inputs.get(&*tool.name).cloned().unwrap_or_default();
        let schema = schema::of(name, tool, &secret_inputs);
        for input in secret_inputs.iter().filter(|input| schema.input(input).is_none()) {
            connection.remark(&format!("has no input {input:?} in its tool {:?}; check `secretInputs`", tool.name));
        }
        Self { schema, tool: tool.name.to_string(), is_read_only, is_repeatable, connections }
    }

    async fn arguments(&self, attempt: &Attempt<'_>) -> Result<JsonObject, TaskError> {
        let mut arguments = JsonObject::new();
        for (name, input) in &attempt.request().inputs {
            let field = self.schema.input(name);
            let value = match input {
                Input::Value(value) => field.map_or_else(|| value.clone(), |field| spelled(&field.ty, value)),
                Input::Secret(_) if field.is_some_and(|field| field.takes_secret) => attempt.reveal(input).await?,
                _ => {
                    let remedy = "the operator must list it under `secretInputs` in the MCP configuration";
                    return Err(invalid(format!("the input {name:?} takes no secret reference; {remedy}")));
                }
            };
            let unfit =
                || invalid(format!("the input {name:?} holds a value that JSON cannot; convert it to a string"));
            arguments.insert(name.clone(), json::to_json(&value).ok_or_else(unfit)?);
        }
        Ok(arguments)
    }
}

impl Task for ToolTask {
    fn schema(&self) -> TaskSchema {
        self.schema.clone()
    }

    fn is_repeatable(&self, _: &TaskRequest) -> bool {
        self.is_repeatable
    }

    fn is_read_only(&self, _: &TaskRequest) -> bool {
        self.is_read_only
    }

    async fn run(&self, attempt: &Attempt<'_>) -> Result<Map, TaskError> {
        attempt.set_progress(Progress::NotApplied);
        let request = CallToolRequestParams::new(self.tool.clone()).with_arguments(self.arguments(attempt).await?);
        let unsent = |why: String| TaskError::new(ErrorKind::Upstream, why);
        let connection = self.connections.of_tenant(&attempt.context().identity.namespace);
        let connection =
            connection.map_err(|busy| unsent(self.connections.first.about(&format!("cannot be used: {busy}"))))?;
        let link = connection.link().await.map_err(|error| unsent(error.0))?;
        if attempt.request().inputs.values().any(|input| matches!(input, Input::Secret(_))) {
            link.relay.mute();
        }
        attempt.set_progress(Progress::Unknown("the tool gave no result, so whether it took effect is unknown".into()));
        let scrubber = attempt.scrubber();
        let scrub = |text: &str| scrubber.text(&connection.config.credentials.text(text));
        match connection.call(&link, request).await {
            Ok(CallToolResponse::Complete(result)) => outputs(result, &scrub),
            Ok(_) => Err(invalid("the tool asks for more than its inputs, which a step cannot give".into())),
            Err((Some(kind), cause)) => Err(TaskError::new(kind, scrub(&cause))),
            Err((None, cause)) => Err(attempt.interrupted(ErrorKind::Upstream, &scrub(&cause))),
        }
    }
}

/// A workflow may write a choice in any case, and a server may not.
fn spelled(ty: &FieldType, value: &Value) -> Value {
    let (FieldType::Enum(choices), Some(written)) = (ty, value.as_str()) else { return value.clone() };
    let near = choices.iter().filter(|choice| choice.eq_ignore_ascii_case(written));
    near.min_by_key(|choice| *choice != written).map_or(written, String::as_str).into()
}

fn outputs(result: CallToolResult, scrub: &dyn Fn(&str) -> String) -> Result<Map, TaskError> {
    let texts = result.content.iter().filter_map(|block| Some(block.as_text()?.text.as_str()));
    let text = Vec::from_iter(texts).join("\n");
    if result.is_error == Some(true) {
        let structured = result.structured_content.map(|content| content.to_string());
        let said = Some(text).filter(|text| !text.is_empty()).or(structured).unwrap_or("no reason was given".into());
        // The tool ran, and `isError` does not say how far it got.
        return Err(
            invalid(format!("the tool reported an error: {}", scrub(&said))).with_side_effect(SideEffect::Unknown)
        );
    }
    let parsed = super::numbers::result_json(result.structured_content, &text);
    let content = serde_json::to_value(result.content).unwrap_or_default();
    let value = |json: Json| json::from_json(&scrubbed(json, scrub), Numbers::AsWritten);
    Ok(Map::from_iter([("text", value(text.into())), ("content", value(content)), ("json", value(parsed))]))
}

/// A number that shows a secret becomes text.
fn scrubbed(json: Json, scrub: &dyn Fn(&str) -> String) -> Json {
    match json {
        Json::String(text) => scrub(&text).into(),
        Json::Number(number) => {
            let written = number.to_string();
            Some(scrub(&written)).filter(|text| *text != written).map_or(Json::Number(number), Json::String)
        }
        Json::Array(items) => items.into_iter().map(|item| scrubbed(item, scrub)).collect(),
        Json::Object(entries) => {
            entries.into_iter().map(|(key, entry)| (scrub(&key), scrubbed(entry, scrub))).collect()
        }
        Json::Null | Json::Bool(_) => json,
    }
}

fn invalid(cause: String) -> TaskError {
    TaskError::new(ErrorKind::InvalidInput, cause)
}
