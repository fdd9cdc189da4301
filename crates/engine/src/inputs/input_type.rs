//! The types that an input can be declared with.

use std::fmt;

use flowstate_api::pb::InputDeclaration;
use flowstate_api::pb::input_declaration::Type as Declared;
use flowstate_cel::json::{self, Numbers};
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

    /// A number as this type, if that loses nothing. Any other value stays as it is.
    pub(super) fn convert_number(self, value: &Value) -> Value {
        let converted = match self {
            Self::Int => value.as_int().map(Value::Int),
            Self::Float => value.as_double().map(Value::Double),
            _ => None,
        };
        converted.unwrap_or_else(|| value.clone())
    }

    /// As [`convert_number`](Self::convert_number), and text that is the JSON of a number or a bool is read too.
    /// Models, forms and webhook senders write `"12"` for 12.
    pub(super) fn convert(self, value: &Value) -> Value {
        let text = value.as_str().filter(|_| matches!(self, Self::Int | Self::Float | Self::Bool));
        match text.and_then(|text| json::parse(text.as_bytes(), Numbers::AsWritten).ok()) {
            Some(number @ (Value::Int(_) | Value::Uint(_) | Value::Double(_))) if self != Self::Bool => {
                self.convert_number(&number)
            }
            Some(truth @ Value::Bool(_)) if self == Self::Bool => truth,
            _ => self.convert_number(value),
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
