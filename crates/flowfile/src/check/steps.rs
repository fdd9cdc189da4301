//! Walks the steps in written order, keeping the scope that each expression sees.

use flowstate_yaml::quote;

use super::Checker;
use super::scope::VisibleStep;
use crate::finding::Finding;
use crate::slot::Form;
use crate::syntax::{Delay, ForEach, Gate, Loop, Step, Work};

const MAX_LITERAL_ITEMS: usize = 1000;

impl<'a> Checker<'a> {
    /// Checks a list of steps, and leaves them in scope.
    pub(super) fn steps(&mut self, steps: &'a [Step<'a>]) {
        let outside = self.steps.len();
        for step in steps {
            self.id(step, outside);
            self.placement(step);
            self.enclosing.push(step);
            self.step(step);
            self.enclosing.pop();
            self.reveal(step, self.enclosing.len());
        }
        self.near_negations(steps);
    }

    fn reveal(&mut self, step: &'a Step<'a>, depth: usize) {
        self.steps.push(step.id(), VisibleStep::new(step, depth, self.catalog));
    }

    /// Checks a list of steps, and then takes them out of scope. Returns the steps that were taken out.
    fn hidden_steps(&mut self, steps: &'a [Step<'a>]) -> Vec<VisibleStep<'a>> {
        let outside = self.steps.len();
        self.steps(steps);
        self.steps.split_off(outside)
    }

    fn step(&mut self, step: &'a Step<'a>) {
        self.tolerated_kinds(step);
        step.condition.iter().for_each(|condition| self.slot(condition));
        for var in &step.vars {
            self.var_name(var);
            self.slot(&var.value);
        }
        self.binding(step.vars.iter().map(|var| var.name), |checker| {
            checker.work(step);
            checker.undo(step);
        });
    }

    fn work(&mut self, step: &'a Step<'a>) {
        match &step.work.value {
            Work::Task(task) => self.task(task, step.span, false),
            Work::Value(value) => self.slot(value),
            Work::Fail(fail) => self.fail(fail),
            Work::Switch(switch) => {
                self.slot(&switch.value);
                self.cases(switch, step.work.span);
                self.alternatives(step);
            }
            Work::ForEach(each) => self.for_each(each),
            Work::Loop(repeat) => self.repeat(repeat, step),
            Work::Parallel(_) => self.alternatives(step),
            Work::Call(call) => self.call(call, step.work.span),
            Work::Sleep(Delay::Fixed(_)) => {}
            Work::Sleep(Delay::Computed(time)) | Work::WaitUntil(time) => {
                self.binding(["now"], |checker| checker.slot(time))
            }
            Work::Gate(gate) => self.binding(["now"], |checker| checker.gate(gate)),
        }
    }

    fn undo(&mut self, step: &'a Step<'a>) {
        let (Some(undo), Work::Task(_)) = (&step.undo, &step.work.value) else { return };
        let outside = self.steps.len();
        self.reveal(step, self.enclosing.len() - 1);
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

    fn for_each(&mut self, each: &'a ForEach<'a>) {
        self.slot(&each.items);
        if let Form::List(items) = &each.items.term.form
            && items.len() > MAX_LITERAL_ITEMS
            && each.items.ast().is_none()
        {
            let message = format!(
                "`items` has {} entries, over the limit of {MAX_LITERAL_ITEMS}; split it into \
                 batches",
                items.len()
            );
            self.report(Finding::new(each.items.span(), message));
        }
        each.binding.iter().for_each(|name| self.binding_name(name));
        let item = each.binding.as_ref().map_or("item", |name| &name.value);
        self.binding([item], |checker| _ = checker.hidden_steps(&each.steps));
    }

    fn repeat(&mut self, repeat: &'a Loop<'a>, step: &'a Step<'a>) {
        self.anchored(step.span, |checker| {
            checker.loop_state(repeat, step);
            repeat.init.iter().for_each(|init| checker.slot(init));
        });
        self.binding(repeat.binding.iter().map(|name| &*name.value), |checker| {
            let outside = checker.steps.len();
            let body_depth = checker.enclosing.len();
            for visible in checker.hidden_steps(&repeat.steps).into_iter().filter(|visible| visible.depth == body_depth)
            {
                checker.steps.push(visible.step.id(), visible);
            }
            checker.anchored(step.span, |checker| {
                checker.slot(&repeat.until);
                repeat.update.iter().for_each(|update| checker.slot(update));
            });
            checker.steps.split_off(outside);
        });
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

    fn gate(&mut self, gate: &'a Gate<'a>) {
        if let Some(Delay::Computed(timeout)) = &gate.timeout {
            self.slot(timeout);
        }
        if let Some(prompt) = &gate.prompt {
            self.slot(prompt);
            self.sensitive_prompt(prompt, "a prompt");
        }
        self.binding(["payload", "sender", "timed_out"], |checker| {
            gate.outputs.iter().for_each(|output| checker.slot(&output.value));
        });
    }
}
