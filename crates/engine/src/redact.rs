//! Withholding sensitive values from what a run shows.

use std::borrow::Cow;
use std::collections::BTreeMap;

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use flowstate_cel::{Key, Map, Value};

/// A shorter string is withheld only where it is the whole value: as a substring it would riddle any text.
const MIN_SUBSTRING_CHARS: usize = 4;

/// Replaces sensitive values by markers: where one is a whole value, and a string also inside other text.
#[derive(Clone, Debug, Default)]
pub struct Redactor {
    /// Each marker, and the value that it stands for.
    withheld: Vec<(String, Value)>,
    /// Finds the strings, and says which of `withheld` each of its patterns is.
    substrings: Option<(AhoCorasick, Vec<usize>)>,
}

impl Redactor {
    /// Withholds each value behind its marker.
    pub fn new(withheld: impl IntoIterator<Item = (String, Value)>) -> Self {
        let withheld: Vec<_> = withheld.into_iter().collect();
        let (mut patterns, mut owners) = (Vec::new(), Vec::new());
        for (index, (_, value)) in withheld.iter().enumerate() {
            let Some(text) = value.as_str().filter(|text| is_long(text)) else { continue };
            // Messages quote values, which escapes some of their characters.
            let quoted = [value.to_string(), format!("{text:?}"), serde_json::Value::from(text).to_string()];
            let mut forms = vec![text.to_owned()];
            forms.extend(quoted.iter().filter_map(|form| form.get(1..form.len() - 1)).map(str::to_owned));
            forms.sort();
            forms.dedup();
            owners.extend(forms.iter().map(|_| index));
            patterns.append(&mut forms);
        }
        // The other kinds take far more time and memory to build from long patterns.
        let search = |patterns| {
            AhoCorasick::builder()
                .kind(Some(AhoCorasickKind::NoncontiguousNFA))
                .build(patterns)
                .expect("a run holds far less text than a searcher can")
        };
        Self { withheld, substrings: (!patterns.is_empty()).then(|| (search(patterns), owners)) }
    }

    /// What stands in for the input or output `name`.
    pub fn marker(name: &str) -> String {
        format!("[redacted: {name}]")
    }

    /// `text` without the sensitive values. Call this before cutting a text, never after.
    pub fn text(&self, text: &str) -> String {
        self.redact_text(text).into_owned()
    }

    /// `value` without the sensitive values, at any depth and in keys too.
    pub fn value(&self, value: &Value) -> Value {
        if self.withheld.is_empty() {
            return value.clone();
        }
        if let Some((marker, _)) = self.withheld.iter().find(|(_, withheld)| withheld.equals(value)) {
            return marker.as_str().into();
        }
        match value {
            Value::String(text) => match self.redact_substrings(text) {
                Cow::Borrowed(_) => value.clone(),
                Cow::Owned(text) => text.into(),
            },
            Value::Bytes(bytes) => match self.redact_substrings(&String::from_utf8_lossy(bytes)) {
                Cow::Borrowed(_) => value.clone(),
                Cow::Owned(text) => Value::Bytes(text.into_bytes().into()),
            },
            Value::List(items) => Value::List(items.iter().map(|item| self.value(item)).collect()),
            Value::Map(map) => Value::Map(map.iter().map(|(key, value)| (self.key(key), self.value(value))).collect()),
            Value::Optional(Some(inner)) => Value::Optional(Some(self.value(inner).into())),
            _ => value.clone(),
        }
    }

    /// Each of some named values, redacted.
    pub fn fields(&self, values: &Map) -> Map {
        values.iter().map(|(name, value)| (name.clone(), self.value(value))).collect()
    }

    /// Redacts what a `log` step wrote.
    pub fn log(&self, message: &mut String, fields: &mut BTreeMap<String, String>) {
        if !self.withheld.is_empty() {
            *message = self.text(message);
            *fields = fields.iter().map(|(name, value)| (self.text(name), self.text(value))).collect();
        }
    }

    fn key(&self, key: &Key) -> Key {
        match key.as_str().map(|text| self.redact_substrings(text)) {
            Some(Cow::Owned(text)) => text.into(),
            _ => key.clone(),
        }
    }

    fn redact_text<'t>(&self, text: &'t str) -> Cow<'t, str> {
        let is_whole = |value: &Value| !text.is_empty() && value.to_text().is_ok_and(|whole| whole == text);
        match self.withheld.iter().find(|(_, value)| is_whole(value)) {
            Some((marker, _)) => marker.clone().into(),
            None => self.redact_substrings(text),
        }
    }

    fn redact_substrings<'t>(&self, text: &'t str) -> Cow<'t, str> {
        let Some((searcher, owners)) = &self.substrings else { return text.into() };
        // Matches arrive in the order of their ends. Those that overlap become one, so no part of either shows.
        let mut spans: Vec<(usize, usize, usize)> = Vec::new();
        for found in searcher.find_overlapping_iter(text) {
            let (mut start, mut owner) = (found.start(), owners[found.pattern()]);
            while let Some((earlier, _, earlier_owner)) = spans.pop_if(|(_, end, _)| *end > start) {
                if earlier <= start {
                    (start, owner) = (earlier, earlier_owner);
                }
            }
            spans.push((start, found.end(), owner));
        }
        if spans.is_empty() {
            return text.into();
        }
        let (mut redacted, mut copied) = (String::new(), 0);
        for (start, end, owner) in spans {
            redacted.push_str(&text[copied..start]);
            redacted.push_str(&self.withheld[owner].0);
            copied = end;
        }
        (redacted + &text[copied..]).into()
    }
}

fn is_long(text: &str) -> bool {
    text.chars().nth(MIN_SUBSTRING_CHARS - 1).is_some()
}
