//! Checks the names that steps introduce: ids, `as` and step vars.

use std::collections::BTreeMap;

use flowstate_yaml::quote;

use super::Checker;
use super::scope::VisibleStep;
use crate::finding::{Edit, Finding};
use crate::names::{self, ROOTS};
use crate::slot::Slot;
use crate::syntax::{Named, Step, Text, Work};

/// If an expression could not write `name` after a dot, returns the error message and perhaps a valid name to suggest.
pub(super) fn unselectable(what: &str, name: &str) -> Option<(String, Option<String>)> {
    if names::is_selectable(name) {
        return None;
    }
    let fault = match names::is_identifier(name) {
        true => "is a word of CEL; choose another",
        false => "cannot be written in an expression; use ASCII letters, digits and `_`, with no digit first",
    };
    let spelled = Some(names::joined_by(name, "_")).filter(|name| names::is_selectable(name));
    Some((format!("the {what} {} {fault}", quote(name)), spelled))
}

impl<'a> Checker<'a> {
    /// `outside` is how many of the steps in scope came from outside the list that holds `step`.
    pub(super) fn id(&mut self, step: &Step, outside: usize) {
        let Some(id) = &step.id else {
            return self
                .report(Finding::new(step.span, "this step has no `id`; add one, as in `id: fetch`").field("id"));
        };
        let is_top_level = self.enclosing.is_empty();
        let fault = |message| Finding::new(id.span, message).reported_at(step.span).value(&id.value);
        if ROOTS.contains(&&*id.value) {
            self.report(fault(format!(
                "the id {} is a name that every expression reads; choose another",
                quote(&id.value)
            )));
        } else if let Some((message, spelled)) = unselectable("id", &id.value).filter(|_| is_top_level) {
            self.report(fault(message).edit(spelled.map(|spelled| Edit::string(id.span, &spelled))));
        }
        if let Some((index, earlier)) = self.steps.find(&id.value)
            && (index < outside || is_top_level && earlier.depth == 0)
        {
            self.repeated_id(earlier.step, step);
        }
    }

    /// The steps that `bodies` leave in scope after `block` share one set of ids.
    pub(super) fn ids_across(&mut self, block: &'a Step<'a>, bodies: &[Vec<VisibleStep<'a>>]) {
        let mut taken = BTreeMap::new();
        if matches!(block.work.value, Work::Switch(_)) {
            taken.insert(block.id(), block);
        }
        for body in bodies {
            for VisibleStep { step, .. } in body {
                taken.get(step.id()).into_iter().for_each(|first| self.repeated_id(first, step));
            }
            taken.extend(body.iter().map(|visible| (visible.step.id(), visible.step)));
        }
    }

    fn repeated_id(&mut self, first: &Step, second: &Step) {
        let Some(id) = &second.id else { return };
        let message = format!("two steps have the id {}; rename one", quote(&id.value));
        self.report(Finding::new(id.span, message).reported_at(first.span).value(&id.value));
    }

    pub(super) fn binding_name(&mut self, Text { span, value: name }: &Text) {
        let fault = if !names::is_identifier(name) {
            "cannot be written in an expression; use ASCII letters, digits and `_`, with no digit first"
        } else if names::is_reserved(name) {
            "is a reserved word of CEL; choose another"
        } else if is_built_in(name) {
            "would hide a built-in name; choose another"
        } else {
            return;
        };
        self.report(Finding::new(*span, format!("the `as` name {} {fault}", quote(name))).value(name));
    }

    pub(super) fn var_name(&mut self, var: &Named<Slot>) {
        let hidden = match self.names.get(var.name) {
            _ if is_built_in(var.name) => "a built-in name",
            Some(_) => "a name from an enclosing step",
            None => return,
        };
        let message = format!("the var {} would hide {hidden}; choose another", quote(var.name));
        self.report(Finding::new(var.key, message).reported_at(var.value.span()).value(var.name));
    }
}

fn is_built_in(name: &str) -> bool {
    name == "now" || ROOTS.contains(&name)
}
