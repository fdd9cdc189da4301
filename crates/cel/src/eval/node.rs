//! The lowered tree, in which functions and macro variables are already resolved.

use super::access::Access;
use crate::functions::regex::{CompiledOnce, PatternFn};
use crate::functions::{Callee, StrictFn};
use crate::{EvalError, Value};

/// The place of a macro's variable.
pub(super) type Slot = usize;

#[derive(Debug)]
pub(super) enum Node {
    /// A literal, with the units that building it would have cost.
    Const(Value, u64),
    /// An error that is raised only if evaluation reaches this node, such as a call of an unknown function.
    Fail(EvalError),
    Local(Slot),
    Global(Box<str>),
    Select {
        operand: Box<Node>,
        field: Box<str>,
        access: Access,
    },
    Index {
        operands: Box<[Node; 2]>,
        access: Access,
    },
    /// `&&` or `||`: an operand equal to `decisive` is the result, whatever the other is.
    Logic {
        operands: Box<[Node; 2]>,
        decisive: bool,
    },
    Conditional(Box<[Node; 3]>),
    NotStrictlyFalse(Box<Node>),
    /// `o.or(p)`, or with `unwraps`, `o.orValue(v)`.
    OrElse {
        operands: Box<[Node; 2]>,
        unwraps: bool,
    },
    Call {
        callee: Callee,
        body: StrictFn,
        args: Box<[Node]>,
    },
    /// A call whose second argument is a regular expression; a literal one is compiled once.
    Match {
        callee: Callee,
        body: PatternFn,
        args: Box<[Node]>,
        literal: Option<CompiledOnce>,
    },
    List(Box<[Member]>),
    Map(Box<[(Node, Member)]>),
    Fold(Box<Fold>),
    /// The last act of a loop step, `accumulator + [element]`, done in place.
    Append {
        accumulator: Slot,
        element: Box<Node>,
    },
    /// The last act of a loop step, an insertion into the accumulator, done in place.
    Insert {
        accumulator: Slot,
        args: Box<[Node]>,
    },
}

/// An element or a value in a literal.
#[derive(Debug)]
pub(super) struct Member {
    pub node: Node,
    pub is_optional: bool,
}

/// A comprehension. Its variables take the slots after the accumulator's.
#[derive(Debug)]
pub(super) struct Fold {
    pub accumulator: Slot,
    pub has_two_variables: bool,
    /// The accumulator starts as an empty map, and the steps do nothing with it but insert.
    pub builds_map: bool,
    pub range: Node,
    pub init: Node,
    pub condition: Node,
    pub step: Node,
    pub result: Node,
}

pub(super) const LIST_LITERAL_UNITS: u64 = 10;
pub(super) const MAP_LITERAL_UNITS: u64 = 30;
