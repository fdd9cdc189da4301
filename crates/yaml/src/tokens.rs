//! Runs the YAML parser and keeps its events as a flat list that an alias can replay.

use std::borrow::Cow;
use std::collections::BTreeMap;

use granit_parser::{Event, Parser, ScalarStyle, StructureStyle};

use crate::build::too_many_nodes;
use crate::{Error, Options, Span, Style, quote, syntax};

/// A node takes at most a key, a start and an end.
const TOKENS_PER_NODE: usize = 3;

pub(crate) struct Token<'a> {
    pub(crate) span: Span,
    pub(crate) style: Style,
    pub(crate) shape: Shape<'a>,
    pub(crate) tag: Option<Span>,
    /// Whether a `?` stands before it.
    pub(crate) is_explicit_key: bool,
}

pub(crate) enum Shape<'a> {
    Omitted,
    Scalar(Cow<'a, str>),
    /// The index of the anchored token, if there is one.
    Alias(Option<usize>),
    List,
    Map,
    End,
}

/// The tokens of every document in `text` that is not empty, one after another.
pub(crate) fn scan(text: &str, options: Options, max_nodes: usize) -> Result<Vec<Token<'_>>, Vec<Error>> {
    let parser_options = granit_parser::options! {
        emit_anchor_events: true,
        emit_unresolved_aliases: true,
        emit_comments: false,
        flow_nesting_limit: options.max_depth(),
        block_nesting_limit: options.max_depth(),
    };
    let mut scanner = Scanner { text, ..Scanner::default() };
    for event in Parser::new_from_str_with_options(text, parser_options) {
        let (event, span) = event.map_err(|error| vec![syntax::explain(text, &error, options)])?;
        scanner.take(event, span);
        if scanner.tokens.len() > TOKENS_PER_NODE * max_nodes {
            return Err(vec![too_many_nodes(bytes(span), max_nodes)]);
        }
    }
    if options.aliases || scanner.references.is_empty() { Ok(scanner.tokens) } else { Err(scanner.references) }
}

#[derive(Default)]
struct Scanner<'a> {
    text: &'a str,
    tokens: Vec<Token<'a>>,
    anchors: BTreeMap<usize, usize>,
    /// The refusal of each anchor, alias and merge key, for files that may have none.
    references: Vec<Error>,
    /// For each open collection: in a mapping, whether a key comes next.
    open: Vec<Option<bool>>,
    /// Where the last scalar or alias ended; only punctuation and comments follow until the next.
    content_end: usize,
}

impl<'a> Scanner<'a> {
    fn take(&mut self, event: Event<'a>, at: granit_parser::Span) {
        let mut span = bytes(at);
        let (shape, style) = match event {
            Event::Scalar { style: ScalarStyle::Plain { implicit: true, .. }, .. } => (Shape::Omitted, Style::Plain),
            Event::Scalar { value, style, .. } => (Shape::Scalar(value), scalar_style(style)),
            Event::SequenceStart { style, .. } => (Shape::List, collection_style(style)),
            Event::MappingStart { style, .. } => (Shape::Map, collection_style(style)),
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => (Shape::End, Style::Plain),
            Event::Alias { anchor_id, .. } => (Shape::Alias(self.anchors.get(&anchor_id).copied()), Style::Plain),
            Event::UnresolvedAlias { .. } => (Shape::Alias(None), Style::Plain),
            Event::Anchor { anchor_id, .. } => {
                self.anchors.insert(anchor_id, self.tokens.len().saturating_sub(1));
                return self.refuse("anchor", span, "remove it, and write the value out wherever it is used");
            }
            _ => return,
        };
        if style == Style::Block && matches!(shape, Shape::Scalar(_)) {
            // Done once here, since each alias of the scalar would pass over its blank lines again.
            span.end = span.start + self.text.get(span.range()).map_or(0, |text| text.trim_end().len());
        }
        let tag = at.tag_span().map(bytes);
        self.push(Token { span, style, shape, tag, is_explicit_key: false });
    }

    fn push(&mut self, mut token: Token<'a>) {
        let is_key = self.open.last() == Some(&Some(true));
        match &token.shape {
            Shape::End => {
                self.open.pop();
                return self.tokens.push(token);
            }
            Shape::Omitted if self.open.is_empty() => return,
            Shape::Alias(_) => self.refuse("alias", token.span, "write the value out, or quote it if it is text"),
            _ if is_key && token.is_merge_key() => self.refuse("merge key", token.span, "write the keys out"),
            _ => {}
        }
        if let Some(Some(key_is_next)) = self.open.last_mut() {
            *key_is_next = !is_key;
        }
        match token.shape {
            Shape::List => {
                // The parser starts a list that is not indented under its key after the first dash.
                let before = self.text[..token.span.start].trim_end_matches(' ');
                if token.style == Style::Block && self.open.last() == Some(&Some(true)) {
                    token.span.start = before.strip_suffix('-').map_or(token.span.start, str::len);
                }
                self.open.push(None);
            }
            Shape::Map => self.open.push(Some(true)),
            Shape::Scalar(_) | Shape::Alias(_) => {
                let before = self.text.get(self.content_end..token.span.start).unwrap_or_default();
                token.is_explicit_key = is_key && has_key_indicator(before);
                self.content_end = token.span.end;
            }
            Shape::Omitted | Shape::End => {}
        }
        self.tokens.push(token);
    }

    fn refuse(&mut self, what: &str, span: Span, remedy: &str) {
        let written = quote(self.text.get(span.range()).unwrap_or_default());
        let message = format!("the YAML {what} {written} is not allowed in this file; {remedy}");
        self.references.push(Error::new(span, message));
    }
}

impl Token<'_> {
    pub(crate) fn is_merge_key(&self) -> bool {
        self.style == Style::Plain && matches!(&self.shape, Shape::Scalar(text) if text == "<<")
    }
}

fn has_key_indicator(punctuation: &str) -> bool {
    let is_indicator = |word: &str| word.rsplit(['{', '[', ',']).next() == Some("?");
    punctuation.contains('?')
        && punctuation
            .split(['\n', '\r'])
            .any(|line| line.split_whitespace().take_while(|word| !word.starts_with('#')).any(is_indicator))
}

fn bytes(span: granit_parser::Span) -> Span {
    span.byte_range().unwrap_or_default().into()
}

fn scalar_style(style: ScalarStyle) -> Style {
    match style {
        ScalarStyle::SingleQuoted { .. } | ScalarStyle::DoubleQuoted { .. } => Style::Quoted,
        ScalarStyle::Literal { .. } | ScalarStyle::Folded { .. } => Style::Block,
        _ => Style::Plain,
    }
}

fn collection_style(style: StructureStyle) -> Style {
    if style == StructureStyle::Block { Style::Block } else { Style::Plain }
}
