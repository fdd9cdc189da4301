//! Why text is not an expression.

use super::Span;
use super::lexer::{Token, TokenKind};
use crate::error::brief;
use crate::parse_duration;

/// The first fault found in an expression's text.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct SyntaxError {
    /// What is wrong, with the CEL spelling where there is an obvious one.
    pub message: String,
    /// The offending text.
    pub span: Span,
}

impl SyntaxError {
    pub(super) fn new(span: Span, message: impl Into<String>) -> Self {
        Self { message: message.into(), span }
    }

    /// Blames `found`, which follows `previous`, for not being what was `expected`.
    pub(super) fn unexpected(previous: Option<&Token>, found: &Token, expected: &str) -> Self {
        // `not x` reads as two names, and the first is the one to blame.
        let culprit = previous.filter(|token| matches!(token.text, "not" | "NOT" | "lambda")).unwrap_or(found);
        let follows_int = previous.is_some_and(|token| matches!(token.kind, TokenKind::Int(_)));
        let advice = match (cel_spelling(culprit.text), previous) {
            (Some(spelling), _) => spelling,
            (_, Some(last)) if found.kind == TokenKind::End => {
                return Self::new(last.span, format!("the expression ends early: expected {expected}"));
            }
            _ if found.text == ":" && expected == "`]`" => "write `list.slice(i, j)` or `text.substring(i, j)`",
            _ if follows_int && parse_duration(&format!("1{}", found.text)).is_ok() => {
                "write a duration as `duration('90s')`, `hours(2)` or `days(1)`"
            }
            _ => &format!("expected {expected}"),
        };
        Self::new(culprit.span, format!("unexpected `{}`: {advice}", brief(visible(culprit.text))))
    }
}

/// Spells out the characters that would be invisible, or act on a terminal.
fn visible(text: &str) -> String {
    text.chars().map(|c| if c.is_ascii_graphic() { c.to_string() } else { c.escape_debug().to_string() }).collect()
}

/// How CEL says what another language says with `token`.
pub(super) fn cel_spelling(token: &str) -> Option<&'static str> {
    Some(match token {
        "and" | "AND" | "&" => "write `&&`",
        "or" | "OR" => "write `||`",
        "|" => "write `||` for \"or\"; CEL has no pipes, so call functions as in `s.trim()`",
        "not" | "NOT" => "write `!x`, or `!(x in list)`",
        "=" | "===" | "is" | "eq" => "write `==` to compare",
        "!==" | "<>" | "ne" => "write `!=`",
        "=>" | "lambda" | "for" => "write `list.map(x, x + 1)` or `list.filter(x, x > 0)`",
        "if" | "then" | "else" => "write `condition ? a : b`",
        "let" | "var" | "const" => "write `cel.bind(name, value, expression)`",
        "?." => "write `a.?b`, which gives an optional",
        "??" => "write `a.?b.orValue(fallback)`",
        "**" | "^" => "CEL has no power operator",
        "contains" | "startsWith" | "endsWith" | "matches" => "call it as a method, as in `s.contains('x')`",
        "$" => "inside an expression, write names bare, without `${…}`",
        "#" => "comments start with `//`",
        ";" => "an expression is one value, without `;`",
        "\u{2018}" | "\u{2019}" | "\u{201c}" | "\u{201d}" => "write straight quotes, ' or \"",
        _ => return None,
    })
}
