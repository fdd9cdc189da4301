//! Finds the closed set of strings that a switch's value can be, where there is one.

use std::cell::Cell;
use std::collections::BTreeSet;

use flowstate_cel::{Ast, Expr, ExprKind};

use super::Checker;
use super::scope::{Stack, VisibleStep};
use crate::slot::{self, Slot};
use crate::syntax::Work;

/// The most `steps.ID.OUT` references followed in a row.
const MAX_HOPS: usize = 8;
/// The most expression nodes that are searched in one file. Past this, a switch's value is assumed to be any string.
const MAX_SEARCHED_PARTS: usize = 1_000_000;

impl<'a> Checker<'a> {
    /// The values of an enum input or of a quorum's `decision`. A switch that leaves some out only gets a warning.
    pub(super) fn declared_domain(&self, value: &'a Slot<'a>) -> Option<BTreeSet<&'a str>> {
        if let Some(["inputs", name]) = value.path() {
            return Some(self.inputs.get(name)?.values.as_ref()?.value.iter().map(String::as_str).collect());
        }
        let ["steps", id, "decision"] = value.path()? else { return None };
        let is_vote = matches!(&self.steps.get(id)?.step.work.value, Work::Gate(gate) if gate.quorum.is_some() && gate.outputs.is_empty());
        is_vote.then(|| ["approved", "vetoed", "timed_out"].into())
    }

    pub(super) fn domain(&self, value: &'a Slot<'a>) -> Option<BTreeSet<&'a str>> {
        let steps = &self.steps;
        let searched = &self.searched_parts;
        let mut search = Search { steps, searched, followed: BTreeSet::new(), found: BTreeSet::new() };
        search.follow(&value.whole()?.ast.root, 0)?;
        Some(search.found).filter(|found| !found.is_empty())
    }
}

/// Each method adds possible strings to `found`, or returns `None` if the expression's values are not a known, finite set.
struct Search<'s, 'a> {
    steps: &'s Stack<'a, VisibleStep<'a>>,
    searched: &'s Cell<usize>,
    followed: BTreeSet<[&'a str; 2]>,
    found: BTreeSet<&'a str>,
}

impl<'a> Search<'_, 'a> {
    fn spend(&self, parts: usize) -> Option<()> {
        self.searched.set(self.searched.get() + parts);
        (self.searched.get() <= MAX_SEARCHED_PARTS).then_some(())
    }

    fn follow(&mut self, reference: &'a Expr, hops: usize) -> Option<()> {
        let ["steps", id, output] = slot::path(reference).filter(|_| hops < MAX_HOPS)? else {
            return None;
        };
        let source = match &self.steps.get(id)?.step.work.value {
            Work::Value(value) if output == "value" => value,
            Work::Gate(gate) => {
                self.spend(gate.outputs.len())?;
                &gate.outputs.iter().find(|shaped| shaped.name == output)?.value
            }
            _ => return None,
        };
        let ast = &source.whole()?.ast;
        if self.followed.insert([id, output]) { self.closed(ast, &ast.root, hops + 1) } else { Some(()) }
    }

    fn closed(&mut self, ast: &'a Ast, expr: &'a Expr, hops: usize) -> Option<()> {
        self.spend(1)?;
        match (as_written(ast, expr), &expr.kind) {
            (Some((None, "_?_:_", [_, yes, no])), _) => {
                self.closed(ast, yes, hops).and_then(|()| self.closed(ast, no, hops))
            }
            (Some((Some(optional), "orValue", [fallback])), _) => {
                self.optional(ast, optional, hops).and_then(|()| self.closed(ast, fallback, hops))
            }
            (_, ExprKind::Const(constant)) => constant.as_str().map(|text| _ = self.found.insert(text)),
            _ => self.follow(expr, hops),
        }
    }

    fn optional(&mut self, ast: &'a Ast, expr: &'a Expr, hops: usize) -> Option<()> {
        match as_written(ast, expr)? {
            (Some(_), "optMap", [_, value]) => self.closed(ast, value, hops),
            (Some(_), "optFlatMap", [_, optional]) => self.optional(ast, optional, hops),
            (None, "_?_:_", [_, yes, no]) => self.optional(ast, yes, hops).and_then(|()| self.optional(ast, no, hops)),
            _ => None,
        }
    }
}

/// The receiver, name and arguments of a call, before any macro was expanded.
fn as_written<'a>(ast: &'a Ast, expr: &'a Expr) -> Option<(Option<&'a Expr>, &'a str, &'a [Expr])> {
    match &ast.macro_calls.get(&expr.id).unwrap_or(expr).kind {
        ExprKind::Call { target, function, args } => Some((target.as_deref(), function, args)),
        _ => None,
    }
}
