//! Selection and indexing, plain and optional.

use super::Outcome;
use crate::error::brief;
use crate::functions::nestable;
use crate::value::Number;
use crate::{EvalError, List, Value};

/// What becomes of a member that is there, or is not.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Access {
    /// `a.b`: the value, or an error.
    Plain,
    /// `a.?b`: an optional.
    Optional,
    /// `has(a.b)`: a bool.
    Test,
}

/// What is looked for.
#[derive(Clone, Copy)]
pub(super) enum Wanted<'a> {
    Field(&'a str),
    Index(&'a Value),
}

impl Access {
    /// Looks in `operand`. Looking into an optional gives an optional.
    #[inline]
    pub(super) fn apply(self, operand: &Value, wanted: Wanted) -> Outcome {
        let found = match (operand, wanted) {
            (Value::Map(map), Wanted::Field(name)) => map.field(name),
            (Value::Map(map), Wanted::Index(key)) => map.lookup(key),
            (Value::List(_) | Value::String(_), Wanted::Field(name @ ("length" | "size"))) if self == Self::Plain => {
                return Err(EvalError::new(format!("no such key: {name}; write `size(x)`")));
            }
            (Value::List(list), _) => return self.element(list, wanted),
            (Value::Optional(inner), _) => return self.within_optional(inner.as_deref(), wanted),
            _ => None,
        };
        self.conclude(found.cloned(), wanted)
    }

    #[inline]
    pub(super) fn conclude(self, found: Option<Value>, wanted: Wanted) -> Outcome {
        match self {
            Self::Plain => found.ok_or_else(|| no_such_key(wanted)),
            Self::Optional => Ok(Value::optional(found.map(nestable).transpose()?)),
            Self::Test => Ok(Value::Bool(found.is_some())),
        }
    }

    fn element(self, list: &List, wanted: Wanted) -> Outcome {
        let index = match wanted {
            Wanted::Index(index) => Number::of(index).and_then(Number::to_whole).ok_or_else(|| brief(index)),
            Wanted::Field(name) => Err(brief(Value::from(name))),
        };
        let index =
            index.map_err(|index| EvalError::new(format!("unsupported index {index} in list: write an int")))?;
        match usize::try_from(index).ok().and_then(|at| list.get(at)) {
            None if self == Self::Plain => Err(EvalError::new(format!("index out of bounds: {index}"))),
            found => self.conclude(found.cloned(), wanted),
        }
    }

    fn within_optional(self, inner: Option<&Value>, wanted: Wanted) -> Outcome {
        match (self, inner) {
            (Self::Plain, None) => Ok(Value::Optional(None)),
            (Self::Plain, Some(inner @ (Value::Map(_) | Value::List(_)))) => Self::Optional.apply(inner, wanted),
            (_, None) => self.conclude(None, wanted),
            (_, Some(inner)) => self.apply(inner, wanted),
        }
    }
}

#[cold]
fn no_such_key(wanted: Wanted) -> EvalError {
    let key = match wanted {
        Wanted::Field(name) => brief(name),
        Wanted::Index(key) => key.as_str().map_or_else(|| brief(key), brief),
    };
    EvalError::new(format!("no such key: {key}"))
}
