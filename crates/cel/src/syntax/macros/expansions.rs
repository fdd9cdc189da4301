//! What each macro expands to.

use super::expander::{ACCUMULATOR, Expander, Loop, Looping};
use super::{SORT_INPUT, UNUSED};
use crate::syntax::builder::Parsed;
use crate::syntax::operators as op;
use crate::{Expr, ExprKind, Value};

pub(super) fn has(ex: &mut Expander, operands: Vec<Expr>) -> Parsed {
    match ex.exactly(operands)? {
        [Expr { kind: ExprKind::Select { operand, field, .. }, .. }] => {
            ex.node(ExprKind::Select { operand, field, test_only: true })
        }
        [other] => Err(ex.misuse(other.span, "takes a field selection (for another key, write `key in map`)")),
    }
}

pub(super) fn all(ex: &mut Expander, operands: Vec<Expr>) -> Parsed {
    let Looping { over, body, .. } = ex.quantified(operands)?;
    let init = ex.constant(true)?;
    let so_far = ex.accumulator()?;
    let condition = ex.call(op::NOT_STRICTLY_FALSE, vec![so_far])?;
    let parts = [init, condition, ex.accumulate(op::AND, |_| Ok(body))?, ex.accumulator()?];
    ex.fold(over, ACCUMULATOR, parts)
}

pub(super) fn exists(ex: &mut Expander, operands: Vec<Expr>) -> Parsed {
    let Looping { over, body, .. } = ex.quantified(operands)?;
    let init = ex.constant(false)?;
    let so_far = ex.accumulator()?;
    let not_yet = ex.call(op::NOT, vec![so_far])?;
    let condition = ex.call(op::NOT_STRICTLY_FALSE, vec![not_yet])?;
    let parts = [init, condition, ex.accumulate(op::OR, |_| Ok(body))?, ex.accumulator()?];
    ex.fold(over, ACCUMULATOR, parts)
}

pub(super) fn exists_one(ex: &mut Expander, operands: Vec<Expr>) -> Parsed {
    let Looping { over, body, .. } = ex.quantified(operands)?;
    let init = ex.constant(0_i64)?;
    let condition = ex.constant(true)?;
    let counted = ex.accumulate(op::ADD, |ex| ex.constant(1_i64))?;
    let step = ex.filtered(Some(body), counted)?;
    let result = ex.accumulate(op::EQUALS, |ex| ex.constant(1_i64))?;
    ex.fold(over, ACCUMULATOR, [init, condition, step, result])
}

pub(super) fn filter(ex: &mut Expander, operands: Vec<Expr>) -> Parsed {
    let element = operands[1].clone();
    let Looping { over, body, .. } = ex.looping(operands, 1)?;
    ex.collect(Looping { over, filter: Some(body), body: element })
}

pub(super) fn map(ex: &mut Expander, operands: Vec<Expr>) -> Parsed {
    ex.collect(ex.looping(operands, 1)?)
}

pub(super) fn transform_list(ex: &mut Expander, operands: Vec<Expr>) -> Parsed {
    let Looping { over, filter, body } = ex.looping(operands, 2)?;
    let step = ex.append(filter, body)?;
    ex.transform(over, ExprKind::List { elements: Vec::new(), optional_indices: Vec::new() }, step)
}

pub(super) fn transform_map(ex: &mut Expander, operands: Vec<Expr>) -> Parsed {
    let Looping { over, filter, body } = ex.looping(operands, 2)?;
    let args = vec![ex.accumulator()?, ex.ident(&over.first)?, body];
    let inserted = ex.call(op::MAP_INSERT, args)?;
    let step = ex.filtered(filter, inserted)?;
    ex.transform(over, ExprKind::Map { entries: Vec::new() }, step)
}

pub(super) fn transform_map_entry(ex: &mut Expander, operands: Vec<Expr>) -> Parsed {
    let Looping { over, filter, body } = ex.looping(operands, 2)?;
    let merged = ex.accumulate(op::MAP_INSERT, |_| Ok(body))?;
    let step = ex.filtered(filter, merged)?;
    ex.transform(over, ExprKind::Map { entries: Vec::new() }, step)
}

pub(super) fn bind(ex: &mut Expander, operands: Vec<Expr>) -> Parsed {
    let [name, value, body] = ex.exactly(operands)?;
    let empty = ex.list(Vec::new())?;
    ex.bind(empty, &ex.variable(&name)?, value, body)
}

pub(super) fn reduce(ex: &mut Expander, operands: Vec<Expr>) -> Parsed {
    let [list, total, element, init, step] = ex.exactly(operands)?;
    let (accumulator, first) = (ex.variable(&total)?, ex.variable(&element)?);
    if accumulator == first {
        return Err(ex.misuse(element.span, "needs two different variables"));
    }
    let over = Loop { range: ex.method(list, op::REDUCE_INPUT, Vec::new())?, first, second: None };
    // The total need not keep the type that it starts with: 0 may be added to doubles.
    let parts = [ex.call("dyn", vec![init])?, ex.constant(true)?, step, ex.ident(&accumulator)?];
    ex.fold(over, &accumulator, parts)
}

