//! Makes tree nodes: numbers them, notes where they stand, and keeps the tree within its limits.

use std::collections::BTreeMap;

use super::lexer::USUAL_TOKENS;
use super::{Ast, Entry, Expr, ExprKind, MAX_TREE_DEPTH, Span, SyntaxError};

/// Macros make several nodes of a few characters, and `optMap` copies a small receiver.
const MAX_NODES: usize = 200_000;
const MAX_COPIED_BYTES: usize = 2 << 20;

pub(super) type Parsed<T = Expr> = Result<T, SyntaxError>;

pub(super) struct Builder {
    /// The facts about each node, at index `id - 1`.
    nodes: Vec<Facts>,
    macro_calls: BTreeMap<i64, Expr>,
    copied_bytes: usize,
}

struct Facts {
    /// None for the id of a macro call, which no node keeps.
    offset: Option<u32>,
    depth: usize,
}

impl Default for Builder {
    fn default() -> Self {
        Self { nodes: Vec::with_capacity(USUAL_TOKENS), macro_calls: BTreeMap::new(), copied_bytes: 0 }
    }
}

impl Builder {
    /// The next id, for a node at a byte offset. An operator takes its id before its last operand.
    pub(super) fn reserve(&mut self, offset: u32) -> i64 {
        self.nodes.push(Facts { offset: Some(offset), depth: 0 });
        self.nodes.len() as i64
    }

    /// Moves a reserved id to another offset.
    pub(super) fn place(&mut self, id: i64, offset: u32) {
        self.facts(id).offset = Some(offset);
    }

    fn facts(&mut self, id: i64) -> &mut Facts {
        &mut self.nodes[id as usize - 1]
    }

    /// A node whose span covers `span` and its children.
    pub(super) fn node(&mut self, id: i64, span: Span, kind: ExprKind) -> Parsed {
        let mut expr = Expr { id, span, kind };
        let mut span = span;
        let mut depth = 1;
        for child in expr.children() {
            span = span.to(child.span);
            depth = depth.max(self.facts(child.id).depth + 1);
        }
        if depth > MAX_TREE_DEPTH {
            let message = format!(
                "the expression nests more than {MAX_TREE_DEPTH} levels deep, counting each operator and selection \
                 in a chain; split it into steps or vars"
            );
            return Err(SyntaxError::new(span, message));
        }
        if self.nodes.len() > MAX_NODES || self.copied_bytes > MAX_COPIED_BYTES {
            let message = format!(
                "with its macros expanded, the expression passes {MAX_NODES} parts or {MAX_COPIED_BYTES} repeated \
                 bytes; split it into steps"
            );
            return Err(SyntaxError::new(span, message));
        }
        self.facts(id).depth = depth;
        expr.span = span;
        Ok(expr)
    }

    /// A node with the next id, standing at the start of `span`.
    pub(super) fn leaf(&mut self, span: Span, kind: ExprKind) -> Parsed {
        let id = self.reserve(span.start);
        self.node(id, span, kind)
    }

    pub(super) fn call(&mut self, id: i64, span: Span, function: &str, args: Vec<Expr>) -> Parsed {
        self.node(id, span, ExprKind::Call { target: None, function: function.to_owned(), args })
    }

    /// A copy of a tree, with new ids.
    pub(super) fn copy(&mut self, original: &Expr) -> Expr {
        let mut copy = original.clone();
        let mut pending = vec![&mut copy];
        while let Some(expr) = pending.pop() {
            expr.id = self.duplicate(expr.id);
            self.copied_bytes += text_bytes(&expr.kind);
            if let ExprKind::Map { entries } = &mut expr.kind {
                entries.iter_mut().for_each(|entry| entry.id = self.duplicate(entry.id));
            }
            pending.extend(expr.children_mut().into_iter().rev());
        }
        copy
    }

    fn duplicate(&mut self, id: i64) -> i64 {
        let Facts { offset, depth } = *self.facts(id);
        self.nodes.push(Facts { offset, depth });
        self.nodes.len() as i64
    }

    /// A tree as it was written: each macro expansion in it gives way to a placeholder.
    pub(super) fn as_written(&self, expr: &Expr) -> Expr {
        let all = |exprs: &[Expr]| exprs.iter().map(|expr| self.as_written(expr)).collect();
        let boxed = |expr: &Expr| Box::new(self.as_written(expr));
        let kind = match &expr.kind {
            _ if self.macro_calls.contains_key(&expr.id) => ExprKind::Unspecified,
            ExprKind::Select { operand, field, test_only } => {
                ExprKind::Select { operand: boxed(operand), field: field.clone(), test_only: *test_only }
            }
            ExprKind::Call { target, function, args } => {
                ExprKind::Call { target: target.as_deref().map(boxed), function: function.clone(), args: all(args) }
            }
            ExprKind::List { elements, optional_indices } => {
                ExprKind::List { elements: all(elements), optional_indices: optional_indices.clone() }
            }
            ExprKind::Map { entries } => {
                let written = |entry: &Entry| Entry {
                    key: self.as_written(&entry.key),
                    value: self.as_written(&entry.value),
                    ..*entry
                };
                ExprKind::Map { entries: entries.iter().map(written).collect() }
            }
            leaf => leaf.clone(),
        };
        Expr { kind, ..*expr }
    }

    /// Records that the call which had `call_id` became `expansion`.
    pub(super) fn record_macro(&mut self, call_id: i64, written: ExprKind, expansion: &Expr) {
        self.facts(call_id).offset = None;
        self.macro_calls.insert(expansion.id, Expr { id: 0, span: expansion.span, kind: written });
    }

    pub(super) fn finish(self, root: Expr, source: &str) -> Ast {
        let trailing_bytes: Vec<usize> = (0..source.len()).filter(|at| !source.is_char_boundary(*at)).collect();
        let code_points = |offset: usize| (offset - trailing_bytes.partition_point(|at| *at < offset)) as i32;
        let positions =
            (1..).zip(&self.nodes).filter_map(|(id, facts)| Some((id, code_points(facts.offset? as usize))));
        let mut placed = Vec::with_capacity(self.nodes.len());
        placed.extend(positions);
        let line_ends = source.match_indices('\n').map(|(at, _)| at).chain([source.len()]);
        Ast {
            root,
            positions: placed,
            line_offsets: line_ends.map(|end| code_points(end) + 1).collect(),
            macro_calls: self.macro_calls,
        }
    }
}

/// The length of the names or the literal in a node itself.
fn text_bytes(kind: &ExprKind) -> usize {
    match kind {
        ExprKind::Const(value) => value.measure().bytes as usize,
        ExprKind::Ident(name) | ExprKind::Select { field: name, .. } | ExprKind::Call { function: name, .. } => {
            name.len()
        }
        ExprKind::Comprehension(fold) => {
            fold.iter_var.len() + fold.iter_var2.as_ref().map_or(0, String::len) + fold.accu_var.len()
        }
        ExprKind::List { .. } | ExprKind::Map { .. } | ExprKind::Unspecified => 0,
    }
}
