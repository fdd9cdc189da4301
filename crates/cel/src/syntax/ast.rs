//! The syntax tree, shaped like CEL's `ParsedExpr`.

use std::collections::BTreeMap;

use crate::Value;

/// No parsed tree has more levels than this, with its macros expanded; a leaf is one level.
pub const MAX_TREE_DEPTH: usize = 256;

/// A range of bytes in the source. Trees that came over the wire have the default, empty one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Span {
    /// The offset of the first byte.
    pub start: u32,
    /// The offset just past the last byte.
    pub end: u32,
}

impl Span {
    /// The least span that covers both.
    pub(crate) fn to(self, other: Self) -> Self {
        Self { start: self.start.min(other.start), end: self.end.max(other.end) }
    }
}

/// A whole expression, with what `ParsedExpr` calls its source info.
#[derive(Clone, Debug, PartialEq)]
pub struct Ast {
    /// The tree, with macros expanded.
    pub root: Expr,
    /// Each macro call as written, by the id of its expansion.
    pub macro_calls: BTreeMap<i64, Expr>,
    /// Each node's id and its offset in the source, in code points, in the order of the ids.
    pub positions: Vec<(i64, i32)>,
    /// The offset, in code points, just past the end of each line.
    pub line_offsets: Vec<i32>,
}

/// A node of the tree.
#[derive(Clone, Debug, PartialEq)]
pub struct Expr {
    /// A number that no other node of the tree has.
    pub id: i64,
    /// The source text of the node and everything under it.
    pub span: Span,
    /// What the node is.
    pub kind: ExprKind,
}

/// The kinds of node.
#[derive(Clone, Debug, PartialEq)]
pub enum ExprKind {
    /// A literal null, bool, number, string or bytes.
    Const(Value),
    /// A name.
    Ident(String),
    /// `operand.field`, or `has(operand.field)`.
    Select {
        /// What is selected from.
        operand: Box<Expr>,
        /// The key.
        field: String,
        /// Whether this only asks if the key is there.
        test_only: bool,
    },
    /// A function, a method or an operator.
    Call {
        /// A method's receiver, or the namespace in `math.abs(x)`.
        target: Option<Box<Expr>>,
        /// The name; operators have names such as `_+_`.
        function: String,
        /// The arguments.
        args: Vec<Expr>,
    },
    /// A list literal.
    List {
        /// The elements.
        elements: Vec<Expr>,
        /// Which elements were written with `?`.
        optional_indices: Vec<u32>,
    },
    /// A map literal.
    Map {
        /// The entries, in written order.
        entries: Vec<Entry>,
    },
    /// The loop that a macro expands to.
    Comprehension(Box<Comprehension>),
    /// Inside `macro_calls`, stands for the nested macro call that has this node's id.
    Unspecified,
}

/// An entry of a map literal.
#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    /// A number that no node of the tree has.
    pub id: i64,
    /// The key.
    pub key: Expr,
    /// The value.
    pub value: Expr,
    /// Whether the entry was written with `?`.
    pub optional: bool,
}

/// A fold over a list or a map.
#[derive(Clone, Debug, PartialEq)]
pub struct Comprehension {
    /// The element or key; with `iter_var2`, the index or key.
    pub iter_var: String,
    /// The element or value, in the two-variable form.
    pub iter_var2: Option<String>,
    /// The list or map.
    pub iter_range: Expr,
    /// The accumulator's name.
    pub accu_var: String,
    /// The accumulator's first value.
    pub accu_init: Expr,
    /// The loop stops once this is false.
    pub loop_condition: Expr,
    /// The accumulator's next value.
    pub loop_step: Expr,
    /// The value of the whole, which sees only the accumulator.
    pub result: Expr,
}

impl Expr {
    /// The nodes directly under this one, in the order of `ParsedExpr`'s fields.
    pub fn children(&self) -> impl DoubleEndedIterator<Item = &Expr> + Clone {
        let count = match &self.kind {
            ExprKind::Const(_) | ExprKind::Ident(_) | ExprKind::Unspecified => 0,
            ExprKind::Select { .. } => 1,
            ExprKind::Call { target, args, .. } => usize::from(target.is_some()) + args.len(),
            ExprKind::List { elements, .. } => elements.len(),
            ExprKind::Map { entries } => 2 * entries.len(),
            ExprKind::Comprehension(_) => 5,
        };
        (0..count).filter_map(|index| self.child(index))
    }

