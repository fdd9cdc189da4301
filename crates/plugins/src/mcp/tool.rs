//! One tool as a task: its inputs out, and its result back.

use std::sync::Arc;

use flowstate_cel::json;
use flowstate_cel::{Map, Value};
use flowstate_engine::{ErrorKind, FieldType, Input, SideEffect, TaskError, TaskRequest, TaskSchema};
use flowstate_tasks::{Attempt, Progress, Task};
use rmcp::model::{CallToolRequestParams, JsonObject, Tool};

use super::connection::Connections;
use super::fault::Fault;
use super::result::ToolResult;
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
        let answer =
            connection.call(&link, request).await.map_err(|Fault { kind, cause, retry_after }| match kind {
                Some(kind) => TaskError { retry_after, ..TaskError::new(kind, scrub(&cause)) },
                None => attempt.interrupted(ErrorKind::Upstream, &scrub(&cause)),
            })?;
        let result = ToolResult::read(answer)
            .ok_or_else(|| invalid("the tool asks for more than its inputs, which a step cannot give".into()))?;
        let handling = &attempt.request().handling;
        if result.is_error {
            // `isError` covers a bad argument and a passing failure alike, and does not say how far the tool got.
            let is_retried = self.is_read_only && handling.has_written_retry;
            let kind = if is_retried { ErrorKind::Upstream } else { ErrorKind::InvalidInput };
            let cause = format!("the tool reported an error: {}", scrub(&result.reason()));
            return Err(TaskError::new(kind, cause).with_side_effect(SideEffect::Unknown));
        }
        Ok(result.outputs(handling.outputs_read.as_ref(), &scrub))
    }
}

/// Gives enum values the server's own spelling. A workflow may write them in any letter case, but a server needs the
/// exact one.
fn spelled(ty: &FieldType, value: &Value) -> Value {
    let (FieldType::Enum(choices), Some(written)) = (ty, value.as_str()) else { return value.clone() };
    let near = choices.iter().filter(|choice| choice.eq_ignore_ascii_case(written));
    near.min_by_key(|choice| *choice != written).map_or(written, String::as_str).into()
}

fn invalid(cause: String) -> TaskError {
    TaskError::new(ErrorKind::InvalidInput, cause)
}
