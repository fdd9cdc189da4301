//! Removes secrets, in the encodings that a server might echo them in, from text and values.

use std::collections::BTreeSet;
use std::fmt;
use std::ops::Range;

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, STANDARD_NO_PAD, URL_SAFE, URL_SAFE_NO_PAD};
use flowstate_cel::{Key, Value};

use crate::Secret;

const MARKER: &str = "[REDACTED]";

/// Replaces the secrets it was given with `[REDACTED]`. Scrubbing twice changes nothing more.
#[derive(Clone, Default)]
pub struct Scrubber {
    forms: BTreeSet<String>,
}

impl Scrubber {
    /// Also scrubs `secret`: raw, percent-encoded, JSON-escaped, in base64 and in hex.
    pub fn add(&mut self, secret: &Secret) {
        // A header carries its value without the blanks around it.
        self.add_forms(secret.expose().trim());
        self.add_forms(secret.expose());
    }

    fn add_forms(&mut self, raw: &str) {
        if raw.is_empty() {
            return;
        }
        self.forms.insert(raw.to_owned());
        self.forms.extend([STANDARD, STANDARD_NO_PAD, URL_SAFE, URL_SAFE_NO_PAD].map(|base64| base64.encode(raw)));
        for case in [Case::Lower, Case::Upper] {
            self.forms.insert(raw.bytes().map(|byte| case.hex(byte.into(), 2)).collect());
            self.forms.extend(percent_forms(raw, case));
            self.forms.extend(json_forms(raw, case));
        }
    }

    /// `text` without the secrets.
    pub fn text(&self, text: &str) -> String {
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
        let needles = self.forms.iter().map(String::as_str).chain([MARKER]);
        let mut found: Vec<_> =
            needles.flat_map(|needle| text.match_indices(needle).map(|(at, found)| at..at + found.len())).collect();
        found.sort_unstable_by_key(|range| range.start);
        found
    }
}

impl fmt::Debug for Scrubber {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Scrubber").finish_non_exhaustive()
    }
}

#[derive(Clone, Copy)]
enum Case {
    Lower,
    Upper,
}

impl Case {
    fn hex(self, number: u16, width: usize) -> String {
        match self {
            Self::Lower => format!("{number:0width$x}"),
            Self::Upper => format!("{number:0width$X}"),
        }
    }
}

/// Encoders differ in the punctuation they leave alone, and in how they write a space.
fn percent_forms(raw: &str, case: Case) -> [String; 6] {
    const QUERY: &[u8] = b"-_.~";
    const PATH_SEGMENT: &[u8] = b"-_.~$&+=:@";
    const PATH: &[u8] = b"-_.~/";
    const URI_COMPONENT: &[u8] = b"-_.~!*'()";
    const FORM: &[u8] = b"-_.*";
    let styles =
        [(QUERY, "+"), (QUERY, "%20"), (PATH_SEGMENT, "%20"), (PATH, "%20"), (URI_COMPONENT, "%20"), (FORM, "+")];
    styles.map(|(kept, space)| {
        let encode = |byte: u8| match byte {
            b' ' => space.to_owned(),
            _ if byte.is_ascii_alphanumeric() || kept.contains(&byte) => char::from(byte).into(),
            _ => format!("%{}", case.hex(byte.into(), 2)),
        };
        raw.bytes().map(encode).collect()
    })
}

/// Encoders differ in what they escape beyond what JSON requires: HTML's characters, all that is
/// not ASCII, and the slash.
fn json_forms(raw: &str, case: Case) -> impl Iterator<Item = String> {
    let extras: [fn(char) -> bool; 3] =
        [|_| false, |c| matches!(c, '<' | '>' | '&' | '\u{2028}' | '\u{2029}'), |c| !c.is_ascii()];
    let quoted = serde_json::Value::from(raw).to_string();
    extras.into_iter().flat_map(move |is_escaped| {
        let unit = |unit: &u16| format!("\\u{}", case.hex(*unit, 4));
        let escape = |c: char| -> String {
            if is_escaped(c) { c.encode_utf16(&mut [0; 2]).iter().map(unit).collect() } else { c.into() }
        };
        let form: String = quoted[1..quoted.len() - 1].chars().map(escape).collect();
        [form.replace('/', "\\/"), form]
    })
}
