//! Turns byte offsets into lines and columns.

use std::fmt;

/// Characters are counted ahead in blocks of this many bytes, so no look-up scans a long line.
const BLOCK_BYTES: usize = 256;

/// A place in a text, counted from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position {
    /// The line. LF, CRLF and CR each end one.
    pub line: usize,
    /// The column, in code points.
    pub column: usize,
}

impl fmt::Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.line, self.column)
    }
}

/// An index of a text's lines.
#[derive(Debug)]
pub struct Lines<'a> {
    text: &'a str,
    starts: Vec<usize>,
    chars_before_block: Vec<usize>,
}

impl<'a> Lines<'a> {
    /// Indexes `text`.
    pub fn new(text: &'a str) -> Self {
        let bytes = text.as_bytes();
        let ends_line = |&at: &usize| match bytes[at] {
            b'\r' => bytes.get(at + 1) != Some(&b'\n'),
            byte => byte == b'\n',
        };
        let mut starts = vec![0];
        starts.extend((0..bytes.len()).filter(ends_line).map(|at| at + 1));
        let mut chars_before_block = vec![0];
        chars_before_block.extend(bytes.chunks(BLOCK_BYTES).scan(0, |total, block| {
            *total += count_chars(block);
            Some(*total)
        }));
        Self { text, starts, chars_before_block }
    }

    /// The offset at which each line starts.
    pub fn starts(&self) -> &[usize] {
        &self.starts
    }

    /// The position of the character at `offset`, or of the end if the text is shorter.
    pub fn position(&self, offset: usize) -> Position {
        let offset = self.text.floor_char_boundary(offset);
        let line = self.starts.partition_point(|&start| start <= offset);
        let column = self.chars_before(offset) - self.chars_before(self.starts[line - 1]) + 1;
        Position { line, column }
    }

    fn chars_before(&self, offset: usize) -> usize {
        let block = offset / BLOCK_BYTES;
        let rest = &self.text.as_bytes()[block * BLOCK_BYTES..offset];
        self.chars_before_block[block] + count_chars(rest)
    }
}

fn count_chars(utf8: &[u8]) -> usize {
    utf8.iter().filter(|&&byte| byte & 0xC0 != 0x80).count()
}
