//! Walks the steps in written order, keeping the scope that each expression sees.

use flowstate_cel::Type;

use super::Checker;
use super::scope::{OutputTypes, VisibleStep};
use crate::syntax::{Step, Text, Work};

impl<'a> Checker<'a> {
    /// Checks a list of steps, and leaves them in scope.
    pub(super) fn steps(&mut self, steps: &'a [Step<'a>]) {
        let outside = self.steps.len();
        for step in steps {
            self.id(step, outside);
            self.placement(step);
            self.enclosing.push(step);
            let was_tolerated = self.is_tolerated;
            let types = self.step(step);
            self.is_tolerated = was_tolerated;
            self.enclosing.pop();
            self.reveal(step, self.enclosing.len(), types);
        }
        self.near_negations(steps);
    }

    fn reveal(&mut self, step: &'a Step<'a>, depth: usize, types: Option<OutputTypes<'a>>) {
        // If it is skipped, the step that it hides is seen in its place.
        let types = types.filter(|_| !step.is_damaged && self.steps.get(step.id()).is_none());
        self.steps.push(step.id(), VisibleStep::new(step, depth, self.catalog, types, &self.roots.failure));
    }

    /// Checks a list of steps, and then takes them out of scope. Returns the steps that were taken out.
    pub(super) fn hidden_steps(&mut self, steps: &'a [Step<'a>]) -> Vec<VisibleStep<'a>> {
        let outside = self.steps.len();
        self.steps(steps);
        self.steps.split_off(outside)
    }

    /// Gives the types of its outputs, if their names are known.
    fn step(&mut self, step: &'a Step<'a>) -> Option<OutputTypes<'a>> {
        self.tolerated_kinds(step);
        step.condition.iter().for_each(|condition| self.condition(condition, "if"));
        let covers = |kinds: &Vec<Text>| kinds.is_empty() || kinds.iter().any(|kind| kind.value == "Expression");
        self.is_tolerated |= step.tolerates.as_ref().is_some_and(covers);
        let vars = Vec::from_iter(step.vars.iter().map(|var| {
            self.var_name(var);
            (var.name, self.slot(&var.value))
        }));
        self.binding(vars, |checker| {
            let types = checker.work(step);
            checker.undo(step, &types);
            types
        })
    }

    fn work(&mut self, step: &'a Step<'a>) -> Option<OutputTypes<'a>> {
        let now = [("now", Type::Timestamp)];
        let slept = || [("timed_out", Type::Bool)].into();
        Some(match &step.work.value {
            Work::Task(task) => self.task(task, step.span, false)?,
            Work::Value(value) => [("value", self.slot(value))].into(),
            Work::Fail(fail) => {
                self.fail(fail);
                OutputTypes::new()
            }
            Work::Switch(switch) => {
                let value = self.slot(&switch.value);
                self.cases(switch, step.work.span);
                self.alternatives(step);
                [("value", value), ("case", Type::Dyn)].into()
            }
            Work::ForEach(each) => self.for_each(each),
            Work::Loop(repeat) => self.repeat(repeat, step),
            Work::Parallel(_) => {
                self.alternatives(step);
                OutputTypes::new()
            }
            Work::Call(call) => self.call(call, step.work.span)?,
            Work::Sleep(delay) => {
                self.binding(now, |checker| checker.delay(delay, "sleep"));
                slept()
            }
            Work::WaitUntil(time) => {
                let ty = self.binding(now, |checker| checker.slot(time));
                self.expect(
                    time,
                    &ty,
                    &[Type::Timestamp, Type::Duration, Type::String, Type::Int],
                    "`wait_until` must be a time",
                );
                slept()
            }
            Work::Gate(gate) => self.binding(now, |checker| checker.gate(gate)),
            Work::Unreadable => return None,
        })
    }

    fn undo(&mut self, step: &'a Step<'a>, types: &Option<OutputTypes<'a>>) {
        let (Some(undo), Work::Task(_)) = (&step.undo, &step.work.value) else { return };
        let outside = self.steps.len();
        self.reveal(step, self.enclosing.len() - 1, types.clone());
        self.anchored(undo.key, |checker| checker.task(&undo.value, undo.key, true));
        self.steps.split_off(outside);
    }

    /// The bodies of a `switch` or a `parallel` do not see each other, but what follows sees them
    /// all.
    fn alternatives(&mut self, block: &'a Step<'a>) {
        let bodies: Vec<_> = block.bodies().into_iter().map(|body| self.hidden_steps(body)).collect();
        self.ids_across(block, &bodies);
        bodies.into_iter().flatten().for_each(|visible| self.steps.push(visible.step.id(), visible));
    }
}
