//! Turns a file's bytes into text, as editors save them.

use std::borrow::Cow;

use encoding_rs::{UTF_8, UTF_16BE, UTF_16LE};

use crate::{Error, Lines, Span};

/// Decodes UTF-8 or UTF-16 and drops a byte order mark.
///
/// UTF-16 without a mark is recognised as YAML 1.2 says: by the zero byte of a first ASCII
/// character. An error has no text to point into, so its message holds the line and column.
pub fn decode(bytes: &[u8]) -> Result<Cow<'_, str>, Error> {
    let encoding = match bytes {
        [0xFF, 0xFE, 0, 0, ..] | [1..=0x7F, 0, 0, 0, ..] | [0, 0, 0, 1..=0x7F, ..] | [0, 0, 0xFE, 0xFF, ..] => {
            return Err(Error::new(Span::default(), "the file is UTF-32; save it as UTF-8"));
        }
        [1..=0x7F, 0, ..] => UTF_16LE,
        [0, 1..=0x7F, ..] => UTF_16BE,
        _ => UTF_8,
    };
    let (text, used, is_malformed) = encoding.decode(bytes);
    if !is_malformed {
        return Ok(text);
    }
    let at = Lines::new(&text).position(text.find(char::REPLACEMENT_CHARACTER).unwrap_or_default());
    let name = if used == UTF_8 { "UTF-8" } else { "UTF-16" };
    let message = format!("the file is not valid {name} at line {}, column {}; save it as UTF-8", at.line, at.column);
    Err(Error::new(Span::default(), message))
}

/// `text` in the encoding of `original`, with a byte order mark if that has one.
pub fn encode_like(text: &str, original: &[u8]) -> Vec<u8> {
    let has_mark = encoding_rs::Encoding::for_bom(original).is_some();
    let text = if has_mark { format!("\u{feff}{text}") } else { text.into() };
    match original {
        [0xFF, 0xFE, ..] | [1..=0x7F, 0, ..] => text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        [0xFE, 0xFF, ..] | [0, 1..=0x7F, ..] => text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        _ => text.into_bytes(),
    }
}
