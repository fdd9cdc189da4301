//! Converts between byte offsets and the protocol's positions, which count lines from 0 and columns in UTF-16 units.

use flowstate_yaml::{Lines, Span};
use serde_json::{Value, json};

#[derive(Clone)]
pub(super) struct Text {
    /// Without a byte order mark, as the compiler reads it.
    pub(super) content: String,
    starts: Vec<usize>,
    has_mark: bool,
}

impl Text {
    pub(super) fn new(text: &str) -> Self {
        let content = text.strip_prefix('\u{feff}').unwrap_or(text);
        Self {
            starts: Lines::new(content).starts().into(),
            has_mark: content.len() < text.len(),
            content: content.into(),
        }
    }

    /// The start of a line, and its text without the line end. Past the last line it is the end of the text.
    fn line(&self, number: usize) -> (usize, &str) {
        let start = |number: usize| self.starts.get(number).copied().unwrap_or(self.content.len());
        (start(number), self.content[start(number)..start(number.saturating_add(1))].trim_end_matches(['\r', '\n']))
    }

    fn mark_width(&self, line: usize) -> usize {
        usize::from(self.has_mark && line == 0)
    }

    pub(super) fn offset(&self, position: &Value) -> usize {
        let number = |key: &str| position[key].as_u64().unwrap_or_default() as usize;
        let (start, line) = self.line(number("line"));
        let mut units = self.mark_width(number("line"));
        let is_past = |letter: char| {
            units += letter.len_utf16();
            units > number("character")
        };
        start + line.find(is_past).unwrap_or(line.len())
    }

    /// For a diagnostic's line and column, which count characters from 1.
    pub(super) fn offset_of(&self, line: u32, column: u32) -> usize {
        let (start, line) = self.line(line.saturating_sub(1) as usize);
        start + line.char_indices().nth(column.saturating_sub(1) as usize).map_or(line.len(), |(at, _)| at)
    }

    fn position(&self, offset: usize) -> Value {
        let offset = self.content.floor_char_boundary(offset);
        let line = self.starts.partition_point(|&start| start <= offset) - 1;
        json!({"line": line, "character": self.content[self.starts[line]..offset].encode_utf16().count() + self.mark_width(line)})
    }

    pub(super) fn range(&self, span: Span) -> Value {
        json!({"start": self.position(span.start), "end": self.position(span.end)})
    }

    pub(super) fn edit(&self, span: Span, text: &str) -> Value {
        json!({"range": self.range(span), "newText": text})
    }

    /// The edits that make the whole text `new`.
    pub(super) fn edits_to(&self, new: &str) -> Vec<Value> {
        Vec::from_iter((new != self.content).then(|| self.edit((0..self.content.len()).into(), new)))
    }

    /// The letters, digits, `_` and `joiners` on both sides of `offset`.
    pub(super) fn word(&self, offset: usize, joiners: &str) -> Span {
        let is_part = |letter: char| letter.is_ascii_alphanumeric() || letter == '_' || joiners.contains(letter);
        let rest = self.content[offset..].trim_start_matches(is_part);
        (self.content[..offset].trim_end_matches(is_part).len()..self.content.len() - rest.len()).into()
    }
}

pub(super) fn holds(span: Span, offset: usize) -> bool {
    (span.start..=span.end).contains(&offset)
}

/// `text` with `new` in place of `span`.
pub(super) fn spliced(text: &str, span: Span, new: &str) -> String {
    [&text[..span.start], new, &text[span.end..]].concat()
}
