//! The accessors that every part of a test file is read with.

use std::collections::BTreeMap;
use std::sync::Arc;

use flowstate_cel::{Map, Value};
use flowstate_engine::Identity;
use flowstate_yaml::{Kind, Lines, Node, Pair, Problem, Problems, Reader, Span};

use crate::testing::script::{Place, Placed, Stated};

/// One document being read. If an accessor returns nothing for a key that is present, it has recorded an error.
pub(super) struct Reading<'a> {
    pub(super) reader: Reader,
    text: &'a str,
    /// Absent for `testdefaults.yaml`, as a report's positions are in the test file.
    lines: Option<Lines<'a>>,
    pub(super) vars: Map,
    /// How many bytes `${vars.x}` has stood for so far.
    pub(super) substituted: u64,
}

/// The value under `key`. A key with an empty value counts as absent.
pub(super) fn stated<'n>(node: &'n Node, key: &str) -> Option<&'n Node> {
    node.get(key).filter(|value| !matches!(value.kind, Kind::Omitted | Kind::Null))
}

pub(super) fn value_of(node: &Node) -> Value {
    match &node.kind {
        Kind::Omitted | Kind::Null => Value::Null,
        Kind::Bool(value) => Value::Bool(*value),
        Kind::Int(value) => Value::Int(*value),
        Kind::Uint(value) => Value::Uint(*value),
        Kind::Double(value) => Value::Double(*value),
        Kind::String(text) => text.as_str().into(),
        Kind::List(items) => Value::List(items.iter().map(value_of).collect()),
        Kind::Map(pairs) => Value::Map(map_of(pairs)),
    }
}

pub(super) fn map_of(pairs: &[Pair]) -> Map {
    pairs.iter().map(|pair| (pair.key.as_str(), value_of(&pair.value))).collect()
}

impl<'a> Reading<'a> {
    pub(super) fn new(text: &'a str, is_test_file: bool) -> Self {
        let lines = is_test_file.then(|| Lines::new(text));
        Self { reader: Reader::default(), text, lines, vars: Map::default(), substituted: 0 }
    }

    pub(super) fn into_problems(self) -> Vec<Problem> {
        let mut errors = self.reader.into_errors();
        // Each alias of a faulty node, and each row of a faulty entry, finds its fault again.
        errors.sort_by(|a, b| (a.span, &a.message).cmp(&(b.span, &b.message)));
        errors.dedup();
        Problems::locate(self.text, errors).0
    }

    pub(super) fn error(&mut self, span: Span, message: impl Into<String>) {
        self.reader.error(span, message);
    }

    pub(super) fn place(&self, span: Span) -> Place {
        let position = self.lines.as_ref().map(|lines| lines.position(span.start));
        position.map(|at| Place { line: at.line as u32, column: at.column as u32 }).unwrap_or_default()
    }

    pub(super) fn placed<T>(&self, span: Span, value: T) -> Placed<T> {
        Placed { value, place: self.place(span) }
    }

    /// What `read` makes of the value under `key`, with its place.
    pub(super) fn optional<T>(
        &mut self,
        node: &Node,
        key: &str,
        read: impl FnOnce(&mut Self, &Node, &str) -> Option<T>,
    ) -> Stated<T> {
        let node = stated(node, key)?;
        let value = read(self, node, &format!("`{key}`"))?;
        Some(Arc::new(self.placed(node.span, value)))
    }

    /// Whether `node` is a mapping. Keys other than `keys` are faults.
    pub(super) fn mapping(&mut self, node: &Node, what: &str, keys: &[&str]) -> bool {
        self.reader.mapping(node, what, keys).is_some()
    }

