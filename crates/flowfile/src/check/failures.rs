//! Checks each name of a kind of error: in `fail`, in `continue_on_error`, and beside `failure.kind`.

use std::collections::BTreeSet;

use flowstate_cel::{Expr, Type};
use flowstate_engine::ErrorKind;
use flowstate_yaml::quote;

use super::Checker;
use super::expressions::Site;
use crate::finding::{Advice, Code, Finding};
use crate::slot;
use crate::syntax::{Fail, File, Step, descendants};

/// The kinds that a step of `file` can fail with: ours, the file's, and those of its callees at any depth.
pub(crate) fn kinds_of(file: &File) -> BTreeSet<String> {
    let mut kinds = BTreeSet::from_iter(ErrorKind::built_in().chain(declared(file)).map(String::from));
    let mut seen = BTreeSet::new();
    for call in descendants(&file.steps).filter_map(Step::call).filter(|call| seen.insert(&call.path)) {
        kinds.extend(call.callee.error_kinds.iter().cloned());
    }
    kinds
}

fn declared<'f>(file: &'f File) -> impl Iterator<Item = &'f str> + Clone {
    file.errors.iter().map(|own| own.name).chain(file.imports.errors.iter().map(|imported| imported.name.as_str()))
}

impl Checker<'_> {
    pub(super) fn fail(&mut self, Fail { error, message }: &Fail) {
        let declared = declared(self.file);
        if !declared.clone().any(|name| name == error.value) {
            let advice = Advice::new(&error.value, "errors", declared);
            let remedy =
                if advice.near.is_some() { advice.to_string() } else { "add it to the file's `errors`".into() };
            let finding =
                Finding::new(error.span, format!("the error {} is not declared; {remedy}", quote(&error.value)));
            self.report(finding.code(Code::UnresolvedReference).value(&error.value).edit(advice.edit(error.span)));
        }
        let Some(message) = message else { return };
        let ty = self.slot(message);
        self.sensitive_prompt(message, "a failure's message");
        if !matches!(ty, Type::String | Type::StringOrBytes | Type::Dyn)
            || message.literal().is_some_and(|it| it.as_str().is_none())
        {
            let fault = "`message` must be text; write words around the value, or wrap it in `string(...)` or `json.encode(...)`";
            self.report(Finding::new(message.span(), fault).code(Code::TypeMismatch));
        }
    }

    pub(super) fn tolerated_kinds(&mut self, step: &Step) {
        for kind in step.tolerates.iter().flatten() {
            if let Some((message, advice)) = self.unknown_kind(&kind.value) {
                let finding = Finding::new(kind.span, message).edit(advice.edit(kind.span));
                self.report(finding.code(Code::ConstraintViolation).value(&kind.value));
            }
        }
    }

    /// A comparison with a kind that nothing has would be false for ever, with no error to show it.
    pub(super) fn compared_kinds(&mut self, site: Site) {
        if !site.fence.source().contains("failure") {
            return;
        }
        let is_kind = |side: &Expr| matches!(slot::path(side), Some(["steps", _, "failure", "kind"]));
        site.fence.ast.root.walk(&mut |expr| {
            let compared = match (expr.as_call("_==_").or(expr.as_call("_!=_")), expr.as_call("@in")) {
                (Some([kind, other]), _) | (Some([other, kind]), _) if is_kind(kind) => std::slice::from_ref(other),
                (_, Some([kind, list])) if is_kind(kind) => list.as_plain_list().unwrap_or_default(),
                _ => return,
            };
            for literal in compared {
                let Some(kind) = literal.as_const().and_then(|kind| kind.as_str()) else { continue };
                if let Some((message, _)) = self.unknown_kind(kind) {
                    let finding = site.finding(Code::ConstraintViolation, message).value(kind);
                    self.report(finding.underline(site.locate(slot::bytes(literal.span))));
                }
            }
        });
    }

    fn unknown_kind(&self, kind: &str) -> Option<(String, Advice<'_>)> {
        if self.error_kinds.contains(kind) || self.findings.is_cut {
            return None;
        }
        let advice = Advice::new(kind, "kinds", self.error_kinds.iter().map(String::as_str));
        Some((format!("the kind of error {} is neither built in nor under `errors`; {advice}", quote(kind)), advice))
    }
}
