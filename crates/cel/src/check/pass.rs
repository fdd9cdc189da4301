//! One walk over an expression, which gives each part its type.

use super::{CheckError, Checked, Checker, Conversion, Fields, Names, Signature, Type, advice, fault, overloads};
use crate::error::brief;
use crate::functions::format::{self, Piece};
use crate::functions::{self, Resolved};
use crate::syntax::operators as op;
use crate::{Comprehension, Entry, Expr, ExprKind, Value};

/// One walk over a tree.
pub(super) struct Pass<'a> {
    pub(super) checker: &'a Checker,
    /// Set for [`Checker::infer`].
    pub(super) names: Option<&'a dyn Names>,
    pub(super) warnings: Vec<CheckError>,
    /// The macro variables in scope, innermost last.
    pub(super) variables: Vec<(&'a str, Type)>,
}

impl<'a> Pass<'a> {
    pub(super) fn expr(&mut self, expr: &'a Expr) -> Checked {
        match &expr.kind {
            ExprKind::Const(value) => Ok(Type::compose(value.type_name(), [])),
            ExprKind::Ident(name) => match self.variable(name).or_else(|| self.names?.variable(name)) {
                Some(ty) => Ok(ty),
                None => self.global(expr, name).map(|ty| ty.unwrap_or(Type::Dyn)),
            },
            ExprKind::Select { operand, field, test_only } => self.select(expr, operand, field, *test_only),
            ExprKind::Call { target, function, args } => match self.declared_function(expr) {
                Some((name, signature)) => self.declared_call(expr, name, signature, args),
                None => self.call(expr, functions::resolve(target.as_deref(), function, args)),
            },
            ExprKind::List { elements, optional_indices } => {
                let types =
                    (0..).zip(elements).map(|(at, it)| self.member(it, optional_indices.binary_search(&at).is_ok()));
                Ok(Type::compose("list", [Type::common(types.collect::<Checked<_>>()?)]))
            }
            ExprKind::Map { entries } => self.map(entries),
            ExprKind::Comprehension(fold) => self.fold(fold),
            ExprKind::Unspecified => fault(expr, "the expression has a node of no kind".to_owned()),
        }
    }

    fn variable(&self, name: &str) -> Option<Type> {
        self.variables.iter().rfind(|(variable, _)| *variable == name).map(|(_, ty)| ty.clone())
    }

    /// The type of a free name, dotted or not. With `None`, the caller checks it as a selection: `a.b` as the field `b`
    /// of `a`.
    fn global(&self, expr: &Expr, name: &str) -> Checked<Option<Type>> {
        let name = name.trim_start_matches('.');
        let found = self.checker.global(name);
        let mut prefixes = name.match_indices('.').map(|(at, _)| &name[..at]);
        if found.is_some() || self.checker.is_open || prefixes.any(|prefix| self.checker.global(prefix).is_some()) {
            return Ok(found);
        }
        fault(expr, self.checker.unknown_name(name))
    }

    fn select(&mut self, expr: &Expr, operand: &'a Expr, field: &str, test_only: bool) -> Checked {
        let may_be_declared = !self.checker.is_open || !self.checker.declared.is_empty();
        let name = may_be_declared.then(|| expr.dotted_name()).flatten();
        if let Some(name) = name.filter(|name| name.split('.').next().is_none_or(|root| self.variable(root).is_none()))
            && let Some(ty) = self.global(expr, &name)?
        {
            return Ok(ty);
        }
        let of = self.expr(operand)?;
        match self.field(expr, operand, &of, field, test_only)? {
            Some(_) if test_only => Ok(Type::Bool),
            Some(ty) => Ok(ty),
            None => {
                let advice =
                    advice::cel_spelling(field).map(|spelling| format!("; write `{spelling}`")).unwrap_or_default();
                fault(expr, format!("{of} has no field `{}`: only a map has fields{advice}", brief(field)))
            }
        }
    }

    /// The type of a field of `operand`, which is an `of`, if such a value has fields. With `is_guarded`, a missing
    /// field is no error.
    pub(super) fn field(
        &mut self,
        expr: &Expr,
        operand: &Expr,
        of: &Type,
        field: &str,
        is_guarded: bool,
    ) -> Checked<Option<Type>> {
        Ok(match of {
            Type::Dyn => {
                let root = operand.as_ident().filter(|root| self.variable(root).is_none());
                Some(root.and_then(|root| self.names?.member(root, field)).unwrap_or(Type::Dyn))
            }
            Type::Map(_, value) => Some((**value).clone()),
            Type::Optional(inner) => {
                self.field(expr, expr, inner, field, true)?.map(|ty| Type::compose("optional", [ty]))
            }
            Type::Record(record) if let Some(ty) = record.fields().get(field) => Some(ty.clone()),
            Type::Record(record) => {
                let error = || CheckError { message: advice::unknown_field(record, field), span: expr.span };
                match (record.extent(), is_guarded) {
                    (Fields::Closed(_), false) => return Err(error()),
                    (Fields::Closed(_), true) | (Fields::Written | Fields::Described, false) => {
                        self.warnings.push(error())
                    }
                    _ => {}
                }
                Some(Type::Dyn)
            }
            _ => None,
        })
    }