    fn child(&self, index: usize) -> Option<&Expr> {
        match &self.kind {
            ExprKind::Const(_) | ExprKind::Ident(_) | ExprKind::Unspecified => None,
            ExprKind::Select { operand, .. } => Some(operand),
            ExprKind::Call { target, args, .. } => target.as_deref().into_iter().chain(args).nth(index),
            ExprKind::List { elements, .. } => elements.get(index),
            ExprKind::Map { entries } => entries.get(index / 2).map(|entry| [&entry.key, &entry.value][index % 2]),
            ExprKind::Comprehension(fold) => {
                Some([&fold.iter_range, &fold.accu_init, &fold.loop_condition, &fold.loop_step, &fold.result][index])
            }
        }
    }

    pub(crate) fn children_mut(&mut self) -> Vec<&mut Expr> {
        match &mut self.kind {
            ExprKind::Const(_) | ExprKind::Ident(_) | ExprKind::Unspecified => Vec::new(),
            ExprKind::Select { operand, .. } => vec![operand],
            ExprKind::Call { target, args, .. } => target.as_deref_mut().into_iter().chain(args).collect(),
            ExprKind::List { elements, .. } => elements.iter_mut().collect(),
            ExprKind::Map { entries } => {
                entries.iter_mut().flat_map(|entry| [&mut entry.key, &mut entry.value]).collect()
            }
            ExprKind::Comprehension(fold) => {
                let Comprehension { iter_range, accu_init, loop_condition, loop_step, result, .. } = &mut **fold;
                vec![iter_range, accu_init, loop_condition, loop_step, result]
            }
        }
    }

    /// Visits this node and then everything under it, depth first.
    pub fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Expr)) {
        let mut pending = vec![self];
        while let Some(expr) = pending.pop() {
            visit(expr);
            pending.extend(expr.children().rev());
        }
    }

    /// Whether the tree has more than `levels` levels. It looks no deeper than that.
    pub(crate) fn is_deeper_than(&self, levels: usize) -> bool {
        levels == 0 || self.children().any(|child| child.is_deeper_than(levels - 1))
    }

    /// Whether two trees are the same but for their ids and spans.
    pub fn same_as(&self, other: &Expr) -> bool {
        let ours = self.children();
        let theirs = other.children();
        self.kind.same_node(&other.kind)
            && ours.clone().count() == theirs.clone().count()
            && ours.zip(theirs).all(|(a, b)| a.same_as(b))
    }

    /// The name, if this node is one.
    pub fn as_ident(&self) -> Option<&str> {
        if let ExprKind::Ident(name) = &self.kind { Some(name) } else { None }
    }

    /// The arguments, if this node calls `name` without a receiver.
    pub fn as_call(&self, name: &str) -> Option<&[Expr]> {
        match &self.kind {
            ExprKind::Call { target: None, function, args } if function == name => Some(args),
            _ => None,
        }
    }

    /// The elements, if this node is a list literal without optional ones.
    pub fn as_plain_list(&self) -> Option<&[Expr]> {
        match &self.kind {
            ExprKind::List { elements, optional_indices } if optional_indices.is_empty() => Some(elements),
            _ => None,
        }
    }

    /// The value, if this node is a literal.
    pub fn as_const(&self) -> Option<&Value> {
        if let ExprKind::Const(value) = &self.kind { Some(value) } else { None }
    }
}

impl ExprKind {
    /// Compares everything but the children.
    fn same_node(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Select { field: a, test_only: p, .. }, Self::Select { field: b, test_only: q, .. }) => {
                a == b && p == q
            }
            (Self::Call { function: a, target: p, .. }, Self::Call { function: b, target: q, .. }) => {
                a == b && p.is_some() == q.is_some()
            }
            (Self::List { optional_indices: a, .. }, Self::List { optional_indices: b, .. }) => a == b,
            (Self::Map { entries: a }, Self::Map { entries: b }) => {
                a.iter().map(|entry| entry.optional).eq(b.iter().map(|entry| entry.optional))
            }
            (Self::Comprehension(a), Self::Comprehension(b)) => {
                a.iter_var == b.iter_var && a.iter_var2 == b.iter_var2 && a.accu_var == b.accu_var
            }
            _ => self == other,
        }
    }
}
