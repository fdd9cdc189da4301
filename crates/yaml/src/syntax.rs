//! Explains a syntax error: what the parser found, and the likely remedy.

use granit_parser::{ErrorKind, ScanError};

use crate::build::too_deep;
use crate::error::printable;
use crate::{Error, Options, Span};

pub(crate) fn explain(text: &str, error: &ScanError, options: Options) -> Error {
    let start = text.floor_char_boundary(error.marker().byte_offset().unwrap_or_default());
    let span = Span { start, end: text.ceil_char_boundary(start + 1) };
    if let Some(pasted) = code_fence(text, start).or_else(|| false_space(text, start)) {
        return pasted;
    }
    let remedy = match error.kind() {
        ErrorKind::RecursionLimitExceeded => return too_deep(span, options.max_depth()),
        ErrorKind::TabNotAllowed
        | ErrorKind::TabInBlockIndentation
        | ErrorKind::TabAtBlockScalarStart
        | ErrorKind::TabInIndentation
        | ErrorKind::TabInPlainScalar => "indent with spaces, not tabs",
        ErrorKind::MappingValueNotAllowed | ErrorKind::InvalidColonPlacement => {
            "quote a value that holds `: `, or line this key up with its siblings"
        }
        ErrorKind::UnknownQuotedScalarEscape | ErrorKind::InvalidQuotedScalarHexEscape => {
            "write `\\\\` for a backslash, or use single quotes"
        }
        ErrorKind::UnclosedQuotedScalar | ErrorKind::InvalidQuotedScalarIndent => "close the quote",
        ErrorKind::InvalidTrailingSingleQuotedScalar | ErrorKind::InvalidTrailingDoubleQuotedScalar => {
            "put the whole value in one pair of quotes"
        }
        ErrorKind::UnexpectedCharacter { character } if character.is_control() => "remove that character",
        ErrorKind::UnexpectedCharacter { .. } => "quote the value",
        _ => "check the indentation, brackets and quotes here",
    };
    let cause = printable(&error.info());
    Error::new(span, format!("invalid YAML: {cause}; {remedy}"))
}

/// The Markdown fence that the parser stopped at.
fn code_fence(text: &str, stopped: usize) -> Option<Error> {
    let starts_line = stopped == 0 || text[..stopped].ends_with('\n');
    let message = "invalid YAML: this is a Markdown code fence; remove the ``` lines";
    (starts_line && text[stopped..].starts_with("```")).then(|| Error::new((stopped..stopped + 3).into(), message))
}

/// A character that looks like a space and stands where YAML needs one, in the indentation or
/// after a key. It joins its line to the next, so the parser may stop a line later.
fn false_space(text: &str, stopped: usize) -> Option<Error> {
    let end = text[stopped..].find('\n').map_or(text.len(), |at| stopped + at);
    let lines = text[..end].split_inclusive('\n').rev().scan(end, |start, line| {
        *start -= line.len();
        Some((*start, line))
    });
    let is_content = |(_, line): &(usize, &str)| !matches!(line.trim_start().chars().next(), None | Some('#'));
    lines.filter(is_content).take(2).find_map(|(start, line)| {
        let key = line.trim_start_matches([' ', '-']);
        let after_key = key.split_once(':').map_or("", |(_, rest)| rest);
        [key, after_key].into_iter().find_map(|rest| {
            let c = rest.chars().next().filter(|c| c.is_whitespace() && !c.is_ascii())?;
            let at = start + line.len() - rest.len();
            let message = format!(
                "invalid YAML: U+{:04X} looks like a space and is not one; replace it with a plain space",
                u32::from(c)
            );
            Some(Error::new((at..at + c.len_utf8()).into(), message))
        })
    })
}
