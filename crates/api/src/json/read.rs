//! From protojson to the binary form, which the generated types then decode.

use crate::Refusal;
use buffa::encoding::{Tag, WireType, encode_varint};
use flowstate_cel::nearest;
use serde_json::Value;

use super::JsonError;
use super::scalar::{self, expected};
use crate::descriptor::{Field, Kind, Message, Shape};
use crate::path::{Path, quoted};
use crate::reflect::{ENTRY_KEY, ENTRY_VALUE, wire_type};
use crate::wire::{DecodeError, MAX_MESSAGE_DEPTH};

type Written = Result<(), JsonError>;

pub(super) fn encode(message: &Message, json: &Value) -> Result<Vec<u8>, JsonError> {
    let mut encoder = Encoder { out: Vec::new(), depth: 0 };
    encoder.message(message, json, &Path::default())?;
    Ok(encoder.out)
}

struct Encoder {
    out: Vec<u8>,
    /// How many messages enclose the one being written.
    depth: usize,
}

impl Encoder {
    fn message(&mut self, message: &Message, json: &Value, path: &Path) -> Written {
        if self.depth > MAX_MESSAGE_DEPTH {
            return Err(JsonError::at(path, DecodeError::TooDeep));
        }
        let members = members(message, json).map_err(|reason| JsonError::at(path, reason))?;
        self.depth += 1;
        for (field, value) in members {
            self.field(field, value, &path.field(&field.json_name))?;
        }
        self.depth -= 1;
        Ok(())
    }

    fn field(&mut self, field: &Field, json: &Value, path: &Path) -> Written {
        let kind = field.kind();
        match (field.shape, json) {
            (Shape::Single, _) => self.record(field.number, kind, json, path),
            (Shape::List, Value::Array(items)) => {
                let mut items = items.iter().enumerate();
                items.try_for_each(|(index, item)| self.record(field.number, kind, item, &path.index(index)))
            }
            (Shape::Map(key_kind), Value::Object(entries)) => entries.iter().try_for_each(|(key, value)| {
                let path = path.key(key);
                Tag::new(field.number, WireType::LengthDelimited).encode(&mut self.out);
                self.delimited(|entry| {
                    entry.record(ENTRY_KEY, key_kind, &Value::from(key.as_str()), &path)?;
                    entry.record(ENTRY_VALUE, kind, value, &path)
                })
            }),
            (Shape::List, _) => Err(JsonError::at(path, expected("an array", json))),
            (Shape::Map(_), _) => Err(JsonError::at(path, expected("an object", json))),
        }
    }

    fn record(&mut self, number: u32, kind: Kind, json: &Value, path: &Path) -> Written {
        Tag::new(number, wire_type(kind)).encode(&mut self.out);
        match kind {
            Kind::Message(message) => self.delimited(|nested| nested.message(message, json, path)),
            _ => scalar::encode(kind, json, &mut self.out).map_err(|reason| JsonError::at(path, reason)),
        }
    }

    /// Puts the length of what `write` writes in front of it.
    fn delimited(&mut self, write: impl FnOnce(&mut Self) -> Written) -> Written {
        let start = self.out.len();
        write(self)?;
        let length = self.out.len() - start;
        encode_varint(length as u64, &mut self.out);
        let varint_bytes = self.out.len() - start - length;
        self.out[start..].rotate_right(varint_bytes);
        Ok(())
    }
}

/// The fields that an object sets, with their values.
fn members<'a>(message: &'a Message, json: &'a Value) -> Result<Vec<(&'a Field, &'a Value)>, Refusal> {
    let object = json.as_object().ok_or_else(|| expected("an object", json))?;
    let mut members: Vec<(&Field, &Value)> = Vec::new();
    for (name, value) in object {
        let field = message.field(name).ok_or_else(|| unknown_field(message, name))?;
        if value.is_null() && !matches!(field.kind(), Kind::Null) {
            continue;
        }
        for (earlier, _) in &members {
            if earlier.number == field.number {
                return Err(
                    format!("{:?} and {:?} are the same field; give it once", field.json_name, field.name).into()
                );
            }
            if field.oneof.is_some() && earlier.oneof == field.oneof {
                return Err(
                    format!("{:?} and {:?} exclude each other; give one", earlier.json_name, field.json_name).into()
                );
            }
        }
        members.push((field, value));
    }
    Ok(members)
}

fn unknown_field(message: &Message, name: &str) -> String {
    let offered = || message.fields.iter().filter(|field| !field.hidden_from_mcp);
    let names: Vec<_> = offered().map(|field| field.json_name.as_str()).collect();
    let near = nearest(name, names.iter().copied().chain(offered().map(|field| field.name.as_str())));
    match near.and_then(|near| message.field(near)) {
        Some(near) => format!("unknown field {}; did you mean {:?}?", quoted(name), near.json_name),
        None if names.is_empty() => {
            format!("unknown field {}; there are no fields here", quoted(name))
        }
        None => format!("unknown field {}; the fields are {}", quoted(name), names.join(", ")),
    }
}
