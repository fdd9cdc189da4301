//! Withholding sensitive values from what a run shows.

mod search;

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;

use flowstate_cel::{Key, Map, Value};

use self::search::Search;

/// A value whose text is shorter, such as `1` or `"US"`, is [common](is_common).
const MIN_UNCOMMON_CHARS: usize = 3;

/// Replaces sensitive values by markers, and so each string and number inside one.
///
/// A string of four characters or more, and a number of four digits or more, is also replaced inside other text, in
/// any of the [encodings](crate::encodings).
#[derive(Clone, Debug, Default)]
pub struct Redactor {
    /// Each marker, and the value that it stands for.
    withheld: Vec<(String, Value)>,
    /// Indexes in `withheld`, by [`fingerprint`].
    alike: BTreeMap<u64, Vec<usize>>,
    /// Indexes in `withheld`, by the text of the value or of a string or number inside it.
    wholes: BTreeMap<String, usize>,
    search: Search,
}

/// What to do with a value that equals a [common](is_common) sensitive one.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Common {
    Withhold,
    Show,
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
            self.alike.entry(fingerprint(&value)).or_default().push(owner);
            self.add_whole(&value, owner);
            leaves(&value, &mut |leaf| {
                if !is_common(leaf) {
                    self.add_whole(leaf, owner);
                }
            });
            self.withheld.push((marker, value));
        }
        self.search.extend((first..).zip(self.withheld[first..].iter().map(|(_, value)| value)));
    }

    fn add_whole(&mut self, value: &Value, owner: usize) {
        if let Some(text) = value.to_text().ok().filter(|text| !text.is_empty()) {
            self.wholes.entry(text).or_insert(owner);
        }
    }

    /// What stands in for the input or output `name`.
    pub fn marker(name: &str) -> String {
        format!("[redacted: {name}]")
    }

    /// Redacts `text`. Call this before truncating a text. Code that has no redactor marks its truncation with `…` or
    /// `...`, and the start of a sensitive value just before such a mark is redacted too.
    pub fn text(&self, text: &str) -> String {
        match self.wholes.get(text) {
            Some(&owner) => self.withheld[owner].0.clone(),
            None => self.redact_substrings(text).into_owned(),
        }
    }

    /// `value` without the sensitive values, at any depth and in keys too.
    pub fn value(&self, value: &Value) -> Value {
        self.redact(value, Common::Withhold)
    }

    /// As [`value`](Self::value), but leaves common values such as `1` or `true` alone. Use it where they could equal a
    /// sensitive value only by chance.
    pub(crate) fn unrelated_value(&self, value: &Value) -> Value {
        self.redact(value, Common::Show)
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

    fn redact(&self, value: &Value, common: Common) -> Value {
        if self.withheld.is_empty() || (common == Common::Show && is_common(value)) {
            return value.clone();
        }
        if let Some(owner) = self.owner_of(value) {
            return self.withheld[owner].0.as_str().into();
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
            Value::List(items) => Value::List(items.iter().map(|item| self.redact(item, common)).collect()),
            Value::Map(map) => {
                Value::Map(map.iter().map(|(key, value)| (self.key(key), self.redact(value, common))).collect())
            }
            Value::Optional(Some(inner)) => Value::Optional(Some(self.redact(inner, common).into())),
            _ => value.clone(),
        }
    }

    /// The index of the sensitive value that `value` reveals: by being equal to it, being a part of it, or having the
    /// same text, as `4711` and `"4711"` do.
    fn owner_of(&self, value: &Value) -> Option<usize> {
        let mut alike = self.alike.get(&fingerprint(value)).into_iter().flatten().copied();
        match alike.find(|&owner| self.withheld[owner].1.equals(value)) {
            // Bytes stay bytes, with the marker in them.
            None if is_common(value) || matches!(value, Value::Bytes(_)) => None,
            None => self.wholes.get(&value.to_text().ok()?).copied(),
            equal => equal,
        }
    }

    fn key(&self, key: &Key) -> Key {
        match self.unrelated_value(&key.to_value()).as_str() {
            Some(shown) if Some(shown) != key.as_str() => shown.into(),
            _ => key.clone(),
        }
    }

    fn redact_substrings<'t>(&self, text: &'t str) -> Cow<'t, str> {
        let mut spans = self.search.spans(text);
        if spans.is_empty() {
            return text.into();
        }
        // Spans that overlap become one, so no part of either shows.
        spans.sort_unstable_by_key(|(span, owner)| (span.start, Reverse(span.end), *owner));
        let mut redacted = String::new();
        let mut copied = 0;
        for (Range { start, end }, owner) in spans {
            if start >= copied {
                redacted.extend([&text[copied..start], &self.withheld[owner].0]);
            }
            copied = copied.max(end);
        }
        (redacted + &text[copied..]).into()
    }
}

/// Whether `value` turns up by chance in most runs: null, a bool, an empty list or map, or under three characters.
pub(crate) fn is_common(value: &Value) -> bool {
    let is_short = |text: &str| text.chars().nth(MIN_UNCOMMON_CHARS - 1).is_none();
    match value {
        Value::Null | Value::Bool(_) => true,
        Value::String(text) => is_short(text) || matches!(&**text, "true" | "false" | "null"),
        Value::List(items) => items.is_empty(),
        Value::Map(map) => map.is_empty(),
        Value::Int(_) | Value::Uint(_) | Value::Double(_) => value.to_text().is_ok_and(|text| is_short(&text)),
        _ => false,
    }
}

/// Visits each value inside `value` that is no list or map. Text that spells an integer is visited as that too.
fn leaves(value: &Value, visit: &mut impl FnMut(&Value)) {
    match value {
        Value::List(items) => items.iter().for_each(|item| leaves(item, visit)),
        Value::Map(map) => map.iter().for_each(|(_, member)| leaves(member, visit)),
        _ => {
            visit(value);
            if let Some(number) = value.as_str().and_then(|text| text.parse().ok()) {
                visit(&Value::Int(number));
            }
        }
    }
}

/// A hash on which equal values agree. It looks only one level deep, so hashing every level of a value takes linear time.
fn fingerprint(value: &Value) -> u64 {
    let shallow = |value: &Value| {
        // Adding zero takes the sign from -0.0.
        let number = |number: f64| (number + 0.0).to_bits();
        match value {
            Value::String(text) => crc32fast::hash(text.as_bytes()).into(),
            Value::Int(int) => number(*int as f64),
            Value::Uint(uint) => number(*uint as f64),
            Value::Double(double) => number(*double),
            other => other.measure().values,
        }
    };
    match value {
        Value::List(items) => items.iter().map(shallow).fold(0, u64::wrapping_add),
        Value::Map(map) => map.iter().map(|(_, member)| shallow(member)).fold(0, u64::wrapping_add),
        other => shallow(other),
    }
}
