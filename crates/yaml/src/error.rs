//! Faults in a file, by byte span and by line and column.

use std::fmt;

use crate::stray::is_unseen;
use crate::{Lines, Position, Span};

/// How much of a user's text a message repeats.
const MAX_QUOTED_CHARS: usize = 80;

/// A fault at a span of the decoded text.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    /// What is wrong and what to do.
    pub message: String,
    /// Where it is.
    pub span: Span,
}

impl Error {
    pub(crate) fn new(span: Span, message: impl Into<String>) -> Self {
        Self { message: message.into(), span }
    }
}

/// A fault at a line and column.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Problem {
    /// Where it is.
    pub position: Position,
    /// What is wrong and what to do.
    pub message: String,
}

/// Every fault of one file, in file order. Displays as one `line:column: message` a line.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Problems(pub Vec<Problem>);

impl Problems {
    /// Finds the line and column of each of `errors` in `text`.
    pub fn locate(text: &str, mut errors: Vec<Error>) -> Self {
        errors.sort_by_key(|error| error.span.start);
        let lines = Lines::new(text);
        let locate = |Error { message, span }| Problem { position: lines.position(span.start), message };
        Self(errors.into_iter().map(locate).collect())
    }
}

impl fmt::Display for Problems {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, Problem { position, message }) in self.0.iter().enumerate() {
            let separator = if index == 0 { "" } else { "\n" };
            write!(f, "{separator}{position}: {message}")?;
        }
        Ok(())
    }
}

impl std::error::Error for Problems {}

/// A user's text in backticks, shortened, and safe to print on one line of a terminal.
pub fn quote(text: &str) -> String {
    match text.char_indices().nth(MAX_QUOTED_CHARS) {
        Some((cut, _)) => format!("`{}...`", printable(&text[..cut])),
        None => format!("`{}`", printable(text)),
    }
}

pub(crate) fn printable(text: &str) -> String {
    let escape = |c: char| if c.is_control() || is_unseen(c) { c.escape_default().to_string() } else { c.into() };
    text.chars().map(escape).collect()
}
