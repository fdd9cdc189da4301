//! Reads a `call`: finds and compiles the callee, and matches `digest` and `with` against it.

use std::collections::BTreeSet;
use std::rc::Rc;

use flowstate_yaml::{Node, Span, quote};

use super::Reader;
use super::mappings::Mapping;
use crate::finding::{Advice, Code, Edit, Finding, Safety};
use crate::session::Source;
use crate::syntax::{Call, Slots, Text};
use crate::unit::Unit;

impl<'a> Reader<'a, '_, '_> {
    pub(super) fn call(&mut self, step: Mapping<'a>, node: &'a Node) -> Option<Call<'a>> {
        let pin = self.optional(step, "digest", Self::text);
        let with = step.node.get("with");
        let arguments = with.map_or(Some(Vec::new()), |with| self.slots(with));
        let path = self.string(node)?;
        if self.findings.is_cut {
            return None;
        }
        let source = self.session.fetch(&path).map_err(|why| {
            self.report(Finding::new(node.span, format!("cannot call {}: {why}", quote(&path))).value(&path));
        });
        let source = source.ok()?;
        if let Some(pin) = pin {
            self.match_digest(&pin, &source, &path, ("callee", Code::General))?;
        }
        let callee = self.callee(&source, &path, node.span)?;
        let arguments = arguments?;
        self.match_arguments(&arguments, &callee, node.span, with.unwrap_or(node).span);
        Some(Call { path, digest: source.digest.clone(), callee, arguments })
    }

    pub(super) fn match_digest(
        &mut self,
        pin: &Text,
        source: &Source,
        path: &str,
        (what, code): (&str, Code),
    ) -> Option<()> {
        if pin.value.eq_ignore_ascii_case(&source.digest) {
            return Some(());
        }
        let is_digest = pin.value.split_once(':').is_some_and(|(method, hex)| {
            method.eq_ignore_ascii_case("sha256") && hex.len() == 64 && hex.bytes().all(|c| c.is_ascii_hexdigit())
        });
        let fault = match is_digest {
            true => "has changed since this `digest` was written",
            false => "is pinned by a `digest` that is not `sha256:` and 64 hex digits",
        };
        let message = format!("{} {fault}; review the {what}, then write `{}`", quote(path), source.digest);
        self.refuse(
            Finding::new(pin.span, message)
                .code(code)
                .value(&pin.value)
                .edit(Edit { safety: Safety::Pin, ..Edit::scalar(pin.span, &source.digest) })
                .guess_if(!is_digest),
        )
    }

    /// A callee's faults are reported at the first call of it.
    pub(super) fn callee(&mut self, source: &Source, path: &str, call: Span) -> Option<Rc<Unit>> {
        if self.unsound_callees.iter().any(|unsound| unsound == path) {
            return None;
        }
        let faults = match self.session.callee(source) {
            Ok(unit) => return Some(unit),
            Err(faults) => faults,
        };
        self.unsound_callees.push(path.into());
        faults.into_iter().for_each(|fault| self.report(Finding::new(call, fault.message).value(path)));
        None
    }

    fn match_arguments(&mut self, arguments: &Slots, callee: &Unit, call: Span, with: Span) {
        let name = quote(&callee.workflow.name);
        let declared = &callee.input_names;
        let bound: BTreeSet<_> = arguments.iter().map(|argument| argument.name).collect();
        for argument in arguments.iter().filter(|argument| !declared.contains(argument.name)) {
            if self.findings.is_cut {
                return;
            }
            let unbound = declared.iter().map(String::as_str).filter(|input| !bound.contains(input));
            let advice = Advice::new(argument.name, "inputs left to bind", unbound);
            let message = format!("the callee {name} has no input {}; {advice}", quote(argument.name));
            let finding = Finding::new(argument.key, message).reported_at(with).value(argument.name);
            self.report(finding.edit(advice.edit(argument.key)));
        }
        for input in callee.required_inputs.iter().filter(|input| !bound.contains(input.as_str())) {
            if self.findings.is_cut {
                return;
            }
            let message = format!("the callee {name} requires the input {}; bind it under `with`", quote(input));
            self.report(Finding::new(call, message).value(input));
        }
    }
}
