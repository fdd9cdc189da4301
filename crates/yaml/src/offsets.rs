//! Finds where part of a string's value was written, through quotes, escapes and folding.

use std::ops::Range;

use crate::{Node, Span, Style};

/// Maps offsets in a string's value to offsets in the file.
///
/// Folding and indentation change only whitespace, so the value's other characters match those of its source, one for
/// one and in order.
#[derive(Debug)]
pub struct Offsets {
    /// Each character that is not blank: its span in the value, then in the file.
    marks: Vec<(Span, Span)>,
    value_len: usize,
}

impl Node {
    /// Maps this string's value onto `text`, the file it was parsed from.
    pub fn offsets(&self, text: &str) -> Option<Offsets> {
        let value = self.as_str()?;
        let mut written = Written::new(self, text)?.filter(|(c, _)| !c.is_whitespace());
        let marks = (value.char_indices())
            .filter(|(_, c)| !c.is_whitespace())
            .map(|(at, c)| {
                let (_, span) = written.next().filter(|(source, _)| *source == c)?;
                Some((Span::from(at..at + c.len_utf8()), span))
            })
            .collect::<Option<_>>()?;
        Some(Offsets { marks, value_len: value.len() })
    }

    /// Where `range`, in bytes of this string's value, is in `text`. This takes time in proportion to the
    /// string.
    ///
    /// Blanks at its ends are left out. An empty or blank range becomes the point before the next character, or after
    /// the last. It is `None` if the range is outside the value, or the value is all blank.
    pub fn locate(&self, text: &str, range: Range<usize>) -> Option<Span> {
        self.offsets(text)?.span(range)
    }
}

impl Offsets {
    /// As [`Node::locate`], without its cost.
    pub fn span(&self, range: Range<usize>) -> Option<Span> {
        if range.start > range.end || range.end > self.value_len {
            return None;
        }
        let first = self.marks.partition_point(|(value, _)| value.end <= range.start);
        let after = self.marks.partition_point(|(value, _)| value.start < range.end);
        let start = match self.marks.get(first) {
            Some((_, file)) => file.start,
            None => self.marks.last()?.1.end,
        };
        let end = if after > first { self.marks[after - 1].1.end } else { start };
        Some(Span { start, end })
    }
}

/// The characters that a scalar's source spells, with escapes decoded.
struct Written<'a> {
    rest: &'a str,
    at: usize,
    quote: Option<char>,
}

impl<'a> Written<'a> {
    fn new(node: &Node, text: &'a str) -> Option<Self> {
        let source = text.get(node.span.range())?;
        let quote = source.chars().next().filter(|_| node.style == Style::Quoted);
        let skipped = quote.map_or(0, char::len_utf8);
        Some(Self { rest: &source[skipped..], at: node.span.start + skipped, quote })
    }
}

impl Iterator for Written<'_> {
    type Item = (char, Span);

    fn next(&mut self) -> Option<Self::Item> {
        let (c, len) = match (self.quote, self.rest.chars().next()?) {
            (Some('"'), '\\') => unescape(self.rest)?,
            (Some('\''), '\'') => ('\'', 2),
            (_, c) => (c, c.len_utf8()),
        };
        self.rest = self.rest.get(len..)?;
        self.at += len;
        Some((c, Span::from(self.at - len..self.at)))
    }
}

/// The character that the escape at the start of `text` stands for, and the escape's length.
fn unescape(text: &str) -> Option<(char, usize)> {
    let hex = |digits: Range<usize>| u32::from_str_radix(text.get(digits)?, 16).ok();
    let code_point = |len: usize| Some((char::from_u32(hex(2..len)?)?, len));
    let c = match text.chars().nth(1)? {
        'x' => return code_point(4),
        'U' => return code_point(10),
        'u' => {
            return code_point(6).or_else(|| {
                let surrogates = [hex(2..6)? as u16, hex(8..12)? as u16];
                Some((char::decode_utf16(surrogates).next()?.ok()?, 12))
            });
        }
        '0' => '\0',
        'a' => '\x07',
        'b' => '\x08',
        'e' => '\x1b',
        // Which blank it is makes no difference to the pairing.
        't' | 'n' | 'v' | 'f' | 'r' | 'N' | '_' | 'L' | 'P' => ' ',
        c => c,
    };
    Some((c, 2))
}
