//! The types that an input, an output or a field can be declared with.

use std::fmt;
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use flowstate_api::pb::input_declaration::Type as Declared;
use flowstate_api::pb::r#type::{Kind, Scalar};
use flowstate_api::{Refusal, pb};
use flowstate_cel::json::{self, Numbers};
use flowstate_cel::{Type, Value, parse_duration};

use super::records::{FindRecord, Record};

#[derive(Clone, Debug)]
pub(super) enum ValueType {
    Dyn,
    String,
    Int,
    Float,
    Bool,
    Timestamp,
    Duration,
    Bytes,
    Enum,
    List(Box<Self>),
    /// Its keys are strings, unless its values are `dyn`.
    Map(Box<Self>),
    Record(Arc<Record>),
}

impl ValueType {
    pub(super) fn declared(input: &pb::InputDeclaration, find: &mut FindRecord) -> Result<Self, Refusal> {
        let outline =
            Self::outline(input).ok_or("it needs a `type`, such as string, int, double, bool or list(string)")?;
        let Some(written) = input.value_type.as_option() else { return Ok(outline) };
        let ty = Self::written(written, find)?;
        match (&ty, &outline) {
            (Self::Record(_), Self::Map(_)) => Ok(ty),
            _ if std::mem::discriminant(&ty) == std::mem::discriminant(&outline) => Ok(ty),
            _ => Err(format!("its `value_type` is {ty}, and its `type` is {outline}; make them agree").into()),
        }
    }

    /// The type, with nothing known of what a list or a map holds.
    pub(super) fn outline(input: &pb::InputDeclaration) -> Option<Self> {
        Some(match input.r#type.as_known()? {
            Declared::TYPE_UNSPECIFIED => return None,
            Declared::TYPE_STRING => Self::String,
            Declared::TYPE_INT => Self::Int,
            Declared::TYPE_FLOAT => Self::Float,
            Declared::TYPE_BOOL => Self::Bool,
            Declared::TYPE_TIMESTAMP => Self::Timestamp,
            Declared::TYPE_DURATION => Self::Duration,
            Declared::TYPE_BYTES => Self::Bytes,
            Declared::TYPE_STRUCT => Self::Map(Self::Dyn.into()),
            Declared::TYPE_LIST => Self::List(Self::Dyn.into()),
            Declared::TYPE_ENUM => Self::Enum,
        })
    }

    pub(super) fn written(written: &pb::Type, find: &mut FindRecord) -> Result<Self, Refusal> {
        Ok(match written.kind.as_ref().ok_or("a type is empty")? {
            Kind::Scalar(scalar) => match scalar.as_known() {
                Some(Scalar::SCALAR_STRING) => Self::String,
                Some(Scalar::SCALAR_INT) => Self::Int,
                Some(Scalar::SCALAR_DOUBLE) => Self::Float,
                Some(Scalar::SCALAR_BOOL) => Self::Bool,
                Some(Scalar::SCALAR_BYTES) => Self::Bytes,
                Some(Scalar::SCALAR_TIMESTAMP) => Self::Timestamp,
                Some(Scalar::SCALAR_DURATION) => Self::Duration,
                _ => return Err("no value can be declared with this scalar type".into()),
            },
            Kind::List(element) => Self::List(Self::written(element, find)?.into()),
            Kind::Map(map) => Self::Map(Self::written(&map.value, find)?.into()),
            Kind::Enum(_) => Self::Enum,
            Kind::Message(name) => Self::Record(find(name)?),
            Kind::Dyn(_) => Self::Dyn,
        })
    }

    /// A value as this type, if that loses nothing: a number of the other kind, or the text of a time, a duration or
    /// bytes. Any other value stays as it is.
    pub(super) fn convert(&self, value: &Value) -> Value {
        let converted = match (self, value.as_str()) {
            (Self::Int, _) => value.as_int().map(Value::Int),
            (Self::Float, _) => value.as_double().map(Value::Double),
            (Self::Timestamp, Some(text)) => text.parse().ok().map(Value::Timestamp),
            (Self::Duration, Some(text)) => parse_duration(text).ok().map(Value::Duration),
            (Self::Bytes, Some(text)) => STANDARD.decode(text).ok().map(|bytes| Value::Bytes(bytes.into())),
            _ => None,
        };
        converted.unwrap_or_else(|| value.clone())
    }

    /// Reads text that is the JSON of a number or a bool. Models, forms and webhook senders write `"12"` for 12.
    pub(super) fn unquote(&self, value: &Value) -> Value {
        let text = value.as_str().filter(|_| matches!(self, Self::Int | Self::Float | Self::Bool));
        match (text.and_then(|text| json::parse(text.as_bytes(), Numbers::AsWritten).ok()), self) {
            (Some(number @ (Value::Int(_) | Value::Uint(_) | Value::Double(_))), Self::Int | Self::Float) => number,
            (Some(truth @ Value::Bool(_)), Self::Bool) => truth,
            _ => value.clone(),
        }
    }

    /// Whether `value` is of this kind. It does not look inside a list or a map.
    pub(super) fn accepts(&self, value: &Value) -> bool {
        matches!(
            (self, value),
            (Self::Dyn, _)
                | (Self::String | Self::Enum, Value::String(_))
                | (Self::Int, Value::Int(_))
                | (Self::Float, Value::Double(_))
                | (Self::Bool, Value::Bool(_))
                | (Self::Timestamp, Value::Timestamp(_))
                | (Self::Duration, Value::Duration(_))
                | (Self::Bytes, Value::Bytes(_))
                | (Self::List(_), Value::List(_))
                | (Self::Map(_) | Self::Record(_), Value::Map(_))
        )
    }

    pub(super) fn has_sensitive_field(&self) -> bool {
        match self {
            Self::List(inner) | Self::Map(inner) => inner.has_sensitive_field(),
            Self::Record(record) => record.has_sensitive_field,
            _ => false,
        }
    }

    /// The type as the checker knows it.
    pub(super) fn in_cel(&self) -> Type {
        match self {
            Self::Dyn => Type::Dyn,
            Self::String | Self::Enum => Type::String,
            Self::Int => Type::Int,
            Self::Float => Type::Double,
            Self::Bool => Type::Bool,
            Self::Timestamp => Type::Timestamp,
            Self::Duration => Type::Duration,
            Self::Bytes => Type::Bytes,
            Self::List(element) => Type::list_of(element.in_cel()),
            Self::Map(value) if matches!(**value, Self::Dyn) => Type::Map(Type::Dyn.into(), Type::Dyn.into()),
            Self::Map(value) => Type::map_of(value.in_cel()),
            Self::Record(record) => record.ty.clone(),
        }
    }

    /// As the type is written inside another.
    fn expression(&self) -> String {
        match self {
            Self::Float => "double".into(),
            Self::List(element) => format!("list({})", element.expression()),
            Self::Map(value) => format!("map(string, {})", value.expression()),
            other => other.to_string(),
        }
    }
}

/// As a Flowfile spells it.
impl fmt::Display for ValueType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Dyn => "dyn",
            Self::String => "string",
            Self::Int => "int",
            Self::Float => "float",
            Self::Bool => "bool",
            Self::Timestamp => "timestamp",
            Self::Duration => "duration",
            Self::Bytes => "bytes",
            Self::Enum => "enum",
            Self::List(element) if matches!(**element, Self::Dyn) => "list",
            Self::Map(value) if matches!(**value, Self::Dyn) => "struct",
            Self::List(_) | Self::Map(_) => return f.write_str(&self.expression()),
            Self::Record(record) => &record.name,
        })
    }
}
