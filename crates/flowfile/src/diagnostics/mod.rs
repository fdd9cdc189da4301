//! The faults of one file, as data, as one line each, and as a terminal shows them.

mod place;
mod render;

use std::fmt::Write;

use flowstate_api::{is_active, pb};
use flowstate_yaml::{Lines, Node, Span, quote};

use self::place::Place;
use crate::finding::{Code, Edit, Finding, Findings, MAX_DIAGNOSTICS};

/// The longest message, and the longest of a diagnostic's other texts, in characters.
const MAX_MESSAGE_CHARS: usize = 2000;
const MAX_NAME_CHARS: usize = 256;

/// Why a Flowfile was refused: at least one fault, in file order.
#[derive(Clone, Debug)]
pub struct Diagnostics {
    text: String,
    faults: Vec<Fault>,
}

#[derive(Clone, Debug)]
struct Fault {
    data: pb::Diagnostic,
    finding: Finding,
}

impl Diagnostics {
    /// `root` is the tree of `text`, if that parsed.
    pub(crate) fn new(text: &str, root: Option<&Node>, findings: Findings) -> Self {
        let Findings { mut list, is_cut } = findings;
        list.sort_by_key(Finding::start);
        if is_cut {
            list.push(Finding::of_file(format!(
                "only the first {MAX_DIAGNOSTICS} faults are shown; fix them and validate again"
            )));
        }
        let lines = Lines::new(text);
        let fault = |mut finding: Finding| {
            let place =
                root.zip(finding.subject).map(|(root, subject)| Place::of(subject, root, text)).unwrap_or_default();
            if let (Some(header), Some(edit)) = (place.block_header, &mut finding.edit)
                && edit.is_scalar
            {
                edit.span.start = header;
            }
            Fault { data: describe(&finding, &place, &lines), finding }
        };
        Self { text: text.into(), faults: list.into_iter().map(fault).collect() }
    }

    pub(crate) fn of_file(message: impl Into<String>) -> Self {
        Self::new("", None, [Finding::of_file(message)].into_iter().collect())
    }

    /// The faults as data.
    pub fn iter(&self) -> impl Iterator<Item = &pb::Diagnostic> {
        self.faults.iter().map(|fault| &fault.data)
    }

    pub(crate) fn coded(&self) -> impl Iterator<Item = (Code, &pb::Diagnostic)> {
        self.faults.iter().map(|fault| (fault.finding.code, &fault.data))
    }

    /// The faults that have a repair.
    pub(crate) fn edits(&self) -> impl Iterator<Item = (Code, &Edit, &pb::Diagnostic)> {
        self.faults.iter().filter_map(|fault| Some((fault.finding.code, fault.finding.edit.as_ref()?, &fault.data)))
    }

    /// Each fault, and the text that it is about. One of the whole file has none.
    pub fn located(&self) -> impl Iterator<Item = (&pb::Diagnostic, Option<Span>)> {
        self.faults.iter().map(|fault| (&fault.data, fault.finding.underline.or(fault.finding.subject)))
    }

    /// Exactly one line for each fault, `name:line:column: ...`, each with its newline. Without a
    /// name, a line starts at `line:column:`. A fault of the whole file has no position.
    pub fn lines(&self, name: &str) -> String {
        self.iter().map(|diagnostic| line(name, diagnostic) + "\n").collect()
    }

    /// The faults as rustc would show them: the line, the cause underlined, and the repair.
    pub fn render(&self, name: &str, color: bool) -> String {
        render::render(self, &printable(name), color)
    }
}

pub(crate) fn line(name: &str, diagnostic: &pb::Diagnostic) -> String {
    let pb::Diagnostic { line, column, step, field, kind, message, .. } = diagnostic;
    let position = if *line == 0 { String::new() } else { format!("{line}:{column}") };
    let step = if step.is_empty() { String::new() } else { format!("step {}", quote(step)) };
    let undo = if kind == "undo" && field != kind { kind } else { "" };
    let join =
        |parts: &[&str], mark| parts.iter().filter(|part| !part.is_empty()).copied().collect::<Vec<_>>().join(mark);
    printable(&join(&[&join(&[name, &position], ":"), &join(&[&step, undo, field], ", "), message], ": "))
}

fn describe(finding: &Finding, place: &Place, lines: &Lines) -> pb::Diagnostic {
    let at = finding.position.or(place.block_header).or(finding.start()).map(|offset| lines.position(offset));
    let mut message = printable(clipped(&finding.message, MAX_MESSAGE_CHARS));
    let cause = finding.underline.or(finding.subject).map(|span| lines.position(span.start));
    if let Some(cause) = cause.filter(|cause| Some(cause.line) != at.map(|at| at.line)) {
        _ = write!(message, " (see line {})", cause.line);
    }
    let name = |name: &str| clipped(name, MAX_NAME_CHARS).to_owned();
    let kind = match finding.code {
        _ if place.in_undo => "undo",
        Code::UnknownTask => &finding.value,
        _ => "",
    };
    pb::Diagnostic {
        line: at.map_or(0, |at| at.line as u32),
        column: at.map_or(0, |at| at.column as u32),
        message,
        step: name(place.step),
        field: name(finding.field.as_ref().unwrap_or(&place.field)),
        kind: name(kind),
        value: name(&finding.value),
        code: finding.code.as_str().into(),
        edits: finding.edit.iter().map(|edit| suggestion(edit, lines)).collect(),
    }
}

fn suggestion(Edit { title, span: Span { start, end }, text, .. }: &Edit, lines: &Lines) -> pb::SuggestedEdit {
    let start = lines.position(*start);
    let end = lines.position(*end);
    let range = pb::SourceRange {
        start_line: start.line as u32,
        start_column: start.column as u32,
        end_line: end.line as u32,
        end_column: end.column as u32,
    };
    pb::SuggestedEdit {
        title: printable(title),
        changes: vec![pb::TextChange { range: range.into(), new_text: text.clone() }],
    }
}

fn clipped(text: &str, chars: usize) -> &str {
    text.char_indices().nth(chars).map_or(text, |(end, _)| &text[..end])
}

fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        if is_active(c) { shown.extend(c.escape_default()) } else { shown.push(c) }
    }
    shown
}
