//! Checks a call's arguments against the callee's inputs, and passes on the callee's own faults.

use flowstate_cel::{Conversion, Type};
use flowstate_engine::catalog::AGENT;
use flowstate_yaml::{Span, quote};

use super::Checker;
use super::scope::OutputTypes;
use crate::finding::Finding;
use crate::slot::Slot;
use crate::syntax::{AGENT_PATH, Call};

/// A call of a workflow with more outputs is left untyped, since each call would copy all their types.
const MAX_TYPED_OUTPUTS: usize = 256;

impl<'a> Checker<'a> {
    pub(super) fn call(&mut self, call: &'a Call<'a>, span: Span) -> Option<OutputTypes<'a>> {
        if self.checked_callees.insert(&call.path) {
            for fault in &call.callee.faults {
                self.report(Finding::new(span, fault.in_callee().message).code(fault.code).value(&call.path));
            }
        }
        let is_agent = call.path == AGENT_PATH;
        let interface = &call.callee.interface;
        for argument in &call.arguments {
            let ty = self.slot(&argument.value);
            let Some((written, declaration)) = interface.inputs.get(argument.name) else { continue };
            match argument.value.literal() {
                Some(literal) => self.fits(declaration, written, &literal, &argument.value),
                // Binding reads the text of a number or a bool, which may come from a header or a form.
                None if matches!(ty, Type::String | Type::StringOrBytes)
                    && !self.is_always_text(&argument.value)
                    && is_quotable(&declaration.ty()) => {}
                None => {
                    let whose = if is_agent { "agent" } else { "callee" };
                    let what = format!("the {whose}'s input {}", quote(&written.name));
                    self.contradiction(&argument.value, &ty, &declaration.ty(), &what, &written.name);
                }
            }
        }
        let answer = is_agent.then(|| self.particulars(AGENT, span, &call.arguments)).flatten();
        let outputs = interface.outputs.iter().map(|(name, ty)| (name.as_str(), ty.clone()));
        (interface.outputs.len() <= MAX_TYPED_OUTPUTS).then(|| outputs.chain(answer.map(|ty| ("json", ty))).collect())
    }

    /// Whether it is text whatever the types of the names in it.
    fn is_always_text(&self, slot: &Slot) -> bool {
        slot.whole().is_none_or(|fence| self.types.check(&fence.ast.root) == Ok(Type::String))
    }

    /// Reports a value whose type is known, and cannot be bound to what is `declared` for `name`.
    pub(super) fn contradiction(&mut self, slot: &Slot, given: &Type, declared: &Type, what: &str, name: &str) {
        if let Some(found) = given.mismatch(declared, Conversion::Binding) {
            let message = format!("{what} is declared `{declared}`, but this gives {found}; convert it");
            self.report(Finding::new(slot.span(), message).value(name));
        }
    }
}

fn is_quotable(ty: &Type) -> bool {
    ty.is_number() || *ty == Type::Bool
}
