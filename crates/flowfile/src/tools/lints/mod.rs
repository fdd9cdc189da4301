//! Advice on a valid file. docs/editing.md lists the rules.

mod expressions;
mod steps;

use flowstate_api::pb;
use flowstate_engine::Catalog;
use flowstate_yaml::{Node, Span};

use super::Index;
use crate::Diagnostics;
use crate::finding::{Finding, Findings, MAX_DIAGNOSTICS};
use crate::syntax::File;

struct Linter<'a> {
    text: &'a str,
    root: &'a Node,
    file: &'a File<'a>,
    index: &'a Index,
    catalog: &'a Catalog,
    /// The `value` of each is its rule.
    list: Vec<Finding>,
}

impl Linter<'_> {
    fn report(&mut self, rule: &str, span: Span, message: impl Into<String>) {
        if self.list.len() < MAX_DIAGNOSTICS {
            self.list.push(Finding::new(span, message).value(rule));
        }
    }
}

/// The `code` of each is its rule.
pub(crate) fn find(text: &str, root: &Node, file: &File, index: &Index, catalog: &Catalog) -> Vec<pb::Diagnostic> {
    let mut linter = Linter { text, root, file, index, catalog, list: Vec::new() };
    linter.steps();
    linter.expressions();
    let found = Diagnostics::new(text, Some(root), Findings { list: linter.list, is_cut: false });
    found.iter().map(|lint| pb::Diagnostic { code: lint.value.clone(), value: String::new(), ..lint.clone() }).collect()
}