pub(super) fn sort_by(ex: &mut Expander, operands: Vec<Expr>) -> Parsed {
    by_keys(ex, operands, op::SORT_BY_KEYS)
}

pub(super) fn group_by(ex: &mut Expander, operands: Vec<Expr>) -> Parsed {
    by_keys(ex, operands, op::GROUP_BY_KEYS)
}

/// Calls `method` on the list, with the key of each element.
fn by_keys(ex: &mut Expander, mut operands: Vec<Expr>, method: &str) -> Parsed {
    let step = ex.ident(SORT_INPUT)?;
    let list = std::mem::replace(&mut operands[0], ex.ident(SORT_INPUT)?);
    let keys = map(ex, operands)?;
    let input = ex.ident(SORT_INPUT)?;
    let sorted = ex.method(input, method, vec![keys])?;
    let over = Loop { range: ex.list(Vec::new())?, first: UNUSED.to_owned(), second: None };
    let parts = [list, ex.constant(false)?, step, sorted];
    ex.fold(over, SORT_INPUT, parts)
}

pub(super) fn greatest(ex: &mut Expander, operands: Vec<Expr>) -> Parsed {
    extreme(ex, op::MAX, operands)
}

pub(super) fn least(ex: &mut Expander, operands: Vec<Expr>) -> Parsed {
    extreme(ex, op::MIN, operands)
}

fn extreme(ex: &mut Expander, function: &str, operands: Vec<Expr>) -> Parsed {
    let numbers = match &operands[..] {
        [Expr { kind: ExprKind::List { elements, .. }, .. }] if !elements.is_empty() => elements,
        _ => &operands,
    };
    let is_no_number = |expr: &&Expr| match &expr.kind {
        ExprKind::Const(value) => !matches!(value, Value::Int(_) | Value::Uint(_) | Value::Double(_)),
        kind => matches!(kind, ExprKind::List { .. } | ExprKind::Map { .. }),
    };
    if let Some(other) = numbers.iter().find(is_no_number) {
        return Err(ex.misuse(other.span, "takes numbers, or one list of at least one number"));
    }
    let args = if operands.len() > 2 { vec![ex.list(operands)?] } else { operands };
    ex.call(function, args)
}

pub(super) fn opt_map(ex: &mut Expander, operands: Vec<Expr>) -> Parsed {
    if_present(ex, operands, |ex, mapped| ex.call("optional.of", vec![mapped]))
}

pub(super) fn opt_flat_map(ex: &mut Expander, operands: Vec<Expr>) -> Parsed {
    if_present(ex, operands, |_, mapped| Ok(mapped))
}

type Wrap = fn(&mut Expander, Expr) -> Parsed;

/// cel-go's expansion repeats the receiver, so a chain of calls would double in size with each call. A receiver larger
/// than this is bound to `x` first.
const MAX_COPIED_PARTS: usize = 64;

/// `o.hasValue() ? wrap(cel.bind(x, o.value(), body)) : optional.none()`.
fn if_present(ex: &mut Expander, operands: Vec<Expr>, wrap: Wrap) -> Parsed {
    let [optional, name, body] = ex.exactly(operands)?;
    let mut parts = 0;
    optional.walk(&mut |_| parts += 1);
    let name = ex.variable(&name)?;
    if parts <= MAX_COPIED_PARTS {
        return read_twice(ex, optional, &name, body, wrap);
    }
    let empty = ex.list(Vec::new())?;
    let bound = ex.ident(&name)?;
    let mapped = read_twice(ex, bound, &name, body, wrap)?;
    ex.bind(empty, &name, optional, mapped)
}

fn read_twice(ex: &mut Expander, optional: Expr, name: &str, body: Expr, wrap: Wrap) -> Parsed {
    let present = ex.method(optional.clone(), "hasValue", Vec::new())?;
    let empty = ex.list(Vec::new())?;
    let copy = ex.builder.copy(&optional);
    let value = ex.method(copy, "value", Vec::new())?;
    let mapped = ex.bind(empty, name, value, body)?;
    let args = vec![present, wrap(ex, mapped)?, ex.call("optional.none", Vec::new())?];
    ex.call(op::CONDITIONAL, args)
}

pub(super) fn get_ext(ex: &mut Expander, operands: Vec<Expr>) -> Parsed {
    extension(ex, operands, false)
}

pub(super) fn has_ext(ex: &mut Expander, operands: Vec<Expr>) -> Parsed {
    extension(ex, operands, true)
}

fn extension(ex: &mut Expander, operands: Vec<Expr>, test_only: bool) -> Parsed {
    let [message, name] = ex.exactly(operands)?;
    let field = name.dotted_name().filter(|field| field.contains('.'));
    let field = field.ok_or_else(|| ex.misuse(name.span, "needs an extension's full name here"))?;
    ex.node(ExprKind::Select { operand: Box::new(message), field, test_only })
}
