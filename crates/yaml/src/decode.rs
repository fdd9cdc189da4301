//! Turns a file's bytes into text, as editors save them.

use std::borrow::Cow;

use crate::{Error, Lines, Span};

/// Decodes UTF-8 or UTF-16 and drops a byte order mark.
///
/// UTF-16 without a mark is recognised as YAML 1.2 says: by the zero byte of a first ASCII
/// character. An error has no text to point into, so its message holds the line and column.
pub fn decode(bytes: &[u8]) -> Result<Cow<'_, str>, Error> {
    match bytes {
        [0xFF, 0xFE, 0, 0, ..] | [1..=0x7F, 0, 0, 0, ..] | [0, 0, 0, 1..=0x7F, ..] | [0, 0, 0xFE, 0xFF, ..] => {
            Err(Error::new(Span::default(), "the file is UTF-32; save it as UTF-8"))
        }
        [0xEF, 0xBB, 0xBF, rest @ ..] => utf8(rest),
        [0xFF, 0xFE, rest @ ..] | rest @ [1..=0x7F, 0, ..] => utf16(rest, u16::from_le_bytes),
        [0xFE, 0xFF, rest @ ..] | rest @ [0, 1..=0x7F, ..] => utf16(rest, u16::from_be_bytes),
        _ => utf8(bytes),
    }
}

fn utf8(bytes: &[u8]) -> Result<Cow<'_, str>, Error> {
    str::from_utf8(bytes)
        .map(Cow::Borrowed)
        .map_err(|error| undecodable("UTF-8", &String::from_utf8_lossy(&bytes[..error.valid_up_to()])))
}

fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Result<Cow<'_, str>, Error> {
    let (units, odd_byte) = bytes.as_chunks();
    let mut text = String::with_capacity(units.len());
    for decoded in char::decode_utf16(units.iter().copied().map(unit)) {
        text.push(decoded.map_err(|_| undecodable("UTF-16", &text))?);
    }
    if odd_byte.is_empty() { Ok(Cow::Owned(text)) } else { Err(undecodable("UTF-16", &text)) }
}

fn undecodable(encoding: &str, readable: &str) -> Error {
    let at = Lines::new(readable).position(readable.len());
    let message =
        format!("the file is not valid {encoding} at line {}, column {}; save it as UTF-8", at.line, at.column);
    Error::new(Span::default(), message)
}
