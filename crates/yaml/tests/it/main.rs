//! The crate's behaviour, through its public surface.
#![allow(clippy::unwrap_used)]

mod aliases;
mod decoding;
mod positions;
mod reader;
mod refusals;
mod values;

use flowstate_yaml::{Kind, Node, Options, Problems, parse};

const STRICT: Options = Options { aliases: false };
const ALIASES: Options = Options { aliases: true };

/// A tree as one line of text.
fn show(node: &Node) -> String {
    match &node.kind {
        Kind::List(items) => format!("[{}]", items.iter().map(show).collect::<Vec<_>>().join(", ")),
        Kind::Map(pairs) => {
            let pairs: Vec<_> = pairs.iter().map(|p| format!("{}: {}", p.key, show(&p.value))).collect();
            format!("{{{}}}", pairs.join(", "))
        }
        Kind::String(text) => format!("{text:?}"),
        Kind::Int(value) => value.to_string(),
        other => format!("{other:?}"),
    }
}

/// Asserts that `text` has exactly these faults, each given as the start of its line.
#[track_caller]
fn assert_refused(text: &str, options: Options, expected: &[&str]) {
    let problems = Problems::locate(text, parse(text, options).unwrap_err()).to_string();
    let lines: Vec<_> = problems.lines().collect();
    assert_eq!(lines.len(), expected.len(), "{problems}");
    for (line, start) in lines.iter().zip(expected) {
        assert!(line.starts_with(start), "expected {start}\n     got {line}");
    }
}

#[track_caller]
fn only_error(text: &str, options: Options) -> String {
    let mut errors = parse(text, options).unwrap_err();
    assert_eq!(errors.len(), 1, "{errors:?}");
    errors.remove(0).message
}
mod document;
