//! The part of a JSON Schema that a value's structure is held to. What it does not read is left to the server.
#![allow(missing_docs, reason = "its names are those of JSON Schema")]

use std::fmt;

use flowstate_cel::{Fields, Type, Value};
use serde_json::Value as Json;

use super::{ChoiceBudget, FieldType};

/// Below this depth, or past this many parts of one tool's schema, anything is accepted. References can form a loop.
const MAX_DEPTH: usize = 6;
pub const MAX_PARTS: usize = 1000;

#[derive(Clone)]
pub enum Shape {
    Any,
    Null,
    Bool,
    Int,
    Number,
    String,
    Choice(Vec<String>),
    List(Box<Shape>),
    Record(Vec<Member>),
    Either(Vec<Shape>),
}

#[derive(Clone)]
pub struct Member {
    pub name: String,
    pub shape: Shape,
    pub is_required: bool,
}

/// Reads the shapes within one schema.
pub struct Shapes<'a> {
    root: &'a Json,
    parts: usize,
    choices: ChoiceBudget,
}

impl<'a> Shapes<'a> {
    pub fn new(root: &'a Json) -> Self {
        Self { root, parts: 0, choices: ChoiceBudget::default() }
    }

    /// What `schema` refers to within the root, or else itself.
    pub fn resolve(&self, schema: &'a Json) -> &'a Json {
        let referred = |schema: &Json| self.root.pointer(schema["$ref"].as_str()?.strip_prefix('#')?);
        std::iter::successors(Some(schema), |schema| referred(schema)).take(MAX_DEPTH).last().unwrap_or(schema)
    }

    pub fn members(&mut self, schema: &'a Json, depth: usize) -> Vec<Member> {
        let required = schema["required"].as_array().map_or(&[][..], Vec::as_slice);
        let properties = schema["properties"].as_object().into_iter().flatten();
        let member = |(name, property): (&String, _)| Member {
            name: name.clone(),
            shape: self.read(property, depth),
            is_required: required.iter().any(|required| required == name),
        };
        properties.take(MAX_PARTS).map(member).collect()
    }

    pub fn read(&mut self, schema: &'a Json, depth: usize) -> Shape {
        self.parts += 1;
        if depth > MAX_DEPTH || self.parts > MAX_PARTS {
            return Shape::Any;
        }
        let schema = self.resolve(schema);
        let choices = schema["enum"].as_array().filter(|choices| (1..=MAX_PARTS).contains(&choices.len()));
        let choices = choices.filter(|choices| self.choices.admits(choices.iter().filter_map(Json::as_str)));
        let texts = choices.and_then(|choices| choices.iter().map(|choice| Some(choice.as_str()?.into())).collect());
        let branches = schema["anyOf"].as_array().or(schema["oneOf"].as_array());
        let mut shapes: Vec<_> = match (texts, &schema["type"], branches) {
            (Some(choices), ..) => vec![Shape::Choice(choices)],
            (_, Json::String(name), _) => vec![self.named(name, schema, depth)],
            (_, Json::Array(names), _) => {
                names.iter().take(8).map(|name| self.named(name.as_str().unwrap_or(""), schema, depth)).collect()
            }
            (.., Some(branches)) => branches.iter().map(|branch| self.read(branch, depth + 1)).collect(),
            _ => Vec::new(),
        };
        shapes.extend((schema["nullable"] == true && !shapes.is_empty()).then_some(Shape::Null));
        match shapes.len() {
            1 => shapes.remove(0),
            2.. if !shapes.iter().any(|shape| matches!(shape, Shape::Any)) => Shape::Either(shapes),
            _ => Shape::Any,
        }
    }

    fn named(&mut self, name: &str, schema: &'a Json, depth: usize) -> Shape {
        match name {
            "null" => Shape::Null,
            "boolean" => Shape::Bool,
            "integer" => Shape::Int,
            "number" => Shape::Number,
            "string" => Shape::String,
            // Beside `prefixItems`, `items` is about the rest only.
            "array" if schema["prefixItems"].is_array() => Shape::List(Shape::Any.into()),
            "array" => Shape::List(self.read(&schema["items"], depth + 1).into()),
            "object" => Shape::Record(self.members(schema, depth + 1)),
            _ => Shape::Any,
        }
    }
}

impl Shape {
    /// The closest `FieldType`, and whether it describes this shape exactly.
    pub fn field_type(&self) -> (FieldType, bool) {
        match self {
            Self::Any => (FieldType::Any, true),
            Self::Bool => (FieldType::Bool, true),
            Self::Int => (FieldType::Int, true),
            Self::Number => (FieldType::Double, true),
            Self::String => (FieldType::String, true),
            Self::Choice(choices) => (FieldType::Enum(choices.clone()), true),
            Self::List(items) => {
                let (items, is_all) = items.field_type();
                let is_all = is_all && !matches!(items, FieldType::Enum(_));
                (FieldType::List(items.into()), is_all)
            }
            Self::Record(members) => (FieldType::Map(FieldType::Any.into()), members.is_empty()),
            Self::Null | Self::Either(_) => (FieldType::Any, false),
        }
    }

