//! A shared list of values.

use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use super::stored::Stored;
use super::{Measure, Summary, Value};

/// A list of values. Clones share their elements, and the empty list allocates nothing.
#[derive(Clone, Default)]
pub struct List(Option<Arc<Elements>>);

#[derive(Clone, Default)]
struct Elements {
    values: Vec<Value>,
    measure: Measure,
    /// If this is set, the other fields are empty.
    stored: Option<Arc<Stored<List>>>,
}

impl List {
    /// A list that calls `load` when its elements are first read. If `load` cannot give them, it must unwind.
    pub fn stored(summary: Summary, load: impl Fn() -> Self + Send + Sync + 'static) -> Self {
        Self(Some(Arc::new(Elements { stored: Some(Stored::new(summary, load)), ..Elements::default() })))
    }

    #[inline]
    fn in_store(&self) -> Option<&Stored<Self>> {
        self.0.as_ref()?.stored.as_deref()
    }

    #[inline]
    pub(super) fn summary(&self) -> Option<&Summary> {
        self.in_store().map(|stored| &stored.summary)
    }

    /// The number of elements. It loads no stored list.
    #[inline]
    pub fn len(&self) -> usize {
        self.summary().map_or_else(|| (**self).len(), |summary| summary.len)
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Appends a value: in place if nothing else shares the list, else to a copy.
    pub fn push(&mut self, value: Value) {
        if let Some(stored) = self.in_store() {
            *self = stored.get().clone();
        }
        let elements = Arc::make_mut(self.0.get_or_insert_default());
        elements.measure = elements.measure.plus(value.measure());
        elements.values.push(value);
    }

    /// Whether a change would have to copy the list.
    pub fn is_shared(&self) -> bool {
        self.0.as_ref().is_some_and(|elements| Arc::strong_count(elements) > 1)
    }

    /// The list's size, in constant time.
    pub fn measure(&self) -> Measure {
        if let Some(summary) = self.summary() {
            return summary.measure;
        }
        let members = self.0.as_ref().map_or(Measure::NOTHING, |elements| elements.measure);
        let elements = members.elements.saturating_add(self.len() as u64);
        Measure { elements, ..members.enclosed(self.len()) }
    }

    /// The identity of the shared elements; null for an empty list.
    pub fn as_ptr(&self) -> *const () {
        self.0.as_ref().map_or(std::ptr::null(), |elements| Arc::as_ptr(elements).cast())
    }
}

impl Deref for List {
    type Target = [Value];

    #[inline]
    fn deref(&self) -> &[Value] {
        match self.0.as_deref() {
            None => &[],
            Some(Elements { stored: Some(stored), .. }) => stored.get(),
            Some(elements) => &elements.values,
        }
    }
}

impl From<Vec<Value>> for List {
    fn from(values: Vec<Value>) -> Self {
        let measure = values.iter().map(Value::measure).fold(Measure::NOTHING, Measure::plus);
        Self((!values.is_empty()).then(|| Arc::new(Elements { values, measure, stored: None })))
    }
}

impl FromIterator<Value> for List {
    fn from_iter<I: IntoIterator<Item = Value>>(values: I) -> Self {
        Vec::from_iter(values).into()
    }
}

impl<'a> IntoIterator for &'a List {
    type Item = &'a Value;
    type IntoIter = std::slice::Iter<'a, Value>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

impl PartialEq for List {
    fn eq(&self, other: &Self) -> bool {
        **self == **other
    }
}

impl fmt::Debug for List {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.iter()).finish()
    }
}
