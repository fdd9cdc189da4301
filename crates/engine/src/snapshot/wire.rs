//! The stored encoding: varints, tagged fields, and a table that holds each value once.
//!
//! A struct is its fields in the order of their tags, each after its tag, and then a zero. An enum is the number of its
//! variant, and then that variant's fields as a struct. An empty field is left out, and a missing one reads as empty.
//! A tag that the reader does not know is an error, since skipping it would lose part of a run.

use std::collections::HashMap;
use std::hash::BuildHasher;
use std::ops::Range;
use std::sync::Arc;

use flowstate_api::wire::MAX_MESSAGE_DEPTH;
use flowstate_cel::{Key, Map, Value};
use foldhash::fast::RandomState;
use hashbrown::HashTable;

use super::SnapshotError::{self, Damaged, Newer};
use super::VERSION;
use super::large::{self, LargeValues, ValueSource};

pub(super) type Result<T, E = SnapshotError> = std::result::Result<T, E>;

/// Deeper and larger than any value that a run can hold.
const MAX_DEPTH: u32 = 4096;
const MAX_EXPANDED_BYTES: u64 = 1 << 30;
/// Only a task's inputs nest outside the table, and no deeper than the message that they came in.
const MAX_NESTING: usize = MAX_MESSAGE_DEPTH / 2;

/// The tag of a value that is kept apart.
const REFERENCE: u128 = 14;
/// Finding that this many bytes are in the table already costs as much as writing one.
const COMPARED_PER_BYTE: u64 = 32;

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

/// Writes a body, and beside it a table of the values that it refers to.
///
/// Values are told apart by content, so equal states give equal bytes however their parts happen to be shared.
#[derive(Default)]
pub(super) struct Writer {
    body: Vec<u8>,
    table: Vec<u8>,
    /// The number of each row, and where it is in `table`.
    by_content: HashTable<(usize, Range<usize>)>,
    hasher: RandomState,
    /// Caches rows by pointer, so that a shared value is encoded once. Holding the value keeps its address from being reused.
    by_address: HashMap<Identity, (usize, Value), RandomState>,
    /// Without this, what is written holds every value itself.
    large: Option<LargeValues>,
    compared_bytes: u64,
    /// Maps are written as their entries alone, in key order, so that equal maps give equal bytes.
    is_for_digest: bool,
}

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

impl Writer {
    /// What `write` writes, after the version, with its large values given to `large`.
    pub(super) fn apart(large: &mut LargeValues, write: impl FnOnce(&mut Self)) -> Vec<u8> {
        let mut bytes = vec![VERSION];
        Self::append_apart(large, &mut bytes, write);
        bytes
    }

    pub(super) fn append_apart(large: &mut LargeValues, bytes: &mut Vec<u8>, write: impl FnOnce(&mut Self)) {
        let mut writer = Self { large: Some(std::mem::take(large)), ..Self::default() };
        write(&mut writer);
        *large = writer.large.take().unwrap_or_default();
        large.effort += (writer.table.len() + writer.body.len()) as u64 + writer.compared_bytes / COMPARED_PER_BYTE;
        writer.finish(bytes);
    }

    pub(super) fn field(&mut self, tag: u8, value: &impl Wire) {
        if !value.is_empty() {
            self.body.push(tag);
            value.put(self);
        }
    }

    pub(super) fn end_fields(&mut self) {
        self.body.push(0);
    }

    /// What has been written, without the table.
    pub(super) fn body(&self) -> &[u8] {
        &self.body
    }

    pub(super) fn for_digest() -> Self {
        Self { is_for_digest: true, ..Self::default() }
    }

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
        let is_shared = match value {
            Value::String(text) => Arc::strong_count(text) > 1,
            Value::List(list) => list.is_shared(),
            Value::Map(map) => map.is_shared(),
            _ => false,
        };
        let address = identity(value).filter(|_| is_shared);
        if let Some((row, _)) = address.and_then(|address| self.by_address.get(&address)) {
            return *row;
        }
        // Encode the value at the end of `body`, as scratch space, to see whether the table already has it.
        let start = self.body.len();
        match self.large.as_mut().and_then(|large| large.digest_of(value)) {
            Some(digest) => {
                self.varint(REFERENCE);
                large::put_reference(value, &digest, self);
            }
            None => self.define(value),
        }
        let Self { body, table, by_content, hasher, .. } = self;
        let content = &body[start..];
        let hash = hasher.hash_one(content);
        let row = match by_content.find(hash, |(_, range)| table[range.clone()] == *content) {
            Some((row, _)) => {
                self.compared_bytes += content.len() as u64;
                *row
            }
            None => {
                let row = by_content.len();
                let range = table.len()..table.len() + content.len();
                table.extend(content);
                by_content.insert_unique(hash, (row, range), |(_, range)| hasher.hash_one(&table[range.clone()]));
                row
            }
        };
        self.body.truncate(start);
        self.by_address.extend(address.map(|address| (address, (row, value.clone()))));
        row
    }

    pub(super) fn define(&mut self, value: &Value) {
        let is_for_digest = self.is_for_digest;
        let entry = |(key, value): (&Key, &Value), out: &mut Self| {
            key.to_value().put(out);
            value.put(out);
        };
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
            Value::Map(map) if is_for_digest => tagged(8, &|out| out.sequence(map.len(), map.iter(), entry)),
            Value::Map(map) if map.ignores_case() => tagged(13, &|out| out.sequence(map.len(), map.iter(), entry)),
            Value::Map(map) => tagged(8, &|out| out.sequence(map.len(), map.in_written_order(), entry)),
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
    source: Option<&'a Arc<dyn ValueSource>>,
}