    /// The type of `m['key']`, `m[?'key']` or `m.?key`, if the key tells more than the operator's signature does.
    fn lookup(&mut self, expr: &Expr, call: &Resolved, args: &[Type]) -> Checked<Option<Type>> {
        let ([operand, key], [of, _]) = (&call.args[..], args) else { return Ok(None) };
        let Some(key) = key.as_const().and_then(Value::as_str) else { return Ok(None) };
        let inner = if let Type::Optional(inner) = of { inner } else { of };
        if !matches!(inner, Type::Record(_)) && *of != Type::Dyn {
            return Ok(None);
        }
        match &*call.name {
            op::INDEX => self.field(expr, operand, of, key, false),
            op::OPTIONAL_INDEX | op::OPTIONAL_SELECT => {
                Ok(self.field(expr, operand, inner, key, true)?.map(|ty| Type::compose("optional", [ty])))
            }
            _ => Ok(None),
        }
    }

    fn declared_function(&self, call: &Expr) -> Option<(&'a String, &'a Signature)> {
        let functions = &self.checker.functions;
        if functions.is_empty() { None } else { functions.get_key_value(&*call.called_name()?) }
    }

    fn declared_call(&mut self, expr: &Expr, name: &str, signature: &Signature, args: &'a [Expr]) -> Checked {
        let Signature { params, result } = signature;
        if args.len() != params.len() {
            let names = Vec::from_iter(params.iter().map(|(name, _)| name.as_str())).join(", ");
            return fault(
                expr,
                format!("`{name}({names})` takes {} argument(s), and is given {}", params.len(), args.len()),
            );
        }
        for (arg, (param, wanted)) in args.iter().zip(params) {
            if let Some(found) = self.expr(arg)?.mismatch(wanted, Conversion::None) {
                return fault(arg, format!("`{param}` of `{name}` is declared `{wanted}`, but this gives {found}"));
            }
        }
        // CEL's own rules are stricter than evaluation, so they are not held against a declared result.
        Ok(if self.names.is_some() { result.clone() } else { Type::Dyn })
    }

    fn call(&mut self, expr: &Expr, call: Resolved<'a>) -> Checked {
        let library = self.checker.library;
        if overloads::of(&call.name, library).next().is_none() {
            return fault(expr, advice::unknown_function(&call.name, library, self.checker.functions.keys()));
        }
        if let ("format", [template, values]) = (&*call.name, &call.args[..])
            && let (true, Some(template)) = (call.is_method, template.as_const().and_then(Value::as_str))
            && let Some(values) = values.as_plain_list()
        {
            return self.format(expr, template, values);
        }
        let args = call.args.iter().map(|arg| self.expr(arg)).collect::<Checked<Vec<_>>>()?;
        let mixes = self.names.is_some();
        if (mixes || matches!(args.first(), Some(Type::Record(_))))
            && let Some(ty) = self.lookup(expr, &call, &args)?
        {
            return Ok(ty);
        }
        let compared = match (&*call.name, &args[..]) {
            (op::EQUALS | "_!=_", [left, right]) => Some((left, right)),
            ("@in", [left, Type::List(right) | Type::Map(right, _)]) => Some((left, &**right)),
            _ => None,
        };
        if let Some((left, right)) = compared.filter(|(left, right)| mixes && left.unify(right).is_none()) {
            self.warnings.push(CheckError { message: advice::never_equal(left, right), span: expr.span });
        }
        let result = |args: &[Type]| overloads::result(&call.name, library, call.is_method, args, mixes);
        let with_ints = || Vec::from_iter(call.args.iter().zip(&args).map(|(arg, ty)| int_if_whole(arg, ty)));
        match result(&args).or_else(|| result(&with_ints())) {
            Some(ty) => Ok(ty),
            None => fault(expr, advice::no_overload(&call, &args, library)),
        }
    }

