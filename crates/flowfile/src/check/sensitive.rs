//! Keeps sensitive inputs out of log messages and prompts, which other people read.

use std::collections::BTreeMap;

use flowstate_cel::Expr;
use flowstate_yaml::quote;

use super::Checker;
use crate::finding::{Code, Finding};
use crate::slot::{self, Slot};

impl Checker<'_> {
    fn is_sensitive(&self, input: &str) -> bool {
        self.inputs.get(input).is_some_and(|input| input.sensitive)
    }

    pub(super) fn sensitive_log(&mut self, message: &Slot) {
        let Some(ast) = message.ast().filter(|_| self.has_sensitive_input) else { return };
        let shown = slot::operands(&ast.root, "_+_").into_iter().map(|operand| match operand.as_call("string") {
            Some([converted]) => converted,
            _ => operand,
        });
        let mut names =
            shown.filter_map(|operand| selected_input(operand).or(indexed_input(operand).map(|(_, name)| name)));
        if let Some(name) = names.find(|name| self.is_sensitive(name)) {
            let fault = format!(
                "this would write the sensitive input {} to the log; leave it out, or log \
                 something derived from it, such as its `size()`",
                quote(name)
            );
            self.report(Finding::new(message.span(), fault).code(Code::SensitiveInLog).value(name));
        }
    }

    /// `what` is a prompt, or other text that is shown as one is.
    pub(super) fn sensitive_prompt(&mut self, prompt: &Slot, what: &str) {
        if prompt.is_secret() {
            let message = format!("{what} is shown to whoever can see the run, so it cannot be a secret; write text");
            self.report(Finding::new(prompt.span(), message).code(Code::SensitiveInPrompt));
        }
        if !self.has_sensitive_input {
            return;
        }
        self.each_site(prompt, |checker, site| {
            let mut indexes = BTreeMap::new();
            site.fence
                .ast
                .root
                .walk(&mut |expr| indexes.extend(indexed_input(expr).map(|(root, name)| (root.span.start, name))));
            checker.each_reference(site, |checker, reference| {
                let name = reference.path.first().map(String::as_str).or(indexes.get(&reference.span.start).copied());
                let message = match name {
                    _ if reference.name != "inputs" => return None,
                    Some(name) if !checker.is_sensitive(name) => return None,
                    Some(name) => format!(
                        "{what} is shown to whoever can see the run, so it cannot use the \
                         sensitive input {}; leave it out",
                        quote(name)
                    ),
                    None => format!(
                        "this could put a sensitive input in {what}; name each input that it reads, as `inputs.NAME`"
                    ),
                };
                Some(site.about(reference, reference.path.len().min(1), Code::SensitiveInPrompt, message, None))
            });
        });
    }
}

/// The `N` of `inputs.N`.
fn selected_input(expr: &Expr) -> Option<&str> {
    let ["inputs", name] = slot::path(expr)? else { return None };
    Some(name)
}

/// The `inputs` and the `N` of `inputs['N']`.
fn indexed_input(expr: &Expr) -> Option<(&Expr, &str)> {
    let [root, key] = expr.as_call("_[_]")? else { return None };
    Some((root, key.as_const()?.as_str()?)).filter(|_| root.as_ident() == Some("inputs"))
}
