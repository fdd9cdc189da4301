//! Replaces each YAML alias by the text of its anchor, since a Flowfile may have neither.

use flowstate_yaml::{Kind, Node, Options, Span, parse};

use super::{Change, Fixed, MAX_ROUNDS};
use crate::finding::Finding;
use crate::tools::{line_before, walk, with_line_feeds};

/// `expanded` is the tree of the text, with its aliases followed.
pub(super) fn expand(fixed: &mut Fixed, expanded: &Node) -> Result<(), Box<Finding>> {
    for _ in 0..MAX_ROUNDS {
        // The only faults left are the anchors, the aliases and the merge keys.
        let marks = match parse(&fixed.text, Options::default()) {
            Ok(root) if is_same(&root, expanded) => return Ok(()),
            Ok(_) => break,
            Err(errors) => Vec::from_iter(errors.iter().map(|error| error.span)),
        };
        let Ok(root) = parse(&fixed.text, Options { aliases: true }) else { break };
        let changes = innermost(&fixed.text, &root, &marks)?;
        let added: usize = changes.iter().map(|change| change.text.len()).sum();
        if changes.is_empty() || added > flowstate_yaml::MAX_FILE_BYTES {
            break;
        }
        fixed.apply(changes);
    }
    Err(Finding::of_file("its YAML aliases cannot be written out safely; replace each by its value by hand").into())
}

/// Removes the anchors whose values have no mark inside, and writes out their aliases.
fn innermost(text: &str, root: &Node, marks: &[Span]) -> Result<Vec<Change>, Box<Finding>> {
    let mut values = Vec::new();
    walk(root, &mut |path| values.extend(path.last().map(|level| level.node.span)));
    values.sort_by_key(|span| (span.start, std::cmp::Reverse(span.end)));
    let mut changes = Vec::new();
    let mut anchors = std::collections::BTreeMap::new();
    for (index, &mark) in marks.iter().enumerate() {
        match text[mark.range()].split_at_checked(1) {
            Some(("&", name)) => {
                let end = values
                    .get(values.partition_point(|value| value.start < mark.end))
                    .map_or(mark.end, |value| value.end);
                let is_innermost = marks.get(index + 1).is_none_or(|next| next.start >= end);
                anchors.insert(name, is_innermost.then(|| (column(text, mark), &text[mark.end..end])));
                let span = Span { start: text[..mark.start].trim_end_matches(' ').len(), end: mark.end };
                let span = if text[..mark.start].ends_with(' ') { span } else { mark };
                changes.extend(is_innermost.then(|| Change { span, text: String::new(), message: String::new() }));
            }
            Some(("*", name)) => {
                let Some(&Some((from, value))) = anchors.get(name) else { continue };
                let value = shifted(value.trim_start_matches(' '), from, column(text, mark));
                let start =
                    if value.starts_with('\n') { text[..mark.start].trim_end_matches(' ').len() } else { mark.start };
                changes.push(Change {
                    span: Span { start, end: mark.end },
                    text: value,
                    message: format!("wrote out the alias *{name}"),
                });
            }
            _ => return Err(Finding::new(mark, "a merge key cannot be rewritten safely; write the keys out").into()),
        }
    }
    Ok(changes)
}

/// The column of the key or the dash that `mark` stands after.
fn column(text: &str, mark: Span) -> usize {
    let before = line_before(text, mark.start).trim_end();
    let key = before.trim_start_matches([' ', '-']);
    if key.is_empty() { before.len().saturating_sub(1) } else { before.len() - key.len() }
}

/// `value`, with each line after its first moved from the column `from` to `to`.
fn shifted(value: &str, from: usize, to: usize) -> String {
    let value = with_line_feeds(value);
    let shift = |(index, line): (usize, &str)| match line.strip_prefix(&" ".repeat(from)) {
        Some(rest) if index > 0 && !rest.is_empty() => " ".repeat(to) + rest,
        _ => line.into(),
    };
    Vec::from_iter(value.split('\n').enumerate().map(shift)).join("\n")
}

fn is_same(one: &Node, other: &Node) -> bool {
    match (&one.kind, &other.kind) {
        (Kind::List(ones), Kind::List(others)) => {
            ones.len() == others.len() && ones.iter().zip(others).all(|(one, other)| is_same(one, other))
        }
        (Kind::Map(ones), Kind::Map(others)) => {
            ones.len() == others.len()
                && ones.iter().zip(others).all(|(one, other)| one.key == other.key && is_same(&one.value, &other.value))
        }
        (one, other) => one == other,
    }
}
