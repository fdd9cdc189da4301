//! Why text is not an expression.

use super::Span;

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
        "contains" | "startsWith" | "endsWith" | "matches" => {
            "call it as a method, as in `s.contains('x')`"
        }
        "$" => "inside an expression, write names bare, without `${…}`",
        "#" => "comments start with `//`",
        ";" => "an expression is one value, without `;`",
        "\u{2018}" | "\u{2019}" | "\u{201c}" | "\u{201d}" => "write straight quotes, ' or \"",
        _ => return None,
    })
}
