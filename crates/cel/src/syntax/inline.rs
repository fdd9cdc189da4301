//! Replaces each call of an author's own function by that function's body.

use std::borrow::Cow;
use std::collections::BTreeSet;

use super::macros::UNUSED;
use super::operators as op;
use super::{Ast, Comprehension, Expr, ExprKind, MAX_TREE_DEPTH, Span, SyntaxError, parse};
use crate::Value;

/// A function whose body reads only its parameters, and calls only the library.
#[derive(Clone, Debug)]
pub struct Inlinable {
    /// The names of its parameters.
    pub params: Vec<String>,
    /// What it gives.
    pub body: Expr,
}

impl Expr {
    /// `f` for `f(x)`, and `m.f` for `m.f(x)`.
    pub fn called_name(&self) -> Option<Cow<'_, str>> {
        match &self.kind {
            ExprKind::Call { target: None, function, .. } => Some(function.into()),
            ExprKind::Call { target: Some(target), function, .. } => {
                Some(format!("{}.{function}", target.as_ident()?).into())
            }
            _ => None,
        }
    }

    /// The expression with each call that `find` knows, and that has the right number of arguments, replaced.
    pub fn inlined<'f>(&self, find: &dyn Fn(&str) -> Option<&'f Inlinable>) -> Result<Ast, SyntaxError> {
        let mut expr = self.clone();
        expr.inline(find);
        if expr.is_deeper_than(MAX_TREE_DEPTH) {
            return Err(SyntaxError::new(
                self.span,
                format!("the expression nests more than {MAX_TREE_DEPTH} levels deep"),
            ));
        }
        // Parsing gives the new nodes their ids.
        parse(&expr.to_string())
    }

    fn inline<'f>(&mut self, find: &dyn Fn(&str) -> Option<&'f Inlinable>) {
        self.children_mut().into_iter().for_each(|child| child.inline(find));
        if let Some(function) = self.called_name().and_then(|name| find(&name))
            && let ExprKind::Call { args, .. } = &mut self.kind
            && args.len() == function.params.len()
        {
            *self = function.applied(std::mem::take(args));
        }
    }

    /// Whether evaluating this always evaluates the variable `name`.
    fn always_reads(&self, name: &str) -> bool {
        let is_lazy = match &self.kind {
            ExprKind::Ident(read) => return read == name,
            ExprKind::Call { function, .. } if [op::AND, op::OR].contains(&function.as_str()) => return false,
            ExprKind::Call { function, .. } => {
                function == op::CONDITIONAL || function.starts_with("or") || function.contains('?')
            }
            ExprKind::Comprehension(_) => true,
            _ => false,
        };
        self.children().take(if is_lazy { 1 } else { usize::MAX }).any(|child| child.always_reads(name))
    }
}

impl Inlinable {
    /// `cel.bind(a, x, cel.bind(b, y, body))`, for the arguments `x` and `y`.
    fn applied(&self, args: Vec<Expr>) -> Expr {
        // `cel.bind` evaluates a value only when it is read, and an argument that fails must fail the call.
        let may_fail_unseen = |(param, arg): &(&String, &Expr)| {
            arg.as_const().is_none() && arg.as_ident().is_none() && !self.body.always_reads(param)
        };
        let forced =
            Vec::from_iter(self.params.iter().zip(&args).filter(may_fail_unseen).map(|(param, _)| ident(param)));
        let mut body = self.body.clone();
        if !forced.is_empty() {
            let count = node(ExprKind::Const(Value::Int(forced.len() as i64)));
            body = call(op::INDEX, vec![list(vec![body]), call("_-_", vec![call("size", vec![list(forced)]), count])]);
        }

        let reads =
            Vec::from_iter(args.iter().map(|arg| BTreeSet::from_iter(arg.free_names().into_iter().map(|it| it.name))));
        let is_captured = (0..args.len()).any(|at| self.params[..at].iter().any(|earlier| reads[at].contains(earlier)));
        if !is_captured {
            return bind(&self.params, args, body);
        }
        // An argument would see an earlier parameter in place of the caller's variable, so all get other names first.
        let is_free = |name: &String| !self.params.contains(name) && reads.iter().all(|read| !read.contains(name));
        let aliases = Vec::from_iter((0..).map(|number| format!("_{number}")).filter(is_free).take(args.len()));
        bind(&aliases, args, bind(&self.params, aliases.iter().map(|alias| ident(alias)).collect(), body))
    }
}

fn bind(names: &[String], values: Vec<Expr>, body: Expr) -> Expr {
    names.iter().zip(values).rev().fold(body, |result, (name, accu_init)| {
        node(ExprKind::Comprehension(Box::new(Comprehension {
            iter_var: UNUSED.into(),
            iter_var2: None,
            iter_range: list(Vec::new()),
            accu_var: name.clone(),
            accu_init,
            loop_condition: node(ExprKind::Const(false.into())),
            loop_step: ident(name),
            result,
        })))
    })
}

fn node(kind: ExprKind) -> Expr {
    Expr { id: 0, span: Span::default(), kind }
}

fn ident(name: &str) -> Expr {
    node(ExprKind::Ident(name.into()))
}

fn list(elements: Vec<Expr>) -> Expr {
    node(ExprKind::List { elements, optional_indices: Vec::new() })
}

fn call(function: &str, args: Vec<Expr>) -> Expr {
    node(ExprKind::Call { target: None, function: function.into(), args })
}
