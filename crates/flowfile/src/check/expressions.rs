//! Takes each expression of a slot through the checks of references and of types.

use std::ops::Range;

use flowstate_cel::{CheckError, Inferred, NAMESPACES, Reference, Type};
use flowstate_yaml::{Span, quote};

use super::{Checker, typing};
use crate::finding::{Code, Edit, Finding};
use crate::slot::{self, Fence, Slot};

/// One expression, and the slot that holds it.
#[derive(Clone, Copy)]
pub(super) struct Site<'e> {
    text: &'e str,
    slot: &'e Slot<'e>,
    pub(super) fence: &'e Fence<'e>,
    is_interpolated: bool,
}

impl Site<'_> {
    /// A finding at the slot's value, or at the fence if that is inside a list or a mapping.
    pub(super) fn finding(self, code: Code, message: impl Into<String>) -> Finding {
        let finding = Finding::new(self.slot.span(), message).code(code);
        if !self.slot.is_collection() {
            return finding;
        }
        let fence = self.fence.span(self.text);
        finding.reported_at(fence).underline(fence)
    }

    /// A finding about one name of `reference`: 0 is its root. `replacement` is CEL to write in
    /// place of that name.
    pub(super) fn about(
        self,
        reference: &Reference,
        index: usize,
        code: Code,
        message: String,
        replacement: Option<&str>,
    ) -> Finding {
        let name = index.checked_sub(1).map_or(&reference.name, |field| &reference.path[field]);
        let spot = self.name_span(reference, index);
        let edit = spot.zip(replacement).map(|(spot, replacement)| Edit::write(spot, replacement));
        self.finding(code, message).underline(spot).value(name).edit(edit)
    }

    pub(super) fn locate(self, part: Range<usize>) -> Option<Span> {
        self.fence.locate(self.text, part)
    }

    /// Where one name of `reference` is in the file: 0 is its root.
    pub(super) fn name_span(self, reference: &Reference, index: usize) -> Option<Span> {
        let mut at = reference.span.start as usize;
        let pieces = self.fence.source().get(at..)?.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
        let source = self.fence.source();
        let mut words = pieces.map(|word| {
            let range = at..at + word.len();
            at = source.ceil_char_boundary(range.end + 1);
            (word, range)
        });
        let mut found = None;
        for name in [&reference.name].into_iter().chain(&reference.path[..index]) {
            found = Some(words.find(|(word, _)| word == name)?.1);
        }
        self.locate(found?)
    }
}

impl<'a> Checker<'a> {
    /// Checks a slot's references against the scope, and its types. Gives the type of its value.
    pub(super) fn slot(&mut self, slot: &Slot) -> Type {
        self.slot_with(slot, Self::references)
    }

    /// The same, where `references` checks the names.
    pub(super) fn slot_with(&mut self, slot: &Slot, references: impl Fn(&mut Self, Site)) -> Type {
        let mut types = Vec::new();
        self.each_site(slot, |checker, site| {
            checker.index_site(site);
            let before = checker.findings.list.len();
            references(checker, site);
            let has_sound_names = checker.findings.list.len() == before;
            types.push(checker.types(site, has_sound_names));
        });
        let mut types = types.into_iter();
        typing::of_term(&slot.term, &mut |_| types.next().unwrap_or(Type::Dyn))
    }

    /// Checks a slot that may read only `names`. `refusal` is given any other, and says why not.
    pub(super) fn slot_over(
        &mut self,
        slot: &Slot,
        names: &[&str],
        refusal: impl Fn(Site, &Reference) -> Finding,
    ) -> Type {
        let ty = self.slot_with(slot, |checker, site| {
            checker.each_reference(site, |checker, reference| match reference.name.as_str() {
                "inputs" if names.contains(&"inputs") => checker.reference(site, reference),
                name => (!names.contains(&name)).then(|| refusal(site, reference)),
            });
        });
        self.narrow_scope(slot, names);
        ty
    }

    pub(super) fn each_site(&mut self, slot: &Slot, mut check: impl FnMut(&mut Self, Site)) {
        let text = self.text;
        slot.term.each_fence(&mut |fence, is_interpolated| {
            if !self.findings.is_cut {
                check(self, Site { text, slot, fence, is_interpolated });
            }
        });
    }

    pub(super) fn each_reference(&mut self, site: Site, fault: impl Fn(&Self, &Reference) -> Option<Finding>) {
        // A type has no fields, so `list.value` means a variable that happens to be called `list`.
        let is_variable = |name: &Reference| match name.is_type_name() {
            true => !name.path.is_empty() && name.name != "google",
            false => !NAMESPACES.contains(&name.name.as_str()),
        };
        for reference in site.fence.ast.root.free_names().into_iter().filter(is_variable) {
            let finding = match self.is_module(&reference) {
                _ if self.findings.is_cut => None,
                true => self.unknown_member(site, &reference),
                false => fault(self, &reference),
            };
            finding.into_iter().for_each(|finding| self.report(finding));
        }
    }

    /// An expression with an unknown name is held only to CEL's own rules, so that the name is reported once.
    fn types(&mut self, site: Site, has_sound_names: bool) -> Type {
        let root = &site.fence.ast.root;
        if self.calls_unknown_function(root) {
            return Type::Dyn;
        }
        let describe = |error: CheckError| {
            (format!("type error in {}: {}", quote(site.fence.source().trim()), error.message), error.span)
        };
        let located =
            |(message, span)| site.finding(Code::TypeMismatch, message).underline(site.locate(slot::bytes(span)));
        let mut ty = self.types.check(root);
        let is_wrong_for_any_names = ty.is_err();
        if ty.is_ok() && has_sound_names {
            ty = self.types.infer(root, self).map(|Inferred { ty, warnings }| {
                warnings.into_iter().for_each(|warning| self.warnings.push(located((warning.message, warning.span))));
                ty
            });
        }
        let fault = match ty {
            Err(error) => describe(error),
            Ok(
                ty @ (Type::List(_) | Type::Map(..) | Type::Record(_) | Type::Null | Type::Optional(_) | Type::Type),
            ) if site.is_interpolated => {
                let remedy = if matches!(ty, Type::Optional(_)) {
                    "add `.orValue('')`"
                } else {
                    "wrap it in `json.encode(...)`"
                };
                let source = quote(site.fence.source().trim());
                (
                    format!(
                        "{source} has the type {ty}, which `string()` cannot put into text; \
                         {remedy}"
                    ),
                    root.span,
                )
            }
            Ok(ty) => return ty,
        };
        if is_wrong_for_any_names {
            self.report(located(fault))
        } else {
            self.report_mistyped(located(fault))
        }
        Type::Dyn
    }
}
