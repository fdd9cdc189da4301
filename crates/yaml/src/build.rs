//! Builds the tree from tokens, within limits, refusing what our YAML leaves out.

use std::collections::BTreeSet;

use crate::tokens::{Shape, Token, scan};
use crate::{Error, Kind, Node, Pair, Span, Style, quote, scalar};

/// The largest document, in bytes of decoded text.
pub const MAX_FILE_BYTES: usize = 1 << 20;
/// The most values in a document, with aliases expanded.
pub const MAX_NODES: usize = 100_000;
/// The largest document for [`parse_large`].
pub const MAX_LARGE_FILE_BYTES: usize = 8 << 20;
/// The deepest nesting of collections. A Flowfile nests 64 levels of its own, and one of those
/// takes several here.
pub const MAX_DEPTH: usize = 320;
/// The deepest nesting in a document that may have aliases, once they are expanded.
const MAX_EXPANDED_DEPTH: usize = 64;
/// The most text in a document's scalars, with aliases expanded.
const MAX_EXPANDED_BYTES: usize = 16 << 20;

/// What a document may use.
#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    /// Expand anchors, aliases and merge keys. Without this each one is an error.
    pub aliases: bool,
}

impl Options {
    pub(crate) fn max_depth(self) -> usize {
        if self.aliases { MAX_EXPANDED_DEPTH } else { MAX_DEPTH }
    }
}

/// Parses one document. The errors come in file order.
pub fn parse(text: &str, options: Options) -> Result<Node, Vec<Error>> {
    build(text, options)?.into_root()
}

/// As [`parse`], for a kind of file that a program may write. A long one may have a value for every three bytes.
pub fn parse_large(text: &str, options: Options) -> Result<Node, Vec<Error>> {
    build_within(text, options, MAX_LARGE_FILE_BYTES, MAX_NODES.max(text.len() / 3))?.into_root()
}

/// A tree, and the faults that did not stop it from being built.
pub(crate) struct Built {
    pub(crate) root: Node,
    pub(crate) errors: Vec<Error>,
    /// The entries that were left out for their keys.
    pub(crate) dropped: Vec<Span>,
}

impl Built {
    fn into_root(self) -> Result<Node, Vec<Error>> {
        if self.errors.is_empty() { Ok(self.root) } else { Err(self.errors) }
    }
}

pub(crate) fn build(text: &str, options: Options) -> Result<Built, Vec<Error>> {
    build_within(text, options, MAX_FILE_BYTES, MAX_NODES)
}

fn build_within(text: &str, options: Options, max_bytes: usize, max_nodes: usize) -> Result<Built, Vec<Error>> {
    let whole_file = |message: String| Err(vec![Error::new(Span::default(), message)]);
    if text.len() > max_bytes {
        return whole_file(format!(
            "the file is {} bytes, over the limit of {} MiB ({max_bytes} bytes); split it",
            text.len(),
            max_bytes >> 20
        ));
    }
    let tokens = scan(text, options, max_nodes).map_err(in_file_order)?;
    if tokens.is_empty() {
        return whole_file("the file is empty: it needs one YAML document".into());
    }
    let max_depth = options.max_depth();
    let mut builder = Builder { text, tokens: &tokens, max_depth, max_nodes, ..Builder::default() };
    let root = builder.node().map_err(|error| vec![error])?;
    if let Some(extra) = tokens.get(builder.next) {
        builder.refuse(extra.span, "a second YAML document starts here; keep one to a file".into());
    }
    Ok(Built { root, errors: in_file_order(builder.errors), dropped: builder.dropped })
}

fn in_file_order(mut errors: Vec<Error>) -> Vec<Error> {
    errors.sort_by_key(|error| error.span);
    // Each alias of a faulty node finds its fault again.
    errors.dedup_by_key(|error| error.span);
    errors
}

pub(crate) fn too_deep(span: Span, limit: usize) -> Error {
    Error::new(span, format!("the nesting is over the limit of {limit} levels deep; flatten it"))
}

