//! Removes secrets, in the encodings that a server might echo them in, from text and values.

mod escapes;

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Range;

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, STANDARD_NO_PAD, URL_SAFE, URL_SAFE_NO_PAD};
use flowstate_cel::{Key, Value};
use memchr::memmem::Finder;

use self::escapes::Reading;
use crate::Secret;

const MARKER: &str = "[REDACTED]";

/// How many times over a secret is found escaped: a URL inside JSON is twice.
const MAX_ESCAPES: u8 = 2;

/// A part of a shorter secret's base64 would match by chance.
const MIN_EMBEDDED_BYTES: usize = 8;

/// Replaces the secrets it was given with `[REDACTED]`. Scrubbing twice changes nothing more.
#[derive(Clone, Default)]
pub struct Scrubber {
    /// Each with its searcher, which takes as long to build as the form is.
    forms: BTreeMap<String, Finder<'static>>,
}

impl Scrubber {
    /// Also scrubs `secret`: raw, in base64 and in hex, and each of those as a URL, JSON or HTML would escape it.
    pub fn add(&mut self, secret: &Secret) {
        // A header carries its value without the blanks around it.
        self.add_forms(secret.expose().trim());
        self.add_forms(secret.expose());
    }

    fn add_forms(&mut self, raw: &str) {
        if raw.is_empty() {
            return;
        }
        let whole = [STANDARD, STANDARD_NO_PAD, URL_SAFE, URL_SAFE_NO_PAD].map(|base64| base64.encode(raw));
        let others = [raw.to_owned(), hex::encode(raw), hex::encode_upper(raw)];
        for form in whole.into_iter().chain(embedded_base64(raw)).chain(others) {
            self.forms.entry(form).or_insert_with_key(|form| Finder::new(form).into_owned());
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
        let key = |key: &Key| key.as_str().map_or_else(|| key.clone(), |text| self.text(text).into());
        match value {
            Value::String(text) => self.text(text).into(),
            Value::Bytes(bytes) => Value::Bytes(self.bytes(bytes).into()),
            Value::List(list) => Value::List(list.iter().map(|item| self.value(item)).collect()),
            Value::Map(map) => Value::Map(map.iter().map(|(k, v)| (key(k), self.value(v))).collect()),
            Value::Optional(Some(inner)) => Value::Optional(Some(self.value(inner).into())),
            other => other.clone(),
        }
    }

    fn bytes(&self, bytes: &[u8]) -> Vec<u8> {
        let mut scrubbed = Vec::with_capacity(bytes.len());
        for chunk in bytes.utf8_chunks() {
            scrubbed.extend(self.text(chunk.valid()).bytes().chain(chunk.invalid().iter().copied()));
        }
        scrubbed
    }

    /// Every match, in order. They may overlap: replacing one form after another would leave the
    /// tail of a secret that overlaps another. A marker matches too, so that it is never cut up.
    fn find(&self, text: &str) -> Vec<Range<usize>> {
        let mut found = self.forms_in(text.as_bytes(), MAX_ESCAPES);
        found.extend(text.match_indices(MARKER).map(|(at, _)| at..at + MARKER.len()));
        found.sort_unstable_by_key(|range| range.start);
        found
    }

    fn forms_in(&self, bytes: &[u8], escapes: u8) -> Vec<Range<usize>> {
        let mut found = Vec::from_iter(self.forms.values().flat_map(|form| matches(bytes, form)));
        if let Some(fewer) = escapes.checked_sub(1) {
            for reading in Reading::all(bytes) {
                found.extend(self.forms_in(&reading.bytes, fewer).into_iter().map(|range| reading.source(range)));
            }
        }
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

/// The base64 that `raw` gives inside longer text, such as `user:` and a password. It has three alignments, and in
/// each the characters at its edges depend on its neighbours.
fn embedded_base64(raw: &str) -> impl Iterator<Item = String> {
    (0..3).filter(|_| raw.len() >= MIN_EMBEDDED_BYTES).flat_map(move |lead: usize| {
        let shifted = [&[0; 2][..lead], raw.as_bytes()].concat();
        let own = (lead * 8).div_ceil(6)..shifted.len() * 8 / 6;
        [STANDARD_NO_PAD, URL_SAFE_NO_PAD].map(|base64| base64.encode(&shifted)[own.clone()].to_owned())
    })
}
