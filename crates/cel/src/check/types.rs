//! Static types, and how two of them unify.

use std::fmt;

use super::record::Record;

/// Below this depth a type is `dyn`; a few `cel.bind`s could otherwise double one many times.
const MAX_TYPE_DEPTH: usize = 6;

/// What the checker knows of a value.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Type {
    /// Not known until evaluation.
    Dyn,
    /// The type of `null`.
    Null,
    /// `bool`.
    Bool,
    /// `int`.
    Int,
    /// `uint`.
    Uint,
    /// `double`.
    Double,
    /// `string`.
    String,
    /// `bytes`.
    Bytes,
    /// An instant.
    Timestamp,
    /// A length of time.
    Duration,
    /// The type of types.
    Type,
    /// A list with elements of a type.
    List(Box<Type>),
    /// A map from one type to another.
    Map(Box<Type>, Box<Type>),
    /// A value of a type, or none.
    Optional(Box<Type>),
    /// A map whose keys are known, each with a type of its own.
    Record(Record),
    /// One of the two, as the body of a response is.
    StringOrBytes,
}

impl Type {
    const SIMPLE: [Self; 10] = [
        Self::Null,
        Self::Bool,
        Self::Int,
        Self::Uint,
        Self::Double,
        Self::String,
        Self::Bytes,
        Self::Timestamp,
        Self::Duration,
        Self::Type,
    ];

    pub(super) fn name(&self) -> &'static str {
        match self {
            Self::Dyn | Self::StringOrBytes => "dyn",
            Self::Null => "null_type",
            Self::Bool => "bool",
            Self::Int => "int",
            Self::Uint => "uint",
            Self::Double => "double",
            Self::String => "string",
            Self::Bytes => "bytes",
            Self::Timestamp => "timestamp",
            Self::Duration => "duration",
            Self::Type => "type",
            Self::List(_) => "list",
            Self::Map(..) | Self::Record(_) => "map",
            Self::Optional(_) => "optional",
        }
    }

    pub(super) fn params(&self) -> impl Iterator<Item = &Self> {
        let params = match self {
            Self::List(inner) | Self::Optional(inner) => [Some(&**inner), None],
            Self::Map(key, value) => [Some(&**key), Some(&**value)],
            Self::Record(_) => [Some(&Self::String), Some(&Self::Dyn)],
            _ => [None, None],
        };
        params.into_iter().flatten()
    }

    /// A list of `element`.
    pub fn list_of(element: Self) -> Self {
        Self::compose("list", [element])
    }

    /// A map from strings to `value`.
    pub fn map_of(value: Self) -> Self {
        Self::compose("map", [Self::String, value])
    }

    /// Whether it is `int`, `uint` or `double`, which mix.
    pub fn is_number(&self) -> bool {
        matches!(self, Self::Int | Self::Uint | Self::Double)
    }

    /// The type of `value`.
    pub fn of(value: &crate::Value) -> Self {
        match value {
            crate::Value::List(items) => Self::list_of(Self::common(items.iter().map(Self::of).collect())),
            crate::Value::Map(map) => {
                let fields = map.iter().map(|(key, value)| Some((key.as_str()?.to_owned(), Self::of(value))));
                fields.collect::<Option<Vec<_>>>().map_or(Self::compose("map", []), Self::written)
            }
            _ => Self::compose(value.type_name(), []),
        }
    }

    /// The type of such a value once a run has kept it: an optional gives way to what it holds. A null mostly stands in
    /// for something else, so it tells nothing.
    pub fn kept(&self) -> Self {
        match self {
            Self::Optional(inner) => inner.kept(),
            Self::Null => Self::Dyn,
            Self::List(_) | Self::Map(..) => Self::compose(self.name(), self.params().map(Self::kept)),
            other => other.clone(),
        }
    }

    /// The type with this name and these parameters; whatever is unknown or missing is `dyn`.
    pub(super) fn compose(name: &str, params: impl IntoIterator<Item = Self>) -> Self {
        let mut params = params.into_iter();
        let mut next = || Box::new(params.next().filter(|param| param.depth() < MAX_TYPE_DEPTH).unwrap_or(Self::Dyn));
        match name {
            "list" => Self::List(next()),
            "map" => {
                // A whole double becomes an int or a uint when it is made a key.
                let key = next();
                Self::Map(if *key == Self::Double { Box::new(Self::Dyn) } else { key }, next())
            }
            "optional" => Self::Optional(next()),
            _ => Self::SIMPLE.into_iter().find(|simple| simple.name() == name).unwrap_or(Self::Dyn),
        }
    }

    fn depth(&self) -> usize {
        1 + self.params().map(Self::depth).max().unwrap_or(0)
    }

    /// The type that covers both, unless no value could have both.
    pub fn unify(&self, other: &Self) -> Option<Self> {
        let is_nullable = |ty: &Self| matches!(ty, Self::Timestamp | Self::Duration | Self::Optional(_));
        match (self, other) {
            (Self::StringOrBytes, Self::StringOrBytes | Self::String | Self::Bytes)
            | (Self::String | Self::Bytes, Self::StringOrBytes) => Some(Self::StringOrBytes),
            (Self::Dyn, _) | (_, Self::Dyn) => Some(Self::Dyn),
            (Self::Record(one), Self::Record(other)) => Some(Self::Record(one.merged(other))),
            (Self::Null, ty) | (ty, Self::Null) if is_nullable(ty) => Some(Self::Dyn),
            _ if self.name() == other.name() => {
                let params: Option<Vec<_>> = self.params().zip(other.params()).map(|(a, b)| a.unify(b)).collect();
                Some(Self::compose(self.name(), params?))
            }
            (Self::Int | Self::Uint | Self::Double, Self::Int | Self::Uint | Self::Double) => Some(Self::Dyn),
            _ => None,
        }
    }

    /// The type of a literal's members: `dyn` if they differ, or if there are none.
    pub fn common(types: Vec<Self>) -> Self {
        types.into_iter().reduce(|a, b| a.unify(&b).unwrap_or(Self::Dyn)).unwrap_or(Self::Dyn)
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::List(inner) | Self::Optional(inner) => write!(f, "{}({inner})", self.name()),
            Self::Map(key, value) => write!(f, "map({key}, {value})"),
            Self::Record(record) => f.write_str(record.name()),
            Self::StringOrBytes => f.write_str("string or bytes"),
            _ => f.write_str(self.name()),
        }
    }
}
