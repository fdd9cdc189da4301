//! Notes what each name in an expression refers to, if an [`Index`] is wanted.

use std::collections::BTreeMap;

use flowstate_cel::{Expr, ExprKind, Names, Type};
use flowstate_yaml::Span;

use super::Checker;
use super::expressions::Site;
use super::scope::VisibleStep;
use super::typing::closed;
use crate::slot::{self, Slot};
use crate::syntax::{Step, Work};
use crate::tools::{Index, Symbol};

impl Checker<'_> {
    pub(super) fn index_site(&mut self, site: Site) {
        let Some(mut index) = self.index.take() else { return };
        if holds_cursor(&index, site.fence.scalar.span) {
            index.scope = Some(self.scope());
        }
        let root = &site.fence.ast.root;
        let source = site.fence.source();
        let offsets = site.fence.scalar.offsets(self.text);
        let locate = |at: usize, name: &str| {
            offsets.as_ref()?.span(site.fence.range.start + at..site.fence.range.start + at + name.len())
        };
        let mut free = BTreeMap::from_iter(root.free_names().into_iter().map(|name| (name.span.start, name.name)));
        root.walk(&mut |expr| {
            if let Some(name) = expr.called_name().filter(|name| index.functions.contains_key(&**name)) {
                let at = source.get(slot::bytes(expr.span)).and_then(|call| call.find(&*name));
                let span = at.and_then(|at| locate(expr.span.start as usize + at, &name));
                span.into_iter().for_each(|span| index.note(span, Symbol::Declared("functions", name.to_string())));
            }
            let Some((operand, name)) = selection(expr) else { return };
            let after = operand.span.end as usize;
            let Some(span) = source.get(after..).and_then(|rest| locate(after + rest.find(name)?, name)) else {
                return;
            };
            let section = operand
                .as_ident()
                .filter(|root| ["steps", "inputs", "vars"].contains(root) && self.names.get(root).is_none());
            let symbol = match section.and_then(|_| free.remove(&operand.span.start)).as_deref() {
                Some("steps") => {
                    self.steps.get(name).and_then(|visible| Some(Symbol::Step(visible.step.id.as_ref()?.span)))
                }
                Some("inputs") => Some(Symbol::Declared("inputs", name.into())),
                Some(_) => Some(Symbol::Declared("vars", name.into())),
                None => Some(Symbol::Field { name: name.into(), is_near_results: source.contains("results") }),
            };
            symbol.into_iter().for_each(|symbol| index.note(span, symbol));
        });
        for (at, name) in free {
            let whole = ["steps", "inputs"].into_iter().find(|root| *root == name).map(Symbol::Whole);
            let local = || self.enclosing.iter().rev().find_map(|step| binding(step, &name)).map(Symbol::Local);
            if let Some((span, symbol)) = locate(at as usize, &name).zip(whole.or_else(local)) {
                index.note(span, symbol);
            }
        }
        self.index = Some(index);
    }

    /// Leaves only `names` in the scope at the cursor, if that is in `slot`.
    pub(super) fn narrow_scope(&mut self, slot: &Slot, names: &[&str]) {
        if let Some(scope) =
            self.index.as_mut().filter(|index| holds_cursor(index, slot.span())).and_then(|index| index.scope.as_mut())
        {
            *scope = names.iter().map(|&name| (name.into(), scope.remove(name).unwrap_or(Type::Dyn))).collect();
        }
    }

    /// Notes what the file declares and imports.
    pub(super) fn index_declarations(&mut self) {
        let Some(mut index) = self.index.take() else { return };
        for function in crate::lower::functions(self.file) {
            let params = Vec::from_iter(
                function.parameters.iter().map(|it| format!("{}: {}", it.name, self.type_of(&it.r#type))),
            );
            let signature = format!("{}({}) -> {}", function.name, params.join(", "), self.type_of(&function.result));
            index.functions.insert(function.name, signature);
        }
        index.types = crate::lower::types(self.file);
        index.errors = self.error_kinds.iter().cloned().collect();

        self.index = Some(index);
    }

    fn scope(&self) -> BTreeMap<String, Type> {
        let members = |root: &str, names: Vec<&str>| {
            closed(root, names.into_iter().map(|name| (name, self.member(root, name).unwrap_or(Type::Dyn))))
        };
        let steps = self.steps.names().filter_map(|id| Some((id, outputs_of(self.steps.get(id)?))));
        let roots = [
            ("steps", closed("steps", steps)),
            ("inputs", members("inputs", self.inputs.keys().copied().collect())),
            ("vars", members("vars", self.vars.keys().copied().collect())),
        ];
        let others = self.names.names().chain(["run", "trigger"]).filter_map(|name| Some((name, self.variable(name)?)));
        roots.into_iter().chain(others).map(|(name, ty)| (name.into(), ty)).collect()
    }
}

fn holds_cursor(index: &Index, span: Span) -> bool {
    index.cursor.is_some_and(|cursor| (span.start..=span.end).contains(&cursor))
}

fn outputs_of(visible: &VisibleStep) -> Type {
    match (&visible.ty, &visible.outputs) {
        (Type::Dyn, Some(outputs)) => closed(visible.step.id(), outputs.iter().map(|name| (name, Type::Dyn))),
        (ty, _) => ty.clone(),
    }
}

/// The `a` and the `b` of `a.b`, `a.?b`, `a['b']` or `a[?'b']`.
fn selection(expr: &Expr) -> Option<(&Expr, &str)> {
    if let ExprKind::Select { operand, field, .. } = &expr.kind {
        return Some((operand, field));
    }
    let [operand, key] = ["_?._", "_[_]", "_[?_]"].into_iter().find_map(|operator| expr.as_call(operator))? else {
        return None;
    };
    Some((operand, key.as_const()?.as_str()?))
}

/// Where `step` gives `name` a value.
fn binding(step: &Step, name: &str) -> Option<Span> {
    let bound = match &step.work.value {
        Work::ForEach(each) => each.binding.as_ref(),
        Work::Loop(repeat) => repeat.binding.as_ref(),
        _ => None,
    };
    bound
        .filter(|bound| bound.value == name)
        .map(|bound| bound.span)
        .or_else(|| Some(step.vars.iter().find(|var| var.name == name)?.key))
}
