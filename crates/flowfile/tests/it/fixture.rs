//! Checks Flowfiles whose expected faults are marked under the offending text.
//!
//! A mark is a line `^ [code] words => text`. The caret stands under the reported position, or is
//! `^-` for none. The code is `general` if left out. The message must hold the words. With `=>
//! text`, the fault offers an edit that writes that text; without, it offers none. Each edit is
//! applied, and must make its fault go away.

use flowstate_api::pb;
use flowstate_engine::{Catalog, TaskSchema};
use flowstate_flowfile::{Diagnostics, Files, compile};

pub(crate) const HEADER: &str = "edition: v2026.3\nname: sample\n";
const ONE_STEP: &str = "steps: [{id: only, value: 1}]\n";

/// Checks a whole file.
#[track_caller]
pub(crate) fn file(marked: &str) {
    with_callees(marked, &[]);
}

/// Checks a file without its `edition` and `name`.
#[track_caller]
pub(crate) fn body(marked: &str) {
    file(&(HEADER.to_owned() + &dedent(marked)));
}

/// Checks top-level keys, beside a sound step.
#[track_caller]
pub(crate) fn keys(marked: &str) {
    body(&(dedent(marked) + ONE_STEP));
}

/// Checks a list of steps.
#[track_caller]
pub(crate) fn steps(marked: &str) {
    body(&format!("steps:\n{}", dedent(marked)));
}

#[track_caller]
pub(crate) fn with_callees(marked: &str, callees: &[(&str, String)]) {
    let (source, marks) = split(&dedent(marked));
    let faults =
        |source: &str| compiled(source, callees).map_or_else(|found| found.iter().cloned().collect(), |_| Vec::new());
    let found = faults(&source);
    let report = compiled(&source, callees).err().map(|found| found.lines("")).unwrap_or_default();
    for mark in &marks {
        assert!(found.iter().any(|fault| mark.fits(fault)), "no fault fits {mark:?}\n{report}");
    }
    assert_eq!(found.len(), marks.len(), "\n{report}");
    for fault in &found {
        assert!(!fault.message.contains("did you mean") || !fault.edits.is_empty(), "no edit: {}", fault.message);
        for edit in &fault.edits {
            let repaired = apply(&source, edit);
            let is_left = |other: &pb::Diagnostic| {
                (other.line, &other.message) == (fault.line, &fault.message)
                    || other.line == fault.line && !found.iter().any(|old| old.message == other.message)
            };
            let left: Vec<_> = faults(&repaired).into_iter().filter(is_left).collect();
            assert!(left.is_empty(), "after {:?}: {left:?}\n{repaired}", edit.title);
        }
    }
}

pub(crate) fn compiled(source: &str, callees: &[(&str, String)]) -> Result<pb::Workflow, Diagnostics> {
    let files: Files = callees.iter().cloned().chain([("flows/main.yaml", source.into())]).collect();
    let catalog = Catalog::builtin().with(TaskSchema::unchecked("shop.order"));
    compile("flows/main.yaml", source.as_bytes(), &catalog, &files)
}

/// The faults of a file without its `edition` and `name`.
pub(crate) fn refused(body: &str) -> Diagnostics {
    compiled(&(HEADER.to_owned() + &dedent(body)), &[]).unwrap_err()
}

pub(crate) fn apply(source: &str, edit: &pb::SuggestedEdit) -> String {
    let offset = |line: u32, column: u32| {
        let start: usize = source.split_inclusive('\n').take(line as usize - 1).map(str::len).sum();
        start + source[start..].chars().take(column as usize - 1).map(char::len_utf8).sum::<usize>()
    };
    let mut repaired = source.to_owned();
    for pb::TextChange { range, new_text } in edit.changes.iter().rev() {
        let start = offset(range.start_line, range.start_column);
        let end = offset(range.end_line, range.end_column);
        repaired.replace_range(start..end, new_text);
    }
    repaired
}

pub(crate) fn dedent(text: &str) -> String {
    let lines = || text.lines().filter(|line| !line.trim().is_empty());
    let margin = lines().map(|line| line.len() - line.trim_start_matches(' ').len()).min().unwrap_or(0);
    lines().map(|line| line[margin..].to_owned() + "\n").collect()
}

#[derive(Debug)]
struct Mark {
    position: (u32, u32),
    code: String,
    words: String,
    edit: Option<String>,
}

impl Mark {
    fn fits(&self, fault: &pb::Diagnostic) -> bool {
        let edit = fault.edits.first().map(|edit| &edit.changes[0].new_text);
        (fault.line, fault.column) == self.position
            && fault.code == self.code
            && fault.message.contains(&self.words)
            && edit == self.edit.as_ref()
    }
}

fn split(marked: &str) -> (String, Vec<Mark>) {
    let mut source = String::new();
    let mut marks = Vec::new();
    for line in marked.lines() {
        let Some((margin, rest)) = line.split_once('^').filter(|(margin, _)| margin.trim().is_empty()) else {
            source += line;
            source.push('\n');
            continue;
        };
        let (position, rest) = match rest.strip_prefix('-') {
            Some(rest) => ((0, 0), rest.trim()),
            None => ((source.lines().count() as u32, margin.len() as u32 + 1), rest.trim()),
        };
        let (code, rest) = rest.strip_prefix('[').and_then(|rest| rest.split_once("] ")).unwrap_or(("general", rest));
        let (words, edit) = rest.split_once(" => ").map_or((rest, None), |(words, edit)| (words, Some(edit.into())));
        marks.push(Mark { position, code: code.into(), words: words.into(), edit });
    }
    (source, marks)
}

/// Each fault's code and message.
pub(crate) fn with_codes(found: &Diagnostics) -> String {
    found.iter().map(|fault| format!("[{}] {}\n", fault.code, fault.message)).collect()
}
