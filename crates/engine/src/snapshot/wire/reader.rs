//! Reading the stored encoding.

use std::sync::Arc;

use flowstate_api::wire::MAX_MESSAGE_DEPTH;
use flowstate_cel::{Key, Map, Value};

use super::{REFERENCE, Result, Wire};
use crate::snapshot::SnapshotError::{Damaged, Newer};
use crate::snapshot::VERSION;
use crate::snapshot::large::{self, ValueSource};

/// Deeper and larger than any value that a run can hold.
const MAX_DEPTH: u32 = 4096;
const MAX_EXPANDED_BYTES: u64 = 1 << 30;
/// Only a task's inputs nest outside the table, and no deeper than the message that they came in.
const MAX_NESTING: usize = MAX_MESSAGE_DEPTH / 2;

/// Reads what a [`Writer`](super::Writer) wrote.
pub(in crate::snapshot) struct Reader<'a> {
    rest: &'a [u8],
    table: Vec<Value>,
    /// How many sequences are being read.
    nesting: usize,
    source: Option<&'a Arc<dyn ValueSource>>,
}

impl<'a> Reader<'a> {
    /// Reads all of `bytes`, which start with the version.
    pub(in crate::snapshot) fn whole<T>(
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
    pub(in crate::snapshot) fn new(bytes: &'a [u8], source: Option<&'a Arc<dyn ValueSource>>) -> Result<Self> {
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
    pub(in crate::snapshot) fn finish(self) -> Result<()> {
        if self.rest.is_empty() { Ok(()) } else { Err(Damaged) }
    }

    /// How many bytes are left.
    pub(in crate::snapshot) fn unread(&self) -> usize {
        self.rest.len()
    }

    pub(in crate::snapshot) fn field<T: Wire>(&mut self, tag: u8) -> Result<T> {
        match self.rest.strip_prefix(&[tag]) {
            Some(rest) => {
                self.rest = rest;
                T::get(self)
            }
            None => T::empty().ok_or(Damaged),
        }
    }

    pub(in crate::snapshot) fn end_fields(&mut self) -> Result<()> {
        if self.varint()? == 0 { Ok(()) } else { Err(Newer) }
    }

    pub(in crate::snapshot) fn varint(&mut self) -> Result<u128> {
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
    pub(in crate::snapshot) fn count(&mut self) -> Result<usize> {
        usize::try_from(self.varint()?).ok().filter(|&count| count <= self.rest.len()).ok_or(Damaged)
    }

    pub(in crate::snapshot) fn bytes(&mut self) -> Result<&'a [u8]> {
        let count = self.count()?;
        self.rest.split_off(..count).ok_or(Damaged)
    }

    pub(in crate::snapshot) fn text(&mut self) -> Result<&'a str> {
        str::from_utf8(self.bytes()?).or(Err(Damaged))
    }

    pub(in crate::snapshot) fn sequence<T: Wire, C: FromIterator<T>>(&mut self) -> Result<C> {
        self.nested(|input| (0..input.count()?).map(|_| T::get(input)).collect())
    }

    /// Reads the items of a sequence. Fails if sequences are nested more than `MAX_NESTING` deep.
    pub(in crate::snapshot) fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.nesting == MAX_NESTING {
            return Err(Damaged);
        }
        self.nesting += 1;
        let items = read(self);
        self.nesting -= 1;
        items
    }

    /// Reads the number of a row of the table, and gives its value.
    pub(super) fn row(&mut self) -> Result<Value> {
        let row = usize::try_from(self.varint()?).or(Err(Damaged))?;
        self.table.get(row).cloned().ok_or(Damaged)
    }

    pub(in crate::snapshot) fn definition(&mut self) -> Result<Value> {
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
