//! The declaration of a workflow's tool, from what the workflow declares.

use std::time::Duration;

use flowstate_api::pb::input_declaration::Type;
use flowstate_api::pb::r#type::{Kind, Scalar};
use flowstate_api::{pb, value};
use flowstate_cel::format_duration;
use serde_json::{Map, Value, json};

use crate::size::bound::cut;
use crate::{Declaration, Error};

const RESERVED_PREFIX: &str = "flowstate_";
/// Leaves room for the rest of a description, which some hosts cut at 2,048 characters.
const MAX_OUTPUTS_BYTES: usize = 1200;
/// A record is written out at each use, as some hosts follow no `$ref`. Past this many fields it is only an object.
const MAX_DESCRIBED_FIELDS: usize = 256;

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
    let (mut properties, mut required) =
        Schemas { workflow, fields_left: MAX_DESCRIBED_FIELDS }.members(&workflow.declared_inputs);
    if let Some(name) = reason_argument(workflow) {
        let reason = json!({"type": "string", "description": "Why the run is started. It is recorded with the run."});
        properties.insert(name.clone(), reason);
        required.push(name);
    }
    object(properties, required)
}

fn object(properties: Map<String, Value>, required: Vec<String>) -> Value {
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

struct Schemas<'a> {
    workflow: &'a pb::Workflow,
    fields_left: usize,
}

impl Schemas<'_> {
    /// The schema of each input or field, and the names of those that must be given.
    fn members(&mut self, all: &[pb::InputDeclaration]) -> (Map<String, Value>, Vec<String>) {
        let properties = all.iter().map(|input| {
            let full = input.value_type.as_option().map(|ty| self.of(ty));
            (input.name.clone(), property(input, full))
        });
        let must_be_given = all.iter().filter(|input| input.required && input.default.is_unset());
        (properties.collect(), must_be_given.map(|input| input.name.clone()).collect())
    }

    fn of(&mut self, ty: &pb::Type) -> Value {
        match &ty.kind {
            Some(Kind::Scalar(scalar)) => outline(match scalar.as_known() {
                Some(Scalar::SCALAR_INT) => Type::TYPE_INT,
                Some(Scalar::SCALAR_DOUBLE) => Type::TYPE_FLOAT,
                Some(Scalar::SCALAR_BOOL) => Type::TYPE_BOOL,
                Some(Scalar::SCALAR_TIMESTAMP) => Type::TYPE_TIMESTAMP,
                Some(Scalar::SCALAR_DURATION) => Type::TYPE_DURATION,
                Some(Scalar::SCALAR_BYTES) => Type::TYPE_BYTES,
                _ => Type::TYPE_STRING,
            }),
            Some(Kind::List(element)) => json!({"type": "array", "items": self.of(element)}),
            Some(Kind::Map(map)) => json!({"type": "object", "additionalProperties": self.of(&map.value)}),
            Some(Kind::Message(name)) => {
                let fits =
                    |record: &&pb::TypeDeclaration| record.name == *name && record.fields.len() <= self.fields_left;
                let Some(record) = self.workflow.declared_types.iter().find(fits) else {
                    return outline(Type::TYPE_STRUCT);
                };
                self.fields_left -= record.fields.len();
                let (properties, required) = self.members(&record.fields);
                object(properties, required)
            }
            Some(Kind::Enum(_)) => outline(Type::TYPE_STRING),
            Some(Kind::Dyn(_)) | None => any_item(),
        }
    }
}

fn outline(ty: Type) -> Value {
    match ty {
        Type::TYPE_INT => json!({"type": "integer"}),
        Type::TYPE_FLOAT => json!({"type": "number"}),
        Type::TYPE_BOOL => json!({"type": "boolean"}),
        Type::TYPE_STRUCT => json!({"type": "object"}),
        Type::TYPE_LIST => json!({"type": "array", "items": any_item()}),
        Type::TYPE_TIMESTAMP => json!({"type": "string", "format": "date-time"}),
        Type::TYPE_DURATION => json!({"type": "string", "title": "A duration, such as 90m"}),
        Type::TYPE_BYTES => json!({"type": "string", "contentEncoding": "base64"}),
        Type::TYPE_STRING | Type::TYPE_ENUM | Type::TYPE_UNSPECIFIED => json!({"type": "string"}),
    }
}

/// `full` is the schema of its type, where the outline does not say all.
pub(crate) fn property(input: &pb::InputDeclaration, full: Option<Value>) -> Value {
    let mut schema = full.unwrap_or_else(|| outline(input.r#type.as_known().unwrap_or_default()));
    if !input.values.is_empty() {
        schema["enum"] = json!(input.values);
    }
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
