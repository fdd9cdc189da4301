//! Checks where `undo` and `async` may stand.

use flowstate_yaml::{Span, quote};

use super::Checker;
use crate::finding::{Code, Finding};
use crate::syntax::{Step, Work};

impl Checker<'_> {
    pub(super) fn placement(&mut self, step: &Step) {
        let is_task = matches!(step.work.value, Work::Task(_) | Work::Unreadable);
        if let Some(undo) = step.undo.as_ref().filter(|_| !is_task) {
            self.misplaced(
                undo.key,
                "only a task can have `undo`; move it to the task whose effect it reverses".into(),
            );
        }
        if let Some(flag) = step.asynchronous.filter(|_| !is_task) {
            self.misplaced(
                flag,
                "only a task can be `async`; remove it, or put the steps in a branch of `parallel`".into(),
            );
        } else if let Some(flag) = step.asynchronous {
            self.no_fan_above(flag, "a task");
        }
        if let Some(call) = step.call().filter(|call| call.callee.has_async) {
            self.no_fan_above(step.work.span, &format!("a task of the callee {}", quote(&call.path)));
        }
    }

    fn no_fan_above(&mut self, span: Span, task: &str) {
        let is_fan = |step: &&&Step| matches!(step.work.value, Work::ForEach(_) | Work::Parallel(_));
        if let Some(fan) = self.enclosing.iter().rfind(is_fan) {
            let message = format!(
                "{task} cannot be `async` under a `for_each` or `parallel`, as {} is; remove \
                 `async`, and overlap work with `max_parallel` or branches",
                quote(fan.id())
            );
            self.misplaced(span, message);
        }
    }

    fn misplaced(&mut self, span: Span, message: String) {
        self.report(Finding::new(span, message).code(Code::PlacementRefusal));
    }
}
