//! Turns a syntax tree into the tree that the machine runs.

use super::access::Access;
use super::machine::Machine;
use super::node::{Fold, Member, Node, Slot};
use crate::error::brief;
use crate::functions::{self, Body, Callee, Resolved};
use crate::syntax::operators as op;
use crate::{Budget, Comprehension, EvalError, Expr, ExprKind, Value};

type Lowered<T = Node> = Result<T, EvalError>;

/// The lowered tree, and the number of slots that it needs.
pub(super) fn lower(expr: &Expr) -> Lowered<(Node, usize)> {
    let mut lowerer = Lowerer { variables: Vec::new(), slots: 0, reads: Vec::new() };
    Ok((lowerer.expr(expr)?, lowerer.slots))
}

struct Lowerer<'a> {
    /// The macro variables in scope, by slot.
    variables: Vec<&'a str>,
    slots: usize,
    /// The slot of each macro variable that has been read so far.
    reads: Vec<Slot>,
}

impl<'a> Lowerer<'a> {
    fn slot(&self, name: &str) -> Option<Slot> {
        self.variables.iter().rposition(|variable| *variable == name)
    }

    fn expr(&mut self, expr: &'a Expr) -> Lowered {
        Ok(match &expr.kind {
            ExprKind::Const(value) => Node::Const(value.clone(), 0),
            ExprKind::Ident(name) => {
                self.reads.extend(self.slot(name));
                self.slot(name).map_or_else(|| Node::Global(name.trim_start_matches('.').into()), Node::Local)
            }
            ExprKind::Select { operand, field, test_only } => match self.qualified_type(expr, field) {
                Some(name) => Node::Const(Value::Type(name.into()), 1),
                None => self.select(operand, field, if *test_only { Access::Test } else { Access::Plain })?,
            },
            ExprKind::Call { target, function, args } => {
                self.call(functions::resolve(target.as_deref(), function, args))?
            }
            ExprKind::List { elements, optional_indices } => self.list(elements, optional_indices)?,
            ExprKind::Map { entries } => {
                let entries = entries.iter().map(|entry| {
                    Ok((self.expr(&entry.key)?, Member { node: self.expr(&entry.value)?, is_optional: entry.optional }))
                });
                precomputed(Node::Map(entries.collect::<Lowered<_>>()?))
            }
            ExprKind::Comprehension(fold) => self.fold(fold)?,
            ExprKind::Unspecified => {
                return Err(EvalError::new("the expression has a node of no kind"));
            }
        })
    }

    /// `google.protobuf.Timestamp` and its like parse as selections.
    fn qualified_type(&self, expr: &Expr, field: &str) -> Option<String> {
        let may_be = matches!(field, "Timestamp" | "Duration") && self.slot("google").is_none();
        may_be.then(|| expr.dotted_name())?.filter(|name| functions::is_type_name(name))
    }

    fn all(&mut self, exprs: impl IntoIterator<Item = &'a Expr>) -> Lowered<Box<[Node]>> {
        exprs.into_iter().map(|expr| self.expr(expr)).collect()
    }

    fn pair(&mut self, first: &'a Expr, second: &'a Expr) -> Lowered<Box<[Node; 2]>> {
        Ok(Box::new([self.expr(first)?, self.expr(second)?]))
    }

    fn select(&mut self, operand: &'a Expr, field: &str, access: Access) -> Lowered {
        Ok(Node::Select { operand: Box::new(self.expr(operand)?), field: field.into(), access })
    }

    fn index(&mut self, operand: &'a Expr, index: &'a Expr, access: Access) -> Lowered {
        match index.as_const().and_then(Value::as_str) {
            Some(field) => self.select(operand, field, access),
            None => Ok(Node::Index { operands: self.pair(operand, index)?, access }),
        }
    }

    fn list(&mut self, elements: &'a [Expr], optional_indices: &[u32]) -> Lowered {
        let members = self.all(elements)?.into_iter().map(|node| Member { node, is_optional: false });
        let mut members: Box<[Member]> = members.collect();
        for at in optional_indices {
            let missing = || EvalError::new(format!("a list marks element {at} as optional, but has no such element"));
            members.get_mut(*at as usize).ok_or_else(missing)?.is_optional = true;
        }
        Ok(precomputed(Node::List(members)))
    }

    fn call(&mut self, call: Resolved<'a>) -> Lowered {
        Ok(match (&*call.name, &call.args[..]) {
            (op::AND, [a, b]) => Node::Logic { operands: self.pair(a, b)?, decisive: false },
            (op::OR, [a, b]) => Node::Logic { operands: self.pair(a, b)?, decisive: true },
            (op::CONDITIONAL, [condition, yes, no]) => {
                Node::Conditional(Box::new([self.expr(condition)?, self.expr(yes)?, self.expr(no)?]))
            }
            (op::NOT_STRICTLY_FALSE, [operand]) => Node::NotStrictlyFalse(Box::new(self.expr(operand)?)),
            (op::INDEX, [operand, index]) => self.index(operand, index, Access::Plain)?,
            (op::OPTIONAL_INDEX | op::OPTIONAL_SELECT, [operand, index]) => {
                self.index(operand, index, Access::Optional)?
            }
            ("or", [a, b]) => Node::OrElse { operands: self.pair(a, b)?, unwraps: false },
            ("orValue", [a, b]) => Node::OrElse { operands: self.pair(a, b)?, unwraps: true },
            _ => self.strict_call(call)?,
        })
    }

