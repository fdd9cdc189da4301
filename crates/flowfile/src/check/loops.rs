//! Checks `for_each` and `loop`, and finds the types of the item, the state and `results`.

use flowstate_cel::Type;
use flowstate_yaml::quote;

use super::Checker;
use super::scope::{OutputTypes, VisibleStep};
use super::typing::closed;
use crate::finding::Finding;
use crate::slot::Slot;
use crate::syntax::{ForEach, Loop, Step};

impl<'a> Checker<'a> {
    pub(super) fn for_each(&mut self, each: &'a ForEach<'a>) -> OutputTypes<'a> {
        let items = self.slot(&each.items);
        self.expect(&each.items, &items, &[Type::list_of(Type::Dyn)], "`items` must be a list");
        each.binding.iter().for_each(|name| self.binding_name(name));
        let name = each.binding.as_ref().map_or("item", |name| &name.value);
        let item = if let Type::List(item) = items { *item } else { Type::Dyn };
        let body = self.binding([(name, item)], |checker| checker.hidden_steps(&each.steps));
        [("results", self.results(&body))].into()
    }

    /// An entry has the steps that stand directly in the body.
    fn results(&self, body: &[VisibleStep]) -> Type {
        if body.iter().any(|visible| visible.step.is_damaged) {
            return Type::list_of(Type::Dyn);
        }
        let direct = body.iter().filter(|visible| visible.depth == self.enclosing.len());
        Type::list_of(closed("an entry of `results`", direct.map(|visible| (visible.step.id(), visible.in_results()))))
    }

    /// The state is assumed to keep the type of `init`. If `update` gives another, the body is checked again with what
    /// the two have in common, and at last with `dyn`.
    pub(super) fn repeat(&mut self, repeat: &'a Loop<'a>, step: &'a Step<'a>) -> OutputTypes<'a> {
        let mut state = self.anchored(step.span, |checker| {
            checker.loop_state(repeat, step);
            repeat.init.as_ref().map_or(Type::Dyn, |init| checker.slot(init))
        });
        loop {
            // An enclosing loop may bring the checker here again, and must not repeat the attempts that failed.
            let widenings = self.widenings.get(&step.span).copied().unwrap_or(0);
            if widenings > 1 {
                state = Type::Dyn;
            }
            let before = (
                self.findings.list.len(),
                self.findings.is_cut,
                self.warnings.list.len(),
                self.checked_callees.clone(),
            );
            let name = repeat.binding.as_ref().map(|name| (&*name.value, state.clone()));
            let (results, next) = self.binding(name, |checker| checker.round(repeat, step));
            let Some(next) = next.filter(|next| !state.covers(next)) else {
                return [("results", results)]
                    .into_iter()
                    .chain(repeat.binding.as_ref().map(|_| ("state", state)))
                    .collect();
            };
            self.findings.list.truncate(before.0);
            self.findings.is_cut = before.1;
            self.warnings.list.truncate(before.2);
            self.checked_callees = before.3;
            self.widenings.insert(step.span, widenings + 1);
            state = state.unify(&next).unwrap_or(Type::Dyn);
        }
    }

    /// Gives the type of `results`, and of the next state unless computing that must fail in the first round.
    fn round(&mut self, repeat: &'a Loop<'a>, step: &Step) -> (Type, Option<Type>) {
        let outside = self.steps.len();
        let body = self.hidden_steps(&repeat.steps);
        let results = self.results(&body);
        let depth = self.enclosing.len();
        body.into_iter()
            .filter(|visible| visible.depth == depth)
            .for_each(|visible| self.steps.push(visible.step.id(), visible));
        let next = self.anchored(step.span, |checker| {
            checker.condition(&repeat.until, "until");
            let update = repeat.update.as_ref()?;
            let before = checker.findings.list.len();
            let next = checker.slot(update);
            (checker.findings.list.len() == before || has_choice(update)).then_some(next)
        });
        self.steps.split_off(outside);
        (results, next)
    }

    fn loop_state(&mut self, repeat: &Loop, step: &Step) {
        let parts = [
            ("`as`", repeat.binding.is_some()),
            ("`init`", repeat.init.is_some()),
            ("`update`", repeat.update.is_some()),
        ];
        let missing: Vec<_> = parts.into_iter().filter(|(_, is_written)| !is_written).map(|(key, _)| key).collect();
        if (1..parts.len()).contains(&missing.len()) {
            let message =
                format!("a loop's state takes `as`, `init` and `update` together; add {}", missing.join(" and "));
            self.report(Finding::new(step.work.span, message));
        }
        let Some(name) = &repeat.binding else { return };
        self.binding_name(name);
        if self.names.get(&name.value).is_some() {
            let message = format!("{} is already a name here; choose another for `as`", quote(&name.value));
            self.report(Finding::new(name.span, message).value(&name.value));
        }
    }
}

/// Whether some part of it may be left unevaluated.
fn has_choice(slot: &Slot) -> bool {
    let mut is_found = false;
    slot.term.each_fence(&mut |fence, _| {
        fence.ast.root.walk(&mut |part| {
            is_found |= ["_?_:_", "_&&_", "_||_"].iter().any(|operator| part.as_call(operator).is_some())
        });
    });
    is_found
}