    /// The entries of the mapping under `key`.
    pub(super) fn pairs<'n>(&mut self, node: &'n Node, key: &str, limit: usize) -> &'n [Pair] {
        let Some(node) = stated(node, key) else { return &[] };
        let pairs = self.reader.pairs(node, &format!("`{key}`")).unwrap_or_default();
        if self.within(node.span, key, pairs.len(), limit) { pairs } else { &[] }
    }

    /// The items of the list under `key`.
    pub(super) fn items<'n>(&mut self, node: &'n Node, key: &str, limit: usize) -> &'n [Node] {
        let Some(node) = stated(node, key) else { return &[] };
        let items = self.reader.list(node, &format!("`{key}`")).unwrap_or_default();
        if self.within(node.span, key, items.len(), limit) { items } else { &[] }
    }

    pub(super) fn within(&mut self, span: Span, key: &str, count: usize, limit: usize) -> bool {
        if count > limit {
            self.error(span, format!("`{key}` has {count} entries, over the limit of {limit}; remove some"));
        }
        count <= limit
    }

    /// Text. A bare number or boolean counts, as it was written.
    pub(super) fn text(&mut self, node: &Node, what: &str) -> Option<String> {
        match node.kind {
            Kind::Bool(_) | Kind::Int(_) | Kind::Uint(_) | Kind::Double(_) => match self.text.get(node.span.range()) {
                Some(written) if !written.contains("${") => Some(written.to_owned()),
                _ => value_of(node).to_text().ok(),
            },
            _ => self.reader.text(node, what).map(str::to_owned),
        }
    }

    /// Refuses a decimal that would not go into text as it is written, such as `2.20`.
    pub(super) fn check_number_as_text(&mut self, node: &Node) {
        let (Kind::Double(_), Ok(shown)) = (&node.kind, value_of(node).to_text()) else { return };
        if let Some(written) = self.text(node, "a number").filter(|written| *written != shown) {
            self.error(
                node.span,
                format!("the number {written} goes into text as {shown}; write \"{written}\" in quotes"),
            );
        }
    }

    pub(super) fn nonblank(&mut self, node: &Node, what: &str) -> Option<String> {
        let text = self.text(node, what)?;
        if text.trim().is_empty() {
            self.error(node.span, format!("{what} is blank; write it out"));
            return None;
        }
        Some(text)
    }

    /// The text under `key`, or none.
    pub(super) fn text_at(&mut self, node: &Node, key: &str) -> String {
        stated(node, key).and_then(|node| self.text(node, &format!("`{key}`"))).unwrap_or_default()
    }

    /// The text under a key that `node`, which is `what`, must have.
    pub(super) fn required_text(&mut self, node: &Node, what: &str, key: &str) -> Option<String> {
        let Some(value) = stated(node, key) else {
            self.error(node.span, format!("{what} has no `{key}`; add it"));
            return None;
        };
        self.nonblank(value, &format!("`{key}`"))
    }

    /// Which of `words` the node is.
    pub(super) fn word(&mut self, node: &Node, what: &str, words: &[&'static str]) -> Option<&'static str> {
        let text = self.text(node, what)?;
        let word = words.iter().copied().find(|word| *word == text);
        if word.is_none() {
            self.error(node.span, format!("{what} must be `{}`", words.join("` or `")));
        }
        word
    }

    /// The `sender` or `starter` under `key`.
    pub(super) fn identity(&mut self, holder: &Node, key: &str) -> Option<Arc<Identity>> {
        let node = stated(holder, key)?;
        self.mapping(node, &format!("`{key}`"), super::keys::SENDER);
        let [subject, issuer, namespace] = ["subject", "issuer", "namespace"].map(|key| self.text_at(node, key));
        if subject.is_empty() != issuer.is_empty() {
            self.error(
                node.span,
                format!("`{key}` needs `subject` and `issuer` together, as a policy matches `issuer#subject`"),
            );
        }
        let mut claims = BTreeMap::new();
        let mut json_claims = BTreeMap::new();
        for claim in self.pairs(node, "claims", usize::MAX) {
            if matches!(claim.value.kind, Kind::List(_) | Kind::Map(_)) {
                json_claims.extend(
                    flowstate_cel::json::to_text(&value_of(&claim.value)).map(|json| (claim.key.clone(), json)),
                );
                continue;
            }
            match self.text(&claim.value, "a claim") {
                Some(value) if value.is_empty() || claim.key.is_empty() => {
                    self.error(claim.key_span, "a claim needs a name and a value; fill it in or remove it");
                }
                value => claims.extend(value.map(|value| (claim.key.clone(), value))),
            }
        }
        Some(Arc::new(Identity { subject, issuer, namespace, claims, json_claims, deployment: String::new() }))
    }
}