    /// Checks a literal format string against its literal argument list, as in `'%d'.format([1])`.
    pub(super) fn format(&mut self, expr: &Expr, template: &str, values: &'a [Expr]) -> Checked {
        let mut clauses = Vec::new();
        for piece in format::pieces(template) {
            match piece {
                Ok(Piece::Clause(clause)) => clauses.push(clause),
                Ok(Piece::Text(_)) => {}
                Err(message) => return fault(expr, format!("format: {message}")),
            }
        }
        if clauses.len() != values.len() {
            return fault(
                expr,
                format!("format: the string takes {} values, but the list has {}", clauses.len(), values.len()),
            );
        }
        for (clause, value) in clauses.into_iter().zip(values) {
            let ty = self.expr(value)?;
            let ty = if clause.takes_whole_doubles() { int_if_whole(value, &ty) } else { ty };
            if let Some(refusal) = clause.refusal(ty.name()).filter(|_| ty.name() != "dyn") {
                return fault(value, format!("format: {refusal}"));
            }
        }
        Ok(Type::String)
    }

    fn member(&mut self, expr: &'a Expr, is_optional: bool) -> Checked {
        match self.expr(expr)? {
            Type::Optional(inner) if is_optional => Ok(*inner),
            ty if !is_optional || ty == Type::Dyn => Ok(ty),
            other => fault(expr, format!("a member marked `?` must be an optional, such as `m.?key`, not {other}")),
        }
    }

    pub(super) fn map(&mut self, entries: &'a [Entry]) -> Checked {
        let types =
            entries.iter().map(|entry| Ok((self.expr(&entry.key)?, self.member(&entry.value, entry.optional)?)));
        let (keys, values) = types.collect::<Checked<(Vec<_>, Vec<_>)>>()?;
        let name = |entry: &Entry| Some(entry.key.as_const()?.as_str().filter(|_| !entry.optional)?.to_owned());
        if self.names.is_some()
            && !entries.is_empty()
            && let Some(names) = entries.iter().map(name).collect::<Option<Vec<_>>>()
        {
            return Ok(Type::written(names.into_iter().zip(values).collect()));
        }
        Ok(Type::compose("map", [Type::common(keys), Type::common(values)]))
    }

    fn fold(&mut self, fold: &'a Comprehension) -> Checked {
        let (first, second) = match self.expr(&fold.iter_range)? {
            Type::List(element) if fold.iter_var2.is_some() => (Type::Int, *element),
            Type::List(element) => (*element, Type::Dyn),
            Type::Map(key, value) => (*key, *value),
            Type::Record(_) => (Type::String, Type::Dyn),
            Type::Dyn => (Type::Dyn, Type::Dyn),
            other => {
                return fault(&fold.iter_range, format!("only a list or a map can be iterated, not {other}"));
            }
        };
        let accumulator = self.expr(&fold.accu_init)?;
        let outer = self.variables.len();
        self.variables.extend([(fold.accu_var.as_str(), accumulator), (&fold.iter_var, first)]);
        self.variables.extend(fold.iter_var2.as_deref().map(|name| (name, second)));
        self.expr(&fold.loop_condition)?;
        match appended(fold).filter(|_| self.names.is_some()) {
            Some((filter, element)) => {
                if let Some(filter) = filter
                    && !matches!(self.expr(filter)?, Type::Bool | Type::Dyn)
                {
                    return fault(filter, "a condition must be a bool, so compare it to something".into());
                }
                self.variables[outer].1 = Type::list_of(self.expr(element)?);
            }
            None => drop(self.expr(&fold.loop_step)?),
        }
        self.variables.truncate(outer + 1);
        let result = self.expr(&fold.result)?;
        self.variables.truncate(outer);
        Ok(result)
    }
}

/// `int` for a double that may turn out to be whole, and otherwise `ty`, the type of `expr`.
fn int_if_whole(expr: &Expr, ty: &Type) -> Type {
    match expr.as_const().map(Value::to_integer) {
        _ if *ty != Type::Double => ty.clone(),
        None => Type::Int,
        // One past the range of an int is a uint.
        Some(whole) => whole.as_ref().map_or(Type::Double, Type::of),
    }
}

/// The filter and the element of a macro that builds a list, such as `map`.
fn appended(fold: &Comprehension) -> Option<(Option<&Expr>, &Expr)> {
    let (filter, step) = match fold.loop_step.as_call(op::CONDITIONAL) {
        Some([filter, step, _]) => (Some(filter), step),
        _ => (None, &fold.loop_step),
    };
    let [list, added] = step.as_call(op::ADD)? else { return None };
    let is_accumulator = list.as_ident() == Some(&fold.accu_var) && matches!(fold.accu_init.as_plain_list(), Some([]));
    match added.as_plain_list()? {
        [element] if is_accumulator => Some((filter, element)),
        _ => None,
    }
}
