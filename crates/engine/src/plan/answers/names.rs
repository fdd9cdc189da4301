//! The names in scope at one place in a workflow.

use std::collections::BTreeMap;

/// A stack of named values, in which a later name hides an earlier one.
#[derive(Default)]
pub(super) struct Names<'a, T> {
    order: Vec<&'a str>,
    values: BTreeMap<&'a str, Vec<T>>,
}

impl<'a, T> Names<'a, T> {
    pub(super) fn len(&self) -> usize {
        self.order.len()
    }

    pub(super) fn push(&mut self, name: &'a str, value: T) {
        self.order.push(name);
        self.values.entry(name).or_default().push(value);
    }

    pub(super) fn get(&self, name: &str) -> Option<&T> {
        self.values.get(name)?.last()
    }

    pub(super) fn visible(&self) -> impl Iterator<Item = &T> {
        self.order.iter().filter_map(|name| self.get(name))
    }

    /// Removes all but the first `len`, and gives them in order.
    pub(super) fn split_off(&mut self, len: usize) -> Vec<(&'a str, T)> {
        let names = self.order.split_off(len).into_iter().rev();
        let mut removed = Vec::from_iter(names.filter_map(|name| Some((name, self.values.get_mut(name)?.pop()?))));
        removed.reverse();
        removed
    }
}
