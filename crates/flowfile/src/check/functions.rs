//! Checks each function against its signature, and each use of a module's alias.

use flowstate_api::pb;
use flowstate_cel::{Conversion, Expr, Reference, Signature, Type};
use flowstate_yaml::quote;

use super::Checker;
use super::expressions::Site;
use crate::finding::{Advice, Code, Finding};
use crate::lower;
use crate::syntax::{Function, Named, Text, descendants};

impl<'a> Checker<'a> {
    pub(super) fn functions(&mut self) {
        for declared in lower::functions(self.file) {
            let params =
                declared.parameters.iter().map(|param| (param.name.clone(), self.type_of(&param.r#type))).collect();
            let signature = Signature { params, result: self.type_of(&declared.result) };
            self.types.declare_function(declared.name, signature);
        }
        self.file.functions.iter().for_each(|function| self.function(function));
        self.file.imports.aliases.iter().for_each(|alias| self.alias(alias));
    }

    pub(super) fn type_of(&self, written: &pb::Type) -> Type {
        self.records.as_ref().and_then(|records| records.type_of(written).ok()).unwrap_or(Type::Dyn)
    }

    fn function(&mut self, Named { name, value: function, .. }: &'a Named<Function>) {
        let params = Vec::from_iter(function.params.iter().map(|param| (param.name, self.type_of(&param.value))));
        let names = Vec::from_iter(function.params.iter().map(|param| param.name));
        let ty = self.binding(params, |checker| {
            checker.slot_over(&function.body, &names, |site, reference| {
                let advice = Advice::new(&reference.name, "parameters", names.iter().copied());
                let message = format!(
                    "a function reads only its parameters, and {} is not one; pass it in, or {advice}",
                    quote(&reference.name)
                );
                site.about(reference, 0, Code::UnresolvedReference, message, advice.near).guess_if(advice.has_rival)
            })
        });
        let result = self.type_of(&function.result);
        if let Some(found) = ty.mismatch(&result, Conversion::None) {
            let message = format!("{} returns `{result}`, but its body gives {found}", quote(name));
            self.report(Finding::new(function.body.span(), message).code(Code::TypeMismatch).value(*name));
        }
    }

    fn alias(&mut self, Text { span, value: alias }: &Text) {
        let file = self.file;
        let mut names = (descendants(&file.steps).map(|step| step.id()))
            .chain(file.inputs.iter().map(|it| it.name))
            .chain(file.outputs.iter().map(|it| it.name))
            .chain(file.vars.iter().map(|it| it.name))
            .chain(file.functions.iter().map(|it| it.name));
        if names.any(|name| name == alias) {
            let message = format!(
                "the alias {} is also a step, an input, an output, a var or a function; rename one",
                quote(alias)
            );
            self.report(Finding::new(*span, message).value(alias));
        }
    }

    fn is_alias(&self, name: &str) -> bool {
        self.file.imports.aliases.iter().any(|alias| alias.value == name) && self.names.get(name).is_none()
    }

    pub(super) fn is_module(&self, reference: &Reference) -> bool {
        self.is_alias(&reference.name)
    }

    /// The fault of a use of an alias that calls none of its module's functions.
    pub(super) fn unknown_member(&self, site: Site, reference: &Reference) -> Option<Finding> {
        let alias = &reference.name;
        let offered = self
            .file
            .imports
            .functions
            .iter()
            .filter_map(|function| function.name.strip_prefix(alias)?.strip_prefix('.'));
        let message = match reference.method.as_deref().filter(|_| reference.path.is_empty()) {
            Some(called) if offered.clone().any(|name| name == called) => return None,
            Some(called) => format!(
                "the module {} has no function {}; {}",
                quote(alias),
                quote(called),
                Advice::new(called, "functions", offered)
            ),
            None => format!(
                "{} is a module, and an expression can only call its functions, as in `{alias}.name(...)`",
                quote(alias)
            ),
        };
        Some(site.about(reference, 0, Code::UnresolvedReference, message, None))
    }

    /// Whether `expr` calls a function that was reported as unknown, or that may be one which could not be read.
    pub(super) fn calls_unknown_function(&self, expr: &Expr) -> bool {
        let file = self.file;
        if file.has_lost_declarations {
            return true;
        }
        let mut is_found = false;
        if !file.imports.aliases.is_empty() {
            expr.walk(&mut |part| {
                let name = part.called_name().unwrap_or_default();
                is_found |= name.split_once('.').is_some_and(|(alias, _)| self.is_alias(alias))
                    && file.imports.functions.iter().all(|known| known.name != name);
            });
        }
        is_found
    }
}
