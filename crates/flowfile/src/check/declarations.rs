//! Checks the top-level `inputs`, `vars` and `outputs`.

use std::collections::BTreeSet;

use flowstate_api::pb::InputDeclaration;
use flowstate_api::pb::input_declaration::Type;
use flowstate_cel::{Value, nearest};
use flowstate_engine::inputs::{Declaration, Must};
use flowstate_yaml::{Span, quote};

use super::ids::unselectable;
use super::{Checker, Inputs};
use crate::finding::{Code, Edit, Finding};
use crate::lower;
use crate::slot::Slot;
use crate::syntax::{Input, Named, Output, Spanned, type_name};

const MAX_ENUM_VALUES: usize = 64;
const MAX_ENUM_VALUE_CHARS: usize = 128;

/// Once the `must`s of a file have cost this many units, validation skips the rest. They are still checked when a run starts.
const MAX_MUST_COST: u64 = 2_000_000;

impl<'a> Checker<'a> {
    pub(super) fn inputs(&mut self) -> Inputs {
        self.file.inputs.iter().filter_map(|input| Some((input.name.into(), self.input(input)?))).collect()
    }

    fn input(&mut self, named: &Named<Input>) -> Option<(InputDeclaration, Declaration)> {
        let input = &named.value;
        self.declared_name("input name", named, input.span);
        if let Some(default) = input.default.as_ref().filter(|_| input.required) {
            let message = format!(
                "the input {} is `required`, so its `default` would never apply; remove one of \
                 the two",
                quote(named.name)
            );
            self.report(Finding::new(default.span(), message));
        }
        if let Some(values) = &input.values
            && let Some(fault) = values_fault(values, input.ty)
        {
            self.report(Finding::new(values.span, fault));
            return None;
        }
        let written = lower::constraints(named);
        let declaration = Declaration::new(&written).map_err(|fault| {
            let is_rest_valid = Declaration::new(&InputDeclaration { must: None, ..written.clone() }).is_ok();
            let must = input.must.as_ref().filter(|_| is_rest_valid).map(|must| must.span);
            self.report(Finding::new(input.span, format!("the input {}: {fault}", quote(named.name))).underline(must));
        });
        let declaration = declaration.ok()?;
        for slot in [&input.default, &input.example].into_iter().flatten() {
            match lower::sample(input, slot) {
                Some(value) => self.fits(&declaration, &written, &value, slot),
                None => self.report(Finding::new(
                    slot.span(),
                    "this must be a literal, with no `${...}`; compute a fallback where it is \
                     read, as in `inputs.?name.orValue(...)`",
                )),
            }
        }
        Some((written, declaration))
    }

    /// Checks `value`, the literal in `slot`, as a run would check that input.
    pub(super) fn fits(&mut self, declaration: &Declaration, written: &InputDeclaration, value: &Value, slot: &Slot) {
        if written.must.is_some() && self.must_cost.units() > MAX_MUST_COST {
            return;
        }
        let Err(fault) = declaration.check(value, &self.must_cost) else { return };
        let text =
            value.as_str().filter(|text| !written.sensitive && !written.values.iter().any(|member| member == text));
        let near = text.and_then(|text| nearest(text, written.values.iter().map(String::as_str)));
        let edit = near.map(|near| Edit::string(slot.span(), &near.replace("${", "$${")));
        self.report(Finding::new(slot.span(), fault).edit(edit));
    }

    pub(super) fn top_level_vars(&mut self) {
        for var in &self.file.vars {
            self.each_site(&var.value, |checker, site| {
                checker.each_reference(site, |_, reference| {
                    let read = [&reference.name]
                        .into_iter()
                        .chain(reference.path.first())
                        .map(String::as_str)
                        .collect::<Vec<_>>()
                        .join(".");
                    let message = format!(
                        "a top-level var is a constant and cannot read {}; compute it in a \
                         `value` step, or in a step's own `vars`",
                        quote(&read)
                    );
                    Some(site.about(reference, 0, Code::General, message, None))
                });
                checker.types(site);
            });
        }
    }

    pub(super) fn outputs(&mut self) {
        for named in &self.file.outputs {
            let Output { span, value, must, .. } = &named.value;
            self.declared_name("output name", named, *span);
            match value.is_collection() {
                true => self.slot(value),
                false => self.anchored(*span, |checker| checker.slot(value)),
            }
            if let Some(must) = must
                && let Err(fault) = Must::new(&must.value, flowstate_cel::Type::Dyn)
            {
                self.report(
                    Finding::new(must.span, format!("the output {}: {fault}", quote(named.name))).reported_at(*span),
                );
            }
        }
    }

    fn declared_name<T>(&mut self, what: &str, named: &Named<T>, declaration: Span) {
        if let Some((message, spelled)) = unselectable(what, named.name) {
            let edit = spelled.map(|spelled| Edit::string(named.key, &spelled));
            self.report(Finding::new(named.key, message).reported_at(declaration).value(named.name).edit(edit));
        }
    }
}

fn values_fault(Spanned { value: values, .. }: &Spanned<Vec<String>>, ty: Type) -> Option<String> {
    if ty != Type::TYPE_ENUM && !values.is_empty() {
        return Some(format!(
            "`values` belongs to the type `enum`, not `{}`; change the type, or use `must`",
            type_name(ty)
        ));
    }
    if values.len() > MAX_ENUM_VALUES {
        return Some(format!(
            "there are {} `values`, over the limit of {MAX_ENUM_VALUES}; use a `string` with \
             `must`",
            values.len()
        ));
    }
    let mut seen = BTreeSet::new();
    values.iter().find_map(|value| match value.chars().count() {
        1..=MAX_ENUM_VALUE_CHARS if seen.insert(value) => None,
        1..=MAX_ENUM_VALUE_CHARS => Some(format!("{} is listed twice in `values`; remove one", quote(value))),
        length => Some(format!("one of `values` has {length} characters; write 1 to {MAX_ENUM_VALUE_CHARS}")),
    })
}
