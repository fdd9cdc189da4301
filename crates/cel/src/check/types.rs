//! Static types, and how two of them unify.

use std::fmt;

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
            Self::Dyn => "dyn",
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
            Self::Map(..) => "map",
            Self::Optional(_) => "optional",
        }
    }

    pub(super) fn params(&self) -> impl Iterator<Item = &Self> {
        let params = match self {
            Self::List(inner) | Self::Optional(inner) => [Some(&**inner), None],
            Self::Map(key, value) => [Some(&**key), Some(&**value)],
            _ => [None, None],
        };
        params.into_iter().flatten()
    }

    /// The type with this name and these parameters; whatever is unknown or missing is `dyn`.
    pub(super) fn compose(name: &str, params: impl IntoIterator<Item = Self>) -> Self {
        let mut params = params.into_iter();
        let mut next = || Box::new(params.next().filter(|param| param.depth() < MAX_TYPE_DEPTH).unwrap_or(Self::Dyn));
        match name {
            "list" => Self::List(next()),
            "map" => Self::Map(next(), next()),
            "optional" => Self::Optional(next()),
            _ => Self::SIMPLE.into_iter().find(|simple| simple.name() == name).unwrap_or(Self::Dyn),
        }
    }

    fn depth(&self) -> usize {
        1 + self.params().map(Self::depth).max().unwrap_or(0)
    }

    /// The type that covers both, unless no value could have both.
    pub(super) fn unify(&self, other: &Self) -> Option<Self> {
        let is_nullable = |ty: &Self| matches!(ty, Self::Timestamp | Self::Duration | Self::Optional(_));
        match (self, other) {
            (Self::Dyn, _) | (_, Self::Dyn) => Some(Self::Dyn),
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
    pub(super) fn common(types: Vec<Self>) -> Self {
        types.into_iter().reduce(|a, b| a.unify(&b).unwrap_or(Self::Dyn)).unwrap_or(Self::Dyn)
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::List(inner) | Self::Optional(inner) => write!(f, "{}({inner})", self.name()),
            Self::Map(key, value) => write!(f, "map({key}, {value})"),
            _ => f.write_str(self.name()),
        }
    }
}