    /// The type of a result that has this shape. A whole number in one may be read as a double.
    pub fn static_type(&self) -> Type {
        match self {
            Self::Any | Self::Null | Self::Either(_) => Type::Dyn,
            Self::Bool => Type::Bool,
            Self::Int | Self::Number => Type::Double,
            Self::String | Self::Choice(_) => Type::String,
            Self::List(items) => Type::list_of(items.static_type()),
            Self::Record(members) if members.is_empty() => Type::map_of(Type::Dyn),
            Self::Record(members) => Type::record(
                "the result",
                Fields::Described,
                members.iter().map(|member| (&member.name, member.shape.static_type())),
            ),
        }
    }

    /// Whether the JSON form of `value` has this shape.
    pub fn admits(&self, value: &Value) -> bool {
        match (self, value) {
            (Self::Any, _)
            | (Self::Null, Value::Null)
            | (Self::Bool, Value::Bool(_))
            | (Self::Int | Self::Number, Value::Int(_) | Value::Uint(_))
            | (Self::Number, Value::Double(_))
            | (Self::String, Value::String(_) | Value::Bytes(_) | Value::Timestamp(_) | Value::Duration(_)) => true,
            (Self::Int, Value::Double(_)) => value.to_integer().is_some(),
            (Self::Choice(choices), Value::String(text)) => choices.iter().any(|choice| **choice == **text),
            (Self::List(shape), Value::List(items)) => items.iter().all(|item| shape.admits(item)),
            (Self::Record(members), Value::Map(map)) => members
                .iter()
                .all(|member| map.field(&member.name).map_or(!member.is_required, |value| member.shape.admits(value))),
            (Self::Either(shapes), _) => shapes.iter().any(|shape| shape.admits(value)),
            _ => false,
        }
    }
}

/// As in `list[{path: string, mode?: "read" | "write"}]`.
impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let member = |Member { name, shape, is_required }: &Member| {
            format!("{name}{}: {shape}", if *is_required { "" } else { "?" })
        };
        match self {
            Self::Null => f.write_str("null"),
            Self::Choice(choices) => f.write_str(&joined(choices, " | ", |choice| format!("{choice:?}"))),
            Self::List(items) => write!(f, "list[{items}]"),
            Self::Record(members) if !members.is_empty() => write!(f, "{{{}}}", joined(members, ", ", member)),
            Self::Either(shapes) => f.write_str(&joined(shapes, " | ", Self::to_string)),
            simple => simple.field_type().0.fmt(f),
        }
    }
}

fn joined<T>(items: &[T], mark: &str, write: impl Fn(&T) -> String) -> String {
    Vec::from_iter(items.iter().map(write)).join(mark)
}
