//! Checks a task against its schema in the catalog.

use flowstate_cel::{ExprKind, Fields, Type, Value};
use flowstate_engine::{Field, FieldFault, FieldType, TaskSchema};
use flowstate_yaml::{Span, quote};

use super::Checker;
use super::scope::{OutputTypes, task_outputs};
use crate::finding::{Advice, Code, Edit, Finding};
use crate::slot::{Form, Slot};
use crate::syntax::{Named, RESPONSE, SHAPING_INPUT, Task};

impl<'a> Checker<'a> {
    /// `owner` is where a missing input is reported. Gives the types of its outputs, if their names are known.
    pub(super) fn task(&mut self, task: &'a Task<'a>, owner: Span, is_undo: bool) -> Option<OutputTypes<'a>> {
        let schema = self.catalog.task(task.name);
        let mut own = OutputTypes::from_iter(
            schema
                .into_iter()
                .flat_map(|it| it.outputs.iter().flatten())
                .map(|output| (&*output.name, output.static_type())),
        );
        // With tools on offer, `json` is null whenever the model asks for one.
        let answer = self.particulars(task.name, task.key, &task.inputs);
        own.extend(answer.filter(|_| task.inputs.iter().all(|input| input.name != "tools")).map(|ty| ("json", ty)));
        let mut response = own.clone();
        if task.name == "http" {
            response.insert("headers", Type::map_of(Type::list_of(Type::String)));
        }
        let response = Type::record("the response", Fields::Open, response);
        let mut given = OutputTypes::new();
        let mut shape = OutputTypes::new();
        let shaped = task.shape.iter().flatten().map(|output| (SHAPING_INPUT, output));
        for (name, Named { name: key, value: slot, .. }) in
            task.inputs.iter().map(|input| (input.name, input)).chain(shaped)
        {
            // Allow `response` in an unknown task or input, so that the error is about the unknown name and not about
            // `response`.
            let is_eager = schema
                .is_some_and(|schema| schema.input(name).map_or(schema.inputs.is_none(), |field| !field.deferred));
            let is_deferred = !is_eager || (task.shape.is_some() || task.is_shaped) && name == SHAPING_INPUT;
            let ty = self.binding(is_deferred.then(|| (RESPONSE, response.clone())), |checker| checker.slot(slot));
            if task.shape.is_some() && name == SHAPING_INPUT {
                shape.insert(key, ty)
            } else {
                given.insert(key, ty)
            };
            if (task.name, name) == ("log", "message") {
                self.sensitive_log(slot);
            }
        }
        match schema {
            Some(schema) => self.task_inputs(task, schema, owner, is_undo, &given),
            None => self.unknown_task(task),
        }
        let is_computed = given.contains_key(SHAPING_INPUT) && (task.is_shaped || schema?.shapes_outputs);
        let known = if task.shape.is_some() || is_computed { shape } else { own };
        Some(
            task_outputs(task, self.catalog)?
                .into_iter()
                .map(|name| (name, known.get(name).cloned().unwrap_or(Type::Dyn)))
                .collect(),
        )
    }

    fn unknown_task(&mut self, task: &Task) {
        if let Some(reason) = self.catalog.absence(task.name) {
            let message = format!("the task {} cannot be used now: {reason}", quote(task.name));
            return self.report(Finding::new(task.key, message).code(Code::UnknownTask).value(task.name));
        }
        let advice = Advice::new(task.name, "tasks", self.catalog.tasks().map(|known| known.name.as_str()));
        let plugin = match task.name.split_once('.') {
            Some((plugin, _)) if advice.near.is_none() => {
                format!("; load the plugin or MCP server {} to use its tasks", quote(plugin))
            }
            _ => String::new(),
        };
        let message = format!("unknown task {}; {advice}{plugin}", quote(task.name));
        self.report(
            Finding::new(task.key, message)
                .code(Code::UnknownTask)
                .value(task.name)
                .edit(advice.edit(task.key))
                .guess_if(advice.near.is_some_and(|near| near.contains('.'))),
        );
    }

    fn task_inputs(&mut self, task: &Task, schema: &TaskSchema, owner: Span, is_undo: bool, given: &OutputTypes) {
        let check = |checker: &mut Self, field: &Field, slot: &Slot| {
            // Such a task converts these in its own way.
            let ty = given
                .get(field.name.as_str())
                .filter(|ty| !(schema.judges_values && matches!(ty, Type::Timestamp | Type::Duration | Type::Bytes)));
            checker.task_input(field, slot, ty.unwrap_or(&Type::Dyn), is_undo);
        };
        let (shaping, inputs): (Vec<_>, Vec<_>) =
            task.inputs.iter().partition(|input| task.is_shaped && input.name == SHAPING_INPUT);
        for input in shaping.into_iter().filter(|input| input.value.whole().is_none()) {
            self.report(not_a_shape(input.value.span()));
        }
        let Some(fields) = &schema.inputs else {
            let special = inputs.iter().filter_map(|input| Some((schema.input(input.name)?, &input.value)));
            return special.for_each(|(field, slot)| check(self, field, slot));
        };
        let is_given = |field: &Field| {
            inputs.iter().any(|input| input.name == field.name)
                || task.shape.is_some() && !task.is_shaped && field.name == SHAPING_INPUT
        };
        let mut absent: Vec<_> = fields.iter().filter(|field| !is_given(field)).collect();
        for input in inputs {
            if self.findings.is_cut {
                return;
            }
            if let Some(field) = schema.input(input.name) {
                check(self, field, &input.value);
                continue;
            }
            let Advice { near, has_rival, .. } =
                Advice::new(input.name, "inputs", absent.iter().map(|field| field.name.as_str()));
            absent.retain(|field| Some(field.name.as_str()) != near);
            let mut advice = Advice::with(near, "inputs", fields.iter().map(|field| field.name.as_str()));
            advice.has_rival = has_rival;
            self.unknown_input(input, schema, advice);
        }
        for field in absent.into_iter().filter(|field| field.required) {
            let message = format!("the task `{}` needs the input `{}` ({}); add it", task.name, field.name, field.ty);
            self.report(Finding::new(task.key, message).reported_at(owner).field(&field.name));
        }
    }

    fn unknown_input(&mut self, input: &Named<Slot>, schema: &TaskSchema, advice: Advice) {
        let message = format!("the task `{}` has no input {}; {advice}", schema.name, quote(input.name));
        let finding = Finding::new(input.key, message).reported_at(input.value.span());
        self.report(finding.value(input.name).edit(advice.edit(input.key)));
    }

    fn task_input(&mut self, field: &Field, slot: &Slot, ty: &Type, is_undo: bool) {
        let finding = match slot.literal() {
            Some(literal) if field.expression_only => Some(unfenced(field, &literal, slot.span())),
            Some(literal) if field.name == SHAPING_INPUT && field.deferred && !matches!(literal, Value::Map(_)) => {
                Some(not_a_shape(slot.span()))
            }
            None if slot.is_secret() => {
                field.check_secret().err().map(|fault| Finding::new(slot.span(), fault.to_string()))
            }
            None if field.expression_only && field.name == "expect" => {
                return self.expect(slot, ty, &[Type::Bool], "`expect` must be true or false");
            }
            _ if field.deferred => None,
            Some(literal) => field.check(&literal).err().map(|fault| bad_literal(field, &literal, fault, slot.span())),
            None => {
                let found =
                    self.mistyped_var(field, slot).filter(|_| !is_undo).or_else(|| self.mistyped(field, slot, ty));
                found.into_iter().for_each(|finding| self.report_mistyped(finding));
                None
            }
        };
        finding.into_iter().for_each(|finding| self.report(finding));
        self.refused_keys(field, slot);
    }

    /// Checks the keys of a map that is written in the input, or in the var that the input names.
    fn refused_keys(&mut self, field: &Field, slot: &Slot) {
        let written = match slot.path() {
            Some(["vars", name]) => self.vars.get(name).map_or(slot, |var| var),
            _ => slot,
        };
        let fault = match &written.term.form {
            Form::Map(entries) => entries.iter().find_map(|(key, _)| field.check_key(key).err()),
            Form::Whole(fence) if let ExprKind::Map { entries } = &fence.ast.root.kind => {
                entries.iter().find_map(|entry| field.check_key(entry.key.as_const()?.as_str()?).err())
            }
            _ => None,
        };
        if let Some(fault) = fault {
            self.report(Finding::new(slot.span(), fault.to_string()).code(Code::ConstraintViolation));
        }
    }

    /// The fault of an input that is exactly a literal var, which `field` does not take.
    fn mistyped_var(&mut self, field: &Field, slot: &Slot) -> Option<Finding> {
        let ["vars", name] = slot.path()? else { return None };
        let sample = self.fitting_vars.insert((field, name.into())).then(|| self.vars.get(name)?.literal())??;
        let Err(FieldFault::Type(fault)) = field.check(&sample) else { return None };
        self.fitting_vars.remove(&(field, name.into()));
        Some(self.with_remedy(field, slot, &Type::of(&sample), &format!("`vars.{name}` does not fit ({fault})")))
    }

    fn mistyped(&self, field: &Field, slot: &Slot, ty: &Type) -> Option<Finding> {
        let found = field.type_mismatch(ty)?;
        let fault = match slot.path() {
            Some(["inputs", name]) => {
                format!("`inputs.{name}` is declared `{ty}`, but `{}` takes {}", field.name, field.ty)
            }
            _ => format!("`{}` takes {}, but this gives {found}", field.name, field.ty),
        };
        Some(self.with_remedy(field, slot, ty, &fault))
    }

    fn with_remedy(&self, field: &Field, slot: &Slot, ty: &Type, fault: &str) -> Finding {
        let function = if matches!(ty, Type::List(_) | Type::Map(..) | Type::Record(_) | Type::Null) {
            "json.encode"
        } else {
            "string"
        };
        let fence = slot.whole().filter(|_| field.ty == FieldType::String);
        let converted = fence.map(|fence| format!("{function}({})", fence.source().trim()));
        let remedy = converted
            .as_ref()
            .map_or("convert it, as with `string(...)`".into(), |source| format!("write `${{{source}}}`"));
        let span = fence
            .filter(|_| slot.path::<2>().is_some() || slot.path::<3>().is_some())
            .and_then(|fence| fence.locate(self.text, 0..fence.range.len()));
        let edit = converted.zip(span).map(|(source, span)| Edit::write(span, source));
        let name = slot.path().map_or("", |[_, name]| name);
        Finding::new(slot.span(), format!("{fault}; {remedy}")).code(Code::TypeMismatch).value(name).edit(edit)
    }
}

