//! Checks a call's arguments against the callee's inputs, and passes on the callee's own faults.

use flowstate_api::pb::input_declaration::Type as Declared;
use flowstate_cel::Type;
use flowstate_yaml::{Span, quote};

use super::Checker;
use crate::finding::Finding;
use crate::slot::Slot;
use crate::syntax::{Call, type_name};

impl<'a> Checker<'a> {
    pub(super) fn call(&mut self, call: &'a Call<'a>, span: Span) {
        if self.checked_callees.insert(&call.path) {
            for fault in &call.callee.faults {
                self.report(Finding::new(span, &fault.message).code(fault.code).value(&call.path));
            }
        }
        for argument in &call.arguments {
            self.each_site(&argument.value, Self::references);
            let Some((written, declaration)) = call.callee.inputs.get(argument.name) else {
                continue;
            };
            match argument.value.literal() {
                Some(literal) => self.fits(declaration, written, &literal, &argument.value),
                None => {
                    let (declared, what) = (
                        written.r#type.as_known().unwrap_or_default(),
                        format!("the callee's input {}", quote(&written.name)),
                    );
                    self.contradiction(&argument.value, declared, &what, &written.name);
                }
            }
        }
    }

    /// Reports an expression whose type is known, and cannot be bound to what is `declared` for `name`.
    pub(super) fn contradiction(&mut self, slot: &Slot, declared: Declared, what: &str, name: &str) {
        let given = match slot.ast().map(|ast| self.types.check(&ast.root)) {
            Some(Ok(Type::String)) => Declared::TYPE_STRING,
            Some(Ok(Type::Int)) => Declared::TYPE_INT,
            Some(Ok(Type::Double)) => Declared::TYPE_FLOAT,
            Some(Ok(Type::Bool)) => Declared::TYPE_BOOL,
            Some(Ok(Type::Timestamp)) => Declared::TYPE_TIMESTAMP,
            Some(Ok(Type::Duration)) => Declared::TYPE_DURATION,
            Some(Ok(Type::Bytes)) => Declared::TYPE_BYTES,
            Some(Ok(Type::List(_))) => Declared::TYPE_LIST,
            Some(Ok(Type::Map(..))) => Declared::TYPE_STRUCT,
            _ => return,
        };
        let takes_text = matches!(
            declared,
            Declared::TYPE_ENUM | Declared::TYPE_TIMESTAMP | Declared::TYPE_DURATION | Declared::TYPE_BYTES
        );

        let is_number = |ty| matches!(ty, Declared::TYPE_INT | Declared::TYPE_FLOAT);
        let suits = declared == given
            || (takes_text && given == Declared::TYPE_STRING)
            || (is_number(declared) && is_number(given));
        if !suits {
            let message = format!(
                "{what} is declared `{}`, but this gives `{}`; convert it",
                type_name(declared),
                type_name(given)
            );
            self.report(Finding::new(slot.span(), message).value(name));
        }
    }
}
