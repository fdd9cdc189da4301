//! Splits source text into tokens.

use super::quoted::Quoting;
use super::{Span, SyntaxError};
use crate::Value;
use crate::error::brief;

#[derive(Clone, Debug, PartialEq)]
pub(super) enum TokenKind {
    Name,
    /// A field name between backticks.
    QuotedName,
    /// Punctuation, `in`, or a character that CEL has no use for.
    Symbol,
    /// An int literal's magnitude, whose range depends on a sign before it.
    Int(u64),
    Literal(Value),
    End,
}

#[derive(Clone, Debug)]
pub(super) struct Token<'a> {
    pub kind: TokenKind,
    pub text: &'a str,
    pub span: Span,
}

/// Room for this many spares most expressions any growing.
pub(super) const USUAL_TOKENS: usize = 32;

/// The tokens of `source`, the last being [`TokenKind::End`].
pub(super) fn tokenize(source: &str) -> Result<Vec<Token<'_>>, SyntaxError> {
    let mut tokens = Vec::with_capacity(USUAL_TOKENS);
    let mut rest = skip_blanks(source);
    loop {
        let start = source.len() - rest.len();
        let span = |from: usize, to: usize| Span { start: (start + from) as u32, end: (start + to) as u32 };
        if rest.is_empty() {
            tokens.push(Token { kind: TokenKind::End, text: "", span: span(0, 0) });
            return Ok(tokens);
        }
        let (kind, length) = scan(rest).map_err(|fault| SyntaxError::new(span(fault.from, fault.to), fault.message))?;
        tokens.push(Token { kind, text: &rest[..length], span: span(0, length) });
        rest = skip_blanks(&rest[length..]);
    }
}

/// A malformed token; the offsets count from its start.
pub(super) struct Fault {
    pub from: usize,
    pub to: usize,
    pub message: String,
}

fn skip_blanks(mut rest: &str) -> &str {
    loop {
        rest = rest.trim_start_matches([' ', '\t', '\n', '\r', '\x0c']);
        let Some(comment) = rest.strip_prefix("//") else { return rest };
        rest = comment.trim_start_matches(|c| c != '\n');
    }
}

/// The kind and length of the token that `rest` starts with.
fn scan(rest: &str) -> Result<(TokenKind, usize), Fault> {
    if let Some(quoting) = Quoting::opening(rest) {
        return quoting.read(rest).map(|(value, length)| (TokenKind::Literal(value), length));
    }
    match rest.as_bytes() {
        [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..] => number(rest),
        [b'a'..=b'z' | b'A'..=b'Z' | b'_', ..] => Ok(word(rest)),
        [b'`', ..] => quoted_name(rest),
        _ => Ok((TokenKind::Symbol, symbol_length(rest))),
    }
}

/// Operators of other languages, which CEL lacks, are also read as one token, so that an error can name them.
fn symbol_length(rest: &str) -> usize {
    match (rest.get(..3), rest.get(..2)) {
        (Some("===" | "!=="), _) => 3,
        (_, Some("==" | "!=" | "<=" | ">=" | "&&" | "||" | "=>" | "<>" | "??" | "**")) => 2,
        _ => rest.ceil_char_boundary(1),
    }
}

/// The offset of the first byte from `from` on that is not `wanted`.
fn run_end(text: &str, from: usize, wanted: impl Fn(&u8) -> bool) -> usize {
    from + text.as_bytes()[from..].iter().take_while(|byte| wanted(byte)).count()
}

fn is_name_byte(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || *byte == b'_'
}

fn is_quoted_name_byte(byte: &u8) -> bool {
    is_name_byte(byte) || b".-/ ".contains(byte)
}

/// The token that `field` needs after a dot, if it can stand there at all.
pub(super) fn field_token(field: &str) -> Option<TokenKind> {
    match scan(field) {
        _ if field.is_empty() => None,
        Ok((TokenKind::Name, length)) if length == field.len() => Some(TokenKind::Name),
        _ => field.as_bytes().iter().all(is_quoted_name_byte).then_some(TokenKind::QuotedName),
    }
}

fn word(rest: &str) -> (TokenKind, usize) {
    let length = run_end(rest, 0, is_name_byte);
    let kind = match &rest[..length] {
        "true" => TokenKind::Literal(Value::Bool(true)),
        "false" => TokenKind::Literal(Value::Bool(false)),
        "null" => TokenKind::Literal(Value::Null),
        "in" => TokenKind::Symbol,
        _ => TokenKind::Name,
    };
    (kind, length)
}

fn quoted_name(rest: &str) -> Result<(TokenKind, usize), Fault> {
    let end = run_end(rest, 1, is_quoted_name_byte);
    if end > 1 && rest[end..].starts_with('`') {
        return Ok((TokenKind::QuotedName, end + 1));
    }
    let message = "backticks hold a field name of letters, digits and `_.-/ `; quote text with ' or \"";
    Err(Fault { from: 0, to: end, message: message.to_owned() })
}

fn number(rest: &str) -> Result<(TokenKind, usize), Fault> {
    let (radix, from, to) = match rest.as_bytes() {
        [b'0', b'x' | b'X', digit, ..] if digit.is_ascii_hexdigit() => (16, 2, run_end(rest, 2, u8::is_ascii_hexdigit)),
        _ => (10, 0, run_end(rest, 0, u8::is_ascii_digit)),
    };
    let too_large = |to: usize, kind: &str| {
        let message = format!("`{}` is too large for {kind}", brief(&rest[..to]));
        Fault { from: 0, to, message }
    };
    let end = if radix == 10 { double_end(rest, to) } else { to };
    if end > to {
        let double = rest[..end].parse().ok().filter(|n: &f64| n.is_finite());
        return Ok((TokenKind::Literal(Value::Double(double.ok_or_else(|| too_large(end, "a double"))?)), end));
    }
    let magnitude = u64::from_str_radix(&rest[from..to], radix)
        .map_err(|_| too_large(to, "an integer; end it with `.0` for a double"))?;
    Ok(match rest.as_bytes().get(to) {
        Some(b'u' | b'U') => (TokenKind::Literal(Value::Uint(magnitude)), to + 1),
        _ => (TokenKind::Int(magnitude), to),
    })
}

/// The end of the fraction and exponent, if any, that follow the digits ending at `end`.
fn double_end(rest: &str, mut end: usize) -> usize {
    if let [b'.', b'0'..=b'9', ..] = rest.as_bytes()[end..] {
        end = run_end(rest, end + 1, u8::is_ascii_digit);
    }
    match rest.as_bytes()[end..] {
        [b'e' | b'E', b'0'..=b'9', ..] | [b'e' | b'E', b'+' | b'-', b'0'..=b'9', ..] => {
            run_end(rest, end + 2, u8::is_ascii_digit)
        }
        _ => end,
    }
}
