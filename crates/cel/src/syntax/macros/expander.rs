//! Makes the nodes that expansions are built from.

use super::{Macro, UNUSED};
use crate::syntax::builder::{Builder, Parsed};
use crate::syntax::operators as op;
use crate::{Comprehension, Expr, ExprKind, Span, SyntaxError, Value};

pub(super) const ACCUMULATOR: &str = "@result";

/// Makes the nodes of one expansion. The order in which they are made fixes their ids.
pub(super) struct Expander<'a> {
    pub builder: &'a mut Builder,
    pub offset: u32,
    pub span: Span,
    pub of: &'static Macro,
}

/// What a comprehension runs over.
pub(super) struct Loop {
    pub range: Expr,
    pub first: String,
    pub second: Option<String>,
}

/// The operands of a macro that loops: `range.macro(variables.., [filter,] body)`.
pub(super) struct Looping {
    pub over: Loop,
    pub filter: Option<Expr>,
    pub body: Expr,
}

impl Expander<'_> {
    pub(super) fn misuse(&self, span: Span, fault: &str) -> SyntaxError {
        SyntaxError::new(span, format!("`{}` {fault}, as in `{}`", self.of.name, self.of.example))
    }

    pub(super) fn exactly<const N: usize>(&self, operands: Vec<Expr>) -> Parsed<[Expr; N]> {
        operands.try_into().map_err(|_| self.misuse(self.span, "takes other arguments"))
    }

    pub(super) fn variable(&self, expr: &Expr) -> Parsed<String> {
        let name = expr.as_ident().ok_or_else(|| self.misuse(expr.span, "needs a plain name for its variable here"))?;
        Ok(name.to_owned())
    }

    pub(super) fn looping(&self, mut operands: Vec<Expr>, variables: usize) -> Parsed<Looping> {
        let first = self.variable(&operands[1])?;
        let second = (variables == 2).then(|| self.variable(&operands[2])).transpose()?;
        if second.as_ref() == Some(&first) {
            return Err(self.misuse(operands[2].span, "needs two different variables"));
        }
        operands.drain(1..=variables);
        let filter = (operands.len() == 3).then(|| operands.remove(1));
        let [range, body] = self.exactly(operands)?;
        Ok(Looping { over: Loop { range, first, second }, filter, body })
    }

    /// The operands of `all` and its like, which take one variable or two and no filter.
    pub(super) fn quantified(&self, operands: Vec<Expr>) -> Parsed<Looping> {
        let variables = operands.len() - 2;
        self.looping(operands, variables)
    }

    pub(super) fn node(&mut self, kind: ExprKind) -> Parsed {
        let id = self.builder.reserve(self.offset);
        self.builder.node(id, self.span, kind)
    }

    pub(super) fn constant(&mut self, value: impl Into<Value>) -> Parsed {
        self.node(ExprKind::Const(value.into()))
    }

    pub(super) fn ident(&mut self, name: &str) -> Parsed {
        self.node(ExprKind::Ident(name.to_owned()))
    }

    pub(super) fn accumulator(&mut self) -> Parsed {
        self.ident(ACCUMULATOR)
    }

    pub(super) fn list(&mut self, elements: Vec<Expr>) -> Parsed {
        self.node(ExprKind::List { elements, optional_indices: Vec::new() })
    }

    pub(super) fn call(&mut self, function: &str, args: Vec<Expr>) -> Parsed {
        self.node(ExprKind::Call { target: None, function: function.to_owned(), args })
    }

    pub(super) fn method(&mut self, target: Expr, function: &str, args: Vec<Expr>) -> Parsed {
        self.node(ExprKind::Call { target: Some(Box::new(target)), function: function.to_owned(), args })
    }

    /// `function(@result, operand)`.
    pub(super) fn accumulate(&mut self, function: &str, operand: impl FnOnce(&mut Self) -> Parsed) -> Parsed {
        let args = vec![self.accumulator()?, operand(self)?];
        self.call(function, args)
    }

    /// `filter ? step : @result`, or the step alone.
    pub(super) fn filtered(&mut self, filter: Option<Expr>, step: Expr) -> Parsed {
        let Some(filter) = filter else { return Ok(step) };
        let unchanged = self.accumulator()?;
        self.call(op::CONDITIONAL, vec![filter, step, unchanged])
    }

    pub(super) fn fold(&mut self, over: Loop, accumulator: &str, parts: [Expr; 4]) -> Parsed {
        let [accu_init, loop_condition, loop_step, result] = parts;
        self.node(ExprKind::Comprehension(Box::new(Comprehension {
            iter_var: over.first,
            iter_var2: over.second,
            iter_range: over.range,
            accu_var: accumulator.to_owned(),
            accu_init,
            loop_condition,
            loop_step,
            result,
        })))
    }

    /// A comprehension over `empty` that only gives `name` a value in `body`.
    pub(super) fn bind(&mut self, empty: Expr, name: &str, value: Expr, body: Expr) -> Parsed {
        let parts = [value, self.constant(false)?, self.ident(name)?, body];
        self.fold(Loop { range: empty, first: UNUSED.to_owned(), second: None }, name, parts)
    }

    pub(super) fn append(&mut self, filter: Option<Expr>, element: Expr) -> Parsed {
        let step = self.accumulate(op::ADD, |ex| ex.list(vec![element]))?;
        self.filtered(filter, step)
    }

    pub(super) fn collect(&mut self, Looping { over, filter, body }: Looping) -> Parsed {
        let parts = [self.list(Vec::new())?, self.constant(true)?, self.append(filter, body)?, self.accumulator()?];
        self.fold(over, ACCUMULATOR, parts)
    }

    pub(super) fn transform(&mut self, over: Loop, empty: ExprKind, step: Expr) -> Parsed {
        let parts = [self.node(empty)?, self.constant(true)?, step, self.accumulator()?];
        self.fold(over, ACCUMULATOR, parts)
    }
}
