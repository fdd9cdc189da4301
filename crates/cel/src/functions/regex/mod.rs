//! Functions of regular expressions, which are written in RE2's syntax.

mod kept;
mod pattern;
mod re2;
mod search;

use std::ops::ControlFlow;

pub(crate) use kept::CompiledOnce;
pub(crate) use pattern::Patterns;
use regex_automata::util::captures::Captures;

use self::search::Search;
use super::output::Output;
use super::{mismatch, new_text, strings, table};
use crate::eval::Outcome;
use crate::{Budget, EvalError, Value};

/// Takes the text, the pattern, and the arguments after them.
pub(crate) type PatternFn = fn(&str, &mut Search, &[Value], &mut Budget) -> Outcome;

table! {
    "standard" {
        "matches" ["string.(string) -> bool", "(string, string) -> bool"] => Pattern(matches),
    }
    "regex" {
        "regex.extract" ["(string, string) -> optional(string)"] => Pattern(extract),
        "regex.extractAll" ["(string, string) -> list(string)"] => Pattern(extract_all),
        "regex.replace" ["(string, string, string) -> string", "(string, string, string, int) -> string"] => Pattern(replace),
    }
}

fn matches(text: &str, pattern: &mut Search, rest: &[Value], budget: &mut Budget) -> Outcome {
    let [] = rest else { return mismatch() };
    pattern.is_match(text, budget).map(Value::Bool)
}

fn group<'t>(text: &'t str, captures: &Captures, index: usize) -> &'t str {
    captures.get_group(index).map_or("", |span| &text[span.range()])
}

/// What to extract from a match: all of it, or its one group unless that is empty.
fn extracted<'t>(text: &'t str, groups: usize, captures: &Captures) -> Option<&'t str> {
    Some(group(text, captures, groups)).filter(|part| groups == 0 || !part.is_empty())
}

fn check_extraction(groups: usize, rest: &[Value]) -> Result<(), EvalError> {
    match (rest, groups) {
        ([], 0 | 1) => Ok(()),
        ([], _) => {
            Err(EvalError::new("the regular expression has more than one capturing group; write the others as `(?:…)`"))
        }
        _ => mismatch(),
    }
}

fn extract(text: &str, pattern: &mut Search, rest: &[Value], budget: &mut Budget) -> Outcome {
    let groups = pattern.groups();
    check_extraction(groups, rest)?;
    let part = pattern.first(text, budget)?.and_then(|captures| extracted(text, groups, &captures));
    Ok(Value::optional(part.map(|part| new_text(part, budget)).transpose()?))
}

fn extract_all(text: &str, pattern: &mut Search, rest: &[Value], budget: &mut Budget) -> Outcome {
    let groups = pattern.groups();
    check_extraction(groups, rest)?;
    let mut parts = Vec::new();
    pattern.each(text, budget, |captures, budget| {
        if let Some(part) = extracted(text, groups, captures) {
            budget.elements(1)?;
            parts.push(new_text(part, budget)?);
        }
        Ok(ControlFlow::Continue(()))
    })?;
    Ok(parts.into())
}

fn replace(text: &str, pattern: &mut Search, rest: &[Value], budget: &mut Budget) -> Outcome {
    let [Value::String(replacement), rest @ ..] = rest else { return mismatch() };
    let mut left = strings::limit(rest)?;
    let mut output = Output::default();
    let mut copied = 0;
    let groups = pattern.groups();
    pattern.each(text, budget, |captures, budget| {
        let Some(found) = captures.get_match().filter(|_| left > 0) else {
            return Ok(ControlFlow::Break(()));
        };
        output.push(&text[copied..found.start()], budget)?;
        let mut rest = &**replacement;
        while let Some((literal, escaped)) = rest.split_once('\\') {
            output.push(literal, budget)?;
            output.push(substitution(escaped, text, groups, captures)?, budget)?;
            rest = &escaped[1..];
        }
        output.push(rest, budget)?;
        (copied, left) = (found.end(), left - 1);
        Ok(ControlFlow::Continue(()))
    })?;
    output.push(&text[copied..], budget)?;
    output.finish(budget)
}

/// What a backslash in a replacement stands for, given the text after it.
fn substitution<'t>(escaped: &str, text: &'t str, groups: usize, captures: &Captures) -> Result<&'t str, EvalError> {
    match escaped.as_bytes().first() {
        Some(b'\\') => Ok("\\"),
        Some(digit @ b'0'..=b'9') => match usize::from(digit - b'0') {
            index if index <= groups => Ok(group(text, captures, index)),
            index => Err(EvalError::new(format!(
                "the replacement names group {index}, but the regular expression has {groups}"
            ))),
        },
        _ => Err(EvalError::new("invalid replacement: a backslash must be followed by a digit or another backslash")),
    }
}
