//! The type of a task's field, and how a value can fail to have it.

use std::fmt;

use flowstate_api::Refusal;
use flowstate_api::{nearest, quoted};
use flowstate_cel::{Map, Type, Value};

use super::FieldFault;
use crate::Input;

/// The type of a field. Only a number is converted to fit it, and only without loss.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum FieldType {
    /// Any value.
    Any,
    /// A string.
    String,
    /// An integer.
    Int,
    /// A number, whole or not.
    Double,
    /// A boolean.
    Bool,
    /// Bytes.
    Bytes,
    /// One of these strings, in any case.
    Enum(Vec<String>),
    /// A list of one type.
    List(Box<FieldType>),
    /// A map from strings to one type.
    Map(Box<FieldType>),
}

impl FieldType {
    pub(super) fn in_cel(&self) -> Type {
        match self {
            Self::Any => Type::Dyn,
            Self::String | Self::Enum(_) => Type::String,
            Self::Int => Type::Int,
            Self::Double => Type::Double,
            Self::Bool => Type::Bool,
            Self::Bytes => Type::Bytes,
            Self::List(of) => Type::list_of(of.in_cel()),
            Self::Map(of) => Type::map_of(of.in_cel()),
        }
    }

    pub(super) fn check(&self, value: &Value) -> Result<(), Refusal> {
        match (self, value) {
            (Self::Any, _)
            | (Self::String, Value::String(_))
            | (Self::Int, Value::Int(_) | Value::Uint(_))
            | (Self::Double, Value::Double(_) | Value::Int(_) | Value::Uint(_))
            | (Self::Bool, Value::Bool(_))
            | (Self::Bytes, Value::Bytes(_)) => Ok(()),
            (Self::Enum(members), Value::String(text)) => check_member(members, text),
            (Self::List(of), Value::List(items)) => {
                items.iter().enumerate().try_for_each(|(index, item)| of.check(item).map_err(at_index(index)))
            }
            (Self::Map(of), Value::Map(map)) => of.check_entries(map),
            (Self::Int, Value::Double(_)) => match value.why_not_integer() {
                Some(why) => Err(format!("{} that {why}; convert it with int()", self.expected(noun(value))).into()),
                None => Ok(()),
            },
            _ => Err(self.expected(noun(value)).into()),
        }
    }

    /// Converts whole doubles to integers wherever this type is `Int`, for a task that treats `2.0` and `2` differently.
    pub fn with_integers(&self, value: &Value) -> Value {
        match (self, value) {
            (Self::Int, _) => value.to_integer().unwrap_or_else(|| value.clone()),
            (Self::List(of), Value::List(items)) => Value::List(items.iter().map(|it| of.with_integers(it)).collect()),
            (Self::Map(of), Value::Map(map)) => {
                Value::Map(map.iter().map(|(key, item)| (key.clone(), of.with_integers(item))).collect())
            }
            _ => value.clone(),
        }
    }

    /// Refuses an integer that would be rounded where this type wants a double, for a task that converts it.
    pub fn check_digits(&self, value: &Value) -> Result<(), FieldFault> {
        match (self, value) {
            (Self::Double, Value::Int(_) | Value::Uint(_)) if value.as_double().is_none() => Err(FieldFault::Type(
                "the integer would lose digits as a double; convert it with double() if that is what you mean".into(),
            )),
            (Self::List(of), Value::List(items)) => items.iter().try_for_each(|item| of.check_digits(item)),
            (Self::Map(of), Value::Map(map)) => map.iter().try_for_each(|(_, item)| of.check_digits(item)),
            _ => Ok(()),
        }
    }

    fn check_entries(&self, map: &Map) -> Result<(), Refusal> {
        map.iter().try_for_each(|(key, item)| match key.as_str() {
            Some(key) => self.check(item).map_err(at_key(key)),
            None => Err(format!("expected strings as keys, got {}", noun(&key.to_value())).into()),
        })
    }

    /// A secret that is a whole input needs a field of any type; inside a collection it stands for a string.
    pub(super) fn check_input(&self, input: &Input, nests_secrets: bool) -> Result<(), Refusal> {
        let member = |of: &Self, member: &Input| match (of, member) {
            (Self::String, Input::Secret(_)) => Ok(()),
            _ => of.check_input(member, nests_secrets),
        };
        match (self, input) {
            (_, Input::Value(value)) => self.check(value),
            (_, Input::List(_) | Input::Map(_)) if !nests_secrets => {
                Err("a secret reference cannot stand inside this input".into())
            }
            (Self::Any, _) | (_, Input::Deferred(_)) => Ok(()),
            (Self::List(of), Input::List(items)) => {
                items.iter().enumerate().try_for_each(|(index, item)| member(of, item).map_err(at_index(index)))
            }
            (Self::Map(of), Input::Map(map)) => {
                map.iter().try_for_each(|(key, item)| member(of, item).map_err(at_key(key)))
            }
            (_, Input::Secret(_)) => Err(self.expected("a secret reference").into()),
            (_, Input::List(_)) => Err(self.expected("a list").into()),
            (_, Input::Map(_)) => Err(self.expected("a map").into()),
        }
    }

    fn expected(&self, found: &str) -> String {
        let wanted = match self {
            Self::Any => "a value",
            Self::String => "a string",
            Self::Int => "an integer",
            Self::Double => "a number",
            Self::Bool => "a boolean",
            Self::Bytes => "bytes",
            Self::Enum(members) => &format!("one of {}", members.join(", ")),
            Self::List(_) => "a list",
            Self::Map(_) => "a map",
        };
        format!("expected {wanted}, got {found}")
    }
}

/// As an author says it: `map[string, string]`.
impl fmt::Display for FieldType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Any => f.write_str("any"),
            Self::String => f.write_str("string"),
            Self::Int => f.write_str("int"),
            Self::Double => f.write_str("double"),
            Self::Bool => f.write_str("bool"),
            Self::Bytes => f.write_str("bytes"),
            Self::Enum(members) => f.write_str(&members.join(" | ")),
            Self::List(of) => write!(f, "list[{of}]"),
            Self::Map(of) => write!(f, "map[string, {of}]"),
        }
    }
}

fn check_member(members: &[String], text: &str) -> Result<(), Refusal> {
    if members.iter().any(|member| member.eq_ignore_ascii_case(text)) {
        return Ok(());
    }
    let lower = text.to_ascii_lowercase();
    let names = || members.iter().map(String::as_str);
    let shares_prefix = |member: &&str| !lower.is_empty() && (lower.starts_with(member) || member.starts_with(&lower));
    let near = nearest(&lower, names()).or_else(|| names().find(shares_prefix));
    let hint = near.map(|near| format!("; did you mean {near:?}?")).unwrap_or_default();
    Err(format!("expected one of {}, got {}{hint}", members.join(", "), quoted(text)).into())
}

fn at_index(index: usize) -> impl FnOnce(Refusal) -> Refusal {
    move |mismatch| mismatch.at(format_args!("item {index}"))
}

fn at_key(key: &str) -> impl FnOnce(Refusal) -> Refusal {
    move |mismatch| mismatch.at(format_args!("key {}", quoted(key)))
}

fn noun(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "a boolean",
        Value::Int(_) => "an integer",
        Value::Uint(_) => "an unsigned integer",
        Value::Double(_) => "a number",
        Value::String(_) => "a string",
        Value::Bytes(_) => "bytes",
        Value::List(_) => "a list",
        Value::Map(_) => "a map",
        Value::Timestamp(_) => "a timestamp",
        Value::Duration(_) => "a duration",
        Value::Type(_) => "a type",
        Value::Optional(_) => "an optional",
    }
}