    fn strict_call(&mut self, call: Resolved<'a>) -> Lowered {
        let args = self.all(call.args)?;
        let Some(function) = functions::named(&call.name).next() else {
            return Ok(Node::Fail(EvalError::new(format!("no such overload: unknown function {}", brief(&call.name)))));
        };
        let callee = Callee { name: function.name, is_method: call.is_method };
        Ok(match function.body {
            Body::Strict(body) => Node::Call { callee, body, args },
            Body::Pattern(body) => {
                let literal = matches!(args.get(1), Some(Node::Const(..))).then(Default::default);
                Node::Match { callee, body, args, literal }
            }
            Body::Lazy => Node::Call { callee, body: |_, _| Err(EvalError::mismatch()), args },
        })
    }

    fn fold(&mut self, fold: &'a Comprehension) -> Lowered {
        let range = self.expr(&fold.iter_range)?;
        let init = self.expr(&fold.accu_init)?;
        let accumulator = self.variables.len();
        self.variables.extend([fold.accu_var.as_str(), &fold.iter_var].into_iter().chain(fold.iter_var2.as_deref()));
        self.slots = self.slots.max(self.variables.len());
        let earlier_reads = self.reads.len();
        let condition = self.expr(&fold.loop_condition)?;
        // Append in place only if the accumulator starts empty. Otherwise the cost would depend on whether something
        // else shares the collection, and it must depend on the expression alone.
        let step = match &init {
            Node::Const(value, _) if value.measure().values == 1 => self.step(&fold.loop_step, accumulator)?,
            _ => self.expr(&fold.loop_step)?,
        };
        let builds_map = matches!(&init, Node::Const(Value::Map(map), _) if map.is_empty())
            && only_inserts(&step, accumulator)
            && !self.reads[earlier_reads..].contains(&accumulator);
        self.variables.truncate(accumulator + 1);
        let result = self.expr(&fold.result)?;
        self.variables.truncate(accumulator);
        let has_two_variables = fold.iter_var2.is_some();
        Ok(Node::Fold(Box::new(Fold {
            accumulator,
            has_two_variables,
            builds_map,
            range,
            init,
            condition,
            step,
            result,
        })))
    }

    /// Lowers an expression whose value replaces the accumulator, and so may consume it.
    fn step(&mut self, step: &'a Expr, accumulator: Slot) -> Lowered {
        if step.as_ident().is_some_and(|name| self.slot(name) == Some(accumulator)) {
            return Ok(Node::Local(accumulator));
        }
        let ExprKind::Call { target: None, function, args } = &step.kind else {
            return self.expr(step);
        };
        let grows = args.first().and_then(Expr::as_ident).is_some_and(|name| self.slot(name) == Some(accumulator));
        match (function.as_str(), &args[..]) {
            (op::CONDITIONAL, [condition, yes, no]) => Ok(Node::Conditional(Box::new([
                self.expr(condition)?,
                self.step(yes, accumulator)?,
                self.step(no, accumulator)?,
            ]))),
            (op::ADD, [_, list]) if grows && let Some([element]) = list.as_plain_list() => {
                Ok(Node::Append { accumulator, element: Box::new(self.expr(element)?) })
            }
            (op::MAP_INSERT, [_, rest @ ..]) if grows => Ok(Node::Insert { accumulator, args: self.all(rest)? }),
            _ => self.expr(step),
        }
    }
}

/// Whether each branch of a loop step inserts into the accumulator, or leaves it as it is.
fn only_inserts(step: &Node, accumulator: Slot) -> bool {
    match step {
        Node::Conditional(operands) => operands[1..].iter().all(|branch| only_inserts(branch, accumulator)),
        Node::Local(slot) | Node::Insert { accumulator: slot, .. } => *slot == accumulator,
        _ => false,
    }
}

/// A literal made of constants is built now, and shared by every evaluation.
fn precomputed(literal: Node) -> Node {
    let is_const = |node: &Node| matches!(node, Node::Const(..));
    let is_constant = match &literal {
        Node::List(members) => members.iter().all(|member| is_const(&member.node)),
        Node::Map(entries) => entries.iter().all(|(key, member)| is_const(key) && is_const(&member.node)),
        _ => false,
    };
    let mut budget = Budget::default();
    match is_constant.then(|| Machine::new(&(), &mut budget, 0).eval(&literal)) {
        Some(Ok(value)) => Node::Const(value, budget.spent()),
        _ => literal,
    }
}
