//! Draws diagnostics for a terminal.

use std::ops::Range;

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Patch, Renderer, Snippet};
use flowstate_api::is_active;
use flowstate_yaml::{Lines, Span};

use super::{Diagnostics, Fault, printable};

/// A longer line is not drawn: its fault gets a position and no picture.
const MAX_DRAWN_BYTES: usize = 4096;

pub(super) fn render(diagnostics: &Diagnostics, name: &str, color: bool) -> String {
    let renderer = if color { Renderer::styled() } else { Renderer::plain() };
    let lines = Lines::new(&diagnostics.text);
    let excerpt = |span| Excerpt::around(span, &diagnostics.text, &lines);
    let drawn = diagnostics.faults.iter().map(|fault| renderer.render(&groups(fault, name, excerpt)) + "\n");
    drawn.collect::<Vec<_>>().join("\n")
}

fn groups<'a>(fault: &'a Fault, name: &'a str, excerpt: impl Fn(Span) -> Option<Excerpt>) -> Vec<Group<'a>> {
    let Fault { data, finding } = fault;
    let title = |message| match data.code.as_str() {
        "general" => Level::ERROR.primary_title(message),
        code => Level::ERROR.primary_title(message).id(code),
    };
    let error = match finding.underline.or(finding.subject).and_then(&excerpt) {
        Some(Excerpt { line, number, range }) => {
            let snippet = Snippet::source(line).line_start(number).path(name);
            let message = printable(super::clipped(&finding.message, super::MAX_MESSAGE_CHARS));
            title(message).element(snippet.annotation(AnnotationKind::Primary.span(range)))
        }
        None if data.line == 0 => title(data.message.clone()).element(Origin::path(name)),
        None => title(data.message.clone())
            .element(Origin::path(name).line(data.line as usize).char_column(data.column as usize)),
    };
    let help = finding.edit.as_ref().and_then(|edit| {
        let Excerpt { line, number, range } = excerpt(edit.span)?;
        let patched = Snippet::source(line).line_start(number).patch(Patch::new(range, printable(&edit.text)));
        Some(Level::HELP.secondary_title(printable(&edit.title)).element(patched))
    });
    [error].into_iter().chain(help).collect()
}

/// The first line of a span, safe to print, and the part of it that the span covers.
struct Excerpt {
    line: String,
    number: usize,
    range: Range<usize>,
}

impl Excerpt {
    fn around(span: Span, text: &str, lines: &Lines) -> Option<Self> {
        let (before, after) = text.split_at_checked(span.start)?;
        let before = before.rsplit(['\n', '\r']).next()?;
        let after = after.split(['\n', '\r']).next()?;
        let (inside, after) = after.split_at(after.floor_char_boundary(span.range().len()));
        if text.is_empty() || before.len() + inside.len() + after.len() > MAX_DRAWN_BYTES {
            return None;
        }
        // Replace each unsafe character with exactly one other, so that the columns stay aligned.
        let [before, inside, after] =
            [before, inside, after].map(|part| part.replace(|c| c != '\t' && is_active(c), "\u{fffd}"));
        let range = before.len()..before.len() + inside.len();
        Some(Self { line: before + &inside + &after, number: lines.position(span.start).line, range })
    }
}
