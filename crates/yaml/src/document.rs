//! Reads a document as an editor needs it: there is always a tree, whatever is wrong with the text.

use crate::build::{Built, build};
use crate::tokens::scan;
use crate::{Error, Kind, MAX_FILE_BYTES, Node, Options, Span, Style};

/// How often a syntax error is blanked out and the text read again.
const MAX_REPAIRS: usize = 8;

/// A tree, its comments, and the faults of its text.
#[derive(Clone, Debug)]
pub struct Document {
    /// All that could be read. A value that could not is null.
    pub root: Node,
    /// Each comment, from its `#` to the end of its line.
    pub comments: Vec<Span>,
    /// In file order.
    pub errors: Vec<Error>,
    /// The values and entries that the tree lacks because of those errors.
    pub lost: Vec<Span>,
    /// Whether the tree has the structure that was meant. If not, faults that are found in it would mislead.
    pub is_faithful: bool,
}

impl Document {
    /// Parses `text`, which may have no anchors or aliases.
    pub fn parse(text: &str) -> Self {
        let root = Node { span: Span::default(), style: Style::Block, kind: Kind::Map(Vec::new()) };
        let mut document = Self { root, comments: Vec::new(), errors: Vec::new(), lost: Vec::new(), is_faithful: true };
        let mut repaired = text.to_owned();
        let mut built = build(text, Options::default());
        for _ in 0..MAX_REPAIRS {
            let Err(errors) = &built else { break };
            if document.is_faithful {
                document.errors.extend(errors.iter().cloned());
            }
            if text.len() > MAX_FILE_BYTES || !document.repair(&mut repaired, errors[0].span.start) {
                break;
            }
            built = build(&repaired, Options::default());
        }
        match built {
            Ok(Built { root, errors, dropped }) => {
                document.errors.extend(errors.into_iter().filter(|_| document.is_faithful));
                document.lost.extend(dropped);
                document.comments = comments(&repaired, &root);
                document.root = root;
            }
            Err(_) => document.is_faithful = false,
        }
        document.errors.sort_by_key(|error| error.span);
        document.errors.dedup_by_key(|error| error.span);
        document
    }

    /// Blanks out the least that gets the parser past the line at `stop`: its value, the line, or the rest of the text.
    /// Every other byte keeps its offset.
    fn repair(&mut self, text: &mut String, stop: usize) -> bool {
        let stop = text.floor_char_boundary(stop);
        let start = text[..stop].rfind(['\n', '\r']).map_or(0, |at| at + 1);
        let end = text[stop..].find(['\n', '\r']).map_or(text.len(), |at| stop + at);
        let value = text[start..end].find(": ").map(|at| start + at + 2).filter(|&value| value < end && value <= stop);
        let blanks = [value.map(|value| (value..end, "~")), Some((start..end, "")), Some((start..text.len(), ""))];
        for (range, filler) in blanks.into_iter().flatten().filter(|(range, _)| !range.is_empty()) {
            let padding = " ".repeat(range.len() - filler.len());
            let tried = [&text[..range.start], filler, &padding, &text[range.end..]].concat();
            if scan(&tried, Options::default(), crate::MAX_NODES).err().is_none_or(|errors| errors[0].span.start > end)
            {
                *text = tried;
                self.lost.push(range.into());
                self.is_faithful &= !filler.is_empty();
                return true;
            }
        }
        false
    }
}

/// Outside keys and scalars, every `#` begins a comment.
fn comments(text: &str, root: &Node) -> Vec<Span> {
    let mut written = vec![Span::from(text.len()..text.len())];
    let mut pending = vec![root];
    while let Some(node) = pending.pop() {
        match &node.kind {
            Kind::List(items) => pending.extend(items),
            Kind::Map(pairs) => {
                written.extend(pairs.iter().map(|pair| pair.key_span));
                pending.extend(pairs.iter().map(|pair| &pair.value));
            }
            _ => written.push(node.span),
        }
    }
    written.sort();
    let mut found = Vec::new();
    let mut at = 0;
    for span in written {
        while let Some(start) = text.get(at..span.start).and_then(|gap| gap.find('#')).map(|mark| at + mark) {
            at = text[start..].find(['\n', '\r']).map_or(text.len(), |end| start + end);
            found.push(Span { start, end: at });
        }
        at = at.max(span.end);
    }
    found
}
