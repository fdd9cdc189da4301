//! Ints, uints and doubles as one kind of thing: compared by value, and converted only without loss.

use std::cmp::Ordering;

use super::Value;

/// A double holds every whole number up to this one.
const MAX_SAFE_INTEGER: u128 = 1 << 53;

/// Amounts in small units are often a multiple of this, as 3 ether is 3000000000000000000 wei. Ids are not.
const ROUND_AMOUNT: i128 = 10_i128.pow(15);

/// From here on, the text of a double has an exponent.
pub(super) const EXPONENT_FROM: f64 = 1e21;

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

    /// `n` as an int, or else as a uint, if it fits one.
    pub(crate) fn integer(n: i128) -> Option<Value> {
        n.try_into().map(Value::Int).or_else(|_| n.try_into().map(Value::Uint)).ok()
    }

    /// Whether a double holds `n` exactly.
    pub(crate) fn fits_double(n: i128) -> bool {
        n as f64 as i128 == n
    }

    /// Whether `n` can be read as a double with no risk that digits were lost.
    ///
    /// Above 2^53, a double holds some whole numbers exactly, but only by chance. Those do not count, except for
    /// multiples of `ROUND_AMOUNT`. So all the long ids of one API get the same type, and a rounded double is not
    /// mistaken for an id.
    pub(crate) fn is_safe_as_double(n: i128) -> bool {
        n.unsigned_abs() <= MAX_SAFE_INTEGER
            || (n % ROUND_AMOUNT == 0 && Self::fits_double(n) && (n as f64).abs() < EXPONENT_FROM)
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

impl Value {
    /// The number as an int or a uint. A double must be whole, and small enough not to have lost digits.
    pub fn to_integer(&self) -> Option<Value> {
        match *self {
            Self::Int(_) | Self::Uint(_) => Some(self.clone()),
            Self::Double(n) => {
                Number::Double(n).to_whole().filter(|n| Number::is_safe_as_double(*n)).and_then(Number::integer)
            }
            _ => None,
        }
    }

    /// The number, if [`to_integer`](Self::to_integer) takes it and it is in the range of an int.
    pub fn as_int(&self) -> Option<i64> {
        Number::of(&self.to_integer()?)?.to_whole()?.try_into().ok()
    }

    /// The number, if a double holds it exactly.
    pub fn as_double(&self) -> Option<f64> {
        match Number::of(self)? {
            Number::Whole(n) => Number::fits_double(n).then_some(n as f64),
            Number::Double(n) => Some(n),
        }
    }

    /// Why this double is no integer, in words that follow "the number". They do not show the number.
    pub fn why_not_integer(&self) -> Option<&'static str> {
        match self {
            Self::Double(n) if n.fract() != 0.0 => Some("is not whole"),
            Self::Double(_) if self.to_integer().is_none() => Some("is a double past 2^53, and may have lost digits"),
            _ => None,
        }
    }
}

impl PartialEq for Number {
    fn eq(&self, other: &Self) -> bool {
        self.partial_cmp(other) == Some(Ordering::Equal)
    }
}

impl PartialOrd for Number {
    /// Exact: 9007199254740993 is above the double 9007199254740992.0, though it rounds to it.
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        match (*self, *other) {
            (Self::Whole(a), Self::Whole(b)) => Some(a.cmp(&b)),
            (a, b) => Some(a.to_f64().partial_cmp(&b.to_f64())?.then_with(|| a.to_whole().cmp(&b.to_whole()))),
        }
    }
}
