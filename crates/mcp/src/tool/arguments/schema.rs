//! The JSON Schema that a tool advertises: small, with the plain forms, and only keywords that every host takes.

use serde_json::{Map, Value, json};

use super::{Form, Parameter};
use crate::embed::projection::leaf;

pub(crate) fn schema(parameters: &[Parameter]) -> Map<String, Value> {
    let mut properties = Map::new();
    for parameter in parameters {
        let mut property = property(parameter);
        if let Some(synonym) = parameter.synonym {
            properties.insert(synonym.into(), property.clone());
            property["description"] = format!("Or `{synonym}`.").into();
        }
        properties.insert(parameter.name.to_string(), property);
    }
    let required: Vec<_> =
        parameters.iter().filter(|it| it.is_required && it.synonym.is_none()).map(|it| &it.name).collect();
    let members = [
        Some(("type", json!("object"))),
        Some(("properties", json!(properties))),
        Some(("additionalProperties", json!(false))),
        (!required.is_empty()).then(|| ("required", json!(required))),
    ];
    members.into_iter().flatten().map(|(keyword, value)| (keyword.to_owned(), value)).collect()
}

fn property(parameter: &Parameter) -> Value {
    let mut schema = match &parameter.form {
        Form::List(file) if parameter.name == "files" && matches!(**file, Form::Object(_)) => {
            of(&Form::map_of(Form::Text))
        }
        form => of(form),
    };
    if !parameter.description.is_empty() {
        schema["description"] = parameter.description.as_ref().into();
    }
    schema
}

fn of(form: &Form) -> Value {
    match form {
        Form::Text | Form::SourceText | Form::Duration => json!({"type": "string"}),
        Form::Json | Form::Literal => json!({}),
        Form::Proto(kind) => leaf(*kind),
        Form::Payload => json!({"type": "object"}),
        Form::List(item) => json!({"type": "array", "items": of(item)}),
        // Some hosts skip a tool that has a schema without a type.
        Form::Map(value) if matches!(**value, Form::Json | Form::Literal) => {
            json!({"type": "object"})
        }
        Form::Map(value) => json!({"type": "object", "additionalProperties": of(value)}),
        Form::Object(members) => schema(members).into(),
    }
}
