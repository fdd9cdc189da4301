//! The stored encoding: varints, tagged fields, and a table that holds each value once.
//!
//! A struct is its fields in the order of their tags, each after its tag, and then a zero. An enum is the number of its
//! variant, and then that variant's fields as a struct. An empty field is left out, and a missing one reads as empty.
//! A tag that the reader does not know is an error, since skipping it would lose part of a run.

mod reader;
mod writer;

use flowstate_cel::Value;

pub(super) use self::reader::Reader;
pub(super) use self::writer::Writer;
use super::{SnapshotError, VERSION};

pub(super) type Result<T, E = SnapshotError> = std::result::Result<T, E>;

/// The tag of a value that is kept apart.
const REFERENCE: u128 = 14;

/// Where a value is in memory, and its kind.
pub(super) type Identity = (usize, u8);

pub(super) fn identity(value: &Value) -> Option<Identity> {
    match value {
        Value::String(text) => Some((text.as_ptr().addr(), 0)),
        Value::List(list) => Some((list.as_ptr().addr(), 1)),
        Value::Map(map) => Some((map.as_ptr().addr(), 2)),
        Value::Bytes(bytes) => Some((bytes.as_ptr().addr(), 3)),
        _ => None,
    }
}

/// A type that is part of the stored format.
pub(super) trait Wire: Sized {
    fn put(&self, out: &mut Writer);
    fn get(input: &mut Reader<'_>) -> Result<Self>;

    /// What a missing field of this type reads as. With `None`, the field is required.
    fn empty() -> Option<Self> {
        None
    }

    /// Whether this is [`empty`](Self::empty).
    fn is_empty(&self) -> bool {
        false
    }
}

/// Stores a struct as these fields. Tags rise from 1, and stay below 128.
macro_rules! wire_struct {
    ($($type:ty { $($tag:literal $field:ident),* $(,)? })*) => {$(
        impl Wire for $type {
            fn put(&self, out: &mut Writer) {
                $(out.field($tag, &self.$field);)*
                out.end_fields();
            }

            fn get(input: &mut Reader<'_>) -> Result<Self> {
                let read = Self { $($field: input.field($tag)?),* };
                input.end_fields().map(|()| read)
            }
        }
    )*};
}

/// Stores an enum as the number of its variant, and then the variant's fields.
macro_rules! wire_enum {
    ($($type:ty {$(
        $number:literal => $variant:ident
            $(($($item_tag:literal $item:ident),*))?
            $({ $($tag:literal $field:ident),* })?
    ),* $(,)? })*) => {$(
        impl Wire for $type {
            fn put(&self, out: &mut Writer) {
                match self {$(
                    Self::$variant $(($($item),*))? $({ $($field),* })? => {
                        out.varint($number);
                        $($(out.field($item_tag, $item);)*)?
                        $($(out.field($tag, $field);)*)?
                    }
                )*}
                out.end_fields();
            }

            fn get(input: &mut Reader<'_>) -> Result<Self> {
                let read = match input.varint()? {
                    $($number => Self::$variant
                        $(($(input.field($item_tag)?),*))?
                        $({ $($field: input.field($tag)?),* })?,
                    )*
                    _ => return Err($crate::SnapshotError::Newer),
                };
                input.end_fields().map(|()| read)
            }
        }
    )*};
}

pub(super) use {wire_enum, wire_struct};

/// `value` by itself, after the version.
pub(super) fn encoded(value: &impl Wire) -> Vec<u8> {
    let mut writer = Writer::default();
    value.put(&mut writer);
    let mut bytes = vec![VERSION];
    writer.finish(&mut bytes);
    bytes
}

/// Reads what [`encoded`] wrote.
pub(super) fn decoded<T: Wire>(bytes: &[u8]) -> Result<T> {
    Reader::whole(bytes, None, T::get)
}

impl Wire for Value {
    fn put(&self, out: &mut Writer) {
        let row = out.row(self);
        out.varint(row as u128);
    }

    fn get(input: &mut Reader<'_>) -> Result<Self> {
        input.row()
    }
}