pub(crate) fn too_many_nodes(span: Span, limit: usize) -> Error {
    Error::new(span, format!("the file has more than {limit} values (nodes); split it"))
}

/// Its methods return `Err` for a fault that ends the reading, and collect the others.
#[derive(Default)]
struct Builder<'a> {
    text: &'a str,
    tokens: &'a [Token<'a>],
    next: usize,
    /// The first token of each collection being built.
    open: Vec<usize>,
    max_depth: usize,
    max_nodes: usize,
    nodes: usize,
    scalar_bytes: usize,
    errors: Vec<Error>,
    dropped: Vec<Span>,
}

impl<'a> Builder<'a> {
    fn node(&mut self) -> Result<Node, Error> {
        let index = self.next;
        let token = &self.tokens[index];
        self.next += 1;
        if let Some(tag) = token.tag {
            let tag_text = self.written(tag);
            self.refuse(
                tag,
                format!("the YAML tag {tag_text} is not allowed; remove it, or quote the value if it is text"),
            );
        }
        let mut span = token.span;
        let kind = match &token.shape {
            Shape::Alias(anchor) => return self.alias(span, *anchor),
            Shape::Omitted | Shape::End => Kind::Omitted,
            Shape::Scalar(value) => self.scalar(token, value),
            Shape::List | Shape::Map => self.collection(index, &mut span)?,
        };
        if token.style == Style::Block {
            span.end = span.start + self.text.get(span.range()).map_or(0, |text| text.trim_end().len());
        }
        Ok(Node { span, style: token.style, kind })
    }

    fn counted_node(&mut self) -> Result<Node, Error> {
        self.nodes += 1;
        if self.nodes >= self.max_nodes {
            return Err(too_many_nodes(self.tokens[self.next].span, self.max_nodes));
        }
        self.node()
    }

    fn scalar(&mut self, token: &Token, value: &str) -> Kind {
        self.scalar_bytes += value.len();
        if token.style != Style::Plain {
            return Kind::String(value.to_owned());
        }
        if scalar::is_non_finite(value) {
            self.refuse(
                token.span,
                format!("`{value}` is not a finite number; write a number, or quote it if it is text"),
            );
        }
        let kind = scalar::resolve(value);
        let misread = match kind {
            Kind::Int(number) => scalar::misread_integer(value, number.into()),
            Kind::Uint(number) => scalar::misread_integer(value, number.into()),
            _ => None,
        };
        if let Some(message) = misread {
            self.refuse(token.span, message);
        }
        kind
    }

    fn alias(&mut self, span: Span, anchor: Option<usize>) -> Result<Node, Error> {
        let name = self.written(span);
        let fault = |what: &str| Error::new(span, format!("the alias {name} {what}"));
        let anchor = anchor.ok_or_else(|| fault("has no anchor above it; define one, or quote it if it is text"))?;
        if self.open.contains(&anchor) {
            return Err(fault("is inside its own anchor; move it out"));
        }
        let resume = std::mem::replace(&mut self.next, anchor);
        let node = self.node();
        self.next = resume;
        if self.nodes >= self.max_nodes {
            return Err(fault(&format!("expands the file past {} values (nodes); repeat less", self.max_nodes)));
        }
        if self.scalar_bytes > MAX_EXPANDED_BYTES {
            let limit = MAX_EXPANDED_BYTES >> 20;
            return Err(fault(&format!("expands the file past {limit} MiB of text; repeat less")));
        }
        node
    }

    fn collection(&mut self, first: usize, span: &mut Span) -> Result<Kind, Error> {
        if self.open.len() == self.max_depth {
            return Err(too_deep(*span, self.max_depth));
        }
        self.open.push(first);
        let kind = match self.tokens[first].shape {
            Shape::List => Kind::List(self.items()?),
            _ => Kind::Map(self.pairs()?),
        };
        self.open.pop();
        self.next += 1;
        span.end = self.end_of(first).max(span.start);
        Ok(kind)
    }

