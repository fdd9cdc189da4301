//! Withholding sensitive values from what a run shows.

mod search;

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use flowstate_cel::{Key, Map, Value};

use self::search::Search;

/// Replaces sensitive values by markers: where one is a whole value, and a string, list or map also inside other text.
/// So is each string that a sensitive list or map holds.
#[derive(Clone, Debug, Default)]
pub struct Redactor {
    /// Each marker, and the value that it stands for.
    withheld: Vec<(String, Value)>,
    /// The indexes in `withheld` of the values that are alike.
    alike: BTreeMap<Likeness, Vec<usize>>,
    /// The same for the value that a whole text is.
    wholes: BTreeMap<String, usize>,
    search: Search,
}

/// What equal values have in common, and is quick to compare.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Likeness {
    Text(Arc<str>),
    Number(u64),
    Values(u64),
}

impl Likeness {
    fn of(value: &Value) -> Self {
        // Adding zero takes the sign from -0.0.
        let number = |number: f64| Self::Number((number + 0.0).to_bits());
        match value {
            Value::String(text) => Self::Text(text.clone()),
            Value::Int(int) => number(*int as f64),
            Value::Uint(uint) => number(*uint as f64),
            Value::Double(double) => number(*double),
            other => Self::Values(other.measure().values),
        }
    }
}

impl Redactor {
    /// The name in the marker for every step value and all entity state of a workflow that has a sensitive output.
    pub const TRANSCRIPT: &str = "step transcript withheld: workflow declares a sensitive output";

    /// Withholds each value behind its marker.
    pub fn new(withheld: impl IntoIterator<Item = (String, Value)>) -> Self {
        let mut redactor = Self::default();
        redactor.extend(withheld);
        redactor
    }

    pub(crate) fn len(&self) -> usize {
        self.withheld.len()
    }

    pub(crate) fn extend(&mut self, more: impl IntoIterator<Item = (String, Value)>) {
        let first = self.len();
        for (owner, (marker, value)) in (first..).zip(more) {
            self.alike.entry(Likeness::of(&value)).or_default().push(owner);
            if let Some(whole) = value.to_text().ok().filter(|whole| !whole.is_empty()) {
                self.wholes.entry(whole).or_insert(owner);
            }
            self.withheld.push((marker, value));
        }
        self.search.extend((first..).zip(self.withheld[first..].iter().map(|(_, value)| value)));
    }

    /// What stands in for the input or output `name`.
    pub fn marker(name: &str) -> String {
        format!("[redacted: {name}]")
    }

    /// `text` without the sensitive values. Call this before cutting a text. Messages that were cut where no redactor
    /// is at hand mark the place with `…`, and the start of a value is withheld there too.
    pub fn text(&self, text: &str) -> String {
        self.redact_text(text).into_owned()
    }

    /// `value` without the sensitive values, at any depth and in keys too.
    pub fn value(&self, value: &Value) -> Value {
        if self.withheld.is_empty() {
            return value.clone();
        }
        let mut alike = self.alike.get(&Likeness::of(value)).into_iter().flatten().map(|&index| &self.withheld[index]);
        if let Some((marker, _)) = alike.find(|(_, withheld)| withheld.equals(value)) {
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
        match self.wholes.get(text) {
            Some(&owner) => self.withheld[owner].0.clone().into(),
            None => self.redact_substrings(text),
        }
    }

    fn redact_substrings<'t>(&self, text: &'t str) -> Cow<'t, str> {
        let mut spans = self.search.spans(text);
        if spans.is_empty() {
            return text.into();
        }
        // Spans that overlap become one, so no part of either shows.
        spans.sort_unstable_by_key(|(span, owner)| (span.start, Reverse(span.end), *owner));
        let (mut redacted, mut copied) = (String::new(), 0);
        for (Range { start, end }, owner) in spans {
            if start >= copied {
                redacted.extend([&text[copied..start], &self.withheld[owner].0]);
            }
            copied = copied.max(end);
        }
        (redacted + &text[copied..]).into()
    }
}
