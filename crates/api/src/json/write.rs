//! Writes a message as JSON straight from its binary form. A JSON tree would take hundreds of bytes for each small value.

use std::fmt;

use base64::prelude::{BASE64_STANDARD, Engine};
use flowstate_cel::json::Plain;
use serde::ser::{Serialize, SerializeMap, Serializer};
use serde_json::{Value, json};

use super::{EXACT_INTEGERS, plain};
use crate::descriptor::{self, Field, Message, Shape};
use crate::reflect::{Content, Datum, View};
use crate::time::Wrapped;
use crate::{pb, wire};

/// A message as JSON. It serializes and prints as protojson with every field: `""`, `0`, `[]`, and `null` for an unset
/// message. Only unset members of a oneof and unset `optional` fields are absent.
#[derive(Clone)]
pub struct Document {
    message: &'static Message,
    bytes: Vec<u8>,
    form: Form,
}

#[derive(Clone, Copy, PartialEq)]
enum Form {
    Full,
    Sparse,
    Plain,
    Brief,
}

impl Form {
    fn is_plain(self) -> bool {
        matches!(self, Self::Plain | Self::Brief)
    }

    fn is_sparse(self) -> bool {
        matches!(self, Self::Sparse | Self::Brief)
    }
}

impl Document {
    /// The document of `message`.
    pub fn of<M: pb::Message + pb::MessageName>(message: &M) -> Self {
        Self { message: descriptor::of::<M>(), bytes: message.encode_to_vec(), form: Form::Full }
    }

    /// With only the fields that are set.
    #[must_use]
    pub fn sparse(self) -> Self {
        Self { form: Form::Sparse, ..self }
    }

    /// In the [plain](super::plain()) form.
    #[must_use]
    pub fn plain(self) -> Self {
        Self { form: Form::Plain, ..self }
    }

    /// In the plain form, with only the fields that are set. A workflow's own values stay whole.
    #[must_use]
    pub fn brief(self) -> Self {
        Self { form: Form::Brief, ..self }
    }

    /// The message, if it is an `M`.
    pub fn message<M: pb::Message + pb::MessageName>(&self) -> Option<M> {
        self.message.is::<M>().then(|| wire::decode(&self.bytes).ok())?
    }

    /// Removes the message in a single `field`, if that is set.
    pub fn take(&mut self, field: &Field) -> Option<Self> {
        let view = View { message: self.message, bytes: &self.bytes };
        let Content::Single(Datum::Message(inner)) = view.get(field) else { return None };
        let taken = Self { message: inner.message, bytes: inner.bytes.to_vec(), form: self.form };
        self.bytes = view.without(field);
        Some(taken)
    }

    /// As a tree.
    pub fn to_value(&self) -> Value {
        serde_json::to_value(self).expect("every key is a string")
    }
}

impl Serialize for Document {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        In(self.form, View { message: self.message, bytes: &self.bytes }).serialize(out)
    }
}

impl fmt::Display for Document {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&serde_json::to_string(self).map_err(|_| fmt::Error)?)
    }
}

/// A part of a message, paired with the `Form` to write it in.
struct In<T>(Form, T);

impl Serialize for In<View<'_>> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let Self(mut form, view) = *self;
        if form.is_plain() && view.message.is::<pb::Value>() {
            let literal = wire::decode(view.bytes).ok().and_then(|tagged| plain::literal(&tagged));
            match literal.as_ref().and_then(Plain::of) {
                Some(plain) => return plain.serialize(out),
                None => form = if form.is_sparse() { Form::Sparse } else { Form::Full },
            }
        }
        if let Some(map) = plain::wrapped_map(view.message).filter(|_| form.is_plain()) {
            return In(form, (view, map)).serialize(out);
        }
        let mut object = out.serialize_map(None)?;
        for field in &view.message.fields {
            if !form.is_sparse() && field.oneof.is_none() || view.has(field) {
                let name = if form.is_plain() { plain::name(&field.json_name) } else { &field.json_name };
                object.serialize_entry(name, &In(form, (view, field)))?;
            }
        }
        object.end()
    }
}

impl Serialize for In<(View<'_>, &Field)> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let Self(form, (view, field)) = *self;
        if matches!(field.shape, Shape::List) {
            return out.collect_seq(view.items(field).map(|item| In(form, item)));
        }
        match view.get(field) {
            Content::Single(single) => In(form, single).serialize(out),
            Content::Map(entries) => out.collect_map(entries.into_iter().map(|(key, it)| (key.to_key(), In(form, it)))),
            Content::Unset | Content::List(_) => out.serialize_unit(),
        }
    }
}

impl Serialize for In<Datum<'_>> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        match &self.1 {
            Datum::Bool(flag) => out.serialize_bool(*flag),
            Datum::Narrow(number) => out.serialize_i64(*number),
            Datum::Wide(number) => out.collect_str(number),
            Datum::Double(number) => double(*number).serialize(out),
            Datum::String(text) => out.serialize_str(text),
            Datum::Bytes(bytes) => out.serialize_str(&BASE64_STANDARD.encode(bytes)),
            Datum::Null => out.serialize_unit(),
            Datum::Timestamp(timestamp) => time(timestamp).serialize(out),
            Datum::Duration(duration) => time(duration).serialize(out),
            Datum::Any(wrapper) => any(wrapper).serialize(out),
            Datum::Enum(declared, number) => match declared.name(*number) {
                Some(name) => out.serialize_str(name),
                None => out.serialize_i32(*number),
            },
            Datum::Message(view) => In(self.0, *view).serialize(out),
        }
    }
}

fn double(number: f64) -> Value {
    let whole = number as i64;
    match number {
        f64::INFINITY => Value::from("Infinity"),
        f64::NEG_INFINITY => Value::from("-Infinity"),
        _ if number.is_nan() => Value::from("NaN"),
        // Compared as bits, so that -0.0 keeps its sign.
        _ if number.abs() < EXACT_INTEGERS && (whole as f64).to_bits() == number.to_bits() => Value::from(whole),
        _ => Value::from(number),
    }
}

/// A time out of range, which the field rules keep out of requests, has no text and shows as `null`.
fn time(time: &impl Serialize) -> Value {
    serde_json::to_value(time).unwrap_or_default()
}

fn any(wrapper: &pb::Any) -> Value {
    let value = match Wrapped::unpack(wrapper) {
        Some(Wrapped::Timestamp(timestamp)) => time(&timestamp),
        Some(Wrapped::Duration(duration)) => time(&duration),
        None => Value::String(BASE64_STANDARD.encode(&wrapper.value)),
    };
    json!({"@type": wrapper.type_url, "value": value})
}
