//! Reads inputs from JSON and from flags. Binding then converts and judges the values.

use flowstate_api::Refusal;
use flowstate_api::{pb, quoted};
use flowstate_cel::json::{self, Numbers};
use flowstate_cel::{Map, Value};

use super::value_type::ValueType;

/// Reads an object of inputs. A number written as an integer is an int.
pub fn from_json(object: &serde_json::Map<String, serde_json::Value>) -> Map {
    object.iter().map(|(name, json)| (name.as_str(), json::from_json(json, Numbers::AsWritten))).collect()
}

/// Reads the text of `--input name=text`. Unless it is declared a number, a bool, a list or a map, the text is the value.
pub fn from_text(workflow: &pb::Workflow, name: &str, text: &str) -> Result<Value, Refusal> {
    let input = declaration(workflow, name);
    let Some(ty) = input.and_then(ValueType::outline) else { return Ok(Value::from(text)) };
    let trimmed = text.trim();
    let (value, wanted) = match ty {
        ValueType::Int => (
            trimmed.parse().ok().or_else(|| document(text)?.as_int()).map(Value::Int),
            "a whole number that fits 64 bits",
        ),
        ValueType::Float => (float(trimmed).map(Value::Double), "a number that a double holds"),
        ValueType::Bool => (boolean(trimmed).map(Value::Bool), "true or false"),
        ValueType::List(_) => (document(text), r#"JSON, such as ["a", "b"]"#),
        ValueType::Map(_) => (document(text), r#"JSON, such as {"key": "value"}"#),
        _ => return Ok(Value::from(text)),
    };
    value.ok_or_else(|| {
        let shown = if input.is_some_and(|input| input.sensitive) { "other text".to_owned() } else { quoted(text) };
        Refusal(format!("input {name:?} is declared {ty} but was given {shown}; write {wanted}"))
    })
}

fn declaration<'a>(workflow: &'a pb::Workflow, name: &str) -> Option<&'a pb::InputDeclaration> {
    workflow.declared_inputs.iter().find(|input| input.name == name)
}

/// A whole number that a double would round is refused.
fn float(text: &str) -> Option<f64> {
    match document(text) {
        Some(value) => value.as_double(),
        // JSON has no `.5` or `+5`.
        None => text.parse().ok().filter(|number: &f64| number.is_finite()),
    }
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
