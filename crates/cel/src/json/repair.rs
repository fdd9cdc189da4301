//! Rewrites the parts of JSON text that `serde_json` would round or refuse.
//!
//! Its `arbitrary_precision` feature would keep the digits too, but Cargo would turn it on for every other crate.

use std::borrow::Cow;
use std::ops::Range;

use crate::value::Number;

/// A double holds every whole number that has fewer digits.
const LONG_DIGITS: usize = 16;

const REPLACEMENT: &[u8] = br"\ufffd";

/// `json` with three changes, so that any JSON parser reads it without loss:
///
/// - A whole number past 64 bits is put in quotes.
/// - A long whole number loses its fraction of zeros: `9007199254740993.0` becomes `9007199254740993`.
/// - An escaped half of a surrogate pair becomes U+FFFD. Programs that count text in UTF-16 write one when they cut
///   an emoji in two.
pub fn repair(json: &[u8]) -> Cow<'_, [u8]> {
    let mut edits: Vec<(Range<usize>, Vec<u8>)> = Vec::new();
    let mut in_string = false;
    let mut at = 0;
    while at < json.len() {
        let rest = &json[at..];
        at += match rest[0] {
            b'"' => {
                in_string = !in_string;
                1
            }
            b'\\' => match utf16_escape(rest, 0) {
                Some(0xD800..=0xDBFF) if matches!(utf16_escape(rest, REPLACEMENT.len()), Some(0xDC00..=0xDFFF)) => {
                    2 * REPLACEMENT.len()
                }
                Some(0xD800..=0xDFFF) => {
                    edits.push((at..at + REPLACEMENT.len(), REPLACEMENT.to_vec()));
                    REPLACEMENT.len()
                }
                _ => 2,
            },
            _ if in_string => rest.iter().position(|byte| matches!(byte, b'"' | b'\\')).unwrap_or(rest.len()),
            b'-' | b'0'..=b'9' => {
                let length = rest.iter().take_while(|byte| b"0123456789+-.eE".contains(byte)).count();
                // Leave a number that is followed by `:` alone. Quoting it would turn invalid JSON into a valid key.
                if length >= LONG_DIGITS && !rest[length..].trim_ascii_start().starts_with(b":") {
                    edits.extend(exact_spelling(&rest[..length]).map(|exact| (at..at + length, exact.into_bytes())));
                }
                length
            }
            _ => 1,
        };
    }
    if edits.is_empty() {
        return Cow::Borrowed(json);
    }
    let mut repaired = Vec::with_capacity(json.len());
    let mut copied = 0;
    for (range, replacement) in edits {
        repaired.extend(&json[copied..range.start]);
        repaired.extend(replacement);
        copied = range.end;
    }
    repaired.extend(&json[copied..]);
    Cow::Owned(repaired)
}

/// The value of the `\uXXXX` at `at`.
fn utf16_escape(json: &[u8], at: usize) -> Option<u16> {
    let digits = json.get(at..at + REPLACEMENT.len())?.strip_prefix(br"\u")?;
    u16::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()
}

/// What to write for `number`, if it is whole and would be rounded as it stands.
fn exact_spelling(number: &[u8]) -> Option<String> {
    let number = str::from_utf8(number).ok()?;
    let (whole, fraction) = number.split_once('.').unwrap_or((number, "0"));
    let digits = whole.strip_prefix('-').unwrap_or(whole);
    let is_whole = !fraction.is_empty() && fraction.bytes().all(|byte| byte == b'0');
    if !is_whole || !digits.starts_with(|first| first != '0') || !digits.bytes().all(|byte| byte.is_ascii_digit()) {
        return None;
    }
    match whole.parse::<i128>() {
        Ok(value) if Number::is_safe_as_double(value) => None,
        Ok(value) if Number::integer(value).is_some() => (whole != number).then(|| whole.to_owned()),
        _ => Some(format!("\"{whole}\"")),
    }
}
