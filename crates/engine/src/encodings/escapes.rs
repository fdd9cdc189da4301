//! Reads text as it was before a URL, JSON or HTML escaped it. No two encoders escape the same characters.

use std::ops::Range;

/// Undoes the escape at the start of some text: what it stands for, and how long it is.
type Unescape = fn(&[u8]) -> Option<(Vec<u8>, usize)>;

/// The bytes that can begin an escape, and how to undo one.
const SCHEMES: [(&[u8], Unescape); 5] =
    [(b"%", percent), (b"%+", form), (b"\\", backslash), (b"&", entity), (b"\r\n", wrapping)];

/// The longest name or number between an entity's `&` and `;` that is read.
const MAX_ENTITY_BYTES: usize = 10;

/// Text with one kind of escape undone.
pub(super) struct Reading {
    pub(super) bytes: Vec<u8>,
    /// For each escape: the range of its decoded form in `bytes`, and the offset where it ends in the original text.
    escapes: Vec<(Range<usize>, usize)>,
}

impl Reading {
    /// `text` decoded under each escaping scheme that changes it.
    pub(super) fn all(text: &[u8]) -> impl Iterator<Item = Self> {
        SCHEMES.into_iter().filter_map(|(starts, unescape)| Self::of(text, starts, unescape))
    }

    fn of(text: &[u8], starts: &[u8], unescape: Unescape) -> Option<Self> {
        let mut reading = Self { bytes: Vec::new(), escapes: Vec::new() };
        let mut copied = 0;
        for at in memchr::memchr2_iter(starts[0], starts[starts.len() - 1], text) {
            let Some((meant, length)) = unescape(&text[at..]).filter(|_| at >= copied) else { continue };
            reading.bytes.extend(&text[copied..at]);
            let start = reading.bytes.len();
            reading.bytes.extend(meant);
            copied = at + length;
            reading.escapes.push((start..reading.bytes.len(), copied));
        }
        (copied > 0).then(|| {
            reading.bytes.extend(&text[copied..]);
            reading
        })
    }

    /// Maps a range of whole characters in the decoded bytes back to its range in the original text.
    pub(super) fn source(&self, range: Range<usize>) -> Range<usize> {
        let locate = |offset: usize, passed: usize| {
            self.escapes[..passed].last().map_or(offset, |(meant, end)| end + offset.saturating_sub(meant.end))
        };
        let before_start = self.escapes.partition_point(|(meant, _)| meant.end <= range.start);
        let before_end = self.escapes.partition_point(|(meant, _)| meant.start < range.end);
        locate(range.start, before_start)..locate(range.end, before_end)
    }
}

fn number(digits: &[u8], radix: u32) -> Option<u32> {
    digits.iter().try_fold(0_u32, |sum, &digit| sum.checked_mul(radix)?.checked_add(char::from(digit).to_digit(radix)?))
}

fn character(code: u32, length: usize) -> Option<(Vec<u8>, usize)> {
    Some((char::from_u32(code)?.to_string().into_bytes(), length))
}

fn percent(text: &[u8]) -> Option<(Vec<u8>, usize)> {
    Some((vec![u8::try_from(number(text.get(1..3)?, 16)?).ok()?], 3))
}

fn form(text: &[u8]) -> Option<(Vec<u8>, usize)> {
    if text[0] == b'+' { Some((vec![b' '], 1)) } else { percent(text) }
}

fn backslash(text: &[u8]) -> Option<(Vec<u8>, usize)> {
    let unit = |at: usize| number(text.get(at..at + 6)?.strip_prefix(b"\\u")?, 16);
    let meant = match *text.get(1)? {
        b'u' => {
            return match (unit(0)?, unit(6)) {
                (high @ 0xD800..0xDC00, Some(low @ 0xDC00..0xE000)) => {
                    character(0x1_0000 + ((high - 0xD800) << 10) + (low - 0xDC00), 12)
                }
                (code, _) => character(code, 6),
            };
        }
        b'b' => 8,
        b'f' => 12,
        b'n' => b'\n',
        b'r' => b'\r',
        b't' => b'\t',
        other if other.is_ascii_punctuation() => other,
        _ => return None,
    };
    Some((vec![meant], 2))
}

fn entity(text: &[u8]) -> Option<(Vec<u8>, usize)> {
    let end = text.iter().take(MAX_ENTITY_BYTES + 2).position(|&byte| byte == b';')?;
    let code = match &text[1..end] {
        b"amp" => '&'.into(),
        b"apos" => '\''.into(),
        b"gt" => '>'.into(),
        b"lt" => '<'.into(),
        b"quot" => '"'.into(),
        [b'#', b'x' | b'X', digits @ ..] => number(digits, 16)?,
        [b'#', digits @ ..] => number(digits, 10)?,
        _ => return None,
    };
    character(code, end + 1)
}

/// Base64 and hex are often broken into lines.
fn wrapping(_: &[u8]) -> Option<(Vec<u8>, usize)> {
    Some((Vec::new(), 1))
}
