//! Warnings: what a Flowfile may say, and its writer seldom means.

use flowstate_api::pb;
use flowstate_yaml::{Node, Problem, Style, quote};

use crate::{diagnostics, fence};

/// Names that only a workflow would read. In `$${HOME}` the escape is meant for a shell.
const WORKFLOW_NAMES: [&str; 7] = ["inputs", "vars", "steps", "item", "payload", "response", "event"];

/// The first few warnings about the Flowfile `source`, without those of its callees.
pub fn warnings(source: &[u8]) -> Vec<pb::Diagnostic> {
    let describe = |Problem { position, message }| pb::Diagnostic {
        line: position.line as u32,
        column: position.column as u32,
        message,
        code: "general".into(),
        ..Default::default()
    };
    flowstate_yaml::warnings(source, lint).into_iter().map(describe).collect()
}

/// The [`warnings`] about each of `files`, given as a name and a source. Each reads `name:line:column: message`.
pub fn warning_lines<'a>(files: impl IntoIterator<Item = (&'a str, &'a [u8])>) -> Vec<String> {
    let lines = |(name, source)| warnings(source).into_iter().map(move |warning| diagnostics::line(name, &warning));
    files.into_iter().flat_map(lines).collect()
}

/// The [`Lint`](flowstate_yaml::Lint) of Flowfiles.
pub fn lint(key: &str, scalar: &Node) -> Option<String> {
    let text = scalar.as_str()?;
    let fence = text.trim_end_matches([' ', '\t']);
    let is_padded = fence != text && fence.rfind("${") == Some(0) && fence.ends_with('}');
    if scalar.style == Style::Block && is_padded {
        return Some("the spaces after this fence turn its value into text; remove them".into());
    }
    if key == "description" { None } else { escaped_price(text) }
}

/// `$${inputs.price}` looks like a dollar sign and a fence, but it is the escape for `${`.
fn escaped_price(text: &str) -> Option<String> {
    let mut escapes = text.match_indices("$${").take(fence::MAX_FENCES);
    escapes.find_map(|(at, escape)| {
        let start = at + escape.len();
        let source = &text[start..fence::closing_brace(text, start)?];
        let ast = flowstate_cel::parse(source).ok()?;
        ast.root.references().iter().any(|read| WORKFLOW_NAMES.contains(&read.name.as_str())).then(|| {
            format!(
                "`$${{` writes the characters `${{`, so {} is not computed; for a dollar sign before its value, write {}",
                quote(source),
                quote(&format!("${{'$'}}${{{source}}}"))
            )
        })
    })
}
