//! How a key or a scalar is written.

use flowstate_yaml::{Kind, Node, Options, Style, parse, stray};

use crate::finding::quoted_string;

/// Where a scalar stands, as YAML with a gap.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Context {
    Key,
    Value,
    InBrackets,
}

/// A string on one line. `was_plain` says that it had no quotes.
pub(super) fn string(value: &str, was_plain: bool, context: Context) -> String {
    // Other YAML readers take these for bools, and some strings that start with a digit for numbers or dates.
    const AMBIGUOUS: [&str; 6] = ["y", "n", "yes", "no", "on", "off"];
    let is_clear = value
        .starts_with(|first: char| first.is_alphabetic() || "$/_(".contains(first) || value.starts_with("./"))
        && !AMBIGUOUS.contains(&value.to_lowercase().as_str())
        && value.chars().all(|letter| !letter.is_control() && stray(letter).is_none());
    let is_plain =
        (was_plain && context != Context::InBrackets) || ((was_plain || is_clear) && reads_back(value, context));
    if is_plain { value.into() } else { quoted_string(value) }
}

fn reads_back(value: &str, context: Context) -> bool {
    let text = match context {
        Context::Key => format!("{value}: 0"),
        Context::Value => format!("key: {value}"),
        Context::InBrackets => format!("key: [{value}]"),
    };
    let Ok(Node { kind: Kind::Map(pairs), .. }) = parse(&text, Options::default()) else { return false };
    let read = match (context, &pairs[..]) {
        (Context::Key, [pair]) => Some(pair.key.as_str()),
        (Context::Value, [pair]) => pair.value.as_str(),
        (Context::InBrackets, [pair]) => {
            pair.value.as_list().filter(|items| items.len() == 1).and_then(|items| items[0].as_str())
        }
        _ => None,
    };
    read == Some(value)
}

/// A scalar that takes one line, or `None` for anything else.
pub(super) fn one_line(text: &str, node: &Node, context: Context) -> Option<String> {
    let written = &text[node.span.range()];
    match &node.kind {
        Kind::Omitted => Some(String::new()).filter(|_| context == Context::Value),
        Kind::List(items) => items.is_empty().then(|| "[]".into()),
        Kind::Map(pairs) => pairs.is_empty().then(|| "{}".into()),
        Kind::String(value) if value.trim().is_empty() => Some(quoted_string(value)),
        Kind::String(_) if node.style == Style::Block || written.contains('\n') => None,
        Kind::String(value) => Some(string(value, node.style == Style::Plain, context)),
        _ => Some(written.into()),
    }
}

/// The header and the lines of a block scalar, without their indentation.
pub(super) fn block<'a>(text: &'a str, node: &'a Node, header: &str) -> (String, Vec<&'a str>) {
    let value = node.as_str().unwrap_or_default();
    if matches!(header, "|" | "|-" | ">" | ">-") && !value.starts_with('\n') {
        let indent = crate::tools::line_before(text, node.span.start).len();
        // Spaces at the end of the last line are part of the value, and not of the span.
        let end = text[node.span.end..].find('\n').map_or(text.len(), |length| node.span.end + length);
        let lines = text[node.span.start - indent..end].split('\n');
        let lines = Vec::from_iter(lines.map(|line| line.get(indent..).unwrap_or_default()));
        if value.ends_with(&format!("{}{}", lines[lines.len() - 1], if header.ends_with('-') { "" } else { "\n" })) {
            return (header.into(), lines);
        }
    }
    let indent = if value.trim_start_matches('\n').starts_with(' ') { "2" } else { "" };
    let chomping = match value.strip_suffix('\n') {
        None => "-",
        Some(_) if header.contains('+') => "+",
        Some(_) => "",
    };
    (format!("|{indent}{chomping}"), value.strip_suffix('\n').unwrap_or(value).split('\n').collect())
}
