//! The tools that a model is offered, and the check of each call that it asks for.

use std::collections::BTreeMap;

use flowstate_api::{Refusal, quoted};
use flowstate_cel::json::{self, Numbers};
use flowstate_cel::{Map, Value};
use flowstate_engine::{Catalog, ErrorKind, Input, TaskError};
use serde_json::{Value as Json, json};
use sha2::{Digest, Sha256};

use super::conversation::{Call, text_at};
use crate::Attempt;
use crate::task::invalid_input;

/// The APIs take no more tools than this, and no longer names.
const MAX_TOOLS: usize = 128;
const MAX_NAME_BYTES: usize = 64;

pub(super) struct Offered {
    name: String,
    pub(super) wire_name: String,
    pub(super) description: String,
    pub(super) parameters: Json,
    is_read_only: bool,
}

pub(super) struct Toolbox {
    pub(super) offered: Vec<Offered>,
    catalog: Catalog,
}

impl Toolbox {
    /// Waits for the MCP servers that the step's `tools` name.
    pub(super) async fn of(attempt: &Attempt<'_>) -> Result<Self, TaskError> {
        let written: &[Value] = if let Some(Value::List(written)) = attempt.value("tools") { written } else { &[] };
        let patterns = Vec::from_iter(written.iter().filter_map(Value::as_str));
        patterns.iter().try_for_each(|pattern| attempt.tasks.check_granted(pattern, false))?;
        let catalog = attempt.tasks.catalogs().for_tasks(&patterns).await;
        let mut offered = BTreeMap::new();
        for entry in written {
            let tools = match entry {
                Value::String(pattern) => of_servers(&catalog, pattern)?,
                other => vec![declared(other).map_err(|why| invalid_input(format!("tools: {why}")))?],
            };
            for tool in tools {
                let name = tool.name.clone();
                if let Some(other) = offered.insert(tool.wire_name.clone(), tool).filter(|other| other.name != name) {
                    return Err(invalid_input(format!(
                        "a model cannot tell the tools {name} and {} apart; offer one",
                        other.name
                    )));
                }
            }
        }
        if offered.len() > MAX_TOOLS {
            return Err(invalid_input(format!(
                "these are {} tools, and a model takes {MAX_TOOLS}; list fewer",
                offered.len()
            )));
        }
        Ok(Self { offered: offered.into_values().collect(), catalog })
    }

    /// An entry of `tool_calls`. `other_id` is for a server that gives the call none.
    pub(super) fn judge(&self, call: &Call, other_id: impl FnOnce() -> String) -> Value {
        let tool = self.offered.iter().find(|tool| tool.wire_name == call.name || tool.name == call.name);
        let written = if call.arguments.trim().is_empty() { "{}" } else { &call.arguments };
        let arguments = json::read(written.as_bytes()).map(|json| json::from_json(&json, Numbers::AsWritten));
        let error = match (tool, &arguments) {
            (None, _) => format!("There is no tool {}.", quoted(&call.name)),
            (_, Err(fault)) => format!("The arguments are not JSON: {fault}"),
            (Some(tool), Ok(Value::Map(arguments))) => self.fault_of(tool, arguments).unwrap_or_default(),
            _ => "The arguments must be a JSON object.".into(),
        };
        let arguments = arguments.ok().and_then(|value| value.as_map().cloned()).unwrap_or_default();
        Value::Map(Map::from_iter([
            ("id", if call.id.is_empty() { other_id() } else { call.id.clone() }.into()),
            ("name", tool.map_or(&call.name, |tool| &tool.name).as_str().into()),
            ("arguments", arguments.into()),
            ("read_only", tool.is_some_and(|tool| tool.is_read_only).into()),
            ("error", error.into()),
        ]))
    }

    fn fault_of(&self, tool: &Offered, arguments: &Map) -> Option<String> {
        let schema = self.catalog.task(&tool.name).filter(|schema| schema.tool.is_some())?;
        let inputs =
            arguments.iter().filter_map(|(key, value)| Some((key.as_str()?.into(), Input::Value(value.clone()))));
        schema.check_inputs(&inputs.collect()).err().map(|fault| format!("The arguments do not fit: {fault}"))
    }
}

fn of_servers(catalog: &Catalog, pattern: &str) -> Result<Vec<Offered>, TaskError> {
    let tools = Vec::from_iter(catalog.tools(pattern).map(|(task, tool)| {
        Offered::new(task.name.clone(), tool.description.clone(), tool.parameters.clone(), tool.is_read_only)
    }));
    match catalog.absence(pattern) {
        Some(reason) => Err(TaskError::new(ErrorKind::Upstream, reason)),
        None if tools.is_empty() => {
            Err(TaskError::new(ErrorKind::UnknownTask, format!("no MCP tool is {pattern:?}; see the catalog")))
        }
        None => Ok(tools),
    }
}

/// A tool that the workflow itself describes, and carries out.
fn declared(written: &Value) -> Result<Offered, Refusal> {
    let written =
        written.as_map().ok_or("each is an MCP tool's name, or a map with `name`, `description` and `parameters`")?;
    let name = Some(text_at(written, "name")?).filter(|name| !name.is_empty()).ok_or("one has no `name`")?;
    let parameters = written.field("parameters").map_or(Some(json!({})), json::to_json).filter(Json::is_object);
    Ok(Offered::new(
        name,
        text_at(written, "description")?,
        parameters.ok_or("`parameters` must be a JSON Schema")?,
        false,
    ))
}

impl Offered {
    fn new(name: String, description: String, mut parameters: Json, is_read_only: bool) -> Self {
        // The APIs refuse a tool without these.
        parameters["type"] = "object".into();
        if !parameters["properties"].is_object() {
            parameters["properties"] = json!({});
        }
        Self { wire_name: wire_name(&name), name, description, parameters, is_read_only }
    }
}

/// `name` as the APIs allow it, such as `files__read_file`.
pub(super) fn wire_name(name: &str) -> String {
    let plain = name.replace('.', "__").replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_");
    if (1..=MAX_NAME_BYTES).contains(&plain.len()) {
        return plain;
    }
    format!("{}_{}", &plain[..plain.len().min(MAX_NAME_BYTES - 9)], hex::encode(&Sha256::digest(name)[..4]))
}
