//! Finding sensitive values inside other text.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use aho_corasick::{AhoCorasick, AhoCorasickKind, Match};
use flowstate_cel::{Value, json};
use memchr::memmem;

use super::{is_common, leaves};
use crate::encodings::{CUT_MARKS, Matches, find_encoded};
use crate::inputs::GOT;

/// A shorter string, or a number with fewer digits, is not looked for inside other text, where it turns up by chance.
const MIN_SUBSTRING_CHARS: usize = 4;

/// A number with this many digits is withheld even where it is part of a longer number.
const LONG_NUMBER_DIGITS: usize = 8;

/// A larger list or map is found only by the strings and numbers in it.
const MAX_WRITTEN_BYTES: u64 = 4096;

/// An upper bound on how much of a value, with its escapes, a message quotes before truncating it.
const MAX_CUT_BYTES: usize = 4096;

/// Where a pattern counts as a match.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Place {
    Anywhere,
    /// With no digit on either side.
    AsNumber,
    /// As a word of the value that a refusal shows after [`GOT`].
    InRefusal,
}

/// One way that text may hold a sensitive value, or the start of some.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Form {
    place: Place,
    text: Arc<[u8]>,
}

/// Finds sensitive values in text. Each value is identified by an index, called its *owner*.
#[derive(Clone, Debug, Default)]
pub(super) struct Search {
    owners: BTreeMap<Form, usize>,
    /// The prefixes of the forms, without duplicates. Many forms share a prefix, and duplicate patterns slow a searcher down.
    heads: BTreeSet<Form>,
    /// Each form with its owner, and each head with none.
    patterns: Vec<(Form, Option<usize>)>,
    /// Each searcher covers `patterns` from its index up to the next searcher's, and has under half as many as the one
    /// before it. So however the values arrive, a pattern is rebuilt into a new searcher only a logarithmic number of
    /// times.
    searchers: Vec<(usize, AhoCorasick)>,
    /// The length of the shortest form that may be encoded.
    shortest: Option<usize>,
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
        if value.measure().bytes <= MAX_WRITTEN_BYTES {
            let printed = value.to_string();
            let is_collection = matches!(value, Value::List(_) | Value::Map(_));
            if is_collection && head(&printed).is_some() {
                self.add_text(Place::Anywhere, &printed, owner);
                if let Some(json) = json::to_text(value).filter(|json| head(json).is_some()) {
                    self.add_text(Place::Anywhere, &json, owner);
                }
            } else if is_common(value) || value.as_str().is_none_or(|text| head(text).is_none()) {
                self.add_text(Place::InRefusal, &printed, owner);
            }
        }
        leaves(value, &mut |leaf| match leaf {
            Value::Int(_) | Value::Uint(_) | Value::Double(_) => self.add_number(leaf, owner),
            _ => self.add_string(leaf, owner),
        });
    }

    fn add_number(&mut self, number: &Value, owner: usize) {
        let Some(json) = json::to_text(number) else { return };
        let place = match json.bytes().filter(u8::is_ascii_digit).count() {
            ..MIN_SUBSTRING_CHARS => return,
            MIN_SUBSTRING_CHARS..LONG_NUMBER_DIGITS => Place::AsNumber,
            _ => Place::Anywhere,
        };
        for written in [json, number.to_string()].into_iter().chain(number.to_text()) {
            self.add_text(place, written.trim_start_matches('-'), owner);
        }
    }

    fn add_string(&mut self, leaf: &Value, owner: usize) {
        let text = match leaf.to_text() {
            Ok(text) if !is_common(leaf) && head(&text).is_some() => text,
            _ => return,
        };
        // Messages quote text in these three ways, and a header carries it without the blanks around it.
        let quoted = [leaf.to_string(), format!("{text:?}"), serde_json::Value::from(&*text).to_string()];
        let unquoted = quoted.iter().filter_map(|form| form.strip_prefix('"')?.strip_suffix('"'));
        for form in unquoted.chain([&*text, text.trim()]).filter(|form| head(form).is_some()) {
            self.add_text(Place::Anywhere, form, owner);
        }
    }

    fn add_text(&mut self, place: Place, text: &str, owner: usize) {
        let form = Form { place, text: text.as_bytes().into() };
        if self.owners.contains_key(&form) {
            return;
        }
        if place != Place::InRefusal {
            self.shortest = Some(text.len().min(self.shortest.unwrap_or(usize::MAX)));
        }
        let head = Form { place, text: head(text).unwrap_or(text).as_bytes().into() };
        if self.heads.insert(head.clone()) {
            self.patterns.push((head, None));
        }
        self.owners.insert(form.clone(), owner);
        self.patterns.push((form, Some(owner)));
    }

    /// The ranges of `text` that hold a sensitive value, or the start of a truncated one, each with the value's owner.
    pub(super) fn spans(&self, text: &str) -> Matches<usize> {
        match self.shortest {
            Some(shortest) => find_encoded(text, shortest, &|decoded| self.plain_spans(decoded)),
            None => self.plain_spans(text.as_bytes()),
        }
    }

    fn plain_spans(&self, text: &[u8]) -> Matches<usize> {
        let searchers = self.searchers.iter();
        let found = searchers.flat_map(|(first, searcher)| searcher.find_overlapping_iter(text).map(|it| (*first, it)));
        let mut found = found.peekable();
        if found.peek().is_none() {
            return Vec::new();
        }
        let cuts = cuts(text);
        let shown_from = memmem::find(text, GOT.as_bytes()).map_or(text.len(), |at| at + GOT.len());
        let span = |(first, found): (usize, Match)| {
            let (Form { place, .. }, owner) = self.patterns[first + found.pattern().as_usize()];
            let start = found.start();
            let runs_on = |neighbour: Option<&u8>| match place {
                Place::Anywhere => false,
                Place::AsNumber => neighbour.is_some_and(u8::is_ascii_digit),
                Place::InRefusal => neighbour.is_some_and(u8::is_ascii_alphanumeric),
            };
            if runs_on(text[..start].last()) || (place == Place::InRefusal && start < shown_from) {
                return None;
            }
            if let Some(owner) = owner {
                return (!runs_on(text.get(found.end()))).then_some((found.range(), owner));
            }
            let later = &cuts[cuts.partition_point(|cut| *cut < found.end())..];
            let owner = |cut: usize| (cut - start <= MAX_CUT_BYTES).then(|| self.starting(place, &text[start..cut]))?;
            let cut = *later[..later.partition_point(|cut| owner(*cut).is_some())].last()?;
            Some((start..cut, owner(cut)?))
        };
        found.filter_map(span).collect()
    }

    /// The owner of a form that starts with `text`.
    fn starting(&self, place: Place, text: &[u8]) -> Option<usize> {
        let (form, owner) = self.owners.range(Form { place, text: text.into() }..).next()?;
        (form.place == place && form.text.starts_with(text)).then_some(*owner)
    }
}

/// Where each value that `text` has cut short ends, in order.
fn cuts(text: &[u8]) -> Vec<usize> {
    let marks = CUT_MARKS.into_iter().flat_map(|mark| memmem::find_iter(text, mark));
    let mut cuts = Vec::from_iter(marks.map(|at| before_unfinished_escape(&text[..at]).len()));
    cuts.sort_unstable();
    cuts
}

/// `text` without a closing quote, or the part of a `%XX` that a cut left behind.
fn before_unfinished_escape(text: &[u8]) -> &[u8] {
    match text {
        [rest @ .., b'"' | b'%'] | [rest @ .., b'%', _] => rest,
        _ => text,
    }
}

/// The shortest prefix of `text` that is long enough to be redacted inside other text.
fn head(text: &str) -> Option<&str> {
    text.char_indices().nth(MIN_SUBSTRING_CHARS - 1).map(|(at, last)| &text[..at + last.len_utf8()])
}
