//! Reads JSON text straight into values. A `serde_json` tree in between would take several times their memory.

use std::borrow::Cow;
use std::collections::HashSet;
use std::fmt;
use std::sync::Arc;

use serde::de::{self, DeserializeSeed, MapAccess, SeqAccess, Visitor};

use super::{Numbers, repair, whole_number};
use crate::Value;

/// How many different keys of one document are shared between its objects.
const MAX_SHARED_KEYS: usize = 4096;

/// Why a document gives no value.
#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    /// It is not JSON, or is nested 128 levels deep.
    #[error(transparent)]
    Invalid(serde_json::Error),
    /// Its lists together have more elements than were allowed.
    #[error("it has too many list elements")]
    TooManyElements,
}

/// Reads one document, after [`repair`]. It stops as soon as it has seen more than `max_elements` list elements.
pub fn read_value(bytes: &[u8], numbers: Numbers, max_elements: u64) -> Result<Value, ReadError> {
    let read = |bytes| {
        let mut builder = Builder { numbers, elements_left: Some(max_elements), keys: HashSet::new() };
        let mut reader = serde_json::Deserializer::from_slice(bytes);
        let value = builder.deserialize(&mut reader).and_then(|value| reader.end().map(|()| value));
        value.map_err(|error| builder.elements_left.map_or(ReadError::TooManyElements, |_| ReadError::Invalid(error)))
    };
    match &repair(bytes) {
        Cow::Borrowed(_) => read(bytes),
        // An error must have its position in `bytes`.
        Cow::Owned(repaired) => read(repaired).or_else(|error| match error {
            ReadError::Invalid(_) => read(bytes),
            ReadError::TooManyElements => Err(error),
        }),
    }
}

struct Builder {
    numbers: Numbers,
    /// `None` once there were too many.
    elements_left: Option<u64>,
    keys: HashSet<Arc<str>>,
}

impl<'de> DeserializeSeed<'de> for &mut Builder {
    type Value = Value;

    fn deserialize<D: de::Deserializer<'de>>(self, reader: D) -> Result<Value, D::Error> {
        reader.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for &mut Builder {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a JSON value")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, truth: bool) -> Result<Value, E> {
        Ok(truth.into())
    }

    fn visit_i64<E>(self, number: i64) -> Result<Value, E> {
        Ok(whole_number(number.into(), self.numbers))
    }

    fn visit_u64<E>(self, number: u64) -> Result<Value, E> {
        Ok(whole_number(number.into(), self.numbers))
    }

    fn visit_f64<E>(self, number: f64) -> Result<Value, E> {
        Ok(number.into())
    }

    fn visit_str<E>(self, text: &str) -> Result<Value, E> {
        Ok(text.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut array: A) -> Result<Value, A::Error> {
        let mut elements = Vec::new();
        while let Some(element) = array.next_element_seed(&mut *self)? {
            self.elements_left = self.elements_left.and_then(|left| left.checked_sub(1));
            self.elements_left.ok_or_else(|| de::Error::custom("too many elements"))?;
            elements.push(element);
        }
        elements.shrink_to_fit();
        Ok(elements.into())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut object: A) -> Result<Value, A::Error> {
        let mut entries = Vec::new();
        while let Some(key) = object.next_key_seed(SharedKey(&mut self.keys))? {
            entries.push((crate::Key::String(key), object.next_value_seed(&mut *self)?));
        }
        entries.shrink_to_fit();
        Ok(Value::Map(entries.into_iter().collect()))
    }
}

/// Reads a key. The records of a list mostly have the same keys, and so can share them.
struct SharedKey<'a>(&'a mut HashSet<Arc<str>>);

impl<'de> DeserializeSeed<'de> for SharedKey<'_> {
    type Value = Arc<str>;

    fn deserialize<D: de::Deserializer<'de>>(self, reader: D) -> Result<Arc<str>, D::Error> {
        reader.deserialize_str(self)
    }
}

impl Visitor<'_> for SharedKey<'_> {
    type Value = Arc<str>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a key")
    }

    fn visit_str<E>(self, text: &str) -> Result<Arc<str>, E> {
        if let Some(shared) = self.0.get(text) {
            return Ok(shared.clone());
        }
        let key = Arc::<str>::from(text);
        if self.0.len() < MAX_SHARED_KEYS {
            self.0.insert(key.clone());
        }
        Ok(key)
    }
}
