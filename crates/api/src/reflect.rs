//! Reads any message by its descriptor, in place, from the bytes that its generated type encoded.
//!
//! This needs no generated code and no copy of the message. We encoded the bytes ourselves, so they are well formed and
//! canonical: a singular field occurs at most once, a field without presence is left out when it is zero, and maps are
//! in key order.

use std::borrow::Cow;
use std::iter;

use buffa::Message as _;
use buffa::encoding::{Tag, WireType, decode_varint};

use crate::descriptor::{Enum, Field, Kind, Message, Shape};
use crate::pb;

/// The field numbers inside an entry of a map.
pub(crate) const ENTRY_KEY: u32 = 1;
pub(crate) const ENTRY_VALUE: u32 = 2;

/// An encoded message with its type.
#[derive(Clone, Copy)]
pub(crate) struct View<'a> {
    pub(crate) message: &'static Message,
    pub(crate) bytes: &'a [u8],
}

/// What a field holds.
pub(crate) enum Content<'a> {
    /// The field tracks presence, and is not set.
    Unset,
    Single(Datum<'a>),
    List(Vec<Datum<'a>>),
    Map(Vec<(Datum<'a>, Datum<'a>)>),
}

/// One value.
pub(crate) enum Datum<'a> {
    Bool(bool),
    /// Any 32-bit integer.
    Narrow(i64),
    /// Any 64-bit integer.
    Wide(i128),
    Double(f64),
    String(&'a str),
    Bytes(&'a [u8]),
    Null,
    Timestamp(pb::Timestamp),
    Duration(pb::Duration),
    Any(pb::Any),
    Enum(&'static Enum, i32),
    Message(View<'a>),
}

impl<'a> Datum<'a> {
    /// The text of a string or an integer, which are the only types of map keys in the schema.
    pub(crate) fn to_key(&self) -> Cow<'a, str> {
        match self {
            Self::String(text) => Cow::Borrowed(text),
            Self::Narrow(number) => Cow::Owned(number.to_string()),
            Self::Wide(number) => Cow::Owned(number.to_string()),
            _ => Cow::Borrowed(""),
        }
    }
}

/// The payload of one record: a number or bytes. The default is the zero of every type.
#[derive(Clone, Copy, Default)]
struct Payload<'a> {
    number: u64,
    bytes: &'a [u8],
}

impl<'a> View<'a> {
    /// Whether the field is set. A field without presence counts as set unless it is zero or empty.
    pub(crate) fn has(self, field: &Field) -> bool {
        payloads(self.bytes, field.number).next().is_some()
    }

    /// The items of a list, one at a time.
    pub(crate) fn items(self, field: &Field) -> impl Iterator<Item = Datum<'a>> + use<'a> {
        let kind = field.kind();
        let records = payloads(self.bytes, field.number);
        let items = records.flat_map(move |record| {
            let (packed, single) = if is_packed(kind) { (record.bytes, None) } else { (&[][..], Some(record)) };
            unpack(packed, kind).chain(single)
        });
        items.map(move |item| item.read(kind))
    }

    /// The bytes of the message with `field` unset.
    pub(crate) fn without(self, field: &Field) -> Vec<u8> {
        let mut rest = self.bytes;
        let mut kept = Vec::new();
        while let (record, Some((number, _))) = (rest, take_record(&mut rest)) {
            if number != field.number {
                kept.extend(&record[..record.len() - rest.len()]);
            }
        }
        kept
    }

    pub(crate) fn get(self, field: &Field) -> Content<'a> {
        let kind = field.kind();
        let mut found = payloads(self.bytes, field.number);
        match field.shape {
            Shape::Single => match found.next() {
                None if field.has_presence() => Content::Unset,
                payload => Content::Single(payload.unwrap_or_default().read(kind)),
            },
            Shape::List => Content::List(self.items(field).collect()),
            Shape::Map(key) => {
                let part = |entry: Payload<'a>, number| payloads(entry.bytes, number).next().unwrap_or_default();
                let entry = |entry| (part(entry, ENTRY_KEY).read(key), part(entry, ENTRY_VALUE).read(kind));
                Content::Map(found.map(entry).collect())
            }
        }
    }
}

impl<'a> Payload<'a> {
    fn take(input: &mut &'a [u8], wire_type: WireType) -> Option<Self> {
        Some(match wire_type {
            WireType::Varint => Self { number: decode_varint(input).ok()?, bytes: &[] },
            WireType::Fixed64 => {
                Self { number: u64::from_le_bytes(input.split_off(..8)?.try_into().ok()?), bytes: &[] }
            }
            _ => {
                let length = usize::try_from(decode_varint(input).ok()?).ok()?;
                Self { number: 0, bytes: input.split_off(..length)? }
            }
        })
    }

    fn read(self, kind: Kind) -> Datum<'a> {
        let Self { number, bytes } = self;
        match kind {
            Kind::Bool => Datum::Bool(number != 0),
            Kind::Int32 | Kind::Uint32 => Datum::Narrow(number.cast_signed()),
            Kind::Int64 => Datum::Wide(number.cast_signed().into()),
            Kind::Uint64 => Datum::Wide(number.into()),
            Kind::Double => Datum::Double(f64::from_bits(number)),
            Kind::String => Datum::String(str::from_utf8(bytes).unwrap_or_default()),
            Kind::Bytes => Datum::Bytes(bytes),
            Kind::Null => Datum::Null,
            Kind::Timestamp => Datum::Timestamp(pb::Timestamp::decode_from_slice(bytes).unwrap_or_default()),
            Kind::Duration => Datum::Duration(pb::Duration::decode_from_slice(bytes).unwrap_or_default()),
            Kind::Any => Datum::Any(pb::Any::decode_from_slice(bytes).unwrap_or_default()),
            Kind::Enum(declared) => Datum::Enum(declared, number as i32),
            Kind::Message(message) => Datum::Message(View { message, bytes }),
        }
    }
}

pub(crate) fn wire_type(kind: Kind) -> WireType {
    match kind {
        Kind::Bool | Kind::Int32 | Kind::Int64 | Kind::Uint32 | Kind::Uint64 | Kind::Null | Kind::Enum(_) => {
            WireType::Varint
        }
        Kind::Double => WireType::Fixed64,
        Kind::String | Kind::Bytes | Kind::Timestamp | Kind::Duration | Kind::Any | Kind::Message(_) => {
            WireType::LengthDelimited
        }
    }
}

fn is_packed(kind: Kind) -> bool {
    wire_type(kind) != WireType::LengthDelimited
}

fn take_record<'a>(message: &mut &'a [u8]) -> Option<(u32, Payload<'a>)> {
    let tag = Tag::decode(message).ok()?;
    Some((tag.field_number(), Payload::take(message, tag.wire_type())?))
}

fn payloads(mut message: &[u8], field_number: u32) -> impl Iterator<Item = Payload<'_>> {
    let records = iter::from_fn(move || take_record(&mut message));
    records.filter(move |(number, _)| *number == field_number).map(|(_, payload)| payload)
}

fn unpack(mut packed: &[u8], kind: Kind) -> impl Iterator<Item = Payload<'_>> {
    iter::from_fn(move || Payload::take(&mut packed, wire_type(kind)))
}
