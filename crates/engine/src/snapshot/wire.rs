//! The bytes of a snapshot: varints, and a table that holds each value once.

use std::collections::HashMap;
use std::sync::Arc;

use flowstate_api::wire::MAX_MESSAGE_DEPTH;
use flowstate_cel::{Key, Value};

/// The bytes do not hold what they should.
#[derive(Clone, Copy, Debug)]
pub(super) struct Malformed;

/// Deeper and larger than any value that a run can hold.
const MAX_DEPTH: u32 = 4096;
const MAX_EXPANDED_BYTES: u64 = 1 << 30;
/// Only a task's inputs nest outside the table, and no deeper than the message that they came in.
const MAX_NESTING: usize = MAX_MESSAGE_DEPTH / 2;

/// A type that is part of the stored format.
pub(super) trait Wire: Sized {
    fn put(&self, out: &mut Writer);
    fn get(input: &mut Reader<'_>) -> Result<Self, Malformed>;
}

/// Stores a struct as these fields, in this order.
macro_rules! wire_struct {
    ($($type:ty { $($field:ident),* })*) => {$(
        impl Wire for $type {
            fn put(&self, out: &mut Writer) {
                $(self.$field.put(out);)*
            }

            fn get(input: &mut Reader<'_>) -> Result<Self, Malformed> {
                Ok(Self { $($field: Wire::get(input)?),* })
            }
        }
    )*};
}

/// Stores an enum as a tag, then the variant's fields in this order.
macro_rules! wire_enum {
    ($($type:ty { $($tag:literal => $variant:ident $(($($item:ident),*))? $({ $($field:ident),* })?),* $(,)? })*) => {$(
        impl Wire for $type {
            fn put(&self, out: &mut Writer) {
                match self {$(
                    Self::$variant $(($($item),*))? $({ $($field),* })? => {
                        out.varint($tag);
                        $($($item.put(out);)*)?
                        $($($field.put(out);)*)?
                    }
                )*}
            }

            fn get(input: &mut Reader<'_>) -> Result<Self, Malformed> {
                match input.varint()? {
                    $($tag => {
                        $($(let $item = Wire::get(input)?;)*)?
                        $($(let $field = Wire::get(input)?;)*)?
                        Ok(Self::$variant $(($($item),*))? $({ $($field),* })?)
                    })*
                    _ => Err(Malformed),
                }
            }
        }
    )*};
}

pub(super) use {wire_enum, wire_struct};

/// Writes a body, and beside it a table of the values that it refers to.
///
/// Values are told apart by content, so equal states give equal bytes however their parts happen to be shared.
#[derive(Default)]
pub(super) struct Writer {
    body: Vec<u8>,
    table: Vec<u8>,
    by_content: HashMap<Box<[u8]>, usize>,
    /// Spares a shared value a second encoding. Holding the value keeps its address from being reused.
    by_address: HashMap<(*const (), u8), (usize, Value)>,
}

/// `value` by itself, with no header.
pub(super) fn encoded(value: &impl Wire) -> Vec<u8> {
    let (mut writer, mut bytes) = (Writer::default(), Vec::new());
    value.put(&mut writer);
    writer.finish(&mut bytes);
    bytes
}

impl Writer {
    /// Appends the table and then the body.
    pub(super) fn finish(self, out: &mut Vec<u8>) {
        put_varint(out, self.by_content.len() as u128);
        out.extend(self.table);
        out.extend(self.body);
    }

    pub(super) fn varint(&mut self, number: u128) {
        put_varint(&mut self.body, number);
    }

    pub(super) fn bytes(&mut self, bytes: &[u8]) {
        self.varint(bytes.len() as u128);
        self.body.extend(bytes);
    }

    pub(super) fn sequence<T>(&mut self, count: usize, items: impl IntoIterator<Item = T>, put: impl Fn(T, &mut Self)) {
        self.varint(count as u128);
        items.into_iter().for_each(|item| put(item, self));
    }

    /// The row of the table that holds `value`.
    fn row(&mut self, value: &Value) -> usize {
        let address = match value {
            Value::String(text) if Arc::strong_count(text) > 1 => Some((text.as_ptr().cast(), 0)),
            Value::List(list) if list.is_shared() => Some((list.as_ptr(), 1)),
            Value::Map(map) if map.is_shared() => Some((map.as_ptr(), 2)),
            _ => None,
        };
        if let Some((row, _)) = address.and_then(|address| self.by_address.get(&address)) {
            return *row;
        }
        // The definition is drafted past the end of the body.
        let start = self.body.len();
        self.define(value);
        let (content, next) = (&self.body[start..], self.by_content.len());
        let row = self.by_content.get(content).copied().unwrap_or(next);
        if row == next {
            self.table.extend(content);
            self.by_content.insert(content.into(), row);
        }
        self.body.truncate(start);
        self.by_address.extend(address.map(|address| (address, (row, value.clone()))));
        row
    }