    /// The end offset of the collection that just closed. The parser closes an indented collection only when it sees
    /// the next token, so for those this is the end of the last token inside.
    fn end_of(&self, first: usize) -> usize {
        let is_written = |token: &&Token| match token.shape {
            Shape::End => !token.span.range().is_empty(),
            Shape::Omitted => false,
            _ => true,
        };
        self.tokens[first..self.next].iter().rfind(is_written).map_or(0, |token| token.span.end)
    }

    fn upcoming(&self) -> Option<&'a Token<'a>> {
        self.tokens.get(self.next).filter(|token| !matches!(token.shape, Shape::End))
    }

    fn items(&mut self) -> Result<Vec<Node>, Error> {
        let mut items = Vec::new();
        while self.upcoming().is_some() {
            items.push(self.counted_node()?);
        }
        Ok(items)
    }

    fn pairs(&mut self) -> Result<Vec<Pair>, Error> {
        let mut pairs = Vec::new();
        let mut merged = Vec::new();
        while let Some(token) = self.upcoming() {
            let key = self.node()?;
            let mut value = self.counted_node()?;
            if value.kind == Kind::Omitted {
                value.span = token.span;
            }
            if token.is_merge_key() {
                self.merge(value, &mut merged);
            } else if let Some(key) = self.key(token, key.kind) {
                pairs.push(Pair { key, key_span: token.span, key_style: token.style, value });
            } else {
                self.dropped.push(Span { start: token.span.start, end: value.span.end.max(token.span.end) });
            }
        }
        let mut seen = BTreeSet::new();
        let is_first = Vec::from_iter(pairs.iter().map(|pair| seen.insert(pair.key.as_str())));
        for (pair, _) in pairs.iter().zip(&is_first).filter(|(_, is_first)| !**is_first) {
            let key = quote(&pair.key);
            self.refuse(pair.key_span, format!("duplicate key {key}; remove or rename one of the two"));
            self.dropped.push(Span { start: pair.key_span.start, end: pair.value.span.end.max(pair.key_span.end) });
        }
        let is_new: Vec<bool> = merged.iter().map(|pair| seen.insert(&pair.key)).collect();
        let mut is_first = is_first.into_iter();
        pairs.retain(|_| is_first.next() == Some(true));
        pairs.extend(merged.into_iter().zip(is_new).filter_map(|(pair, new)| new.then_some(pair)));
        Ok(pairs)
    }

    fn key(&mut self, token: &Token, kind: Kind) -> Option<String> {
        if !token.is_explicit_key
            && let Kind::String(key) = kind
        {
            return Some(key);
        }
        let written = self.written(token.span);
        let found = kind.describe();
        let message = match kind {
            Kind::String(_) => format!("the key {written} is written with `?`; write `key: value`"),
            Kind::Omitted => "a key is missing before this `:`; write one".into(),
            Kind::List(_) | Kind::Map(_) => {
                format!("a key must be a string, not {found}; quote a value that starts with `{{` or `[`")
            }
            _ => format!("the key {written} is {found}, not a string; put it in quotes"),
        };
        self.refuse(token.span, message);
        None
    }

    fn merge(&mut self, value: Node, merged: &mut Vec<Pair>) {
        let sources = match value.kind {
            Kind::List(items) => items,
            _ => vec![value],
        };
        for Node { kind, span, .. } in sources {
            match kind {
                Kind::Map(pairs) => merged.extend(pairs),
                _ => self.refuse(span, format!("`<<` merges a mapping or a list of mappings, not {}", kind.describe())),
            }
        }
    }

    fn written(&self, span: Span) -> String {
        quote(self.text.get(span.range()).unwrap_or_default())
    }

    fn refuse(&mut self, span: Span, message: String) {
        self.errors.push(Error::new(span, message));
    }
}
