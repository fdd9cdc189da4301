//! The full JSON Schema of a request, and its node bound.

use flowstate_api::{descriptor, json};
use flowstate_engine::Catalog;
use flowstate_flowfile::NoCalls;
use flowstate_mcp::{MAX_SCHEMA_NODES, request_schema};
use serde_json::{Value, json};

/// How many JSON objects `json` holds.
pub(crate) fn nodes(json: &Value) -> usize {
    json.as_object().map_or(0, |object| 1 + object.values().map(nodes).sum::<usize>())
}

/// JSON Schema's verdict, by the keywords that tell of structure.
fn accepts(schema: &Value, json: &Value) -> bool {
    let member =
        |(name, value): (&String, &Value)| match (schema["properties"].get(name), &schema["additionalProperties"]) {
            (None, Value::Bool(allowed)) => *allowed,
            (None, Value::Null) => true,
            (Some(member), _) | (None, member) => accepts(member, value),
        };
    let mut required = schema["required"].as_array().into_iter().flatten();
    match (schema["type"].as_str().unwrap(), json) {
        ("object", Value::Object(object)) => {
            object.iter().all(member) && required.all(|name| object.contains_key(name.as_str().unwrap()))
        }
        ("array", Value::Array(items)) => items.iter().all(|item| accepts(&schema["items"], item)),
        ("string", Value::String(_)) => schema["enum"].as_array().is_none_or(|names| names.contains(json)),
        ("integer" | "number", Value::Number(_)) | ("boolean", Value::Bool(_)) | ("null", Value::Null) => true,
        _ => false,
    }
}

fn run_request() -> Value {
    let source = include_bytes!("../../workflows/saga/workflow.yaml");
    let workflow = flowstate_flowfile::compile("saga.yaml", source, &Catalog::builtin(), &NoCalls).unwrap();
    json!({"workflow": json::to_sparse_json(&workflow), "reason": "a test", "wait": "5s"})
}

#[test]
fn an_exhausted_bound_gives_the_same_permissive_schema_twice() {
    let whole = request_schema("Run", MAX_SCHEMA_NODES).unwrap();
    let request = run_request();
    assert!(accepts(&whole, &request));
    assert!(!accepts(&whole, &json!({"surprise": 1})));
    assert_eq!(request_schema("Run", nodes(&whole)).unwrap(), whole);

    for bound in (2..200).chain([1000, nodes(&whole) - 1]) {
        let schema = request_schema("Run", bound).unwrap();
        assert_eq!(schema.to_string(), request_schema("Run", bound).unwrap().to_string());
        assert!(nodes(&schema) <= bound, "{bound}");
        assert!(schema.get("additionalProperties").is_none(), "{bound}");
        assert!(accepts(&schema, &request), "{bound}");
    }
}

#[test]
fn every_request_stays_under_a_quarter_of_the_bound() {
    for method in descriptor::methods() {
        let size = nodes(&request_schema(&method.name, MAX_SCHEMA_NODES).unwrap());
        assert!(size < MAX_SCHEMA_NODES / 4, "{}: {size}", method.name);
    }
    assert_eq!(request_schema("Dance", MAX_SCHEMA_NODES), None);
}

#[test]
fn it_is_the_protojson_form() {
    let file = json!({
        "type": "object",
        "properties": {"name": {"type": "string"}, "source": {"type": "string", "contentEncoding": "base64"}},
        "additionalProperties": false,
        "required": ["name"],
    });
    let request = json!({
        "type": "object",
        "properties": {"files": {"type": "array", "items": file}, "fix": {"type": "boolean"}},
        "additionalProperties": false,
        "required": ["files"],
    });
    assert_eq!(request_schema("Validate", MAX_SCHEMA_NODES).unwrap(), request);
}
