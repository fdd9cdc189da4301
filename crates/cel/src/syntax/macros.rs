//! Expands macros into the very trees that cel-go makes, since the two exchange them.

use super::builder::{Builder, Parsed};
use super::operators as op;
use super::{Comprehension, Expr, ExprKind, Span, SyntaxError};
use crate::Value;

const ACCUMULATOR: &str = "@result";
/// The variable of a comprehension that only binds its accumulator.
pub(super) const UNUSED: &str = "#unused";
pub(super) const SORT_INPUT: &str = "@__sortBy_input__";

/// A call that the parser replaces.
pub(crate) struct Macro {
    pub name: &'static str,
    pub library: &'static str,
    pub example: &'static str,
    pub receiver: Receiver,
    arguments: std::ops::RangeInclusive<usize>,
    /// Takes the receiver, if that is a value, and then the arguments.
    expand: fn(&mut Expander, Vec<Expr>) -> Parsed,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Receiver {
    None,
    Value,
    Namespace(&'static str),
}

macro_rules! table {
    ($($library:literal, $receiver:expr, $name:literal, $arguments:expr, $expand:expr, $example:literal;)*) => {
        &[$(Macro {
            name: $name, library: $library, example: $example, receiver: $receiver, arguments: $arguments, expand: $expand,
        }),*]
    };
}

pub(crate) const MACROS: &[Macro] = table! {
    "standard", Receiver::None, "has", 1..=1, has, "has({'a': 1}.a)";
    "standard", Receiver::Value, "all", 2..=2, all, "[1, 2].all(n, n > 0)";
    "standard", Receiver::Value, "exists", 2..=2, exists, "[1, 2].exists(n, n > 1)";
    "standard", Receiver::Value, "exists_one", 2..=2, exists_one, "[1, 2].exists_one(n, n > 1)";
    "standard", Receiver::Value, "filter", 2..=2, filter, "[1, 2].filter(n, n > 1)";
    "standard", Receiver::Value, "map", 2..=3, map, "[1, 2].map(n, n * 2)";
    "bindings", Receiver::Namespace("cel"), "bind", 3..=3, bind, "cel.bind(n, 2 + 3, n * n)";
    "comprehensions", Receiver::Value, "all", 3..=3, all, "{'a': 1}.all(k, v, v > 0)";
    "comprehensions", Receiver::Value, "exists", 3..=3, exists, "{'a': 1}.exists(k, v, k == 'a')";
    "comprehensions", Receiver::Value, "existsOne", 3..=3, exists_one, "[5, 6].existsOne(i, v, i == 0)";
    "comprehensions", Receiver::Value, "exists_one", 3..=3, exists_one, "[5, 6].exists_one(i, v, i == 0)";
    "comprehensions", Receiver::Value, "transformList", 3..=4, transform_list, "[5, 6].transformList(i, v, i + v)";
    "comprehensions", Receiver::Value, "transformMap", 3..=4, transform_map, "{'a': 1}.transformMap(k, v, v + 1)";
    "comprehensions", Receiver::Value, "transformMapEntry", 3..=4, transform_map_entry,
        "{'a': 1}.transformMapEntry(k, v, {v: k})";
    "lists", Receiver::Value, "sortBy", 2..=2, sort_by, "['ccc', 'a'].sortBy(s, size(s))";
    "math", Receiver::Namespace("math"), "greatest", 1..=usize::MAX, greatest, "math.greatest(1, 2, 3)";
    "math", Receiver::Namespace("math"), "least", 1..=usize::MAX, least, "math.least([1, 2, 3])";
    "optional", Receiver::Value, "optMap", 2..=2, opt_map, "optional.of(1).optMap(n, n + 1)";
    "optional", Receiver::Value, "optFlatMap", 2..=2, opt_flat_map, "optional.of({'a': 1}).optFlatMap(m, m.?a)";
    "protos", Receiver::Namespace("proto"), "getExt", 2..=2, get_ext, "proto.getExt({'pkg.ext': 1}, pkg.ext)";
    "protos", Receiver::Namespace("proto"), "hasExt", 2..=2, has_ext, "proto.hasExt({'pkg.ext': 1}, pkg.ext)";
};

/// A call as the parser read it.
pub(super) struct WrittenCall<'a> {
    pub id: i64,
    /// Of the opening parenthesis, where every node of an expansion stands.
    pub offset: u32,
    pub span: Span,
    pub target: Option<Expr>,
    pub function: &'a str,
    pub args: Vec<Expr>,
}

impl Macro {
    fn matches(&self, call: &WrittenCall) -> bool {
        self.name == call.function
            && self.arguments.contains(&call.args.len())
            && match self.receiver {
                Receiver::None => call.target.is_none(),
                Receiver::Value => call.target.is_some(),
                Receiver::Namespace(name) => {
                    call.target.as_ref().and_then(Expr::as_ident) == Some(name)
                }
            }
    }
}

/// The node for a call: its expansion if it is a macro, else the call itself.
pub(super) fn expand(builder: &mut Builder, call: WrittenCall) -> Parsed {
    let found = MACROS.iter().find(|candidate| candidate.matches(&call));
    let WrittenCall { id, offset, span, target, function, args } = call;
    let function = function.to_owned();
    let Some(found) = found else {
        return builder.node(
            id,
            span,
            ExprKind::Call { target: target.map(Box::new), function, args },
        );
    };
    let written = ExprKind::Call {
        target: target.as_ref().map(|target| Box::new(builder.as_written(target))),
        function,
        args: args.iter().map(|arg| builder.as_written(arg)).collect(),
    };
    let operands =
        target.filter(|_| found.receiver == Receiver::Value).into_iter().chain(args).collect();
    let expansion = (found.expand)(&mut Expander { builder, offset, span, of: found }, operands)?;
    builder.record_macro(id, written, &expansion);
    Ok(expansion)
}

/// Makes the nodes of one expansion. The order in which they are made fixes their ids.
struct Expander<'a> {
    builder: &'a mut Builder,
    offset: u32,
    span: Span,
    of: &'static Macro,
}

