//! Expands macros into the very trees that cel-go makes, since the two exchange them.

mod expander;
mod expansions;

use self::expander::Expander;
use super::builder::{Builder, Parsed};
use super::{Expr, ExprKind, Span};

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
    ($($library:literal, $receiver:expr, $name:literal, $arguments:expr, $expand:ident, $example:literal;)*) => {
        &[$(Macro {
            name: $name, library: $library, example: $example, receiver: $receiver, arguments: $arguments, expand: expansions::$expand,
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
    "lists", Receiver::Value, "reduce", 4..=4, reduce, "[2, 3].reduce(product, n, 1, product * n)";
    "flowstate", Receiver::Value, "groupBy", 2..=2, group_by, "['ab', 'c', 'de'].groupBy(s, size(s))";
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
                Receiver::Namespace(name) => call.target.as_ref().and_then(Expr::as_ident) == Some(name),
            }
    }
}

/// The node for a call: its expansion if it is a macro, else the call itself.
pub(super) fn expand(builder: &mut Builder, call: WrittenCall) -> Parsed {
    let found = MACROS.iter().find(|candidate| candidate.matches(&call));
    let WrittenCall { id, offset, span, target, function, args } = call;
    let function = function.to_owned();
    let Some(found) = found else {
        return builder.node(id, span, ExprKind::Call { target: target.map(Box::new), function, args });
    };
    let written = ExprKind::Call {
        target: target.as_ref().map(|target| Box::new(builder.as_written(target))),
        function,
        args: args.iter().map(|arg| builder.as_written(arg)).collect(),
    };
    let operands = target.filter(|_| found.receiver == Receiver::Value).into_iter().chain(args).collect();
    let expansion = (found.expand)(&mut Expander { builder, offset, span, of: found }, operands)?;
    builder.record_macro(id, written, &expansion);
    Ok(expansion)
}
