//! Reads lists, mappings of names, and the closed mappings of the grammar.

use flowstate_yaml::{Node, Pair, quote};

use super::Reader;
use crate::finding::{Advice, Finding, has_rival};
use crate::syntax::{Named, Spanned};

/// A mapping that allows only a fixed set of keys.
pub(super) struct Shape {
    /// How a message names it.
    pub(super) what: &'static str,
    pub(super) keys: &'static [&'static str],
    /// Other languages' words for our keys, too far from them to be suggested by spelling.
    pub(super) synonyms: &'static [(&'static str, &'static str)],
    /// What to write in place of an entry that has no key of ours.
    pub(super) hint: fn(&Pair) -> Option<String>,
}

impl Shape {
    pub(super) const fn new(what: &'static str, keys: &'static [&'static str]) -> Self {
        Self { what, keys, synonyms: &[], hint: |_| None }
    }

    pub(super) const fn synonyms(self, synonyms: &'static [(&'static str, &'static str)]) -> Self {
        Self { synonyms, ..self }
    }

    /// The fault of `pair`, an entry of `node` whose key is not among `keys`.
    pub(super) fn unknown_key(&self, node: &Node, pair: &Pair, keys: &[&str]) -> Finding {
        let unknown = format!("unknown key {} in {}", quote(&pair.key), self.what);
        if let Some(hint) = (self.hint)(pair) {
            return Finding::new(pair.key_span, format!("{unknown}; {hint}")).value(&pair.key);
        }
        let synonym = self.synonyms.iter().find(|(theirs, _)| *theirs == pair.key).map(|(_, ours)| *ours);
        let near = synonym.or_else(|| Advice::new(&pair.key, "keys", keys.iter().copied()).near);
        let advice = Advice::with(near.filter(|near| node.get(near).is_none()), "keys", keys.iter().copied());
        Finding::new(pair.key_span, format!("{unknown}; {advice}"))
            .value(&pair.key)
            .edit(advice.edit(pair.key_span))
            .guess_if(synonym.is_none() && has_rival(&pair.key, near, keys.iter().copied()))
    }
}

/// A mapping whose keys were checked.
#[derive(Clone, Copy)]
pub(super) struct Mapping<'a> {
    pub(super) node: &'a Node,
    what: &'static str,
}

impl<'a> Mapping<'a> {
    pub(super) fn new(node: &'a Node, shape: &Shape) -> Self {
        Self { node, what: shape.what }
    }

    pub(super) fn pair(self, key: &str) -> Option<&'a Pair> {
        self.node.as_map()?.iter().find(|pair| pair.key == key)
    }
}

impl<'a> Reader<'a, '_, '_> {
    pub(super) fn mapping(&mut self, node: &'a Node, shape: &Shape) -> Option<Mapping<'a>> {
        let Some(pairs) = node.as_map() else {
            return self.mismatch(node, &format!("a mapping with keys such as `{}`", shape.keys[0]));
        };
        for pair in pairs.iter().filter(|pair| !shape.keys.contains(&pair.key.as_str())) {
            if !self.findings.is_cut {
                self.report(shape.unknown_key(node, pair, shape.keys));
            }
        }
        Some(Mapping::new(node, shape))
    }

    pub(super) fn optional<T>(
        &mut self,
        mapping: Mapping<'a>,
        key: &str,
        read: impl FnOnce(&mut Self, &'a Node) -> Option<T>,
    ) -> Option<T> {
        read(self, mapping.node.get(key)?)
    }

    /// As [`Reader::optional`], with the value's span.
    pub(super) fn spanned<T>(
        &mut self,
        mapping: Mapping<'a>,
        key: &str,
        read: impl FnOnce(&mut Self, &'a Node) -> Option<T>,
    ) -> Option<Spanned<T>> {
        self.optional(mapping, key, |r, node| Some(Spanned { span: node.span, value: read(r, node)? }))
    }

    pub(super) fn required<T>(
        &mut self,
        mapping: Mapping<'a>,
        key: &str,
        read: impl FnOnce(&mut Self, &'a Node) -> Option<T>,
    ) -> Option<T> {
        match mapping.node.get(key) {
            Some(node) => read(self, node),
            None => self.refuse(Finding::new(mapping.node.span, format!("{} needs `{key}`; add it", mapping.what))),
        }
    }

    /// A mapping whose keys the author chooses, without the entries that cannot be read.
    pub(super) fn entries<T>(
        &mut self,
        node: &'a Node,
        mut read: impl FnMut(&mut Self, &'a Node) -> Option<T>,
    ) -> Option<Vec<Named<'a, T>>> {
        let pairs = node.as_map().or_else(|| self.mismatch(node, "a mapping of names to values"))?;
        let entry =
            |pair: &'a Pair| Some(Named { name: &pair.key, key: pair.key_span, value: read(self, &pair.value)? });
        Some(pairs.iter().filter_map(entry).collect())
    }

    pub(super) fn list<T>(
        &mut self,
        node: &'a Node,
        mut read: impl FnMut(&mut Self, &'a Node) -> Option<T>,
    ) -> Option<Vec<T>> {
        let items = node.as_list().or_else(|| self.mismatch(node, "a list, each item after a `-`"))?;
        all(items.iter().map(|item| read(self, item)))
    }

    /// A list, or one item that stands for a list of it.
    pub(super) fn one_or_list<T>(
        &mut self,
        node: &'a Node,
        mut read: impl FnMut(&mut Self, &'a Node) -> Option<T>,
    ) -> Option<Vec<T>> {
        match node.as_list() {
            Some(_) => self.list(node, read),
            None => Some(vec![read(self, node)?]),
        }
    }

    /// `node`, unless it is `[]` or `{}`. `item` names what it must hold.
    pub(super) fn filled(&mut self, node: &'a Node, item: &str) -> Option<&'a Node> {
        if node.as_list().is_some_and(<[_]>::is_empty) || node.as_map().is_some_and(<[_]>::is_empty) {
            return self.refuse(Finding::new(node.span, format!("this is empty; write at least one {item}")));
        }
        Some(node)
    }
}

/// Like `collect` into an `Option`, but it consumes every item after a `None` too, so that all errors are reported.
pub(super) fn all<T>(results: impl ExactSizeIterator<Item = Option<T>>) -> Option<Vec<T>> {
    let count = results.len();
    let mut sound = Vec::with_capacity(count);
    sound.extend(results.flatten());
    (sound.len() == count).then_some(sound)
}
