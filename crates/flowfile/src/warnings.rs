//! Warnings: what a Flowfile may say, and its writer seldom means.

use flowstate_api::pb;
use flowstate_yaml::{Node, Style, quote};

use crate::{diagnostics, fence};

/// Names that only a workflow would read. In `$${HOME}` the escape is meant for a shell.
const WORKFLOW_NAMES: [&str; 7] = ["inputs", "vars", "steps", "item", "payload", "response", "event"];

/// Something that is valid and probably a mistake. It displays as `file:line:column: message`.
#[derive(Clone, Debug)]
pub struct Warning {
    /// The file that it is in.
    pub file: String,
    /// Where and what it is.
    pub diagnostic: pb::Diagnostic,
}

impl std::fmt::Display for Warning {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let bare = pb::Diagnostic {
            step: String::new(),
            field: String::new(),
            kind: String::new(),
            ..self.diagnostic.clone()
        };
        f.write_str(&diagnostics::line(&self.file, &bare))
    }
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
