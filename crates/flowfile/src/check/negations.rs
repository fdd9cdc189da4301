//! Finds two sibling conditions that are meant as opposites but have drifted apart: `a && b`, and `!(a && c)`.
//!
//! Comparing each pair of steps would be quadratic. So each conjunct (an operand of `&&`) is hashed, and a set of
//! conjuncts is the sum of their hashes. Two sets differ in exactly one member if their sums are equal after a
//! different member is subtracted from each. Above, both are `hash(a)` once `b` and `c` are subtracted.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use flowstate_cel::{Expr, ExprKind};
use flowstate_yaml::{Span, quote};

use super::Checker;
use crate::finding::Finding;
use crate::slot::{self, Fence};
use crate::syntax::Step;

#[derive(Clone, Copy)]
struct Conjunct<'a> {
    id: &'a str,
    condition: Span,
    fence: &'a Fence<'a>,
    expr: &'a Expr,
    hash: u64,
}

/// An index of the negated sets of conjuncts. The outer key is the hash of the conjuncts before the negation, and the
/// set's size. The inner key is the set's sum with one member left out, and the value lists such members. Two different
/// ones are enough, since at least one of them differs from any conjunct that is looked up.
type Negations<'a> = BTreeMap<(u64, usize), BTreeMap<u64, Vec<Conjunct<'a>>>>;

impl<'a> Checker<'a> {
    pub(super) fn near_negations(&mut self, steps: &'a [Step<'a>]) {
        let conditions = || steps.iter().filter_map(|step| Some((step, step.condition.as_ref()?.whole()?)));
        let mut negations = Negations::new();
        conditions().for_each(|(step, fence)| index(step, fence, &mut negations));
        if negations.is_empty() {
            return;
        }
        for (step, fence) in conditions() {
            let all = conjuncts(step, fence, &fence.ast.root);
            let mut prefix = DefaultHasher::new();
            for (at, first) in all.iter().enumerate() {
                let rest = &all[at..];
                let drifted = negations.get(&(prefix.finish(), rest.len())).and_then(|sums| drift(rest, sums));
                if let Some((plain, negated)) = drifted {
                    self.report_drift(plain, negated);
                    self.report_drift(negated, plain);
                }
                first.hash.hash(&mut prefix);
            }
        }
    }

    fn report_drift(&mut self, here: Conjunct, there: Conjunct) {
        let source = |side: Conjunct| quote(side.fence.source().get(slot::bytes(side.expr.span)).unwrap_or_default());
        let message = format!(
            "the conditions of {} and {} are opposites but for {} here and {} there, so both or \
             neither may run; make them agree, or compute the condition once in a `value` step",
            quote(here.id),
            quote(there.id),
            source(here),
            source(there)
        );
        if !self.findings.is_cut {
            let spot = here.fence.locate(self.text, slot::bytes(here.expr.span));
            self.report(Finding::new(here.condition, message).underline(spot));
        }
    }
}

/// Adds a condition that ends in the negation of two or more conjuncts.
fn index<'a>(step: &'a Step<'a>, fence: &'a Fence<'a>, negations: &mut Negations<'a>) {
    let all = slot::operands(&fence.ast.root, "_&&_");
    let Some((last, before)) = all.split_last() else { return };
    let Some([negated]) = last.as_call("!_") else { return };
    if negated.as_call("_&&_").is_none() {
        return;
    }
    let mut prefix = DefaultHasher::new();
    before.iter().for_each(|conjunct| hash(conjunct).hash(&mut prefix));
    let members = conjuncts(step, fence, negated);
    let sums = negations.entry((prefix.finish(), members.len())).or_default();
    let total = sum(&members);
    for member in members {
        let kept = sums.entry(total.wrapping_sub(member.hash)).or_default();
        if kept.len() < 2 && kept.iter().all(|other| other.hash != member.hash) {
            kept.push(member);
        }
    }
}

/// The one member of `plain` that a negated set lacks, and the one that it has instead.
fn drift<'a>(plain: &[Conjunct<'a>], sums: &BTreeMap<u64, Vec<Conjunct<'a>>>) -> Option<(Conjunct<'a>, Conjunct<'a>)> {
    let total = sum(plain);
    plain.iter().find_map(|member| {
        let instead = sums.get(&total.wrapping_sub(member.hash))?.iter().find(|other| other.hash != member.hash)?;
        Some((*member, *instead))
    })
}

fn conjuncts<'a>(step: &'a Step<'a>, fence: &'a Fence<'a>, of: &'a Expr) -> Vec<Conjunct<'a>> {
    let conjunct = |expr| Conjunct { id: step.id(), condition: fence.scalar.span, fence, expr, hash: hash(expr) };
    slot::operands(of, "_&&_").into_iter().map(conjunct).collect()
}

fn sum(conjuncts: &[Conjunct]) -> u64 {
    conjuncts.iter().fold(0, |sum, conjunct| sum.wrapping_add(conjunct.hash))
}

/// Equal for trees that are the same but for their ids and spans.
fn hash(expr: &Expr) -> u64 {
    let mut hasher = DefaultHasher::new();
    expr.walk(&mut |node| {
        std::mem::discriminant(&node.kind).hash(&mut hasher);
        match &node.kind {
            ExprKind::Const(value) => value.to_string().hash(&mut hasher),
            ExprKind::Ident(name) => name.hash(&mut hasher),
            ExprKind::Select { field, test_only, .. } => (field, test_only).hash(&mut hasher),
            ExprKind::Call { target, function, args } => (target.is_some(), function, args.len()).hash(&mut hasher),
            ExprKind::List { elements, optional_indices } => (elements.len(), optional_indices).hash(&mut hasher),
            ExprKind::Map { entries } => {
                entries.iter().map(|entry| entry.optional).collect::<Vec<_>>().hash(&mut hasher)
            }
            ExprKind::Comprehension(fold) => (&fold.iter_var, &fold.iter_var2, &fold.accu_var).hash(&mut hasher),
            ExprKind::Unspecified => {}
        }
    });
    hasher.finish()
}
