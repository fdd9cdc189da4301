//! Compares ints, uints and doubles by their numeric value.

use std::cmp::Ordering;

use super::Value;

/// A number of any of CEL's three kinds.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Number {
    Whole(i128),
    Double(f64),
}

impl Number {
    pub(crate) fn of(value: &Value) -> Option<Self> {
        match *value {
            Value::Int(n) => Some(Self::Whole(n.into())),
            Value::Uint(n) => Some(Self::Whole(n.into())),
            Value::Double(n) => Some(Self::Double(n)),
            _ => None,
        }
    }

    /// The nearest double.
    pub(crate) fn to_f64(self) -> f64 {
        match self {
            Self::Whole(n) => n as f64,
            Self::Double(n) => n,
        }
    }

    /// The number as an integer, saturating, if it has no fraction.
    pub(crate) fn to_whole(self) -> Option<i128> {
        match self {
            Self::Whole(n) => Some(n),
            Self::Double(n) => (n.fract() == 0.0).then_some(n as i128),
        }
    }
}

impl PartialEq for Number {
    fn eq(&self, other: &Self) -> bool {
        self.partial_cmp(other) == Some(Ordering::Equal)
    }
}

impl PartialOrd for Number {
    /// An integer meets a double as a double, as the CEL specification's cases require.
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        match (*self, *other) {
            (Self::Whole(a), Self::Whole(b)) => Some(a.cmp(&b)),
            (a, b) => a.to_f64().partial_cmp(&b.to_f64()),
        }
    }
}