    fn define(&mut self, value: &Value) {
        let mut tagged = |tag, put: &dyn Fn(&mut Self)| {
            self.varint(tag);
            put(self);
        };
        match value {
            Value::Null => tagged(0, &|_| {}),
            Value::Bool(value) => tagged(1, &|out| value.put(out)),
            Value::Int(value) => tagged(2, &|out| i128::from(*value).put(out)),
            Value::Uint(value) => tagged(3, &|out| value.put(out)),
            Value::Double(value) => tagged(4, &|out| value.to_bits().swap_bytes().put(out)),
            Value::String(text) => tagged(5, &|out| out.bytes(text.as_bytes())),
            Value::Bytes(bytes) => tagged(6, &|out| out.bytes(bytes)),
            Value::List(list) => tagged(7, &|out| out.sequence(list.len(), list.iter(), Wire::put)),
            Value::Map(map) => tagged(8, &|out| {
                out.sequence(map.len(), map.iter(), |(key, value), out| {
                    key.to_value().put(out);
                    value.put(out);
                });
            }),
            Value::Timestamp(moment) => tagged(9, &|out| moment.put(out)),
            Value::Duration(duration) => tagged(10, &|out| duration.as_nanos().put(out)),
            Value::Type(name) => tagged(11, &|out| out.bytes(name.as_bytes())),
            Value::Optional(inner) => tagged(12, &|out| inner.as_deref().cloned().put(out)),
        }
    }
}

fn put_varint(out: &mut Vec<u8>, mut number: u128) {
    while number >= 0x80 {
        out.push(number as u8 | 0x80);
        number >>= 7;
    }
    out.push(number as u8);
}

/// Reads what a [`Writer`] wrote.
pub(super) struct Reader<'a> {
    rest: &'a [u8],
    table: Vec<Value>,
    /// How many sequences are being read.
    nesting: usize,
}

impl<'a> Reader<'a> {
    /// Reads the table, and stops at the body.
    pub(super) fn new(bytes: &'a [u8]) -> Result<Self, Malformed> {
        let mut reader = Self { rest: bytes, table: Vec::new(), nesting: 0 };
        for _ in 0..reader.count()? {
            let value = reader.definition()?;
            let measure = value.measure();
            if measure.depth > MAX_DEPTH || measure.bytes > MAX_EXPANDED_BYTES {
                return Err(Malformed);
            }
            reader.table.push(value);
        }
        Ok(reader)
    }

    /// Reads the body as one `T`, with nothing left over.
    pub(super) fn whole<T: Wire>(mut self) -> Result<T, Malformed> {
        let value = T::get(&mut self)?;
        if self.rest.is_empty() { Ok(value) } else { Err(Malformed) }
    }

    pub(super) fn varint(&mut self) -> Result<u128, Malformed> {
        let mut number = 0;
        for shift in (0..u128::BITS).step_by(7) {
            let byte = *self.rest.split_off_first().ok_or(Malformed)?;
            number |= u128::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Ok(number);
            }
        }
        Err(Malformed)
    }

    /// The length of something still to be read, of which each part takes at least a byte.
    fn count(&mut self) -> Result<usize, Malformed> {
        usize::try_from(self.varint()?).ok().filter(|&count| count <= self.rest.len()).ok_or(Malformed)
    }

    pub(super) fn bytes(&mut self) -> Result<&'a [u8], Malformed> {
        let count = self.count()?;
        self.rest.split_off(..count).ok_or(Malformed)
    }

    pub(super) fn text(&mut self) -> Result<&'a str, Malformed> {
        str::from_utf8(self.bytes()?).or(Err(Malformed))
    }

    pub(super) fn sequence<T: Wire, C: FromIterator<T>>(&mut self) -> Result<C, Malformed> {
        if self.nesting == MAX_NESTING {
            return Err(Malformed);
        }
        self.nesting += 1;
        let items = (0..self.count()?).map(|_| T::get(self)).collect();
        self.nesting -= 1;
        items
    }

    fn definition(&mut self) -> Result<Value, Malformed> {
        Ok(match self.varint()? {
            0 => Value::Null,
            1 => Value::Bool(Wire::get(self)?),
            2 => Value::Int(i128::get(self)?.try_into().or(Err(Malformed))?),
            3 => Value::Uint(Wire::get(self)?),
            4 => Value::Double(f64::from_bits(u64::get(self)?.swap_bytes())),
            5 => self.text()?.into(),
            6 => Value::Bytes(self.bytes()?.into()),
            7 => Value::List(self.sequence::<Value, _>()?),
            8 => Value::Map(self.sequence::<(Key, Value), _>()?),
            9 => Value::Timestamp(Wire::get(self)?),
            10 => Value::Duration(flowstate_cel::Duration::from_nanos(Wire::get(self)?).ok_or(Malformed)?),
            11 => Value::Type(self.text()?.into()),
            12 => Value::Optional(Option::<Value>::get(self)?.map(Arc::new)),
            _ => return Err(Malformed),
        })
    }
}

impl Wire for Value {
    fn put(&self, out: &mut Writer) {
        let row = out.row(self);
        out.varint(row as u128);
    }

    fn get(input: &mut Reader<'_>) -> Result<Self, Malformed> {
        let row = usize::try_from(input.varint()?).or(Err(Malformed))?;
        input.table.get(row).cloned().ok_or(Malformed)
    }
}
