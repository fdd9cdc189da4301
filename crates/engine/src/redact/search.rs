//! Finding sensitive values inside other text.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;

use aho_corasick::{AhoCorasick, AhoCorasickKind, Match};
use flowstate_cel::Value;

use crate::inputs::GOT;

/// A shorter string is withheld only where it is the whole value: as a substring it would riddle any text.
const MIN_SUBSTRING_CHARS: usize = 4;

/// Ends a value that a message quotes only the start of.
const CUT: char = '…';

/// More than the start of a value that any message quotes, escapes included.
const MAX_CUT_BYTES: usize = 4096;

/// One way that text may hold a sensitive value, or the start of some.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Form {
    /// Whether it is too common, like a number, to withhold anywhere but as a word of the value that a refusal shows.
    is_common: bool,
    text: Arc<str>,
}

/// Values are known by a number, their owner.
#[derive(Clone, Debug, Default)]
pub(super) struct Search {
    owners: BTreeMap<Form, usize>,
    /// The first characters of the forms. Many share theirs, and a searcher is slow with a pattern that it has twice.
    heads: BTreeSet<Form>,
    /// Each form with its owner, and each head with none.
    patterns: Vec<(Form, Option<usize>)>,
    /// Each has the patterns from its index to the next one's, and under half as many as the one before it. So a
    /// pattern is built into only a few, however the values arrive.
    searchers: Vec<(usize, AhoCorasick)>,
}

impl Search {
    pub(super) fn extend<'a>(&mut self, values: impl Iterator<Item = (usize, &'a Value)>) {
        let mut first = self.patterns.len();
        values.for_each(|(owner, value)| self.add(value, owner));
        let count = self.patterns.len();
        if first == count {
            return;
        }
        while let Some((earlier, _)) = self.searchers.pop_if(|(earlier, _)| first - *earlier <= 2 * (count - first)) {
            first = earlier;
        }
        let patterns = self.patterns[first..].iter().map(|(form, _)| &*form.text);
        // The other kinds take far more time and memory to build from long patterns.
        let searcher = AhoCorasick::builder().kind(Some(AhoCorasickKind::NoncontiguousNFA)).build(patterns);
        self.searchers.push((first, searcher.expect("a run holds far less text than a searcher can")));
    }

    fn add(&mut self, value: &Value, owner: usize) {
        let printed = value.to_string();
        let is_long = match value {
            Value::String(text) => head(text).is_some(),
            Value::List(_) | Value::Map(_) => head(&printed).is_some(),
            _ => false,
        };
        if !is_long || value.as_str().is_none() {
            self.add_form(Form { is_common: !is_long, text: printed.into() }, owner);
        }
        self.add_strings(value, owner);
    }

    /// Adds each string in `value` that is long enough, as it is and as a message would quote it.
    fn add_strings(&mut self, value: &Value, owner: usize) {
        match value {
            Value::String(text) if head(text).is_some() => {
                let quoted = [value.to_string(), format!("{text:?}"), serde_json::Value::from(&**text).to_string()];
                for text in quoted.iter().filter_map(|form| form.get(1..form.len() - 1)).chain([&**text]) {
                    self.add_form(Form { is_common: false, text: text.into() }, owner);
                }
            }
            Value::List(items) => items.iter().for_each(|item| self.add_strings(item, owner)),
            Value::Map(map) => map.iter().for_each(|(_, member)| self.add_strings(member, owner)),
            _ => {}
        }
    }

    fn add_form(&mut self, form: Form, owner: usize) {
        if self.owners.contains_key(&form) {
            return;
        }
        let head = Form { text: head(&form.text).unwrap_or(&form.text).into(), ..form };
        if self.heads.insert(head.clone()) {
            self.patterns.push((head, None));
        }
        self.owners.insert(form.clone(), owner);
        self.patterns.push((form, Some(owner)));
    }

    /// Where `text` holds a value, or the start of one that was cut, and whose that is. They may overlap.
    pub(super) fn spans(&self, text: &str) -> Vec<(Range<usize>, usize)> {
        if self.searchers.is_empty() {
            return Vec::new();
        }
        let cut_at = |(at, _): (usize, _)| text[..at].strip_suffix('"').map_or(at, str::len);
        let cuts: Vec<_> = text.match_indices(CUT).map(cut_at).collect();
        let shown_from = text.find(GOT).map_or(text.len(), |at| at + GOT.len());
        let span = |(first, found): (usize, Match)| {
            let (&(Form { is_common, .. }, owner), start) =
                (&self.patterns[first + found.pattern().as_usize()], found.start());
            if is_common && (start < shown_from || text[..start].ends_with(char::is_alphanumeric)) {
                return None;
            }
            if let Some(owner) = owner {
                let runs_on = is_common && text[found.end()..].starts_with(char::is_alphanumeric);
                return (!runs_on).then_some((found.range(), owner));
            }
            let later = &cuts[cuts.partition_point(|cut| *cut < found.end())..];
            let owner =
                |cut: usize| (cut - start <= MAX_CUT_BYTES).then(|| self.starting(is_common, &text[start..cut]))?;
            let cut = *later[..later.partition_point(|cut| owner(*cut).is_some())].last()?;
            Some((start..cut, owner(cut)?))
        };
        let searchers = self.searchers.iter();
        let found = searchers.flat_map(|(first, searcher)| searcher.find_overlapping_iter(text).map(|it| (*first, it)));
        found.filter_map(span).collect()
    }

    /// The owner of a form that starts with `text`.
    fn starting(&self, is_common: bool, text: &str) -> Option<usize> {
        let (form, owner) = self.owners.range(Form { is_common, text: text.into() }..).next()?;
        (form.is_common == is_common && form.text.starts_with(text)).then_some(*owner)
    }
}

/// The shortest start of `text` that is withheld inside other text.
fn head(text: &str) -> Option<&str> {
    text.char_indices().nth(MIN_SUBSTRING_CHARS - 1).map(|(at, last)| &text[..at + last.len_utf8()])
}
