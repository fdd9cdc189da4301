//! Checks the top-level `inputs`, `vars` and `outputs`.

use std::collections::BTreeSet;

use flowstate_api::pb::InputDeclaration;
use flowstate_api::pb::input_declaration::Type;
use flowstate_cel::{Value, nearest};
use flowstate_engine::inputs::{Declaration, Must, Records};
use flowstate_yaml::{Span, quote};

use super::Checker;
use super::ids::unselectable;
use crate::finding::{Code, Edit, Finding};
use crate::lower;
use crate::slot::Slot;
use crate::syntax::{Definition, Input, Named, Output, Spanned, type_name};

const MAX_ENUM_VALUES: usize = 64;
const MAX_ENUM_VALUE_CHARS: usize = 128;

/// Once the `must`s of a file have cost this many units, validation skips the rest. They are still checked when a run starts.
const MAX_MUST_COST: u64 = 2_000_000;

impl<'a> Checker<'a> {
    pub(super) fn declared_types(&mut self) {
        let types = &self.file.types;
        if self.file.has_lost_declarations {
            return;
        }
        let written = lower::types(self.file);
        match Records::new(&written) {
            Ok(records) => self.records = Some(records),
            Err(fault) => {
                // The message names each field on the way to the fault, and the last is where it is.
                let mention = |name: &str| {
                    [format!("the field {name}."), format!("the type {name}:")]
                        .iter()
                        .filter_map(|it| fault.0.rfind(it))
                        .max()
                };
                let Some(at) = types.iter().max_by_key(|it| mention(it.name)) else { return };
                return self.report(Finding::new(at.key, fault).value(at.name));
            }
        }
        for (named, written) in types.iter().zip(written.into_iter().skip(self.file.imports.types.len())) {
            match &named.value.definition {
                Definition::Record(fields) => fields.iter().for_each(|field| drop(self.input(field))),
                Definition::Scalar { base, example } => {
                    let input = InputDeclaration {
                        name: written.name,
                        r#type: (*base).into(),
                        must: written.must,
                        ..Default::default()
                    };
                    match (Declaration::new(&input, &Records::default()), example) {
                        (Err(fault), _) => {
                            self.report(Finding::new(named.key, format!("the type {}: {fault}", quote(named.name))))
                        }
                        (Ok(declaration), Some(slot)) => {
                            self.fits(&declaration, &input, &slot.literal().unwrap_or(Value::Null), slot)
                        }
                        (Ok(_), None) => {}
                    }
                }
            }
        }
    }

    pub(super) fn inputs(&mut self) {
        self.interface.inputs =
            self.file.inputs.iter().filter_map(|input| Some((input.name.into(), self.input(input)?))).collect();
    }

    pub(super) fn input(&mut self, named: &Named<Input>) -> Option<(InputDeclaration, Declaration)> {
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
            && let Some(fault) = values_fault(values, input.ty.outline)
        {
            self.report(Finding::new(values.span, fault));
            return None;
        }
        let written = lower::constraints(named);
        let records = self.records.as_ref()?;
        let declaration = match Declaration::new(&written, records) {
            Ok(declaration) => declaration,
            Err(fault) => {
                let is_rest_valid = Declaration::new(&InputDeclaration { must: None, ..written }, records).is_ok();
                let must = input.must.as_ref().filter(|_| is_rest_valid).map(|must| must.span);
                self.report(
                    Finding::new(input.span, format!("the input {}: {fault}", quote(named.name))).underline(must),
                );
                return None;
            }
        };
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
        if (written.must.is_some() || written.value_type.is_set()) && self.must_cost.units() > MAX_MUST_COST {
            return;
        }
        let Err(fault) = declaration.check(value, &self.must_cost) else { return };
        let text =
            value.as_str().filter(|text| !written.sensitive && !written.values.iter().any(|member| member == text));
        let near = text.and_then(|text| nearest(text, written.values.iter().map(String::as_str)));
        let edit = near.map(|near| Edit::string(slot.span(), &near.replace("${", "$${")));
        self.report(Finding::new(slot.span(), fault).edit(edit).guess_if(true));
    }

    pub(super) fn top_level_vars(&mut self) {
        for var in &self.file.vars {
            let ty = self.slot_over(&var.value, &[], |site, reference| {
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
                site.about(reference, 0, Code::General, message, None)
            });
            self.var_types.insert(var.name, ty);
        }
    }

    pub(super) fn outputs(&mut self) {
        for named in &self.file.outputs {
            let Output { span, value, must, ty, values, .. } = &named.value;
            self.declared_name("output name", named, *span);
            let mut given = match value.is_collection() {
                true => self.slot(value),
                false => self.anchored(*span, |checker| checker.slot(value)),
            };
            if ty.outline != Type::TYPE_UNSPECIFIED || values.is_some() {
                let what = format!("the output {}", quote(named.name));
                let declared = match values.as_ref().and_then(|values| values_fault(values, ty.outline)) {
                    Some(fault) => Err(fault),
                    None => self.records.as_ref().map_or(Ok(None), |records| {
                        Declaration::of_output(&lower::output(named), records).map_err(|fault| fault.0)
                    }),
                };
                let declared = declared.map_err(|fault| self.report(Finding::new(*span, format!("{what}: {fault}"))));
                let declared = declared.ok().flatten().map_or(flowstate_cel::Type::Dyn, |declared| declared.ty());
                self.contradiction(value, &given, &declared, &what, named.name);
                given = declared;
            } else if let Some(must) = must
                && !self.file.has_lost_declarations
                && let Err(fault) = Must::new(&must.value, flowstate_cel::Type::Dyn)
            {
                self.report(
                    Finding::new(must.span, format!("the output {}: {fault}", quote(named.name))).reported_at(*span),
                );
            }
            self.interface.outputs.insert(named.name.into(), given);
        }
    }

    fn declared_name<T>(&mut self, what: &str, named: &Named<T>, declaration: Span) {
        if let Some((message, spelled)) = unselectable(what, named.name) {
            let edit = spelled.map(|spelled| Edit::string(named.key, &spelled));
            self.report(
                Finding::new(named.key, message).reported_at(declaration).value(named.name).edit(edit).guess_if(true),
            );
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
