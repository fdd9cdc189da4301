//! Explains a syntax error: what the parser found, and the likely remedy.

use granit_parser::{ErrorKind, ScanError};

use crate::build::too_deep;
use crate::error::printable;
use crate::{Error, Options, Span, stray};

pub(crate) fn explain(text: &str, error: &ScanError, options: Options) -> Error {
    let start = text.floor_char_boundary(error.marker().byte_offset().unwrap_or_default());
    let span = Span { start, end: text.ceil_char_boundary(start + 1) };
    if let Some(pasted) = code_fence(text, start).or_else(|| false_syntax(text, start)) {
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
        ErrorKind::SimpleKeyExpected => "write `key: value`, with a space after the colon, or indent this line",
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

/// Finds a lookalike character, such as a no-break space, where the parser stopped, at the start of a line or after a
/// key. Such a character joins its line to the next, so the parser may stop a line later.
fn false_syntax(text: &str, stopped: usize) -> Option<Error> {
    let end = text[stopped..].find('\n').map_or(text.len(), |at| stopped + at);
    let lines = text[..end].split_inclusive('\n').rev().scan(end, |start, line| {
        *start -= line.len();
        Some((*start, line))
    });
    let is_content = |(_, line): &(usize, &str)| !matches!(line.trim_ascii_start().chars().next(), None | Some('#'));
    let suspects = lines.filter(is_content).take(2).flat_map(|(start, line)| {
        let key = line.trim_start_matches([' ', '-']);
        let after_key = key.find([':', '\u{ff1a}']).map(|at| key[at..].trim_start_matches(':'));
        [Some(key), after_key].into_iter().flatten().map(move |rest| start + line.len() - rest.len())
    });
    [stopped].into_iter().chain(suspects).find_map(|at| {
        let c = text[at..].chars().next()?;
        Some(Error::new((at..at + c.len_utf8()).into(), format!("invalid YAML: {}", stray(c)?)))
    })
}
