//! What each kind of step does. Each has a file, except `value`, which is here.

mod batch;
mod call;
mod fan;
mod for_each;
mod gate;
mod looping;
mod parallel;
mod results;
mod sleep;
mod switch;
mod task;

use flowstate_cel::{Map, Value};

use super::Stepper;
use super::failure::Failure;
use super::state::{ActiveId, Progress};
use crate::plan::{Fail, Work};

/// The result of beginning a step: `Some(outputs)` if it has already ended, or `None` if it is under way and will end later.
pub(super) type Begun = Result<Option<Map>, Failure>;

impl Stepper<'_> {
    /// Begins a step's work, or lets a step that runs blocks side by side open its next.
    pub(super) fn advance_step(&mut self, id: ActiveId) {
        let plan = self.plan;
        let active = &self.state.actives[id];
        match (&active.progress, &plan[active.step].work) {
            (Progress::ForEach { .. }, Work::ForEach(each)) => self.advance_for_each(id, each),
            (Progress::Parallel { .. }, Work::Parallel(branches)) => self.advance_parallel(id, branches),
            _ => {
                if let Some(result) = self.begin(id).transpose() {
                    self.finish(id, result);
                }
            }
        }
    }

    fn raise(&self, id: ActiveId, Fail { kind, message }: &Fail) -> Failure {
        const MAX_MESSAGE_BYTES: usize = 4096;
        let Some(message) = message else { return Failure::raised(kind, kind.as_str()) };
        let fault = match self.evaluate(message, &self.scope(id)) {
            Ok(value) => match value.as_str() {
                Some(text) if text.len() <= MAX_MESSAGE_BYTES => return Failure::raised(kind, text),
                Some(text) => {
                    Failure::internal(format!("it is {} bytes, over the limit of {MAX_MESSAGE_BYTES}", text.len()))
                }
                None => Failure::internal(format!("it must be a string, and is {}", value.type_name())),
            },
            Err(failure) => failure,
        };
        fault.within("evaluating fail message")
    }

    fn begin(&mut self, id: ActiveId) -> Begun {
        let step = &self.plan[self.state.actives[id].step];
        self.state.actives[id].progress = Progress::Parked;

        if !step.vars.is_empty() {
            let vars = self.evaluate_vars(&step.vars, &self.scope(id))?;
            self.hold(id, vars.measure());
            self.state.actives[id].vars = vars;
        }
        if let Some(begun) = self.recall(id) {
            return begun;
        }
        match &step.work {
            Work::Value(operand) => {
                let value = self.evaluate(operand, &self.scope(id)).map_err(|f| f.within("evaluating value"))?;
                Ok(Some(one("value", value)))
            }
            Work::Fail(fail) => Err(self.raise(id, fail)),
            Work::Task(task) => self.begin_task(id, task),
            Work::Switch(switch) => self.begin_switch(id, switch),
            Work::ForEach(each) => self.begin_for_each(id, each),
            Work::Loop(looping) => self.begin_loop(id, looping),
            Work::Parallel(_) => self.begin_parallel(id),
            Work::Call(call) => self.begin_call(id, call),
            Work::Sleep(delay) => self.begin_sleep(id, delay),
            Work::WaitUntil(moment) => self.begin_wait_until(id, moment),
            Work::Gate(gate) => self.begin_gate(id, gate, Vec::new()),
        }
    }
}

fn one(name: &str, value: impl Into<Value>) -> Map {
    Map::from_iter([(name, value.into())])
}
