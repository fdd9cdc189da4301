//! Explains the faults that come from YAML reading the inside of an unquoted fence.

use flowstate_yaml::{Error, Node, Options, Span, Style};

use crate::fence::closing_brace;
use crate::finding::{Edit, Finding, Findings};

/// The faults of a file that is not sound YAML. The first is explained, if an unquoted fence may be
/// its cause.
pub(crate) fn yaml_faults(text: &str, errors: Vec<Error>) -> Findings {
    let fault = |(index, Error { message, span }): (usize, Error)| match (index == 0)
        .then(|| unquoted_fence(text, span.start))
        .flatten()
    {
        Some((hint, edit)) => Finding::new(span, format!("{hint} ({message})")).edit(edit),
        None => Finding::new(span, message),
    };
    errors.into_iter().enumerate().map(fault).collect()
}

/// The fault of a plain `scalar` that ends in an open fence because YAML took the rest for a
/// comment.
pub(super) fn cut_by_comment(text: &str, scalar: &Node) -> Option<Finding> {
    let line = &text[..line_around(text, scalar.span.start).end];
    let is_cut = scalar.style == Style::Plain && line.get(scalar.span.end..)?.trim_start().starts_with('#');
    let value = block_value(line, scalar.span.start).filter(|value| is_cut && value.end > scalar.span.end)?;
    let message = "YAML takes ` #` for the start of a comment, even inside `${...}`; put the \
                   whole value in quotes";
    Some(Finding::new(scalar.span, message).edit(quoted(text, value)))
}

/// A hint about an unquoted fence on the line where the parser stopped, and an edit if that gets it
/// past the line.
fn unquoted_fence(text: &str, stop: usize) -> Option<(&'static str, Option<Edit>)> {
    let Span { start, end } = line_around(text, stop);
    let line = &text[..end];
    let open = start + line[start..].find("${")?;
    let before = &line[start..open];
    if open > stop || ['"', '\''].into_iter().any(|mark| before.matches(mark).count() % 2 == 1) {
        return None;
    }
    let (hint, value) = if before.matches(['[', '{']).count() > before.matches([']', '}']).count() {
        let value = Span { start: open, end: closing_brace(line, open + 2)? + 1 };
        ("inside YAML's `{...}` or `[...]`, a value with `${...}` must be in quotes", value)
    } else {
        let key_end = before.find(": ").or(before.rfind("- "))? + 2;
        let value = block_value(line, open - before[key_end..].trim_start().len())?;
        let has_colon = text[value.range()].match_indices("${").any(|(at, _)| {
            let source = value.start + at + 2;
            closing_brace(line, source).is_some_and(|close| line[source..close].contains(": "))
        });
        let hint = "YAML takes `: ` for the end of a key, even inside `${...}`; put the whole \
                    value in quotes";
        has_colon.then_some((hint, value))?
    };
    let edit = quoted(text, value);
    let repaired = [&text[..value.start], &edit.text, &text[value.end..]].concat();
    let past = value.start + edit.text.len();
    let helps = flowstate_yaml::parse(&repaired, Options::default())
        .map_or_else(|errors| errors[0].span.start > past, |_| true);
    Some((hint, helps.then_some(edit)))
}

/// What the author meant as the value at `start`: up to a comment outside every fence, or to the
/// end of `line`.
fn block_value(line: &str, start: usize) -> Option<Span> {
    let mut at = start;
    let mut fences = 0..crate::fence::MAX_FENCES;
    loop {
        let plain = line[at..].split(" #").next()?;
        let Some(open) = plain.find("${") else {
            return Some(Span { start, end: at + plain.trim_end().len() });
        };
        fences.next()?;
        at = closing_brace(line, at + open + 2)? + 1;
    }
}

fn quoted(text: &str, value: Span) -> Edit {
    Edit::string(value, &text[value.range()]).titled("put the value in quotes")
}

fn line_around(text: &str, offset: usize) -> Span {
    let offset = text.floor_char_boundary(offset);
    Span {
        start: text[..offset].rfind(['\n', '\r']).map_or(0, |at| at + 1),
        end: text[offset..].find(['\n', '\r']).map_or(text.len(), |at| offset + at),
    }
}
