//! Reads inputs from JSON and from flags, as their declared types ask. Binding then judges the values.

use std::collections::BTreeMap;

use flowstate_api::{pb, quoted};
use flowstate_cel::json::{self, Numbers};
use flowstate_cel::{Key, Map, Value};

use super::Refusal;
use super::input_type::InputType;

/// Reads an object of inputs. A number written as an integer is an int, unless it is the whole of a `float` input.
pub fn from_json(workflow: &pb::Workflow, object: &serde_json::Map<String, serde_json::Value>) -> Map {
    widened(
        workflow,
        &object.iter().map(|(name, json)| (name.as_str(), json::from_json(json, Numbers::AsWritten))).collect(),
    )
}

/// `given`, with each int for a `float` input made a double, since JSON cannot tell the two apart.
pub fn widened(workflow: &pb::Workflow, given: &Map) -> Map {
    let by_name = BTreeMap::from_iter(workflow.declared_inputs.iter().rev().map(|input| (input.name.as_str(), input)));
    let declared = |name: &Key| InputType::declared(by_name.get(name.as_str()?)?);
    let widen = |name, value: &Value| declared(name).map_or_else(|| value.clone(), |ty| ty.widen(value.clone()));
    given.iter().map(|(name, value)| (name.clone(), widen(name, value))).collect()
}

/// Reads the text of `--input name=text`. For a string, an enum or an undeclared name, the text is the value.
pub fn from_text(workflow: &pb::Workflow, name: &str, text: &str) -> Result<Value, Refusal> {
    let input = declaration(workflow, name);
    let Some(ty) = input.and_then(InputType::declared) else { return Ok(Value::from(text)) };
    let trimmed = text.trim();
    let (value, wanted) = match ty {
        InputType::String | InputType::Enum => return Ok(Value::from(text)),
        InputType::Int => (trimmed.parse().ok().map(Value::Int), "a whole number that fits 64 bits"),
        InputType::Float => (trimmed.parse().ok().filter(|n: &f64| n.is_finite()).map(Value::Double), "a number"),
        InputType::Bool => (boolean(trimmed).map(Value::Bool), "true or false"),
        InputType::List => (document(text), r#"JSON, such as ["a", "b"]"#),
        InputType::Struct => (document(text), r#"JSON, such as {"key": "value"}"#),
    };
    value.ok_or_else(|| {
        let shown = if input.is_some_and(|input| input.sensitive) { "other text".to_owned() } else { quoted(text) };
        Refusal(format!("input {name:?} is declared {ty} but was given {shown}; write {wanted}"))
    })
}

fn declaration<'a>(workflow: &'a pb::Workflow, name: &str) -> Option<&'a pb::InputDeclaration> {
    workflow.declared_inputs.iter().find(|input| input.name == name)
}

fn boolean(text: &str) -> Option<bool> {
    match text {
        "true" | "True" | "TRUE" | "t" | "T" | "1" => Some(true),
        "false" | "False" | "FALSE" | "f" | "F" | "0" => Some(false),
        _ => None,
    }
}

fn document(text: &str) -> Option<Value> {
    json::parse(text.as_bytes(), Numbers::AsWritten).ok()
}
