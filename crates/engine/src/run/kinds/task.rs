//! Task steps: evaluating their inputs, and registering their `undo` when they succeed.

use flowstate_cel::Map;

use super::Begun;
use crate::plan::{Task, TaskCall, TaskInput, UrlError};
use crate::run::Stepper;
use crate::run::failure::Failure;
use crate::run::ledger::Bytes;
use crate::run::scope::StepScope;
use crate::run::state::{ActiveId, Arguments, Call, Compensation, State};
use crate::{Address, ErrorKind};

impl Compensation {
    pub(crate) fn size(&self) -> Bytes {
        Bytes::kept(self.arguments.size().bytes.saturating_add(self.address.as_str().len() as u64))
    }
}

impl State {
    /// Registers a compensation, in place of any that a resume carried over for the same step.
    pub(crate) fn owe(&mut self, position: Vec<u32>, undo: Compensation) {
        self.held += undo.size();
        if let Some(replaced) = self.undo.insert(position, undo) {
            self.held -= replaced.size();
        }
    }
}

impl From<UrlError> for Failure {
    fn from(error: UrlError) -> Self {
        Self { kind: ErrorKind::InvalidInput, ..Self::internal(error.to_string()) }
    }
}

impl Stepper<'_> {
    pub(super) fn begin_task(&mut self, id: ActiveId, task: &Task) -> Begun {
        let arguments = self.arguments(&task.call, &self.scope(id))?;
        let address = self.state.address_of(self.plan, id);
        self.hold(id, arguments.size());
        self.charge(id, Bytes::parked(&address));
        self.call(address, Some(id), self.state.actives[id].step, arguments, task.retry.budget);
        Ok(None)
    }

    /// The call that the step `id` would begin with.
    pub(in crate::run) fn first_call(&self, id: ActiveId, task: &Task) -> Result<Call, Failure> {
        let arguments = self.arguments(&task.call, &self.scope(id))?;
        Ok(Call::new(Some(id), self.state.actives[id].step, arguments, task.retry.budget))
    }

    /// Ends a task step with the result of its last attempt.
    pub(in crate::run) fn end_task(
        &mut self,
        id: ActiveId,
        address: &Address,
        task: &Task,
        result: Result<Map, Failure>,
    ) {
        let result = result.inspect(|outputs| self.received(outputs));
        let result = result.and_then(|outputs| match &task.undo {
            Some(undo) => self.register(id, address, undo, &outputs).map(|()| outputs),
            None => Ok(outputs),
        });
        self.finish(id, result);
    }

    fn register(&mut self, id: ActiveId, address: &Address, undo: &TaskCall, outputs: &Map) -> Result<(), Failure> {
        let step = self.state.actives[id].step;
        let scope = self.scope(id).with_own(&self.plan[step].id, outputs);
        let arguments = self.arguments(undo, &scope).map_err(|failure| failure.within("undo"))?;
        let address = address.undo();
        self.state.owe(self.state.written_position(id), Compensation { address, step, arguments });
        Ok(())
    }

    fn arguments(&self, call: &TaskCall, scope: &StepScope<'_>) -> Result<Arguments, Failure> {
        let computed = call.inputs.iter().filter_map(|(name, input)| {
            let value = match input {
                TaskInput::Fixed(_) => return None,
                TaskInput::Computed(computed) | TaskInput::BesideSecrets { computed, .. } => {
                    self.evaluate(computed, scope)
                }
                TaskInput::Url(template) => template.evaluate(&|operand| self.evaluate(operand, scope)),
            };
            Some(match value {
                Ok(value) => Ok((name.clone(), value)),
                Err(failure) => Err(failure.within(format_args!("input {name:?}"))),
            })
        });
        let captured = if call.needs_scope { scope.whole() } else { scope.capture(&call.captures) };
        Ok(Arguments { inputs: computed.collect::<Result<_, _>>()?, captured })
    }
}
