//! Removes secrets, in the encodings that a server might echo them in, from text and values.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use flowstate_cel::{Key, Value};
use flowstate_engine::encodings::find_encoded;
use memchr::memmem::Finder;

use crate::Secret;

const MARKER: &str = "[REDACTED]";

/// Replaces the secrets it was given with `[REDACTED]`. Scrubbing twice changes nothing more.
#[derive(Clone, Default)]
pub struct Scrubber {
    /// Each with its searcher, which takes as long to build as the secret is.
    forms: BTreeMap<String, Finder<'static>>,
}

impl Scrubber {
    /// Also scrubs `secret`, in any of the [encodings](flowstate_engine::encodings).
    pub fn add(&mut self, secret: &Secret) {
        // A header carries its value without the blanks around it.
        for form in [secret.expose(), secret.expose().trim()].into_iter().filter(|form| !form.is_empty()) {
            self.forms.entry(form.into()).or_insert_with_key(|form| Finder::new(form).into_owned());
        }
    }

    /// `text` without the secrets.
    pub fn text(&self, text: &str) -> String {
        if self.forms.is_empty() {
            return text.into();
        }
        let mut scrubbed = String::with_capacity(text.len());
        let mut copied = 0;
        for found in self.find(text) {
            if found.start >= copied {
                scrubbed.extend([&text[copied..found.start], MARKER]);
            }
            copied = copied.max(found.end);
        }
        scrubbed + &text[copied..]
    }

    /// `value` without the secrets in any of its strings, bytes or keys.
    pub fn value(&self, value: &Value) -> Value {
        if self.forms.is_empty() {
            return value.clone();
        }
        let key = |key: &Key| if let Key::String(text) = key { self.shared_text(text).into() } else { key.clone() };
        match value {
            Value::String(text) => self.shared_text(text).into(),
            Value::Bytes(bytes) => Value::Bytes(self.bytes(bytes).into()),
            Value::List(list) => Value::List(list.iter().map(|item| self.value(item)).collect()),
            Value::Map(map) => Value::Map(map.iter().map(|(k, v)| (key(k), self.value(v))).collect()),
            Value::Optional(Some(inner)) => Value::Optional(Some(self.value(inner).into())),
            other => other.clone(),
        }
    }

    /// As [`text`](Self::text), but it makes no copy of a text that holds no secret.
    fn shared_text(&self, text: &Arc<str>) -> Arc<str> {
        // No encoding shortens a secret.
        let is_clean = self.forms.keys().all(|form| text.len() < form.len()) || self.find(text).is_empty();
        if is_clean { text.clone() } else { self.text(text).into() }
    }

    fn bytes(&self, bytes: &[u8]) -> Vec<u8> {
        let mut scrubbed = Vec::with_capacity(bytes.len());
        let shortest = self.forms.keys().map(String::len).min().unwrap_or_default();
        for chunk in bytes.utf8_chunks() {
            // Skip text that is shorter than every secret, since no encoding shortens one. Binary data is mostly such
            // short chunks.
            if chunk.valid().len() < shortest {
                scrubbed.extend_from_slice(chunk.valid().as_bytes());
            } else {
                scrubbed.extend_from_slice(self.text(chunk.valid()).as_bytes());
            }
            scrubbed.extend_from_slice(chunk.invalid());
        }
        scrubbed
    }

    /// Every match, in order. They may overlap: replacing one form after another would leave the
    /// tail of a secret that overlaps another. A marker matches too, so that it is never cut up.
    fn find(&self, text: &str) -> Vec<Range<usize>> {
        let shortest = self.forms.keys().map(String::len).min().unwrap_or_default();
        let find =
            |bytes: &[u8]| self.forms.values().flat_map(|form| matches(bytes, form)).map(|at| (at, ())).collect();
        let mut found = Vec::from_iter(find_encoded(text, shortest, &find).into_iter().map(|(range, ())| range));
        found.extend(text.match_indices(MARKER).map(|(at, _)| at..at + MARKER.len()));
        found.sort_unstable_by_key(|range| range.start);
        found
    }
}

fn matches(bytes: &[u8], form: &Finder<'_>) -> impl Iterator<Item = Range<usize>> {
    form.find_iter(bytes).map(|at| at..at + form.needle().len())
}

impl fmt::Debug for Scrubber {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Scrubber").finish_non_exhaustive()
    }
}
