//! A shared map of values, in key order.

use std::cmp::Ordering;
use std::fmt;
use std::sync::Arc;

use super::stored::Stored;
use super::{Measure, Number, Summary, Value};

/// A map's key. It displays bare, without quotes.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Key {
    /// A bool key.
    Bool(bool),
    /// An int key.
    Int(i64),
    /// A uint key.
    Uint(u64),
    /// A string key.
    String(Arc<str>),
}

impl Key {
    /// The key for a value, if its type may be a key. A whole double is an int.
    pub(crate) fn from_value(value: &Value) -> Option<Self> {
        match value {
            Value::Bool(truth) => Some(Self::Bool(*truth)),
            Value::Int(n) => Some(Self::Int(*n)),
            Value::Uint(n) => Some(Self::Uint(*n)),
            Value::Double(_) => Self::from_value(&value.to_integer()?),
            Value::String(text) => Some(Self::String(text.clone())),
            _ => None,
        }
    }

    /// The text, if this is a string.
    pub fn as_str(&self) -> Option<&str> {
        if let Self::String(text) = self { Some(text) } else { None }
    }

    /// The key as a value.
    pub fn to_value(&self) -> Value {
        match self {
            Self::Bool(truth) => Value::Bool(*truth),
            Self::Int(n) => Value::Int(*n),
            Self::Uint(n) => Value::Uint(*n),
            Self::String(text) => Value::String(text.clone()),
        }
    }

    /// The equal key of the other integer type: `1u` for `1`, and `1` for `1u`.
    pub(crate) fn twin(&self) -> Option<Self> {
        match *self {
            Self::Int(n) => n.try_into().ok().map(Self::Uint),
            Self::Uint(n) => n.try_into().ok().map(Self::Int),
            _ => None,
        }
    }
}

impl From<&str> for Key {
    fn from(text: &str) -> Self {
        Self::String(text.into())
    }
}

impl From<String> for Key {
    fn from(text: String) -> Self {
        Self::String(text.into())
    }
}

impl From<Arc<str>> for Key {
    fn from(text: Arc<str>) -> Self {
        Self::String(text)
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bool(truth) => truth.fmt(f),
            Self::Int(n) => n.fmt(f),
            Self::Uint(n) => n.fmt(f),
            Self::String(text) => text.fmt(f),
        }
    }
}

/// A map in key order. Clones share their entries, and the empty map allocates nothing.
#[derive(Clone, Default)]
pub struct Map(Option<Arc<Entries>>);

/// A sorted vector, because most maps are small records that are built once and then read.
#[derive(Clone, Default)]
struct Entries {
    sorted: Vec<(Key, Value)>,
    measure: Measure,
    /// The position in `sorted` of each entry, in the order in which they were written. Empty if that is key order.
    written: Box<[u32]>,
    ignores_case: bool,
    /// If this is set, the other fields are empty.
    stored: Option<Arc<Stored<Map>>>,
}

impl Entries {
    fn remeasure(&mut self) {
        let measures = self.sorted.iter().map(|(key, value)| key.measure().plus(value.measure()));
        self.measure = measures.fold(Measure::NOTHING, Measure::plus);
    }
}

impl Map {
    /// A map that calls `load` when its entries are first read. If `load` cannot give them, it must unwind.
    pub fn stored(summary: Summary, load: impl Fn() -> Self + Send + Sync + 'static) -> Self {
        Self(Some(Arc::new(Entries { stored: Some(Stored::new(summary, load)), ..Entries::default() })))
    }

    #[inline]
    pub(super) fn summary(&self) -> Option<&Summary> {
        Some(&self.0.as_ref()?.stored.as_ref()?.summary)
    }

    #[inline]
    fn contents(&self) -> Option<&Entries> {
        let entries = self.0.as_deref()?;
        entries.stored.as_ref().map_or(Some(entries), |stored| stored.get().0.as_deref())
    }

    fn contents_mut(&mut self) -> &mut Entries {
        if let Some(stored) = self.0.as_ref().and_then(|entries| entries.stored.as_ref()) {
            *self = stored.get().clone();
        }
        Arc::make_mut(self.0.get_or_insert_default())
    }

    #[inline]
    fn entries(&self) -> &[(Key, Value)] {
        self.contents().map_or(&[], |entries| &entries.sorted)
    }

    fn position(&self, name: &str) -> Option<usize> {
        const SCAN_UP_TO: usize = 12;
        let entries = self.entries();
        if entries.len() <= SCAN_UP_TO {
            // A linear search is fast here, because `==` rejects a string of another length at once, and an ordering
            // comparison cannot.
            return entries.iter().position(|(key, _)| key.as_str() == Some(name));
        }
        entries.binary_search_by(|(key, _)| key.as_str().map_or(Ordering::Less, |key| key.cmp(name))).ok()
    }

    /// The value under a string key.
    pub fn field(&self, name: &str) -> Option<&Value> {
        self.position(name).or_else(|| self.position_ignoring_case(name)).map(|at| &self.entries()[at].1)
    }

    fn position_ignoring_case(&self, name: &str) -> Option<usize> {
        let entries = self.contents().filter(|entries| entries.ignores_case)?;
        entries.sorted.iter().position(|(key, _)| key.as_str().is_some_and(|key| key.eq_ignore_ascii_case(name)))
    }

    /// The same map, in which a lookup finds a key in any letter case, as HTTP finds a header.
    pub fn ignoring_case(mut self) -> Self {
        if self.0.is_some() {
            self.contents_mut().ignores_case = true;
        }
        self
    }

