//! Preparing what each kind of step does, with the defaults filled in.

use std::time::Duration;

use flowstate_api::Refusal;
use flowstate_api::pb::node::Kind;
use flowstate_api::pb::wait;
use flowstate_api::{buffa_types, pb, time, value};

use super::build::{Builder, Place, named, operand, optional, within};
use super::failures::retried_kinds;
use super::{Call, Delay, Fail, ForEach, Gate, Loop, LoopState, Reads, Retry, Switch, Task, TaskCall, TaskInput, Work};
use crate::{Handling, TaskSchema};

const SHAPING_INPUT: &str = "outputs";
const DEFAULT_MAX_ITERATIONS: u32 = 1000;
pub(super) const DEFAULT_ITEM_NAME: &str = "item";

impl Builder<'_> {
    pub(super) fn work(&mut self, node: &pb::Node, inside: Place, reads: &mut Reads) -> Result<Work, Refusal> {
        let kind = node.kind.as_ref().ok_or_else(|| Refusal("it has no task or other kind of work".into()))?;
        let for_tasks = [
            ("undo", node.undo.is_set()),
            ("async", node.r#async),
            ("timeout", node.policy.timeout.is_set()),
            ("total_timeout", node.policy.total_timeout.is_set()),
            ("retry", node.policy.retry.is_set()),
        ];
        if let Some((property, _)) = for_tasks.iter().find(|(_, is_set)| *is_set && !matches!(kind, Kind::Task(_))) {
            return Err(Refusal(format!("`{property}` belongs on task steps only")));
        }
        Ok(match kind {
            Kind::Task(task) => Work::Task(Box::new(Task {
                call: self.task_call(task, node.policy.retry.is_set(), reads)?,
                retry: retry(&node.policy, Retry::default_of(&task.name))?,
                undo: node
                    .undo
                    .as_option()
                    .map(|undo| self.task_call(&undo.task, false, reads))
                    .transpose()
                    .map_err(within("undo"))?,
            })),
            Kind::Value(value) => Work::Value(operand(value, "value", reads)?),
            Kind::Fail(fail) if !self.plan[inside.workflow].errors.contains(&fail.error) => {
                return Err(Refusal(format!("the error {:?} is not declared; add it to `errors`", fail.error)));
            }
            Kind::Fail(fail) => Work::Fail(Fail {
                kind: fail.error.as_str().into(),
                message: optional(fail.message.as_option(), "message", reads)?,
            }),
            Kind::Switch(switch) => Work::Switch(self.switch(switch, inside, reads)?),
            Kind::ForEach(each) => Work::ForEach(ForEach {
                items: operand(&each.items, "items", reads)?,
                binding: if each.iterator.is_empty() { DEFAULT_ITEM_NAME } else { &each.iterator }.into(),
                body: self.list(&each.body, inside, reads)?,
                max_parallel: positive(each.max_parallel).unwrap_or(1),
            }),
            Kind::Loop(looping) => Work::Loop(Box::new(self.looping(looping, inside, reads)?)),
            Kind::Parallel(parallel) => {
                let branches = parallel.branches.iter().map(|branch| self.list(&branch.steps, inside, reads));
                Work::Parallel(branches.collect::<Result<_, _>>()?)
            }
            Kind::Call(call) => Work::Call(Call {
                arguments: named(&call.arguments, "argument", reads)?,
                workflow: self
                    .workflow(&call.workflow, inside)
                    .map_err(within(format_args!("workflow {:?}", call.workflow.name)))?,
            }),
            Kind::Wait(wait) => self.wait(wait, inside, reads)?,
        })
    }

    fn task_call(&self, task: &pb::Task, has_written_retry: bool, reads: &mut Reads) -> Result<TaskCall, Refusal> {
        let known = || self.catalog.task(&task.name).map(TaskSchema::claims);
        let claims = task.claims.as_option().cloned().or_else(known).unwrap_or_default();
        let mut captures = Reads::default();
        let is_shape = |name: &str| task.is_shaped == Some(true) && name == SHAPING_INPUT;
        let shape = task.inputs.iter().find(|(name, _)| is_shape(name));
        let shape = shape.map(|(_, written)| TaskInput::new(written, None, true, &mut captures));
        let shape = shape.transpose().map_err(within(SHAPING_INPUT))?.and_then(|shape| shape.for_attempt(None));
        let handling = Handling { has_written_retry, shape, outputs_read: None };
        let inputs = task.inputs.iter().filter(|(name, _)| !is_shape(name)).map(|(name, written)| {
            let deferred = claims.deferred_inputs.contains(name);
            let field = self.catalog.task(&task.name).and_then(|schema| schema.input(name));
            let input = TaskInput::new(written, field, deferred, if deferred { &mut captures } else { &mut *reads });
            Ok((name.as_str().into(), input.map_err(within(format_args!("input {name:?}")))?))
        });
        let inputs = inputs.collect::<Result<_, Refusal>>()?;
        reads.absorb(&captures);
        Ok(TaskCall { name: task.name.as_str().into(), inputs, captures, needs_scope: claims.needs_scope, handling })
    }

    fn switch(&mut self, switch: &pb::Switch, inside: Place, reads: &mut Reads) -> Result<Switch, Refusal> {
        let cases = switch.cases.iter().map(|case| {
            let literals = case.values.iter().map(value::from_literal).collect::<Result<_, _>>();
            let literals = literals.map_err(|error| Refusal(format!("case: {error}")))?;
            Ok((literals, self.list(&case.steps, inside, reads)?))
        });
        Ok(Switch {
            cases: cases.collect::<Result<_, Refusal>>()?,
            default: switch.default.as_option().map(|default| self.list(&default.steps, inside, reads)).transpose()?,
            value: operand(&switch.value, "switch value", reads)?,
        })
    }

    fn looping(&mut self, looping: &pb::Loop, inside: Place, reads: &mut Reads) -> Result<Loop, Refusal> {
        let init = optional(looping.initial.as_option(), "init", reads)?;
        let update = optional(looping.update.as_option(), "update", reads)?;
        let state = match (looping.state.as_str(), init, update) {
            ("", None, None) => None,
            (name, Some(init), Some(update)) if !name.is_empty() => {
                Some(LoopState { binding: name.into(), init, update })
            }
            _ => return Err(Refusal("a loop takes all of `as`, `init` and `update`, or none".into())),
        };
        Ok(Loop {
            body: self.list(&looping.body, inside, reads)?,
            until: operand(&looping.until, "until", reads)?,
            max_iterations: positive(looping.max_iterations).unwrap_or(DEFAULT_MAX_ITERATIONS),
            state,
        })
    }

    fn wait(&mut self, written: &pb::Wait, place: Place, reads: &mut Reads) -> Result<Work, Refusal> {
        let records = &self.plan[place.workflow].records;
        Ok(match written.kind.as_ref().ok_or_else(|| Refusal("the wait has nothing to wait for".into()))? {
            wait::Kind::Duration(delay) => Work::Sleep(Delay::Fixed(duration(delay, "sleep")?)),
            wait::Kind::DurationExpr(delay) => Work::Sleep(Delay::Computed(operand(delay, "sleep", reads)?)),
            wait::Kind::Until(moment) => Work::WaitUntil(operand(moment, "wait_until", reads)?),
            wait::Kind::Signal(signal) => {
                Work::Gate(Gate::single(signal, timeout(written, reads)?, records, reads)?.into())
            }
            wait::Kind::SignalBatch(batch) => {
                Work::Gate(Gate::batch(batch, timeout(written, reads)?, records, reads)?.into())
            }
        })
    }
}

