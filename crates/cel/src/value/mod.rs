//! The values that expressions compute with: immutable, cheap to clone, and measured as built.

mod duration;
mod list;
mod map;
mod measure;
mod number;
mod stored;
mod text;
mod timestamp;

use std::sync::Arc;

pub use duration::{Duration, format_duration, parse_duration};
pub use list::List;
pub use map::{Key, Map};
pub use measure::{MAX_VALUE_DEPTH, Measure};
pub(crate) use number::Number;
pub use stored::Summary;
pub(crate) use text::{DoubleText, Quoted};
pub use timestamp::Timestamp;

/// A CEL value. `PartialEq` is structural; CEL's `==` is [`Value::equals`].
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Value {
    /// `null`.
    #[default]
    Null,
    /// `true` or `false`.
    Bool(bool),
    /// A signed 64-bit integer.
    Int(i64),
    /// An unsigned 64-bit integer.
    Uint(u64),
    /// A 64-bit floating-point number.
    Double(f64),
    /// Unicode text.
    String(Arc<str>),
    /// A sequence of bytes.
    Bytes(Arc<[u8]>),
    /// A sequence of values.
    List(List),
    /// Values by key, in key order.
    Map(Map),
    /// An instant.
    Timestamp(Timestamp),
    /// A signed length of time.
    Duration(Duration),
    /// A type, by the name that [`Value::type_name`] gives.
    Type(Arc<str>),
    /// A value that may be absent.
    Optional(Option<Arc<Value>>),
}

impl Value {
    /// CEL's `==`: numbers compare by value across types, and unrelated types are unequal.
    pub fn equals(&self, other: &Value) -> bool {
        match (self, other) {
            (Self::Int(a), Self::Int(b)) => a == b,
            (Self::String(a), Self::String(b)) => a == b,
            (Self::List(a), Self::List(b)) => a.len() == b.len() && a.iter().zip(b.iter()).all(|(a, b)| a.equals(b)),
            (Self::Map(a), Self::Map(b)) => {
                let mut pairs = a.iter().zip(b.iter());
                a.len() == b.len()
                    && pairs.all(|((key, ours), (their_key, theirs))| {
                        // `1` and `1u` are two keys of a map, and either finds the other.
                        let matched = || a.get_by_value(their_key).and(b.get_by_value(key));
                        let theirs = if key == their_key { Some(theirs) } else { matched() };
                        theirs.is_some_and(|theirs| ours.equals(theirs))
                    })
            }
            (Self::Optional(Some(a)), Self::Optional(Some(b))) => a.equals(b),
            _ => match (Number::of(self), Number::of(other)) {
                (Some(a), Some(b)) => a == b,
                _ => self == other,
            },
        }
    }

    /// The name of the value's type, as CEL's `type()` gives it.
    pub fn type_name(&self) -> &'static str {
        match self {
            Self::Null => "null_type",
            Self::Bool(_) => "bool",
            Self::Int(_) => "int",
            Self::Uint(_) => "uint",
            Self::Double(_) => "double",
            Self::String(_) => "string",
            Self::Bytes(_) => "bytes",
            Self::List(_) => "list",
            Self::Map(_) => "map",
            Self::Timestamp(_) => "google.protobuf.Timestamp",
            Self::Duration(_) => "google.protobuf.Duration",
            Self::Type(_) => "type",
            Self::Optional(_) => "optional_type",
        }
    }

    /// The text, if this is a string.
    pub fn as_str(&self) -> Option<&str> {
        if let Self::String(text) = self { Some(text) } else { None }
    }

    /// The truth value, if this is a bool.
    pub fn as_bool(&self) -> Option<bool> {
        if let Self::Bool(truth) = self { Some(*truth) } else { None }
    }

    /// The list, if this is one.
    pub fn as_list(&self) -> Option<&List> {
        if let Self::List(list) = self { Some(list) } else { None }
    }

    /// The map, if this is one.
    pub fn as_map(&self) -> Option<&Map> {
        if let Self::Map(map) = self { Some(map) } else { None }
    }

    pub(crate) fn optional(value: Option<Value>) -> Self {
        Self::Optional(value.map(Arc::new))
    }
}

macro_rules! value_from {
    ($($source:ty => $variant:ident),* $(,)?) => {$(
        impl From<$source> for Value {
            fn from(source: $source) -> Self {
                Self::$variant(source.into())
            }
        }
    )*};
}

value_from! {
    bool => Bool, i64 => Int, u64 => Uint, f64 => Double, &str => String, String => String,
    Arc<str> => String, List => List, Vec<Value> => List, Map => Map, Timestamp => Timestamp,
    Duration => Duration,
}
