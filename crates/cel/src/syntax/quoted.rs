//! Reads string and bytes literals.

use super::lexer::Fault;
use crate::Value;

/// How a literal is quoted.
pub(super) struct Quoting {
    is_bytes: bool,
    is_raw: bool,
    quote: &'static str,
}

impl Quoting {
    /// The quoting of the literal that `text` starts with, if it starts with one.
    pub(super) fn opening(text: &str) -> Option<Self> {
        let bytes = text.strip_prefix(['b', 'B']);
        let text = bytes.unwrap_or(text);
        let raw = text.strip_prefix(['r', 'R']);
        let text = raw.unwrap_or(text);
        let quote = match text.as_bytes() {
            [b'\'', b'\'', b'\'', ..] => "'''",
            [b'"', b'"', b'"', ..] => "\"\"\"",
            [b'\'', ..] => "'",
            [b'"', ..] => "\"",
            _ => return None,
        };
        Some(Self { is_bytes: bytes.is_some(), is_raw: raw.is_some(), quote })
    }

    /// The value and length of the literal that `text` starts with.
    pub(super) fn read(&self, text: &str) -> Result<(Value, usize), Fault> {
        let mut at = usize::from(self.is_bytes) + usize::from(self.is_raw) + self.quote.len();
        let mut content = Vec::new();
        while !text.as_bytes()[at..].starts_with(self.quote.as_bytes()) {
            let (byte, length) = match text.as_bytes()[at..] {
                [] => return Err(self.unclosed(at, "")),
                [b'\n' | b'\r', ..] if self.quote.len() == 1 => {
                    return Err(self.unclosed(at, " on the same line; write `\\n` for a line break"));
                }
                [b'\\', ..] if !self.is_raw => {
                    at += self.escape(&text[at + 1..], &mut content).ok_or_else(|| bad_escape(text, at))? + 1;
                    continue;
                }
                [b'\r', b'\n', ..] => (b'\n', 2),
                [b'\r', ..] => (b'\n', 1),
                [byte, ..] => (byte, 1),
            };
            content.push(byte);
            at += length;
        }
        let value = match self.is_bytes {
            true => Value::Bytes(content.into()),
            false => Value::String(String::from_utf8_lossy(&content).into()),
        };
        Ok((value, at + self.quote.len()))
    }

    fn unclosed(&self, to: usize, advice: &str) -> Fault {
        Fault { from: 0, to, message: format!("this string needs a closing {}{advice}", self.quote) }
    }

    /// Decodes what follows a backslash into `content`, and gives its length.
    fn escape(&self, text: &str, content: &mut Vec<u8>) -> Option<usize> {
        let coded = |from: usize, to: usize, radix: u32| {
            let code = text.get(from..to)?.chars().try_fold(0, |code, c| Some(code * radix + c.to_digit(radix)?))?;
            Some((code, to))
        };
        let (code, length) = match text.chars().next()? {
            'a' => (0x07, 1),
            'b' => (0x08, 1),
            't' => (0x09, 1),
            'n' => (0x0a, 1),
            'v' => (0x0b, 1),
            'f' => (0x0c, 1),
            'r' => (0x0d, 1),
            c @ ('\\' | '\'' | '"' | '`' | '?') => (c.into(), 1),
            '0'..='3' => coded(0, 3, 8)?,
            'x' | 'X' => coded(1, 3, 16)?,
            'u' if !self.is_bytes => coded(1, 5, 16)?,
            'U' if !self.is_bytes => coded(1, 9, 16)?,
            _ => return None,
        };
        match self.is_bytes {
            true => content.push(code.try_into().ok()?),
            false => content.extend(char::from_u32(code)?.encode_utf8(&mut [0; 4]).bytes()),
        }
        Some(length)
    }
}

fn bad_escape(text: &str, from: usize) -> Fault {
    let to = text.ceil_char_boundary(from + 2);
    let letter = text[from + 1..to].escape_debug();
    let message =
        format!("invalid escape `\\{letter}`; for a backslash write `\\\\`, or use a raw string such as r'\\d+'");
    Fault { from, to, message }
}