impl<'a> Reader<'a> {
    /// Reads all of `bytes`, which start with the version.
    pub(super) fn whole<T>(
        bytes: &'a [u8],
        source: Option<&'a Arc<dyn ValueSource>>,
        read: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let mut reader = match bytes.split_first() {
            Some((&VERSION, contents)) => Self::new(contents, source)?,
            Some((&version, _)) if version > VERSION => return Err(Newer),
            _ => return Err(Damaged),
        };
        let value = read(&mut reader)?;
        reader.finish().map(|()| value)
    }

    /// Reads the table, and stops at the body.
    pub(super) fn new(bytes: &'a [u8], source: Option<&'a Arc<dyn ValueSource>>) -> Result<Self> {
        let mut reader = Self { rest: bytes, table: Vec::new(), nesting: 0, source };
        for _ in 0..reader.count()? {
            let value = reader.definition()?;
            let measure = value.measure();
            if measure.depth > MAX_DEPTH || measure.bytes > MAX_EXPANDED_BYTES {
                return Err(Damaged);
            }
            reader.table.push(value);
        }
        Ok(reader)
    }

    /// Checks that nothing is left over.
    pub(super) fn finish(self) -> Result<()> {
        if self.rest.is_empty() { Ok(()) } else { Err(Damaged) }
    }

    /// How many bytes are left.
    pub(super) fn unread(&self) -> usize {
        self.rest.len()
    }

    pub(super) fn field<T: Wire>(&mut self, tag: u8) -> Result<T> {
        match self.rest.strip_prefix(&[tag]) {
            Some(rest) => {
                self.rest = rest;
                T::get(self)
            }
            None => T::empty().ok_or(Damaged),
        }
    }

    pub(super) fn end_fields(&mut self) -> Result<()> {
        if self.varint()? == 0 { Ok(()) } else { Err(Newer) }
    }

    pub(super) fn varint(&mut self) -> Result<u128> {
        let mut number = 0;
        for shift in (0..u128::BITS).step_by(7) {
            let byte = *self.rest.split_off_first().ok_or(Damaged)?;
            number |= u128::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Ok(number);
            }
        }
        Err(Damaged)
    }

    /// Reads a length. Each item takes at least a byte, so a length greater than the bytes left is an error.
    pub(super) fn count(&mut self) -> Result<usize> {
        usize::try_from(self.varint()?).ok().filter(|&count| count <= self.rest.len()).ok_or(Damaged)
    }

    pub(super) fn bytes(&mut self) -> Result<&'a [u8]> {
        let count = self.count()?;
        self.rest.split_off(..count).ok_or(Damaged)
    }

    pub(super) fn text(&mut self) -> Result<&'a str> {
        str::from_utf8(self.bytes()?).or(Err(Damaged))
    }

    pub(super) fn sequence<T: Wire, C: FromIterator<T>>(&mut self) -> Result<C> {
        self.nested(|input| (0..input.count()?).map(|_| T::get(input)).collect())
    }

    /// Reads the items of a sequence. Fails if sequences are nested more than `MAX_NESTING` deep.
    pub(super) fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.nesting == MAX_NESTING {
            return Err(Damaged);
        }
        self.nesting += 1;
        let items = read(self);
        self.nesting -= 1;
        items
    }

    pub(super) fn definition(&mut self) -> Result<Value> {
        Ok(match self.varint()? {
            0 => Value::Null,
            1 => Value::Bool(Wire::get(self)?),
            2 => Value::Int(i128::get(self)?.try_into().or(Err(Damaged))?),
            3 => Value::Uint(Wire::get(self)?),
            4 => Value::Double(f64::from_bits(u64::get(self)?.swap_bytes())),
            5 => self.text()?.into(),
            6 => Value::Bytes(self.bytes()?.into()),
            7 => Value::List(self.sequence::<Value, _>()?),
            8 => Map::from_written(self.sequence::<(Key, Value), _>()?).into(),
            9 => Value::Timestamp(Wire::get(self)?),
            10 => Value::Duration(flowstate_cel::Duration::from_nanos(Wire::get(self)?).ok_or(Damaged)?),
            11 => Value::Type(self.text()?.into()),
            12 => Value::Optional(Option::<Value>::get(self)?.map(Arc::new)),
            13 => self.sequence::<(Key, Value), Map>()?.ignoring_case().into(),
            REFERENCE => large::get_reference(self, self.source.ok_or(Damaged)?.clone())?,
            _ => return Err(Damaged),
        })
    }
}

impl Wire for Value {
    fn put(&self, out: &mut Writer) {
        let row = out.row(self);
        out.varint(row as u128);
    }

    fn get(input: &mut Reader<'_>) -> Result<Self> {
        let row = usize::try_from(input.varint()?).or(Err(Damaged))?;
        input.table.get(row).cloned().ok_or(Damaged)
    }
}
