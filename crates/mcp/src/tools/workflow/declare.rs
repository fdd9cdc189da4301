//! The declaration of a workflow's tool, from what the workflow declares.

use std::time::Duration;

use flowstate_api::pb::input_declaration::Type;
use flowstate_api::{pb, value};
use flowstate_cel::format_duration;
use serde_json::{Map, Value, json};

use crate::size::bound::cut;
use crate::{Declaration, Error};

const RESERVED_PREFIX: &str = "flowstate_";
/// Leaves room for the rest of a description, which some hosts cut at 2,048 characters.
const MAX_OUTPUTS_BYTES: usize = 1200;

pub(super) fn declaration(workflow: &pb::Workflow) -> Result<Declaration, Error> {
    let name = &workflow.name;
    if name.starts_with(RESERVED_PREFIX) {
        return Err(Error::invalid(format!(
            "{name:?} cannot name a tool, as `{RESERVED_PREFIX}` begins the names of Flowstate's own; rename the workflow"
        )));
    }
    let purpose = workflow.description.clone().unwrap_or_else(|| format!("Run the workflow {name}."));
    Declaration::new(name, purpose + &outputs(workflow), schema(workflow))
}

/// The end of every workflow's description.
pub(super) fn usage(wait: Duration) -> String {
    format!(
        "\n\nEach call starts a durable run. It answers with `outputs` or `error`; or, if the run opens a gate or takes \
         over {}, with a `workflowId` to follow with flowstate_get.",
        format_duration(wait)
    )
}

/// The argument that says why a run is started, for a workflow that requires it. No input has its name.
pub(super) fn reason_argument(workflow: &pb::Workflow) -> Option<String> {
    let mut names = (0..).map(|prefixes| "start_".repeat(prefixes) + "reason");
    let is_free = |name: &String| workflow.declared_inputs.iter().all(|input| input.name != *name);
    names.find(is_free).filter(|_| workflow.triggers.manual.require_reason)
}

fn outputs(workflow: &pb::Workflow) -> String {
    let describe = |output: &pb::OutputDeclaration| match &output.description {
        Some(description) => format!("`{}` ({description})", output.name),
        None => format!("`{}`", output.name),
    };
    match Vec::from_iter(workflow.declared_outputs.iter().map(describe)).join(", ") {
        none if none.is_empty() => none,
        list => format!("\n\nOutputs: {}.", cut(&list, MAX_OUTPUTS_BYTES)),
    }
}

fn schema(workflow: &pb::Workflow) -> Value {
    let inputs = &workflow.declared_inputs;
    let mut properties = Map::from_iter(inputs.iter().map(|input| (input.name.clone(), property(input))));
    let must_be_given = inputs.iter().filter(|input| input.required && input.default.is_unset());
    let mut required = Vec::from_iter(must_be_given.map(|input| input.name.clone()));
    if let Some(name) = reason_argument(workflow) {
        let reason = json!({"type": "string", "description": "Why the run is started. It is recorded with the run."});
        properties.insert(name.clone(), reason);
        required.push(name);
    }
    let mut schema = json!({"type": "object", "properties": properties, "additionalProperties": false});
    if !required.is_empty() {
        schema["required"] = required.into();
    }
    schema
}

/// A list input has no type of item, but some hosts refuse an array without `items`, or a schema without a type. So
/// lists are advertised two deep; a call may still nest them deeper.
fn any_item() -> Value {
    let flat = ["string", "number", "boolean", "object", "null"].map(|name| json!({"type": name}));
    let list = json!({"type": "array", "items": {"anyOf": flat}});
    json!({"anyOf": Vec::from_iter(flat.into_iter().chain([list]))})
}

fn property(input: &pb::InputDeclaration) -> Value {
    let mut schema = match input.r#type.as_known() {
        Some(Type::TYPE_INT) => json!({"type": "integer"}),
        Some(Type::TYPE_FLOAT) => json!({"type": "number"}),
        Some(Type::TYPE_BOOL) => json!({"type": "boolean"}),
        Some(Type::TYPE_STRUCT) => json!({"type": "object"}),
        Some(Type::TYPE_LIST) => json!({"type": "array", "items": any_item()}),
        Some(Type::TYPE_ENUM) => json!({"type": "string", "enum": input.values}),
        _ => json!({"type": "string"}),
    };
    let shown = |literal: &pb::Value| {
        flowstate_cel::json::to_json(&value::from_literal(literal).ok().filter(|_| !input.sensitive)?)
    };
    let must = input.must.as_ref().map(|must| format!("It must satisfy the CEL condition `{must}`."));
    let description =
        input.description.clone().into_iter().chain(must).reduce(|first, second| format!("{first}\n{second}"));
    let keywords = [
        ("description", description.map(Value::from)),
        ("default", shown(&input.default)),
        ("examples", shown(&input.example).map(|example| json!([example]))),
        ("minLength", input.min_len.map(Value::from)),
        ("maxLength", input.max_len.map(Value::from)),
        ("minItems", input.min_items.map(Value::from)),
        ("maxItems", input.max_items.map(Value::from)),
    ];
    for (keyword, value) in keywords.into_iter().filter_map(|(keyword, value)| Some((keyword, value?))) {
        schema[keyword] = value;
    }
    schema
}