fn not_a_shape(span: Span) -> Finding {
    let message = format!("`{SHAPING_INPUT}` takes a mapping of names to values, or one `${{…}}` that gives a map");
    Finding::new(span, message).code(Code::TypeMismatch)
}

fn unfenced(field: &Field, literal: &Value, span: Span) -> Finding {
    let source = literal.as_str().filter(|source| flowstate_cel::parse(source).is_ok());
    let edit = source.map(|source| Edit::string(span, &format!("${{{source}}}")));
    Finding::new(span, format!("`{}` takes an expression; write it inside `${{...}}`", field.name)).edit(edit)
}

fn bad_literal(field: &Field, literal: &Value, fault: FieldFault, span: Span) -> Finding {
    let text = literal.to_text().unwrap_or_default();
    let finding = match (fault, &field.ty) {
        (FieldFault::Constraint(fault), _) if text.is_empty() => {
            Finding::new(span, fault).code(Code::ConstraintViolation)
        }
        (FieldFault::Constraint(fault), _) => {
            Finding::new(span, format!("{fault}; got {}", quote(&text))).code(Code::ConstraintViolation)
        }
        (FieldFault::Type(_), FieldType::Enum(members)) if literal.as_str().is_some() => {
            let advice = Advice::by_prefix(&text, "choices", members.iter().map(String::as_str));
            let message = format!("unknown {} {}; {advice}", field.name, quote(&text));
            Finding::new(span, message).code(Code::TypeMismatch).edit(advice.edit(span))
        }
        (FieldFault::Type(fault), ty) if is_mended_by_quotes(ty, literal) => {
            Finding::new(span, format!("{fault}; put it in quotes")).code(Code::TypeMismatch)
        }
        (FieldFault::Type(fault), _) => Finding::new(span, fault).code(Code::TypeMismatch),
    };
    finding.value(text)
}

/// Whether quotes would fix `literal`: it has a value that is not a string where `ty` wants one.
fn is_mended_by_quotes(ty: &FieldType, literal: &Value) -> bool {
    match (ty, literal) {
        (FieldType::String, _) => literal.as_str().is_none(),
        (FieldType::List(of), Value::List(items)) => items.iter().any(|item| is_mended_by_quotes(of, item)),
        (FieldType::Map(of), Value::Map(map)) => map.iter().any(|(_, item)| is_mended_by_quotes(of, item)),
        _ => false,
    }
}
