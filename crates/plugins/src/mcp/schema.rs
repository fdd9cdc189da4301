//! A tool's declaration as the schema of a task.

use std::collections::BTreeSet;

use flowstate_api::rules::{Bound, Rule, Unit};
use flowstate_engine::catalog::ToolSchema;
use flowstate_engine::catalog::shape::{MAX_PARTS, Member, Shape, Shapes};
use flowstate_engine::{Constraint, Field, FieldType, TaskSchema};
use rmcp::model::Tool;
use serde_json::Value as Json;

/// Longer descriptions, and longer accounts of a shape, are cut.
const MAX_SUMMARY_BYTES: usize = 1024;
const MAX_PHRASE_BYTES: usize = 512;

pub(super) fn of(name: String, tool: &Tool, secret_inputs: &BTreeSet<String>) -> TaskSchema {
    let root = Json::Object((*tool.input_schema).clone());
    let mut shapes = Shapes::new(&root);
    let object = shapes.resolve(&root);
    let members = shapes.members(object, 0);
    let field = |member: Member| {
        let declared = &object["properties"][&member.name];
        input(member, declared, shapes.resolve(declared))
    };
    let mut fields = Vec::from_iter(members.into_iter().map(field));
    // Refusing an input that is required and not described would leave no way to call the tool.
    let required = object["required"].as_array().into_iter().flatten().filter_map(Json::as_str).take(MAX_PARTS);
    let undescribed = BTreeSet::from_iter(required.filter(|name| object["properties"].get(name).is_none()));
    for name in &undescribed {
        let mut field = Field::new(*name, FieldType::Any);
        field.required = true;
        fields.push(field);
    }
    let is_open = takes_other_inputs(object);
    let undeclared = secret_inputs.iter().filter(|name| is_open && object["properties"].get(name).is_none());
    let undeclared = undeclared.filter(|name| !undescribed.contains(name.as_str()));
    fields.extend(undeclared.map(|name| Field::new(name, FieldType::Any)));
    for field in &mut fields {
        field.takes_secret = secret_inputs.contains(&field.name);
    }
    let summary = cut(tool.description.as_deref().or(tool.title.as_deref()).unwrap_or_default(), MAX_SUMMARY_BYTES);
    let for_models = ToolSchema {
        description: tool.description.as_deref().or(tool.title.as_deref()).unwrap_or_default().into(),
        parameters: root.clone(),
        is_read_only: tool.annotations.as_ref().is_some_and(|hints| hints.read_only_hint == Some(true)),
    };
    let schema = TaskSchema {
        summary,
        tool: Some(for_models.into()),
        outputs: Some(outputs(tool)),
        ..TaskSchema::unchecked(name)
    };
    if is_open {
        TaskSchema { special_inputs: fields, ..schema }
    } else {
        TaskSchema { inputs: Some(fields), ..schema }
    }
}

/// Whether the schema allows properties that it does not list. Most do not say, and an unlisted input then counts as a
/// misspelling.
fn takes_other_inputs(object: &Json) -> bool {
    match object.get("additionalProperties") {
        _ if ["allOf", "anyOf", "oneOf", "patternProperties"].iter().any(|key| object.get(key).is_some()) => true,
        _ if object["properties"].as_object().is_some_and(|listed| listed.len() > MAX_PARTS) => true,
        Some(others) => others != false,
        None => object.get("properties").is_none(),
    }
}

fn input(member: Member, declared: &Json, resolved: &Json) -> Field {
    let description = declared["description"].as_str().or(resolved["description"].as_str()).unwrap_or_default();
    let mut field = shaped(&member.name, description, member.shape);
    field.required = member.is_required;
    let bound = |keyword: &str, is_inclusive| Some(Bound { limit: resolved[keyword].as_f64()?, is_inclusive });
    let count = |keyword: &str| resolved[keyword].as_f64().map(|count| count as u64);
    let rules = [
        Rule::range(bound("minimum", true), None),
        Rule::range(bound("exclusiveMinimum", false), None),
        Rule::range(None, bound("maximum", true)),
        Rule::range(None, bound("exclusiveMaximum", false)),
        Rule::size(Unit::Character, count("minLength"), count("maxLength")),
        Rule::size(Unit::Item, count("minItems"), count("maxItems")),
    ];
    field.constraints.extend(rules.into_iter().flatten().map(Constraint::from));
    // Dialects of regular expressions differ, so a pattern is the server's to enforce.
    for (keyword, words) in [("pattern", "matches"), ("format", "in the format"), ("default", "defaults to")] {
        let stated = resolved.get(keyword).or(declared.get(keyword)).filter(|stated| !stated.is_null());
        let phrase = stated.map(|stated| cut(&format!("{words} {stated}"), MAX_PHRASE_BYTES));
        field.constraints.extend(phrase.map(Constraint::stated));
    }
    field
}

fn shaped(name: &str, description: &str, shape: Shape) -> Field {
    let (ty, says_all) = shape.field_type();
    let holds = shape.static_type();
    let phrase = cut(&shape.to_string(), MAX_PHRASE_BYTES);
    let constraints = Vec::from_iter((!says_all).then(|| Constraint::new(phrase, move |value| shape.admits(value))));
    let mut field = Field::new(name, ty);
    field.holds = Some(holds);
    (field.description, field.constraints) = (cut(description, MAX_PHRASE_BYTES), constraints);
    field
}

fn outputs(tool: &Tool) -> Vec<Field> {
    let declared = tool.output_schema.as_ref().map_or(Json::Null, |schema| Json::Object((**schema).clone()));
    let structured = Shapes::new(&declared).read(&declared, 0);
    vec![
        shaped("text", "The text of its blocks and embedded resources, joined by line breaks.", Shape::String),
        shaped("content", "Every block, as MCP has it.", Shape::List(Shape::Record(Vec::new()).into())),
        shaped(
            "json",
            "The structured content, else the JSON in the text (a list, if several blocks have some), else null.",
            structured,
        ),
    ]
}

fn cut(text: &str, limit: usize) -> String {
    let text = text.trim();
    if text.len() <= limit { text.into() } else { format!("{}...", &text[..text.floor_char_boundary(limit)]) }
}