fn timeout(written: &pb::Wait, reads: &mut Reads) -> Result<Option<Delay>, Refusal> {
    match (written.timeout.as_option(), optional(written.timeout_expr.as_option(), "timeout", reads)?) {
        (Some(_), Some(_)) => Err("the wait has both `timeout` and `timeout_expr`; keep one".into()),
        (Some(fixed), None) => Ok(Some(Delay::Fixed(duration(fixed, "timeout")?))),
        (None, computed) => Ok(computed.map(Delay::Computed)),
    }
}

fn retry(policy: &pb::StepPolicy, default: Retry) -> Result<Retry, Refusal> {
    let written = &policy.retry;

    let given = |written: Option<_>, place| -> Result<_, Refusal> {
        Ok(written.map(|written| duration(written, place)).transpose()?.filter(|duration| !duration.is_zero()))
    };
    let retry = Retry {
        attempts: positive(written.max_attempts).unwrap_or(default.attempts),
        interval: given(written.initial_interval.as_option(), "retry interval")?.unwrap_or(default.interval),
        backoff: if written.backoff_coefficient > 0.0 { written.backoff_coefficient } else { default.backoff },
        max_interval: given(written.max_interval.as_option(), "retry max_interval")?.unwrap_or(default.max_interval),
        kinds: retried_kinds(&written.only)?,
        ..default
    };
    let timeout = given(policy.timeout.as_option(), "timeout")?;
    let longer_default = Some(default.timeout).filter(|timeout| *timeout > Retry::DEFAULT.timeout);
    let retry = timeout.or(longer_default).map_or(retry, |timeout| retry.with_timeout(timeout));
    match given(policy.total_timeout.as_option(), "total_timeout")? {
        Some(total) if Some(total) < timeout => Err("`total_timeout` is shorter than `timeout`".into()),
        Some(total) => Ok(Retry { budget: total, is_budget_written: true, ..retry }),
        None => Ok(retry),
    }
}

fn duration(written: &buffa_types::google::protobuf::Duration, place: &str) -> Result<Duration, Refusal> {
    time::from_duration(written).ok_or_else(|| Refusal(format!("{place} is negative or out of range")))
}

/// In the schema, zero means the default.
fn positive(number: i32) -> Option<u32> {
    u32::try_from(number).ok().filter(|&number| number > 0)
}