/// What a comprehension runs over.
struct Loop {
    range: Expr,
    first: String,
    second: Option<String>,
}

/// The operands of a macro that loops: `range.macro(variables.., [filter,] body)`.
struct Looping {
    over: Loop,
    filter: Option<Expr>,
    body: Expr,
}

impl Expander<'_> {
    fn misuse(&self, span: Span, fault: &str) -> SyntaxError {
        SyntaxError::new(span, format!("`{}` {fault}, as in `{}`", self.of.name, self.of.example))
    }

    fn exactly<const N: usize>(&self, operands: Vec<Expr>) -> Parsed<[Expr; N]> {
        operands.try_into().map_err(|_| self.misuse(self.span, "takes other arguments"))
    }

    fn variable(&self, expr: &Expr) -> Parsed<String> {
        let name = expr
            .as_ident()
            .ok_or_else(|| self.misuse(expr.span, "needs a plain name for its variable here"))?;
        Ok(name.to_owned())
    }

    fn looping(&self, mut operands: Vec<Expr>, variables: usize) -> Parsed<Looping> {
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
    fn quantified(&self, operands: Vec<Expr>) -> Parsed<Looping> {
        let variables = operands.len() - 2;
        self.looping(operands, variables)
    }

    fn node(&mut self, kind: ExprKind) -> Parsed {
        let id = self.builder.reserve(self.offset);
        self.builder.node(id, self.span, kind)
    }

    fn constant(&mut self, value: impl Into<Value>) -> Parsed {
        self.node(ExprKind::Const(value.into()))
    }

    fn ident(&mut self, name: &str) -> Parsed {
        self.node(ExprKind::Ident(name.to_owned()))
    }

    fn accumulator(&mut self) -> Parsed {
        self.ident(ACCUMULATOR)
    }

    fn list(&mut self, elements: Vec<Expr>) -> Parsed {
        self.node(ExprKind::List { elements, optional_indices: Vec::new() })
    }

    fn call(&mut self, function: &str, args: Vec<Expr>) -> Parsed {
        self.node(ExprKind::Call { target: None, function: function.to_owned(), args })
    }

    fn method(&mut self, target: Expr, function: &str, args: Vec<Expr>) -> Parsed {
        self.node(ExprKind::Call {
            target: Some(Box::new(target)),
            function: function.to_owned(),
            args,
        })
    }

    /// `function(@result, operand)`.
    fn accumulate(&mut self, function: &str, operand: impl FnOnce(&mut Self) -> Parsed) -> Parsed {
        let args = vec![self.accumulator()?, operand(self)?];
        self.call(function, args)
    }

    /// `filter ? step : @result`, or the step alone.
    fn filtered(&mut self, filter: Option<Expr>, step: Expr) -> Parsed {
        let Some(filter) = filter else { return Ok(step) };
        let unchanged = self.accumulator()?;
        self.call(op::CONDITIONAL, vec![filter, step, unchanged])
    }

    fn fold(&mut self, over: Loop, accumulator: &str, parts: [Expr; 4]) -> Parsed {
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
    fn bind(&mut self, empty: Expr, name: &str, value: Expr, body: Expr) -> Parsed {
        let parts = [value, self.constant(false)?, self.ident(name)?, body];
        self.fold(Loop { range: empty, first: UNUSED.to_owned(), second: None }, name, parts)
    }

    fn append(&mut self, filter: Option<Expr>, element: Expr) -> Parsed {
        let step = self.accumulate(op::ADD, |ex| ex.list(vec![element]))?;
        self.filtered(filter, step)
    }

    fn collect(&mut self, Looping { over, filter, body }: Looping) -> Parsed {
        let parts = [
            self.list(Vec::new())?,
            self.constant(true)?,
            self.append(filter, body)?,
            self.accumulator()?,
        ];
        self.fold(over, ACCUMULATOR, parts)
    }

    fn transform(&mut self, over: Loop, empty: ExprKind, step: Expr) -> Parsed {
        let parts = [self.node(empty)?, self.constant(true)?, step, self.accumulator()?];
        self.fold(over, ACCUMULATOR, parts)
    }
}

fn has(ex: &mut Expander, operands: Vec<Expr>) -> Parsed {
    match ex.exactly(operands)? {
        [Expr { kind: ExprKind::Select { operand, field, .. }, .. }] => {
            ex.node(ExprKind::Select { operand, field, test_only: true })
        }
        [other] => Err(
            ex.misuse(other.span, "takes a field selection (for another key, write `key in map`)")
        ),
    }
}

fn all(ex: &mut Expander, operands: Vec<Expr>) -> Parsed {
    let Looping { over, body, .. } = ex.quantified(operands)?;
    let (init, so_far) = (ex.constant(true)?, ex.accumulator()?);
    let condition = ex.call(op::NOT_STRICTLY_FALSE, vec![so_far])?;
    let parts = [init, condition, ex.accumulate(op::AND, |_| Ok(body))?, ex.accumulator()?];
    ex.fold(over, ACCUMULATOR, parts)
}

fn exists(ex: &mut Expander, operands: Vec<Expr>) -> Parsed {
    let Looping { over, body, .. } = ex.quantified(operands)?;
    let (init, so_far) = (ex.constant(false)?, ex.accumulator()?);
    let not_yet = ex.call(op::NOT, vec![so_far])?;
    let condition = ex.call(op::NOT_STRICTLY_FALSE, vec![not_yet])?;
    let parts = [init, condition, ex.accumulate(op::OR, |_| Ok(body))?, ex.accumulator()?];
    ex.fold(over, ACCUMULATOR, parts)
}

fn exists_one(ex: &mut Expander, operands: Vec<Expr>) -> Parsed {
    let Looping { over, body, .. } = ex.quantified(operands)?;
    let (init, condition) = (ex.constant(0_i64)?, ex.constant(true)?);
    let counted = ex.accumulate(op::ADD, |ex| ex.constant(1_i64))?;
    let step = ex.filtered(Some(body), counted)?;
    let result = ex.accumulate(op::EQUALS, |ex| ex.constant(1_i64))?;
    ex.fold(over, ACCUMULATOR, [init, condition, step, result])
}

fn filter(ex: &mut Expander, operands: Vec<Expr>) -> Parsed {
    let element = operands[1].clone();
    let Looping { over, body, .. } = ex.looping(operands, 1)?;
    ex.collect(Looping { over, filter: Some(body), body: element })
}

fn map(ex: &mut Expander, operands: Vec<Expr>) -> Parsed {
    ex.collect(ex.looping(operands, 1)?)
}

fn transform_list(ex: &mut Expander, operands: Vec<Expr>) -> Parsed {
    let Looping { over, filter, body } = ex.looping(operands, 2)?;
    let step = ex.append(filter, body)?;
    ex.transform(over, ExprKind::List { elements: Vec::new(), optional_indices: Vec::new() }, step)
}

fn transform_map(ex: &mut Expander, operands: Vec<Expr>) -> Parsed {
    let Looping { over, filter, body } = ex.looping(operands, 2)?;
    let args = vec![ex.accumulator()?, ex.ident(&over.first)?, body];
    let inserted = ex.call(op::MAP_INSERT, args)?;
    let step = ex.filtered(filter, inserted)?;
    ex.transform(over, ExprKind::Map { entries: Vec::new() }, step)
}

fn transform_map_entry(ex: &mut Expander, operands: Vec<Expr>) -> Parsed {
    let Looping { over, filter, body } = ex.looping(operands, 2)?;
    let merged = ex.accumulate(op::MAP_INSERT, |_| Ok(body))?;
    let step = ex.filtered(filter, merged)?;
    ex.transform(over, ExprKind::Map { entries: Vec::new() }, step)
}

fn bind(ex: &mut Expander, operands: Vec<Expr>) -> Parsed {
    let [name, value, body] = ex.exactly(operands)?;
    let empty = ex.list(Vec::new())?;
    ex.bind(empty, &ex.variable(&name)?, value, body)
}

fn sort_by(ex: &mut Expander, mut operands: Vec<Expr>) -> Parsed {
    let step = ex.ident(SORT_INPUT)?;
    let list = std::mem::replace(&mut operands[0], ex.ident(SORT_INPUT)?);
    let keys = map(ex, operands)?;
    let input = ex.ident(SORT_INPUT)?;
    let sorted = ex.method(input, op::SORT_BY_KEYS, vec![keys])?;
    let over = Loop { range: ex.list(Vec::new())?, first: UNUSED.to_owned(), second: None };
    let parts = [list, ex.constant(false)?, step, sorted];
    ex.fold(over, SORT_INPUT, parts)
}

fn greatest(ex: &mut Expander, operands: Vec<Expr>) -> Parsed {
    extreme(ex, op::MAX, operands)
}

fn least(ex: &mut Expander, operands: Vec<Expr>) -> Parsed {
    extreme(ex, op::MIN, operands)
}

fn extreme(ex: &mut Expander, function: &str, operands: Vec<Expr>) -> Parsed {
    let numbers = match &operands[..] {
        [Expr { kind: ExprKind::List { elements, .. }, .. }] if !elements.is_empty() => elements,
        _ => &operands,
    };
    let is_no_number = |expr: &&Expr| match &expr.kind {
        ExprKind::Const(value) => {
            !matches!(value, Value::Int(_) | Value::Uint(_) | Value::Double(_))
        }
        kind => matches!(kind, ExprKind::List { .. } | ExprKind::Map { .. }),
    };
    if let Some(other) = numbers.iter().find(is_no_number) {
        return Err(ex.misuse(other.span, "takes numbers, or one list of at least one number"));
    }
    let args = if operands.len() > 2 { vec![ex.list(operands)?] } else { operands };
    ex.call(function, args)
}

fn opt_map(ex: &mut Expander, operands: Vec<Expr>) -> Parsed {
    if_present(ex, operands, |ex, mapped| ex.call("optional.of", vec![mapped]))
}

fn opt_flat_map(ex: &mut Expander, operands: Vec<Expr>) -> Parsed {
    if_present(ex, operands, |_, mapped| Ok(mapped))
}

/// `o.hasValue() ? wrap(cel.bind(x, o.value(), body)) : optional.none()`.
fn if_present(
    ex: &mut Expander,
    operands: Vec<Expr>,
    wrap: fn(&mut Expander, Expr) -> Parsed,
) -> Parsed {
    let [optional, name, body] = ex.exactly(operands)?;
    let present = ex.method(optional.clone(), "hasValue", Vec::new())?;
    let empty = ex.list(Vec::new())?;
    let copy = ex.builder.copy(&optional);
    let value = ex.method(copy, "value", Vec::new())?;
    let mapped = ex.bind(empty, &ex.variable(&name)?, value, body)?;
    let args = vec![present, wrap(ex, mapped)?, ex.call("optional.none", Vec::new())?];
    ex.call(op::CONDITIONAL, args)
}

fn get_ext(ex: &mut Expander, operands: Vec<Expr>) -> Parsed {
    extension(ex, operands, false)
}

fn has_ext(ex: &mut Expander, operands: Vec<Expr>) -> Parsed {
    extension(ex, operands, true)
}

fn extension(ex: &mut Expander, operands: Vec<Expr>, test_only: bool) -> Parsed {
    let [message, name] = ex.exactly(operands)?;
    let field = name.dotted_name().filter(|field| field.contains('.'));
    let field = field.ok_or_else(|| ex.misuse(name.span, "needs an extension's full name here"))?;
    ex.node(ExprKind::Select { operand: Box::new(message), field, test_only })
}
