//! Withholding sensitive values from what a run shows.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use aho_corasick::{AhoCorasick, AhoCorasickKind, Match};
use flowstate_cel::{Key, Map, Value};

use crate::inputs::GOT;

/// A shorter string is withheld only where it is the whole value: as a substring it would riddle any text.
const MIN_SUBSTRING_CHARS: usize = 4;

/// Ends a value that a message quotes only the start of.
const CUT: char = '…';

/// More than the start of a value that any message quotes, escapes included.
const MAX_CUT_BYTES: usize = 4096;

/// Replaces sensitive values by markers: where one is a whole value, and a string, list or map also inside other text.
#[derive(Clone, Debug, Default)]
pub struct Redactor {
    /// Each marker, and the value that it stands for.
    withheld: Vec<(String, Value)>,
    /// The indexes in `withheld` of the values that are alike.
    alike: BTreeMap<Likeness, Vec<usize>>,
    forms: Vec<Form>,
    /// Finds every form as pattern `2 * index`, and its first characters as the pattern after that.
    searcher: Option<AhoCorasick>,
}

/// One way that text may hold a sensitive value.
#[derive(Clone, Debug)]
struct Form {
    text: String,
    /// Which of `withheld` it is.
    owner: usize,
    /// Whether it is too common, like a number, to withhold anywhere but as a word of the value that a refusal shows.
    is_common: bool,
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
        let withheld: Vec<_> = withheld.into_iter().collect();
        let forms: Vec<_> = withheld.iter().enumerate().flat_map(|(owner, (_, value))| forms(value, owner)).collect();
        let patterns = forms.iter().flat_map(|Form { text, .. }| [text, head(text).unwrap_or(text)]);
        // The other kinds take far more time and memory to build from long patterns.
        let searcher = (!forms.is_empty()).then(|| {
            AhoCorasick::builder()
                .kind(Some(AhoCorasickKind::NoncontiguousNFA))
                .build(patterns)
                .expect("a run holds far less text than a searcher can")
        });
        let mut alike: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for (index, (_, value)) in withheld.iter().enumerate() {
            alike.entry(Likeness::of(value)).or_default().push(index);
        }
        Self { withheld, alike, forms, searcher }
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
        let is_whole = |value: &Value| !text.is_empty() && value.to_text().is_ok_and(|whole| whole == text);
        match self.withheld.iter().find(|(_, value)| is_whole(value)) {
            Some((marker, _)) => marker.clone().into(),
            None => self.redact_substrings(text),
        }
    }

    fn redact_substrings<'t>(&self, text: &'t str) -> Cow<'t, str> {
        let Some(searcher) = &self.searcher else { return text.into() };
        let cut_at = |(at, _): (usize, _)| text[..at].strip_suffix('"').map_or(at, str::len);
        let cuts: Vec<_> = text.match_indices(CUT).map(cut_at).collect();
        let shown_from = text.find(GOT).map_or(text.len(), |at| at + GOT.len());
        let span = |found: Match| {
            let (start, pattern) = (found.start(), found.pattern().as_usize());
            let Form { text: form, owner, is_common } = &self.forms[pattern / 2];
            if *is_common && (start < shown_from || text[..start].ends_with(char::is_alphanumeric)) {
                return None;
            }
            if pattern % 2 == 0 {
                let runs_on = *is_common && text[found.end()..].starts_with(char::is_alphanumeric);
                return (!runs_on).then_some((start, found.end(), *owner));
            }
            let later = &cuts[cuts.partition_point(|cut| *cut < found.end())..];
            let within = |cut: &usize| cut - start <= MAX_CUT_BYTES && form.starts_with(&text[start..*cut]);
            later[..later.partition_point(within)].last().map(|cut| (start, *cut, *owner))
        };
        let mut spans: Vec<_> = searcher.find_overlapping_iter(text).filter_map(span).collect();
        if spans.is_empty() {
            return text.into();
        }
        // Spans that overlap become one, so no part of either shows.
        spans.sort_unstable_by_key(|&(start, end, owner)| (start, Reverse(end), owner));
        let (mut redacted, mut copied) = (String::new(), 0);
        for (start, end, owner) in spans {
            if start >= copied {
                redacted.extend([&text[copied..start], &self.withheld[owner].0]);
            }
            copied = copied.max(end);
        }
        (redacted + &text[copied..]).into()
    }
}

/// The ways that a message may hold `value`, other than as its whole text.
fn forms(value: &Value, owner: usize) -> impl Iterator<Item = Form> {
    let printed = value.to_string();
    let (is_common, texts): (_, BTreeSet<_>) = match value {
        Value::String(text) if head(text).is_some() => {
            // Messages quote values, which escapes some of their characters.
            let quoted = [printed, format!("{text:?}"), serde_json::Value::from(&**text).to_string()];
            let escaped = quoted.iter().filter_map(|form| form.get(1..form.len() - 1));
            (false, escaped.chain([&**text]).map(str::to_owned).collect())
        }
        Value::List(_) | Value::Map(_) => (head(&printed).is_none(), [printed].into()),
        _ => (true, [printed].into()),
    };
    texts.into_iter().map(move |text| Form { text, owner, is_common })
}

/// The shortest start of `text` that is withheld inside other text.
fn head(text: &str) -> Option<&str> {
    text.char_indices().nth(MIN_SUBSTRING_CHARS - 1).map(|(at, last)| &text[..at + last.len_utf8()])
}
