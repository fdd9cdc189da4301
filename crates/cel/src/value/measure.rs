//! The size of a value, known without walking it.

use super::{Key, Value};

/// Evaluation never builds a value that is nested deeper than this.
pub const MAX_VALUE_DEPTH: u32 = 128;

/// How large a value is when written out: a shared part counts each time it appears.
///
/// The counts saturate.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Measure {
    /// A compact binary size: a tag byte, then a varint, or a varint length and the content.
    pub bytes: u64,
    /// The elements of all lists together.
    pub elements: u64,
    /// The value itself and all those inside it, keys included.
    pub values: u64,
    /// Levels of nesting: 0 for a scalar, 1 for `[]`. A present optional is a level too.
    pub depth: u32,
    /// Whether the value is an optional or holds one anywhere.
    pub optionals: bool,
}

impl Measure {
    pub(super) const NOTHING: Self = Self { values: 0, ..Self::scalar(0) };

    const fn scalar(bytes: u64) -> Self {
        Self { bytes, elements: 0, values: 1, depth: 0, optionals: false }
    }

    fn signed(n: i64) -> Self {
        Self::unsigned(((n << 1) ^ (n >> 63)) as u64)
    }

    fn unsigned(n: u64) -> Self {
        Self::scalar(1 + varint_size(n))
    }

    fn text(length: usize) -> Self {
        Self::scalar(1 + varint_size(length as u64) + length as u64)
    }

    /// The measure of two values side by side.
    #[must_use]
    pub fn plus(self, other: Self) -> Self {
        Self {
            bytes: self.bytes.saturating_add(other.bytes),
            elements: self.elements.saturating_add(other.elements),
            values: self.values.saturating_add(other.values),
            depth: self.depth.max(other.depth),
            optionals: self.optionals || other.optionals,
        }
    }

    /// The measure of a collection of `length` members, which together measure `self`.
    pub(super) fn enclosed(self, length: usize) -> Self {
        let bytes = self.bytes.saturating_add(1 + varint_size(length as u64));
        Self { bytes, values: self.values.saturating_add(1), depth: self.depth.saturating_add(1), ..self }
    }
}

fn varint_size(n: u64) -> u64 {
    u64::from((n | 1).ilog2() / 7 + 1)
}

impl Value {
    /// The value's size, in constant time.
    pub fn measure(&self) -> Measure {
        match self {
            Self::Null | Self::Bool(_) => Measure::scalar(1),
            Self::Int(n) => Measure::signed(*n),
            Self::Uint(n) => Measure::unsigned(*n),
            Self::Double(_) | Self::Duration(_) => Measure::scalar(9),
            Self::Timestamp(_) => Measure::scalar(13),
            Self::String(text) | Self::Type(text) => Measure::text(text.len()),
            Self::Bytes(bytes) => Measure::text(bytes.len()),
            Self::List(list) => list.measure(),
            Self::Map(map) => map.measure(),
            Self::Optional(None) => Measure { optionals: true, ..Measure::scalar(1) },
            Self::Optional(Some(inner)) => Measure { optionals: true, ..inner.measure().enclosed(1) },
        }
    }
}

impl Key {
    pub(crate) fn measure(&self) -> Measure {
        match self {
            Self::Bool(_) => Measure::scalar(1),
            Self::Int(n) => Measure::signed(*n),
            Self::Uint(n) => Measure::unsigned(*n),
            Self::String(text) => Measure::text(text.len()),
        }
    }
}