    /// Whether it comes from [`ignoring_case`](Self::ignoring_case).
    pub fn ignores_case(&self) -> bool {
        self.contents().is_some_and(|entries| entries.ignores_case)
    }

    /// A map that remembers the order of `pairs`, for [`in_written_order`](Self::in_written_order). Nothing else
    /// shows that order: the map iterates and compares as any other.
    pub fn from_written<K: Into<Key>>(pairs: Vec<(K, Value)>) -> Self {
        let pairs: Vec<(Key, Value)> = pairs.into_iter().map(|(key, value)| (key.into(), value)).collect();
        if pairs.is_sorted_by_key(|(key, _)| key) {
            return pairs.into_iter().collect();
        }
        let mut by_key: Vec<usize> = (0..pairs.len()).collect();
        by_key.sort_unstable_by_key(|&at| &pairs[at].0);
        let mut map: Self = pairs.into_iter().collect();
        // If a key was repeated, there is no single written order to keep.
        if let Some(entries) = map.0.as_mut().filter(|entries| entries.sorted.len() == by_key.len()) {
            let mut written = vec![0; by_key.len()];
            for (position, at) in (0..).zip(by_key) {
                written[at] = position;
            }
            Arc::make_mut(entries).written = written.into();
        }
        map
    }

    /// The entries in the order in which they were written, if the map knows that, and else in key order.
    pub fn in_written_order(&self) -> impl ExactSizeIterator<Item = (&Key, &Value)> + Clone {
        let written = self.contents().map_or(&[][..], |entries| &entries.written);
        (0..self.len()).map(move |at| {
            let (key, value) = &self.entries()[written.get(at).map_or(at, |&position| position as usize)];
            (key, value)
        })
    }

    /// The value under exactly this key.
    pub fn get(&self, key: &Key) -> Option<&Value> {
        let entries = self.entries();
        entries.binary_search_by(|(other, _)| other.cmp(key)).ok().map(|at| &entries[at].1)
    }

    /// The value under this key, or under the same number of the other integer type.
    pub(crate) fn get_by_value(&self, key: &Key) -> Option<&Value> {
        self.get(key).or_else(|| self.get(&key.twin()?))
    }

    /// The value under the key that CEL's `==` takes for `wanted`.
    pub(crate) fn lookup(&self, wanted: &Value) -> Option<&Value> {
        match wanted {
            Value::String(name) => self.field(name),
            Value::Double(n) => {
                let whole = Number::Double(*n).to_whole()?;
                let key = whole.try_into().map(Key::Int).or_else(|_| whole.try_into().map(Key::Uint));
                self.get_by_value(&key.ok()?)
            }
            _ => self.get_by_value(&Key::from_value(wanted)?),
        }
    }

    /// The entries, in key order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&Key, &Value)> + DoubleEndedIterator + Clone {
        self.entries().iter().map(|(key, value)| (key, value))
    }

    /// The number of entries.
    pub fn len(&self) -> usize {
        self.summary().map_or_else(|| self.entries().len(), |summary| summary.len)
    }

    /// Whether there are no entries.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Sets a key: in place if nothing else shares the map, else in a copy.
    ///
    /// This takes linear time, so build a large map with `collect`.
    pub fn insert(&mut self, key: impl Into<Key>, value: Value) {
        let key = key.into();
        let entries = self.contents_mut();
        match entries.sorted.binary_search_by(|(other, _)| other.cmp(&key)) {
            Ok(at) => {
                entries.sorted[at].1 = value;
                entries.remeasure();
            }
            Err(at) => {
                entries.measure = entries.measure.plus(key.measure()).plus(value.measure());
                entries.sorted.insert(at, (key, value));
                entries.written = Box::default();
            }
        }
    }

    /// Takes out the value under a string key.
    pub fn remove(&mut self, name: &str) -> Option<Value> {
        let at = self.position(name)?;
        let entries = self.contents_mut();
        let (_, value) = entries.sorted.remove(at);
        entries.written = Box::default();
        entries.remeasure();
        Some(value)
    }

    /// Whether a change would have to copy the map.
    pub fn is_shared(&self) -> bool {
        self.0.as_ref().is_some_and(|entries| Arc::strong_count(entries) > 1)
    }

    /// The map's size, in constant time.
    pub fn measure(&self) -> Measure {
        if let Some(summary) = self.summary() {
            return summary.measure;
        }
        self.0.as_ref().map_or(Measure::NOTHING, |entries| entries.measure).enclosed(self.len())
    }

    /// The identity of the shared entries; null for a map that never had any.
    pub fn as_ptr(&self) -> *const () {
        self.0.as_ref().map_or(std::ptr::null(), |entries| Arc::as_ptr(entries).cast())
    }
}

impl<K: Into<Key>> FromIterator<(K, Value)> for Map {
    /// The last value of a repeated key wins.
    fn from_iter<I: IntoIterator<Item = (K, Value)>>(pairs: I) -> Self {
        let mut sorted: Vec<(Key, Value)> = pairs.into_iter().map(|(key, value)| (key.into(), value)).collect();
        if sorted.is_empty() {
            return Self::default();
        }
        sorted.sort_by(|a, b| a.0.cmp(&b.0));
        sorted.dedup_by(|later, kept| {
            let repeated = later.0 == kept.0;
            if repeated {
                std::mem::swap(later, kept);
            }
            repeated
        });
        let mut entries = Entries { sorted, ..Entries::default() };
        entries.remeasure();
        Self(Some(Arc::new(entries)))
    }
}

impl PartialEq for Map {
    fn eq(&self, other: &Self) -> bool {
        self.entries() == other.entries()
    }
}

impl fmt::Debug for Map {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.iter()).finish()
    }
}
