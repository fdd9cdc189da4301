//! Finds the `${...}` fences in a string.

use std::ops::Range;

/// The most fences that one string may hold.
pub(crate) const MAX_FENCES: usize = 64;

/// A run of a scanned string.
#[derive(Debug, PartialEq)]
pub(crate) enum Piece {
    /// Plain text, with `$${` unescaped.
    Text(String),
    /// Where the CEL source between `${` and `}` lies in the string.
    Source(Range<usize>),
}

/// Why a string cannot be scanned, with the offset of the `${` at fault.
#[derive(Debug, PartialEq)]
pub(crate) enum Fault {
    Unclosed(usize),
    Empty(usize),
    TooMany(usize),
}

/// Splits `text` into plain text and fences. No two texts are adjacent, and none is empty.
pub(crate) fn scan(text: &str) -> Result<Vec<Piece>, Fault> {
    let mut pieces = Vec::new();
    let mut plain = String::new();
    let mut done = 0;
    let mut fences = 0;
    while let Some(open) = opening(text, done) {
        plain.push_str(&text[done..open]);
        done = open + 2;
        if text[..open].ends_with('$') {
            plain.push('{');
            continue;
        }
        let close = closing_brace(text, done).ok_or(Fault::Unclosed(open))?;
        if text[done..close].trim().is_empty() {
            return Err(Fault::Empty(open));
        }
        fences += 1;
        if fences > MAX_FENCES {
            return Err(Fault::TooMany(open));
        }
        if !plain.is_empty() {
            pieces.push(Piece::Text(std::mem::take(&mut plain)));
        }
        pieces.push(Piece::Source(done..close));
        done = close + 1;
    }
    plain.push_str(&text[done..]);
    if !plain.is_empty() {
        pieces.push(Piece::Text(plain));
    }
    Ok(pieces)
}

/// The offset of the first `${` at or after `from`. It searches for one character, which unlike a substring search has
/// no set-up cost.
fn opening(text: &str, from: usize) -> Option<usize> {
    text[from..].match_indices('$').map(|(at, _)| from + at).find(|&at| text[at + 1..].starts_with('{'))
}

/// The offset of the `}` that closes a fence whose source starts at `from`.
pub(crate) fn closing_brace(text: &str, from: usize) -> Option<usize> {
    let bytes = text.as_bytes();
    let mut at = from;
    let mut depth = 0_usize;
    loop {
        match bytes.get(at..)? {
            [] => return None,
            [b'}', ..] if depth == 0 => return Some(at),
            [b'}', ..] => depth -= 1,
            [b'{', ..] => depth += 1,
            [b'/', b'/', ..] => at += text[at..].find('\n')?,
            [b'\'' | b'"', ..] => at = closing_quote(bytes, at)?,
            _ => {}
        }
        at += 1;
    }
}

/// The offset of the last byte of the CEL string literal whose first quote is at `open`.
fn closing_quote(bytes: &[u8], open: usize) -> Option<usize> {
    let is_raw = matches!(bytes[..open], [.., b'r' | b'R'] | [.., b'r' | b'R', b'b' | b'B']);
    let triple = [bytes[open]; 3];
    let quotes = if bytes[open..].starts_with(&triple) { &triple[..] } else { &triple[..1] };
    let mut at = open + quotes.len();
    while !bytes.get(at..)?.starts_with(quotes) {
        at += if bytes.get(at) == Some(&b'\\') && !is_raw { 2 } else { 1 };
    }
    Some(at + quotes.len() - 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(text: &str) -> Result<String, Fault> {
        let show = |piece| match piece {
            Piece::Text(text) => text,
            Piece::Source(range) => format!("<{}>", &text[range]),
        };
        Ok(scan(text)?.into_iter().map(show).collect())
    }

    #[test]
    fn splits_text_from_fences() {
        for (text, pieces) in [
            ("", ""),
            ("$5 {a} $", "$5 {a} $"),
            ("é${a}${b}!", "é<a><b>!"),
            ("$${a} ${b}", "${a} <b>"),
            ("$$${a}", "$${a}"),
            ("${{'a': {}}}}", "<{'a': {}}>}"),
            (r#"${'}' + "\"}"}"#, r#"<'}' + "\"}">"#),
            (r"${r'\'}'", r"<r'\'>'"),
            (r"${br'\'}'", r"<br'\'>'"),
            ("${'''it's}''' + ''}", "<'''it's}''' + ''>"),
            ("${a // it's }\n}", "<a // it's }\n>"),
        ] {
            assert_eq!(shown(text).as_deref(), Ok(pieces), "{text}");
        }
    }

    #[test]
    fn refuses_broken_fences() {
        assert_eq!(shown("a ${b"), Err(Fault::Unclosed(2)));
        assert_eq!(shown(r"${'b}\"), Err(Fault::Unclosed(0)));
        assert_eq!(shown("${a // }"), Err(Fault::Unclosed(0)));
        assert_eq!(shown("${a}${ }"), Err(Fault::Empty(4)));
        assert_eq!(shown(&"${a}".repeat(MAX_FENCES)), Ok("<a>".repeat(MAX_FENCES)));
        assert_eq!(shown(&"${a}".repeat(MAX_FENCES + 1)), Err(Fault::TooMany(4 * MAX_FENCES)));
    }
}
