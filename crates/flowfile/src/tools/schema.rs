//! A JSON Schema of Flowfiles, for editors that have no language server.

use flowstate_engine::{Catalog, Field, FieldType, TaskSchema};
use serde_json::{Map, Value, json};

use super::Form;
use crate::syntax::SHAPING_INPUT;

/// It knows the tasks of `catalog`, and lets a step name any task of a plugin or an MCP server.
pub fn json_schema(catalog: &Catalog) -> Value {
    let tasks = Map::from_iter(
        catalog.tasks().map(|task| (task.name.clone(), json!({"$ref": format!("#/definitions/task:{}", task.name)}))),
    );
    let with_tasks = |mut schema: Value| {
        schema["properties"].as_object_mut().into_iter().for_each(|keys| keys.extend(tasks.clone()));
        schema["patternProperties"] = json!({r"^[A-Za-z][A-Za-z0-9_-]*\.": {"type": ["object", "null"]}});
        schema
    };
    let mut definitions = Map::from_iter(catalog.tasks().map(|task| (format!("task:{}", task.name), inputs(task))));
    definitions.insert("step".into(), with_tasks(of(Form::Mapping(Form::Step.keys()))));
    definitions.insert("undo".into(), with_tasks(of(Form::Mapping(&[]))));
    let mut schema = of(Form::FILE);
    schema["$schema"] = "http://json-schema.org/draft-07/schema#".into();
    schema["title"] = "Flowfile".into();
    schema["definitions"] = definitions.into();
    schema
}

fn of(form: Form) -> Value {
    match form {
        Form::Any | Form::Expression | Form::Inputs { .. } => json!({}),
        Form::Nothing => json!({"type": "null"}),
        Form::Text | Form::Duration | Form::Rule | Form::TypeName | Form::ErrorName | Form::Path => {
            json!({"type": "string"})
        }
        Form::Bool => json!({"type": "boolean"}),
        Form::Count => json!({"type": "integer", "minimum": 0}),
        Form::Number => json!({"type": "number"}),
        Form::Words(words) => json!({"enum": words}),
        Form::Mapping(keys) => {
            let required = keys.iter().filter(|key| key.is_required).map(|key| key.name);
            object("object".into(), keys.iter().map(|key| (key.name, of(key.form), key.about)), required.collect())
        }
        Form::List(item) => json!({"type": "array", "items": of(*item)}),
        Form::Entries(entry) => json!({"type": "object", "additionalProperties": of(*entry)}),
        Form::Arguments => json!({"type": "object"}),
        Form::Either(_) => json!({"anyOf": Vec::from_iter(form.choices().into_iter().map(of))}),
        Form::Step => json!({"$ref": "#/definitions/step"}),
        Form::Undo => json!({"allOf": [{"$ref": "#/definitions/undo"}]}),
    }
}

fn object<'k>(kind: Value, keys: impl Iterator<Item = (&'k str, Value, &'k str)>, required: Vec<&str>) -> Value {
    let described = |(name, mut schema, about): (&str, Value, &str)| {
        schema["description"] = about.into();
        (name.into(), schema)
    };
    json!({"type": kind, "properties": Map::from_iter(keys.map(described)), "required": required, "additionalProperties": false})
}

fn inputs(task: &TaskSchema) -> Value {
    let fields = task.inputs.iter().flatten();
    let shaping = (SHAPING_INPUT, json!({}), "Replaces the step's outputs. It reads the task's own as `response`.");
    let keys = [shaping]
        .into_iter()
        .chain(fields.clone().map(|field| (field.name.as_str(), input(field), field.description.as_str())));
    let mut schema = object(
        json!(["object", "null"]),
        keys,
        fields.filter(|field| field.required).map(|field| field.name.as_str()).collect(),
    );
    schema["additionalProperties"] = task.inputs.is_none().into();
    schema["description"] = task.summary.as_str().into();
    schema
}

/// Any input may be a string, since that may be a fence.
fn input(field: &Field) -> Value {
    match &field.ty {
        FieldType::Enum(words) => json!({"type": "string", "examples": words}),
        FieldType::Int | FieldType::Double => json!({"type": ["number", "string"]}),
        FieldType::Bool => json!({"type": ["boolean", "string"]}),
        FieldType::List(_) => json!({"type": ["array", "string"]}),
        FieldType::Map(_) => json!({"type": ["object", "string"]}),
        FieldType::Any | FieldType::String | FieldType::Bytes => json!({}),
    }
}
