//! Writes a tree as source text that means the same.

use std::fmt::{self, Display, Formatter};

use super::lexer::{TokenKind, field_token};
use super::operators::{self as op, Infix, Precedence};
use super::sugar::{self, MacroCall};
use super::{Ast, Expr, ExprKind};
use crate::Value;
use crate::value::Quoted;

impl Display for Ast {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.root.fmt(f)
    }
}

/// A comprehension that no macro expands to has no source form, and shows as `__comprehension__(…)`.
impl Display for Expr {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        if let Some(call) = sugar::recognize(self) {
            return write_macro(f, call);
        }
        match &self.kind {
            ExprKind::Const(value) => write!(f, "{value}"),
            ExprKind::Ident(name) => f.write_str(name),
            ExprKind::Select { operand, field, test_only } => match (Field::new(field), test_only) {
                (Some(field), false) => write!(f, "{}.{field}", member(operand)),
                (Some(field), true) => write!(f, "has({}.{field})", member(operand)),
                (None, false) => write!(f, "{}[{}]", member(operand), Quoted(field)),
                (None, true) => write!(f, "({} in {})", Quoted(field), member(operand)),
            },
            ExprKind::Call { target: Some(target), function, args } => {
                write!(f, "{}.{function}({})", member(target), Commas(args.iter()))
            }
            ExprKind::Call { target: None, function, args } => write_call(f, function, args),
            ExprKind::List { elements, optional_indices } => {
                let marked = (0..).zip(elements).map(|(at, element)| {
                    let is_optional = optional_indices.binary_search(&at).is_ok();
                    fmt::from_fn(move |f| write!(f, "{}{element}", mark(is_optional)))
                });
                write!(f, "[{}]", Commas(marked))
            }
            ExprKind::Map { entries } => {
                let entries = entries.iter().map(|entry| {
                    fmt::from_fn(move |f| write!(f, "{}{}: {}", mark(entry.optional), entry.key, entry.value))
                });
                write!(f, "{{{}}}", Commas(entries))
            }
            ExprKind::Comprehension(fold) => {
                let parts = Commas(self.children());
                write!(f, "__comprehension__({}, {}, {parts})", fold.iter_var, fold.accu_var)
            }
            ExprKind::Unspecified => f.write_str("…"),
        }
    }
}

fn mark(is_optional: bool) -> &'static str {
    if is_optional { "?" } else { "" }
}

fn write_macro(f: &mut Formatter<'_>, call: MacroCall) -> fmt::Result {
    if let Some(target) = call.target {
        write!(f, "{}.", member(target))?;
    }
    write!(f, "{}(", call.name)?;
    call.variables.iter().try_for_each(|variable| write!(f, "{variable}, "))?;
    write!(f, "{})", Commas(call.args.iter()))
}

fn write_call(f: &mut Formatter<'_>, function: &str, args: &[Expr]) -> fmt::Result {
    match (Infix::named(function), function, args) {
        (Some(Infix { symbol, precedence, .. }), _, [left, right]) => {
            let regroups_freely = precedence <= Precedence::And;
            let on_the_right = if regroups_freely { precedence } else { precedence.tighter() };
            write!(f, "{} {symbol} {}", Operand(left, precedence), Operand(right, on_the_right))
        }
        (_, op::CONDITIONAL, [condition, yes, no]) => {
            write!(f, "{} ? {} : {no}", Operand(condition, Precedence::Or), Operand(yes, Precedence::Or))
        }
        (_, op::NOT, [operand]) => write!(f, "!{}", member(operand)),
        // The sign would otherwise join a number that the operand starts with.
        (_, op::NEGATE, [operand]) if starts_with_constant(operand) => write!(f, "-({operand})"),
        (_, op::NEGATE, [operand]) => write!(f, "-{}", member(operand)),
        (_, op::INDEX, [operand, index]) => write!(f, "{}[{index}]", member(operand)),
        (_, op::OPTIONAL_INDEX | op::OPTIONAL_SELECT, [operand, key]) => {
            let field = key.as_const().and_then(Value::as_str).and_then(Field::new);
            match field.filter(|_| function == op::OPTIONAL_SELECT) {
                Some(field) => write!(f, "{}.?{field}", member(operand)),
                None => write!(f, "{}[?{key}]", member(operand)),
            }
        }
        _ => write!(f, "{function}({})", Commas(args.iter())),
    }
}

fn starts_with_constant(expr: &Expr) -> bool {
    let leftmost = std::iter::successors(Some(expr), |expr| expr.children().next()).last();
    leftmost.is_some_and(|leaf| matches!(leaf.as_const(), Some(Value::Int(_) | Value::Double(_))))
}

fn precedence(expr: &Expr) -> Precedence {
    match &expr.kind {
        ExprKind::Const(Value::Int(..0)) => Precedence::Unary,
        ExprKind::Const(Value::Double(n)) if n.is_sign_negative() => Precedence::Unary,
        ExprKind::Call { target: None, function, .. } => match function.as_str() {
            op::CONDITIONAL if sugar::recognize(expr).is_none() => Precedence::Conditional,
            op::NOT | op::NEGATE => Precedence::Unary,
            _ => Infix::named(function).map_or(Precedence::Member, |infix| infix.precedence),
        },
        _ => Precedence::Member,
    }
}

/// An expression, in parentheses unless it binds at least so tightly.
struct Operand<'a>(&'a Expr, Precedence);

fn member(expr: &Expr) -> Operand<'_> {
    Operand(expr, Precedence::Member)
}

impl Display for Operand<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        if precedence(self.0) < self.1 { write!(f, "({})", self.0) } else { self.0.fmt(f) }
    }
}

/// A key that can follow a dot.
struct Field<'a> {
    name: &'a str,
    quote: &'static str,
}

impl<'a> Field<'a> {
    fn new(name: &'a str) -> Option<Self> {
        field_token(name).map(|token| Self { name, quote: if token == TokenKind::Name { "" } else { "`" } })
    }
}

impl Display for Field<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{0}{1}{0}", self.quote, self.name)
    }
}

struct Commas<I>(I);

impl<I: Iterator<Item: Display> + Clone> Display for Commas<I> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.0.clone().enumerate().try_for_each(|(at, item)| write!(f, "{}{item}", if at == 0 { "" } else { ", " }))
    }
}
