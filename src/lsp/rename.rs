//! Renames a step, in its file and in the test files beside it. It refuses when it cannot be sure of every use.

use std::collections::BTreeMap;

use flowstate_api::Refusal;
use flowstate_flowfile::tools::{Form, Index, Level, Symbol, path_to, words};
use flowstate_yaml::{Document, Lines, Span};
use serde_json::{Value, json};

use super::expression::receiver;
use super::test_files;
use super::text::spliced;
use super::workspace::{Answer, File, Query};

pub(super) fn prepare(query: &Query<'_>) -> Answer {
    let index = query.workspace.inspect(query.file).index;
    step_at(&index, query.offset)?;
    Ok(json!(index.at(query.offset).map(|mention| query.file.text.range(unquoted(query.file, mention.span)))))
}

pub(super) fn rename(&Query { workspace, file, params, offset }: &Query<'_>) -> Answer {
    let new = params["newName"].as_str().unwrap_or_default();
    if !words(new, "").map(|(_, word)| word).eq([new]) {
        return Err("a step's id has only letters, digits and `_`".into());
    }
    let inspection = workspace.inspect(file);
    let (index, declared) = (&inspection.index, step_at(&inspection.index, offset)?);
    if inspection.analysis.result.is_err() {
        return Err("the file's faults may hide a use of the step; mend them first".into());
    }
    let old = &file.text.content[unquoted(file, declared).range()];
    let is_unique = steps(index, file).filter(|(id, _)| *id == old).count() == 1;
    let spans = uses(file, index, declared, is_unique)?;
    let renamed = spans.iter().rev().fold(file.text.content.clone(), |text, &span| spliced(&text, span, new));
    if let Some(fault) = workspace.inspect_as(file, &renamed, None).analysis.report(&file.name).diagnostics.first() {
        return Err(format!("the file would not be valid: {}", fault.message).into());
    }
    let edits = |file: &File, spans: Vec<Span>| {
        (file.uri.clone(), Value::from_iter(spans.into_iter().map(|span| file.text.edit(span, new))))
    };
    let mut changes = BTreeMap::from([edits(file, spans)]);
    for tests in test_files::beside(workspace, file) {
        match test_files::uses(workspace, &tests, file, old).filter(|spans| is_unique || spans.is_empty()) {
            Some(spans) if spans.is_empty() => {}
            Some(spans) => changes.extend([edits(&tests, spans)]),
            None => {
                return Err(format!(
                    "{} names `{old}` in a way that may mean another step; rename it by hand",
                    tests.name
                )
                .into());
            }
        }
    }
    Ok(json!({"changes": changes}))
}

/// Each step's id, and where it is written.
pub(super) fn steps<'a>(index: &'a Index, file: &'a File) -> impl Iterator<Item = (&'a str, Span)> {
    let declared = index.mentions.values().filter(|it| it.is_declaration && matches!(it.symbol, Symbol::Step(_)));
    declared.map(|it| (&file.text.content[unquoted(file, it.span).range()], it.span))
}

/// Where the id of the step at `offset` is declared.
fn step_at(index: &Index, offset: usize) -> Result<Span, Refusal> {
    match index.at(offset).map(|mention| &mention.symbol) {
        Some(&Symbol::Step(span)) => Ok(span),
        _ => Err("only a step can be renamed; put the cursor on its id".into()),
    }
}

pub(super) fn unquoted(file: &File, span: Span) -> Span {
    if file.text.content[span.range()].starts_with(['\'', '"']) { (span.start + 1..span.end - 1).into() } else { span }
}

/// The declaration and the uses, in file order.
fn uses(file: &File, index: &Index, declared: Span, is_unique: bool) -> Result<Vec<Span>, Refusal> {
    let text = &file.text.content;
    let old = &text[unquoted(file, declared).range()];
    let root = Document::parse(text).root;
    let is_loop = |pair: &[Level<'_>]| pair[0].form == Form::Step && ["for_each", "loop"].contains(&pair[1].key);
    let is_in_loop = path_to(&root, declared.start).windows(2).any(is_loop);
    let mut spans = Vec::new();
    for mention in index.mentions.values() {
        let unsure = |what: &str| {
            Err(format!(
                "line {} {what}, so the step may be read there; rename it by hand",
                Lines::new(text).position(mention.span.start).line
            )
            .into())
        };
        match &mention.symbol {
            Symbol::Step(step) if *step == declared => spans.push(unquoted(file, mention.span)),
            Symbol::Whole("steps") => return unsure("reads all of `steps`"),
            // Each entry of a loop's `results` has a field for each of its steps, as in `results.map(it, it.fetch)`.
            Symbol::Field { name, is_near_results } if name == old && is_in_loop => {
                let before = receiver(&text[..mention.span.start])
                    .map(|operand| &text[..file.text.word(operand.len(), "").start]);
                if !(is_unique && *is_near_results && before.is_some_and(|before| receiver(before).is_none())) {
                    return unsure(&format!("reads a field `{old}`"));
                }
                spans.push(mention.span);
            }
            _ => {}
        }
    }
    Ok(spans)
}
