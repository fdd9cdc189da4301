//! Writing the stored encoding.

use std::collections::HashMap;
use std::hash::BuildHasher;
use std::ops::Range;
use std::sync::Arc;

use flowstate_cel::{Key, Value};
use foldhash::fast::RandomState;
use hashbrown::HashTable;

use super::{Identity, REFERENCE, Wire, identity};
use crate::snapshot::VERSION;
use crate::snapshot::large::{self, LargeValues};

/// Finding that this many bytes are in the table already costs as much as writing one.
const COMPARED_PER_BYTE: u64 = 32;

/// Writes a body, and beside it a table of the values that it refers to.
///
/// Values are told apart by content, so equal states give equal bytes however their parts happen to be shared.
#[derive(Default)]
pub(in crate::snapshot) struct Writer {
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

impl Writer {
    /// What `write` writes, after the version, with its large values given to `large`.
    pub(in crate::snapshot) fn apart(large: &mut LargeValues, write: impl FnOnce(&mut Self)) -> Vec<u8> {
        let mut bytes = vec![VERSION];
        Self::append_apart(large, &mut bytes, write);
        bytes
    }

    pub(in crate::snapshot) fn append_apart(
        large: &mut LargeValues,
        bytes: &mut Vec<u8>,
        write: impl FnOnce(&mut Self),
    ) {
        let mut writer = Self { large: Some(std::mem::take(large)), ..Self::default() };
        write(&mut writer);
        *large = writer.large.take().unwrap_or_default();
        large.effort += (writer.table.len() + writer.body.len()) as u64 + writer.compared_bytes / COMPARED_PER_BYTE;
        writer.finish(bytes);
    }

    pub(in crate::snapshot) fn field(&mut self, tag: u8, value: &impl Wire) {
        if !value.is_empty() {
            self.body.push(tag);
            value.put(self);
        }
    }

    pub(in crate::snapshot) fn end_fields(&mut self) {
        self.body.push(0);
    }

    /// What has been written, without the table.
    pub(in crate::snapshot) fn body(&self) -> &[u8] {
        &self.body
    }

    pub(in crate::snapshot) fn for_digest() -> Self {
        Self { is_for_digest: true, ..Self::default() }
    }

    /// Appends the table and then the body.
    pub(in crate::snapshot) fn finish(self, out: &mut Vec<u8>) {
        put_varint(out, self.by_content.len() as u128);
        out.extend(self.table);
        out.extend(self.body);
    }

    pub(in crate::snapshot) fn varint(&mut self, number: u128) {
        put_varint(&mut self.body, number);
    }

    pub(in crate::snapshot) fn bytes(&mut self, bytes: &[u8]) {
        self.varint(bytes.len() as u128);
        self.body.extend(bytes);
    }

    pub(in crate::snapshot) fn sequence<T>(
        &mut self,
        count: usize,
        items: impl IntoIterator<Item = T>,
        put: impl Fn(T, &mut Self),
    ) {
        self.varint(count as u128);
        items.into_iter().for_each(|item| put(item, self));
    }

    /// The row of the table that holds `value`.
    pub(super) fn row(&mut self, value: &Value) -> usize {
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

    pub(in crate::snapshot) fn define(&mut self, value: &Value) {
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
