//! What a change to a workflow or a module breaks for those who use it, and what more it lets a run do.

mod contract;
mod gates;
mod reach;

use flowstate_api::pb;
use flowstate_yaml::{Document, Span};

pub use self::contract::input_type;
use super::{Level, walk};
use crate::Diagnostics;
use crate::finding::{Finding, Findings};

/// One finding, and what in the new file it is about.
struct Break {
    place: Place,
    message: String,
}

enum Place {
    /// An entry of a top-level key, or if that is gone, the key.
    Entry(&'static str, String),
    /// The step with this id.
    Step(String),
    /// The first value that has this text in it.
    Text(String),
}

/// What breaks between two versions of a file. `text` is the newer one's, and the findings are placed in it.
pub fn breaking_changes(old: &pb::Workflow, new: &pb::Workflow, text: &str) -> Option<Diagnostics> {
    let root = Document::parse(text).root;
    let locate = |place: &Place| {
        let mut found: Option<Span> = None;
        walk(&root, &mut |path| {
            let span = match (place, path) {
                (Place::Entry(section, name), [_, outer, entry]) if outer.key == *section && entry.key == name => {
                    entry.key_span
                }
                (Place::Step(id), [.., Level { key: "id", node, .. }]) if node.as_str() == Some(id) => Some(node.span),
                (Place::Text(part), [.., Level { node, .. }]) if node.as_str().is_some_and(|it| it.contains(part)) => {
                    Some(node.span)
                }
                _ => None,
            };
            found = found.or(span);
        });
        let section = if let Place::Entry(section, _) = place { section } else { "steps" };
        found.or_else(|| Some(root.as_map()?.iter().find(|pair| pair.key == section)?.key_span))
    };
    let breaks =
        [contract::compare(old, new), reach::compare(old, new), gates::compare(old, new)].into_iter().flatten();
    let findings: Findings = breaks
        .map(|Break { place, message }| Finding { subject: locate(&place), ..Finding::of_file(message) })
        .collect();
    (!findings.list.is_empty()).then(|| Diagnostics::new(text, Some(&root), findings))
}
