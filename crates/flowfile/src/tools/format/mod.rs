//! Writes a Flowfile in its one layout. docs/editing.md has the rules.

mod entries;
mod print;
mod scalars;

use flowstate_engine::Catalog;
use flowstate_yaml::Document;

use super::{with_line_ends, with_line_feeds};
use crate::{Diagnostics, Resolver, outline};

/// The formatted text of the Flowfile or module `name`, with the line ends of `text`.
///
/// It is checked to compile to the same workflow and to have the same comments, and is refused otherwise.
pub fn format(name: &str, text: &str, resolver: &dyn Resolver) -> Result<String, Diagnostics> {
    let catalog = Catalog::builtin();
    let compiled = |text: &str| outline(name, text.as_bytes(), &catalog, resolver).map(|outline| outline.workflow);
    let workflow = compiled(text)?;
    let source = with_line_feeds(text);
    let formatted = print::print(&source, entries::arrange(&source, &Document::parse(&source)));
    if formatted != source && (compiled(&formatted).ok() != Some(workflow) || comments(&formatted) != comments(&source))
    {
        return Err(Diagnostics::of_file(
            "formatting would change its meaning or lose a comment, so it is left alone; please report this",
        ));
    }
    Ok(with_line_ends(&formatted, text))
}

/// `value` as it is written after a key.
pub(crate) fn plain_if_safe(value: &str) -> String {
    scalars::string(value, false, scalars::Context::Value)
}

fn comments(text: &str) -> Vec<&str> {
    let mut comments = Vec::from_iter(Document::parse(text).comments.iter().map(|span| text[span.range()].trim_end()));
    comments.sort_unstable();
    comments
}
