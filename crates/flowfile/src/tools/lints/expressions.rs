//! The rules about how expressions are written.

use std::collections::{BTreeMap, BTreeSet};

use flowstate_cel::{Ast, Expr, ExprKind, NAMESPACES};
use flowstate_yaml::{Span, quote};

use super::Linter;
use crate::fence::{self, Piece};
use crate::names::ROOTS;
use crate::slot;
use crate::syntax::{Step, descendants};
use crate::tools::{Form, walk};

/// How many of a kind make a pattern.
const MANY: usize = 3;
const CONDITIONAL: &str = "_?_:_";
/// A longer part of an expression is not compared with others, which keeps the cost linear.
const MAX_COMPARED_BYTES: usize = 400;

/// One expression of a step or an output.
struct Written<'a> {
    span: Span,
    source: &'a str,
    ast: Ast,
}

impl<'a> Linter<'a> {
    pub(super) fn expressions(&mut self) {
        let all = self.written();
        for Written { span, ast, .. } in &all {
            let mut is_nested = false;
            let is_conditional =
                |expr: &Expr| expr.as_call(CONDITIONAL).is_some() && !ast.macro_calls.contains_key(&expr.id);
            as_written(ast, &ast.root, &mut |expr| {
                if is_conditional(expr) && !is_nested {
                    expr.children()
                        .for_each(|part| as_written(ast, part, &mut |inner| is_nested |= is_conditional(inner)));
                }
            });
            if is_nested {
                self.report(
                    "R5/nested-conditional",
                    *span,
                    "this has a `? :` inside another; use a `switch`, or look the value up in a map",
                );
            }
        }
        self.repeats(&all);
        let file = self.file;
        descendants(&file.steps).flat_map(Step::bodies).chain([&file.steps[..]]).for_each(|list| self.dispatch(list));
        for key in file.triggers.iter().flat_map(|triggers| &triggers.webhooks).map(|webhook| &webhook.idempotency_key)
        {
            let source = self.text[key.span().range()].to_lowercase();
            if source.contains("headers") && (source.contains("signature") || source.contains("hmac")) {
                let message = "a signature can change when a delivery is sent again, which would then start a second run; use the delivery's id";
                self.report("R10/signature-header-key", key.span(), message);
            }
        }
    }

    fn written(&self) -> Vec<Written<'a>> {
        let mut all = Vec::new();
        walk(self.root, &mut |path| {
            let ([_, section, .., level], Some(text)) = (path, path.last().and_then(|level| level.node.as_str()))
            else {
                return;
            };
            let pieces = fence::scan(text).unwrap_or_default();
            let mut sources = Vec::from_iter(
                pieces
                    .into_iter()
                    .filter_map(|piece| if let Piece::Source(range) = piece { Some(&text[range]) } else { None }),
            );
            sources.extend((sources.is_empty() && level.form == Form::Expression).then_some(text));
            let sources = sources.into_iter().filter(|_| matches!(section.key, "steps" | "outputs"));
            all.extend(sources.filter_map(|source| {
                Some(Written { span: level.node.span, source, ast: flowstate_cel::parse(source).ok()? })
            }));
        });
        all
    }

    fn repeats(&mut self, all: &[Written<'_>]) {
        // Where each computation is: which expression, and which part of it.
        let mut places = BTreeMap::<String, Vec<(usize, Span, &str)>>::new();
        for (index, Written { source, ast, .. }) in all.iter().enumerate() {
            as_written(ast, &ast.root, &mut |expr| {
                let part = slot::bytes(expr.span);
                if part.len() <= MAX_COMPARED_BYTES && is_computation(expr) {
                    places.entry(expr.to_string()).or_default().push((
                        index,
                        part.clone().into(),
                        source.get(part).unwrap_or_default(),
                    ));
                }
            });
        }
        let mut repeated = Vec::from_iter(places.into_values().filter(|places| places.len() >= MANY));
        repeated.sort_by_key(|places| std::cmp::Reverse(places[0].1.range().len()));
        let mut reported = BTreeMap::<usize, Vec<Span>>::new();
        for places in repeated {
            let is_covered = |(index, part, _): &(usize, Span, &str)| {
                reported
                    .get(index)
                    .is_some_and(|outers| outers.iter().any(|outer| outer.start <= part.start && part.end <= outer.end))
            };
            if !places.iter().all(is_covered) {
                let message = format!(
                    "{} is written {} times; compute it once in a `value` step",
                    quote(places[0].2),
                    places.len()
                );
                self.report("R5/repeated-expression", all[places[0].0].span, message);
                places.iter().for_each(|(index, part, _)| reported.entry(*index).or_default().push(*part));
            }
        }
    }

    fn dispatch(&mut self, list: &[Step]) {
        let mut by_subject = BTreeMap::<String, (Span, BTreeSet<String>)>::new();
        for condition in list.iter().filter_map(|step| step.condition.as_ref()) {
            let Some([left, right]) = condition.whole().and_then(|fence| fence.ast.root.as_call("_==_")) else {
                continue;
            };
            let (subject, literal) = match (left.as_const(), right.as_const()) {
                (None, Some(literal)) => (left, literal),
                (Some(literal), None) => (right, literal),
                _ => continue,
            };
            by_subject
                .entry(subject.to_string())
                .or_insert((condition.span(), BTreeSet::new()))
                .1
                .insert(literal.to_string());
        }
        for (subject, (first, literals)) in by_subject.into_iter().filter(|(_, (_, literals))| literals.len() >= MANY) {
            let message = format!(
                "{} steps each compare {} with another value; make them the cases of one `switch`",
                literals.len(),
                quote(&subject)
            );
            self.report("R5/equality-dispatch", first, message);
        }
    }
}

/// Visits the parts of `expr` that somebody wrote, and not those that a macro expands to.
fn as_written<'e>(ast: &'e Ast, expr: &'e Expr, visit: &mut impl FnMut(&'e Expr)) {
    if !matches!(expr.kind, ExprKind::Unspecified) {
        visit(expr);
    }
    match (&expr.kind, ast.macro_calls.get(&expr.id)) {
        (ExprKind::Comprehension(fold), Some(call)) => {
            as_written(ast, &fold.iter_range, visit);
            let ExprKind::Call { args, .. } = &call.kind else { return };
            args.iter().for_each(|argument| as_written(ast, argument, visit));
        }
        (_, call) => call.unwrap_or(expr).children().for_each(|part| as_written(ast, part, visit)),
    }
}

/// Whether it does more than name a value, and reads only what a `value` step could.
fn is_computation(expr: &Expr) -> bool {
    let only_selects = ["_[_]", "_?._", "_[?_]"].into_iter().any(|operator| expr.as_call(operator).is_some());
    if only_selects || !matches!(expr.kind, ExprKind::Call { .. } | ExprKind::Comprehension(_)) {
        return false;
    }
    let names = Vec::from_iter(expr.references().into_iter().filter(|name| !NAMESPACES.contains(&name.name.as_str())));
    !names.is_empty() && names.iter().all(|name| ROOTS.contains(&name.name.as_str()))
}
