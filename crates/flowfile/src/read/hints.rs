//! The Flowfile spelling of what people bring from GitHub Actions, other languages and older
//! editions.
//!
//! A hint only adds to a fault that was already found.

use flowstate_cel::Value;
use flowstate_yaml::{Kind, Pair, quote};

pub(super) fn top_level(pair: &Pair) -> Option<String> {
    let hint = match pair.key.as_str() {
        "jobs" => {
            "a Flowfile has no jobs: write one top-level `steps` list, with `parallel` for work \
             that overlaps"
        }
        "on" => {
            "a Flowfile says when it starts under `triggers`, with `schedule`, `webhook` or \
             `manual`"
        }
        key => reserved(key)?,
    };
    Some(hint.into())
}

pub(super) fn step(pair: &Pair) -> Option<String> {
    let hint = match pair.key.as_str() {
        "run" | "shell" | "script" => {
            "there is no shell: run a program with `exec: {argv: [git, status], dir: /path}`, or compute with `value: ${...}`"
        }
        "uses" => {
            "there are no actions: write a task's name as the key, as in `http: {url: ...}`, or \
             run another Flowfile with `call: ./file.yaml`"
        }
        "error" | "raise" | "throw" => {
            "to fail on purpose, declare a name under `errors`, and write `fail: {error: NAME}`"
        }

        "task" => {
            "it is retired: write the task's name as the key and its inputs under that, as in \
             `http: {url: ...}`"
        }
        "echo" => "it is retired: write `log: {message: ...}` to show text, or `value:` to keep it",
        "printf" => "it is retired: write `value: ${'%d left'.format([n])}`, or put `${...}` in text",
        "cel" => "it is retired: write `value: ${...}`",
        key => reserved(key)?,
    };
    Some(hint.into())
}

fn reserved(key: &str) -> Option<&'static str> {
    match key {
        "needs" => Some(
            "it is reserved: steps run in written order, and a step reads an earlier one as \
             `steps.ID`",
        ),
        "assert" => Some("it is reserved: constrain an input or an output with `must`"),
        _ => None,
    }
}

/// The `must` expression that replaces a constraint key of an older edition.
pub(super) fn constraint(pair: &Pair) -> Option<String> {
    let bound = match pair.value.kind {
        Kind::Int(int) => Value::Int(int).to_string(),
        Kind::Double(double) => Value::Double(double).to_string(),
        _ => "N".into(),
    };
    let must = match pair.key.as_str() {
        "pattern" => format!("this.matches({})", Value::from(pair.value.as_str().unwrap_or("..."))),
        "min" => format!("this >= {bound}"),
        "max" => format!("this <= {bound}"),
        "unique" => "size(this) == size(this.distinct())".into(),
        _ => return None,
    };
    Some(format!("it is retired: write {}", quote(&format!("must: {must}"))))
}

/// Our name for another language's name of a type.
pub(super) fn input_type(word: &str) -> Option<&'static str> {
    match word {
        "number" => Some("float"),
        "object" | "map" | "dict" => Some("struct"),
        "array" => Some("list"),
        "choice" => Some("enum"),
        "text" => Some("string"),
        _ => None,
    }
}

/// CEL's operator for a word.
pub(super) fn operator(word: &str) -> Option<&'static str> {
    match word {
        "and" => Some("&&"),
        "or" => Some("||"),
        _ => None,
    }
}

/// Whether a fence's source, which is in braces and does not parse, is a GitHub Actions `${{ ... }}` and not a broken
/// map literal.
pub(super) fn is_actions_body(braced: &str) -> bool {
    let inner = &braced[1..braced.len() - 1];
    !inner.contains(':') || flowstate_cel::parse(inner).is_ok()
}
