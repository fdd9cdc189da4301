//! How numbers, texts and collections are stored. It is part of the stored format.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use flowstate_cel::{Key, List, Map, Timestamp, Value};

use super::SnapshotError::Damaged;
use super::wire::{Reader, Result, Wire, Writer};

/// Lets a field of the type be left out when it has its default value.
macro_rules! empty_by_default {
    (|$this:ident| $is_default:expr) => {
        fn empty() -> Option<Self> {
            Some(Self::default())
        }

        fn is_empty(&self) -> bool {
            let $this = self;
            $is_default
        }
    };
}

/// Stores a type as the value that wraps it.
macro_rules! wire_as_value {
    ($($type:ty => $variant:ident),*) => {$(
        impl Wire for $type {
            fn put(&self, out: &mut Writer) {
                Value::$variant(self.clone()).put(out);
            }

            fn get(input: &mut Reader<'_>) -> Result<Self> {
                if let Value::$variant(inner) = Value::get(input)? { Ok(inner) } else { Err(Damaged) }
            }

            empty_by_default!(|value| *value == Self::default());
        }
    )*};
}

wire_as_value!(Arc<str> => String, List => List, Map => Map);

impl Wire for Key {
    fn put(&self, out: &mut Writer) {
        self.to_value().put(out);
    }

    fn get(input: &mut Reader<'_>) -> Result<Self> {
        match Value::get(input)? {
            Value::Bool(key) => Ok(Self::Bool(key)),
            Value::Int(key) => Ok(Self::Int(key)),
            Value::Uint(key) => Ok(Self::Uint(key)),
            Value::String(key) => Ok(Self::String(key)),
            _ => Err(Damaged),
        }
    }
}

/// Stores a type as one varint.
macro_rules! wire_as_varint {
    ($($type:ty: |$this:ident| $put:expr, |$number:ident| $get:expr;)*) => {$(
        impl Wire for $type {
            fn put(&self, out: &mut Writer) {
                let $this = *self;
                out.varint($put);
            }

            fn get(input: &mut Reader<'_>) -> Result<Self> {
                let $number = input.varint()?;
                $get.ok_or(Damaged)
            }

            empty_by_default!(|number| *number == Self::default());
        }
    )*};
}

wire_as_varint! {
    bool: |flag| flag.into(), |number| (number < 2).then_some(number == 1);
    u32: |this| this.into(), |number| number.try_into().ok();
    u64: |this| this.into(), |number| number.try_into().ok();
    i128: |this| ((this << 1) ^ (this >> 127)).cast_unsigned(),
        |number| Some((number >> 1).cast_signed() ^ -(number & 1).cast_signed());
    Duration: |this| this.as_nanos(), |nanos| (nanos <= Duration::MAX.as_nanos()).then(|| Duration::from_nanos_u128(nanos));
}

impl Wire for Timestamp {
    fn put(&self, out: &mut Writer) {
        self.unix_nanos().put(out);
    }

    fn get(input: &mut Reader<'_>) -> Result<Self> {
        Self::from_unix_nanos(Wire::get(input)?).ok_or(Damaged)
    }
}

impl Wire for String {
    fn put(&self, out: &mut Writer) {
        out.bytes(self.as_bytes());
    }

    fn get(input: &mut Reader<'_>) -> Result<Self> {
        input.text().map(str::to_owned)
    }

    empty_by_default!(|text| String::is_empty(text));
}

impl<T: Wire> Wire for Option<T> {
    fn put(&self, out: &mut Writer) {
        self.is_some().put(out);
        self.iter().for_each(|inner| inner.put(out));
    }

    fn get(input: &mut Reader<'_>) -> Result<Self> {
        bool::get(input)?.then(|| T::get(input)).transpose()
    }

    empty_by_default!(|option| option.is_none());
}

impl<A: Wire, B: Wire> Wire for (A, B) {
    fn put(&self, out: &mut Writer) {
        self.0.put(out);
        self.1.put(out);
    }

    fn get(input: &mut Reader<'_>) -> Result<Self> {
        Ok((A::get(input)?, B::get(input)?))
    }
}

impl<T: Wire> Wire for Vec<T> {
    fn put(&self, out: &mut Writer) {
        out.sequence(self.len(), self, Wire::put);
    }

    fn get(input: &mut Reader<'_>) -> Result<Self> {
        input.sequence()
    }

    empty_by_default!(|items| Vec::is_empty(items));
}

impl<T: Wire> Wire for VecDeque<T> {
    fn put(&self, out: &mut Writer) {
        out.sequence(self.len(), self, Wire::put);
    }

    fn get(input: &mut Reader<'_>) -> Result<Self> {
        input.sequence()
    }

    empty_by_default!(|items| VecDeque::is_empty(items));
}

impl<K: Wire + Ord, V: Wire> Wire for BTreeMap<K, V> {
    fn put(&self, out: &mut Writer) {
        out.sequence(self.len(), self, |(key, value), out| {
            key.put(out);
            value.put(out);
        });
    }

    fn get(input: &mut Reader<'_>) -> Result<Self> {
        input.sequence::<(K, V), _>()
    }

    empty_by_default!(|entries| BTreeMap::is_empty(entries));
}
