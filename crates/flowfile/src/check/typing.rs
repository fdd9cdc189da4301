//! The types of the names in scope, and of the values that are built from them.

use std::collections::BTreeSet;

use flowstate_cel::{Fields, Names, Type};

use super::Checker;
use crate::finding::{Code, Finding};
use crate::slot::{Fence, Form, Slot, Term};

/// The types that are the same in every file.
pub(super) struct Roots {
    run: Type,
    trigger: Type,
    pub(super) sender: Type,
    pub(super) failure: Type,
}

/// A record that has no other fields.
pub(super) fn closed<'n>(name: &str, fields: impl IntoIterator<Item = (&'n str, Type)>) -> Type {
    Type::record(name, Fields::Closed(BTreeSet::new()), fields)
}

impl Default for Roots {
    fn default() -> Self {
        let with_texts = |name, texts: &[&'static str], others: Vec<_>| {
            closed(name, texts.iter().map(|text| (*text, Type::String)).chain(others))
        };
        let starter = with_texts(
            "`run.identity`",
            &["subject", "issuer", "namespace", "principal"],
            vec![("claims", Type::map_of(Type::Dyn))],
        );
        let sender = with_texts(
            "a sender's identity",
            &["subject", "issuer", "namespace", "deployment", "principal"],
            Vec::new(),
        );
        Self {
            run: with_texts(
                "`run`",
                &["workflow_id", "run_id"],
                vec![("identity", starter), ("local", Type::Bool), ("started_at", Type::Timestamp)],
            ),
            trigger: with_texts(
                "`trigger`",
                &["kind", "name", "principal", "delivery_id"],
                vec![("scheduled_at", Type::Timestamp)],
            ),
            sender: closed("a sender", [("identity", sender), ("accepted_at", Type::Timestamp), ("local", Type::Bool)]),
            failure: with_texts("a failure", &["kind", "message"], vec![("retryable", Type::Bool)]),
        }
    }
}

impl Names for Checker<'_> {
    fn variable(&self, name: &str) -> Option<Type> {
        self.names.get(name).cloned().or_else(|| match name {
            "run" => Some(self.roots.run.clone()),
            "trigger" => Some(self.roots.trigger.clone()),
            _ => None,
        })
    }

    fn member(&self, root: &str, field: &str) -> Option<Type> {
        match root {
            _ if self.names.get(root).is_some() => None,
            "inputs" => self.interface.inputs.get(field).map(|(_, declaration)| declaration.ty()),
            "vars" => self.var_types.get(field).cloned(),
            "steps" => self.steps.get(field).map(|visible| visible.ty.clone()),
            _ => None,
        }
    }
}

impl Checker<'_> {
    /// Reports a `slot` whose type is known, and is none of `wanted`. `rule` says what it must be.
    pub(super) fn expect(&mut self, slot: &Slot, ty: &Type, wanted: &[Type], rule: &str) {
        if wanted.iter().all(|wanted| ty.mismatch(wanted, flowstate_cel::Conversion::None).is_some()) {
            self.report_mistyped(
                Finding::new(slot.span(), format!("{rule}, and this has the type {ty}")).code(Code::TypeMismatch),
            );
        }
    }

    /// Checks the value of `key`, which must be a bool.
    pub(super) fn condition(&mut self, slot: &Slot, key: &str) {
        let ty = self.slot(slot);
        self.expect(slot, &ty, &[Type::Bool], &format!("`{key}` must be true or false"));
    }
}

/// The type of a value once a run has kept it, given that of each fence in written order.
pub(super) fn of_term(term: &Term, fence_type: &mut impl FnMut(&Fence) -> Type) -> Type {
    match &term.form {
        Form::Scalar(value) => Type::of(value).kept(),
        Form::Whole(fence) => fence_type(fence).kept(),
        Form::Interpolation(_) => {
            term.each_fence(&mut |fence, _| drop(fence_type(fence)));
            Type::String
        }
        Form::List(items) => Type::list_of(Type::common(items.iter().map(|item| of_term(item, fence_type)).collect())),
        Form::Map(entries) if entries.is_empty() => Type::map_of(Type::Dyn),
        Form::Map(entries) => {
            Type::written(entries.iter().map(|(key, entry)| ((*key).into(), of_term(entry, fence_type))).collect())
        }
        Form::Secret(_) | Form::Unreadable => Type::Dyn,
    }
}
