//! The names that operators and macro expansions go by in a tree, and how operators are written.

pub(crate) const CONDITIONAL: &str = "_?_:_";
pub(crate) const AND: &str = "_&&_";
pub(crate) const OR: &str = "_||_";
pub(crate) const NOT: &str = "!_";
pub(crate) const NEGATE: &str = "-_";
pub(crate) const ADD: &str = "_+_";
pub(crate) const EQUALS: &str = "_==_";
pub(crate) const INDEX: &str = "_[_]";
pub(crate) const OPTIONAL_INDEX: &str = "_[?_]";
pub(crate) const OPTIONAL_SELECT: &str = "_?._";
pub(crate) const NOT_STRICTLY_FALSE: &str = "@not_strictly_false";
pub(crate) const MAP_INSERT: &str = "cel.@mapInsert";
pub(crate) const SORT_BY_KEYS: &str = "@sortByAssociatedKeys";
pub(crate) const GROUP_BY_KEYS: &str = "@groupByKeys";
/// Gives a list as it is, and refuses a map.
pub(crate) const REDUCE_INPUT: &str = "@reduceInput";
pub(crate) const MIN: &str = "math.@min";
pub(crate) const MAX: &str = "math.@max";

/// How tightly an operator binds, loosest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Precedence {
    Conditional,
    Or,
    And,
    Relation,
    Sum,
    Product,
    Unary,
    Member,
}

impl Precedence {
    pub(super) fn tighter(self) -> Self {
        match self {
            Self::Conditional => Self::Or,
            Self::Or => Self::And,
            Self::And => Self::Relation,
            Self::Relation => Self::Sum,
            Self::Sum => Self::Product,
            Self::Product => Self::Unary,
            Self::Unary | Self::Member => Self::Member,
        }
    }
}

/// An operator that stands between its two operands.
#[derive(Clone, Copy)]
pub(crate) struct Infix {
    pub symbol: &'static str,
    pub function: &'static str,
    pub precedence: Precedence,
}

impl Infix {
    const ALL: [Self; 14] = [
        Self::new("||", OR, Precedence::Or),
        Self::new("&&", AND, Precedence::And),
        Self::new("==", EQUALS, Precedence::Relation),
        Self::new("!=", "_!=_", Precedence::Relation),
        Self::new("<", "_<_", Precedence::Relation),
        Self::new("<=", "_<=_", Precedence::Relation),
        Self::new(">", "_>_", Precedence::Relation),
        Self::new(">=", "_>=_", Precedence::Relation),
        Self::new("in", "@in", Precedence::Relation),
        Self::new("+", ADD, Precedence::Sum),
        Self::new("-", "_-_", Precedence::Sum),
        Self::new("*", "_*_", Precedence::Product),
        Self::new("/", "_/_", Precedence::Product),
        Self::new("%", "_%_", Precedence::Product),
    ];

    const fn new(symbol: &'static str, function: &'static str, precedence: Precedence) -> Self {
        Self { symbol, function, precedence }
    }

    pub(super) fn written(symbol: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|infix| infix.symbol == symbol)
    }

    pub(crate) fn named(function: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|infix| infix.function == function)
    }

    pub(super) fn is_logical(self) -> bool {
        self.precedence <= Precedence::And
    }
}

/// The name under which an author knows a function.
pub(crate) fn written_name(function: &str) -> &str {
    match function {
        MIN => "math.least",
        MAX => "math.greatest",
        SORT_BY_KEYS => "sortBy",
        GROUP_BY_KEYS => "groupBy",
        REDUCE_INPUT => "reduce",
        MAP_INSERT => "transformMapEntry",
        other => other,
    }
}

/// A call as an author would write it, with `args` (types, say) in place of its arguments.
pub(crate) fn describe_call(function: &str, is_method: bool, args: &[String]) -> String {
    let name = written_name(function);
    match (Infix::named(function), function, args) {
        (Some(infix), _, [left, right]) => format!("{left} {} {right}", infix.symbol),
        (_, CONDITIONAL, [condition, yes, no]) => format!("{condition} ? {yes} : {no}"),
        (_, NOT | NEGATE, [operand]) => format!("{}{operand}", &function[..1]),
        (_, INDEX, [operand, index]) => format!("{operand}[{index}]"),
        (_, OPTIONAL_INDEX, [operand, index]) => format!("{operand}[?{index}]"),
        (_, _, [target, rest @ ..]) if is_method => format!("{target}.{name}({})", rest.join(", ")),
        _ => format!("{name}({})", args.join(", ")),
    }
}
