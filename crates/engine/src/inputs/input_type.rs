//! The types that an input can be declared with.

use std::fmt;

use flowstate_api::pb::InputDeclaration;
use flowstate_api::pb::input_declaration::Type as Declared;
use flowstate_cel::{Type, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum InputType {
    String,
    Int,
    Float,
    Bool,
    Struct,
    List,
    Enum,
}

impl InputType {
    pub(super) fn declared(input: &InputDeclaration) -> Option<Self> {
        Some(match input.r#type.as_known()? {
            Declared::TYPE_UNSPECIFIED => return None,
            Declared::TYPE_STRING => Self::String,
            Declared::TYPE_INT => Self::Int,
            Declared::TYPE_FLOAT => Self::Float,
            Declared::TYPE_BOOL => Self::Bool,
            Declared::TYPE_STRUCT => Self::Struct,
            Declared::TYPE_LIST => Self::List,
            Declared::TYPE_ENUM => Self::Enum,
        })
    }

    /// The type of a value, if an input can hold it.
    pub(super) fn of(value: &Value) -> Option<Self> {
        Some(match value {
            Value::String(_) => Self::String,
            Value::Int(_) => Self::Int,
            Value::Double(_) => Self::Float,
            Value::Bool(_) => Self::Bool,
            Value::Map(_) => Self::Struct,
            Value::List(_) => Self::List,
            _ => return None,
        })
    }

    pub(super) fn accepts(self, value: &Value) -> bool {
        Self::of(value) == Some(if self == Self::Enum { Self::String } else { self })
    }

    /// Makes an int a double if this type is `float`.
    pub(super) fn widen(self, value: Value) -> Value {
        match (self, value) {
            (Self::Float, Value::Int(whole)) => Value::Double(whole as f64),
            (_, value) => value,
        }
    }

    /// The type of `this` in a `must`.
    pub(super) fn in_cel(self) -> Type {
        match self {
            Self::String | Self::Enum => Type::String,
            Self::Int => Type::Int,
            Self::Float => Type::Double,
            Self::Bool => Type::Bool,
            Self::Struct => Type::Map(Box::new(Type::String), Box::new(Type::Dyn)),
            Self::List => Type::List(Box::new(Type::Dyn)),
        }
    }
}

/// As a Flowfile spells it.
impl fmt::Display for InputType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::String => "string",
            Self::Int => "int",
            Self::Float => "float",
            Self::Bool => "bool",
            Self::Struct => "struct",
            Self::List => "list",
            Self::Enum => "enum",
        })
    }
}
