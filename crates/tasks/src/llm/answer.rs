//! Finding the JSON in a model's answer, and fitting a schema to what each API can enforce.

use flowstate_api::Refusal;
use flowstate_cel::{Value, json};
use flowstate_engine::catalog::AnswerSchema;
use serde_json::{Map, Value as Json};

/// The value in `text`: all of it, or else its one fenced block, or else what lies between its outermost brackets.
pub(super) fn read(text: &str, schema: &AnswerSchema) -> Result<Value, Refusal> {
    let parse = |text: &str| json::read(text.as_bytes());
    let text = text
        .trim()
        .strip_prefix("<think>")
        .and_then(|rest| rest.split_once("</think>"))
        .map_or(text, |(_, answer)| answer);
    let fault = match parse(text) {
        Ok(whole) => return schema.fit(&whole),
        Err(fault) => fault,
    };
    let fenced =
        text.split("```").skip(1).step_by(2).map(|block| block.trim_start_matches(|c: char| c.is_ascii_alphabetic()));
    let mut found = Vec::from_iter(fenced.filter_map(|block| parse(block).ok()));
    found.dedup();
    let bracketed = || parse(text.get(text.find(['{', '['])?..=text.rfind(['}', ']'])?)?).ok();
    match &found[..] {
        [one] => schema.fit(one),
        [] => schema.fit(&bracketed().ok_or_else(|| format!("it is not JSON ({fault})"))?),
        _ => Err("it holds more than one block of JSON".into()),
    }
}

/// Whether OpenAI can enforce `schema`: every object is closed and requires all of its properties.
pub(super) fn is_strict(schema: &Json) -> bool {
    schema["type"] == "object" && closed(schema).is_some_and(|plain| plain == *schema) && requires_all(schema)
}

fn requires_all(schema: &Json) -> bool {
    let is_required =
        |name: &String| schema["required"].as_array().is_some_and(|names| names.iter().any(|it| it == name));
    let members = |key: &str| schema[key].as_object().into_iter().flatten();
    let others = schema.get("items").into_iter().chain(schema["anyOf"].as_array().into_iter().flatten());
    (schema.get("$ref").is_none() || schema.get("description").is_none())
        && members("properties").all(|(name, _)| is_required(name))
        && members("properties").chain(members("$defs")).map(|(_, inner)| inner).chain(others).all(requires_all)
}

/// `schema` with its objects closed, and with only the keywords that every API knows. None if it has a part that may be
/// anything, or an object whose keys are not listed.
pub(super) fn closed(schema: &Json) -> Option<Json> {
    let mut plain = Map::new();
    for (keyword, value) in schema.as_object()? {
        let kept = match keyword.as_str() {
            "type" | "required" | "enum" | "const" | "description" | "title" | "$ref" => value.clone(),
            "items" => closed(value)?,
            "anyOf" => value.as_array()?.iter().map(closed).collect::<Option<_>>()?,
            "properties" | "$defs" => value
                .as_object()?
                .iter()
                .map(|(name, inner)| Some((name.clone(), closed(inner)?)))
                .collect::<Option<_>>()?,
            "additionalProperties" if value != false => return None,
            _ => continue,
        };
        plain.insert(keyword.clone(), kept);
    }
    let has_type = |name: &str| {
        schema["type"] == name || schema["type"].as_array().is_some_and(|names| names.iter().any(|it| it == name))
    };
    if has_type("object") {
        plain.get("properties")?;
        plain.insert("additionalProperties".into(), false.into());
    }
    if schema["enum"].as_array().is_some_and(|choices| choices.iter().all(Json::is_string)) {
        plain.entry("type").or_insert("string".into());
    }
    let is_typed = ["type", "anyOf", "$ref"].iter().any(|keyword| plain.contains_key(*keyword));
    (is_typed && (!has_type("array") || plain.contains_key("items"))).then(|| plain.into())
}
