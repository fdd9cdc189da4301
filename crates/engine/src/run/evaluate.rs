//! Evaluating a step's operands, and counting what that costs.

use std::cell::OnceCell;

use flowstate_cel::{Budget, MAX_VALUE_DEPTH, Map, Scope, Value};

use super::Stepper;
use super::failure::Failure;
use super::ledger::{MAX_STATE_BYTES, kept_size};
use super::scope::StepScope;
use super::state::{ActiveId, BlockId};
use crate::expression::storable;
use crate::plan::{Named, Operand};

/// The most that the expressions of one step may cost together, beside what their budgets gain for large inputs. A run cannot yield in the middle of a step.
const MAX_STEP_COST: u64 = 20_000_000;

impl Stepper<'_> {
    pub(super) fn scope(&self, active: ActiveId) -> StepScope<'_> {
        StepScope::of_step(self.plan, self.state, active)
    }

    pub(super) fn block_scope(&self, block: BlockId) -> StepScope<'_> {
        StepScope::of_block(self.plan, self.state, block)
    }

    /// Evaluates `operand` to a value that the run can keep.
    pub(super) fn evaluate(&self, operand: &Operand, scope: &dyn Scope) -> Result<Value, Failure> {
        let value = match operand {
            Operand::Literal(value) => return Ok(value.clone()),
            Operand::Expression(expression) => {
                let most = MAX_STEP_COST + 2 * self.gained.get();
                if self.cost.get() > most {
                    return Err(Failure::expression(format_args!(
                        "the expressions of one step cost more than {most} units together; spread them over steps"
                    )));
                }
                let mut budget = Budget::default();
                let scope = Metered { scope, steps: OnceCell::new() };
                let result = expression.eval_within(&scope, &mut budget);
                self.cost.set(self.cost.get() + budget.spent() + scope.cost());
                self.gained.set(self.gained.get().max(budget.gained()));
                self.made(budget.made() + 2 * scope.cost());
                result.map_err(Failure::expression)?
            }
            Operand::List(items) => {
                self.made(items.len() as u64);
                Value::List(items.iter().map(|item| self.evaluate(item, scope)).collect::<Result<_, _>>()?)
            }
            Operand::Map(entries) => self.evaluate_all(entries, scope, |name| format!("key {name:?}"))?.into(),
        };
        let measure = value.measure();
        if kept_size(measure) > MAX_STATE_BYTES {
            return Err(Failure::internal(format!(
                "the value is {} bytes when written out, over the limit of {MAX_STATE_BYTES}",
                kept_size(measure)
            )));
        }
        if measure.depth > MAX_VALUE_DEPTH {
            return Err(Failure::internal(format!("the value is nested more than {MAX_VALUE_DEPTH} levels deep")));
        }
        if measure.optionals {
            self.cost.set(self.cost.get() + measure.bytes);
        }
        storable(value).map_err(Failure::expression)
    }

    /// Evaluates each of `named` in turn. `place` says where a failure was.
    pub(super) fn evaluate_all(
        &self,
        named: &Named,
        scope: &dyn Scope,
        place: impl Fn(&str) -> String,
    ) -> Result<Map, Failure> {
        self.made(2 * named.len() as u64);
        let entries = named.iter().map(|(name, operand)| match self.evaluate(operand, scope) {
            Ok(value) => Ok((name.clone(), value)),
            Err(failure) => Err(failure.within(place(name))),
        });
        entries.collect::<Result<Vec<_>, _>>().map(Map::from_written)
    }

    pub(super) fn evaluate_vars(&self, vars: &Named, scope: &dyn Scope) -> Result<Map, Failure> {
        self.evaluate_all(vars, scope, |name| format!("var {name:?}"))
    }

    pub(super) fn evaluate_condition(&self, condition: &Operand, scope: &dyn Scope) -> Result<bool, Failure> {
        let value = self.evaluate(condition, scope).map_err(|failure| failure.within("evaluating condition"))?;
        value.as_bool().ok_or_else(|| {
            Failure::internal(format!("condition must evaluate to a boolean, got {}", value.type_name()))
        })
    }
}

/// Builds the whole of `steps` at most once for an expression, however often that asks for it.
struct Metered<'a> {
    scope: &'a dyn Scope,
    steps: OnceCell<Option<Value>>,
}

impl Metered<'_> {
    fn cost(&self) -> u64 {
        self.steps.get().and_then(|steps| steps.as_ref()?.as_map()).map_or(0, |steps| steps.len() as u64)
    }
}

impl Scope for Metered<'_> {
    fn get(&self, name: &str) -> Option<Value> {
        match name {
            "steps" => self.steps.get_or_init(|| self.scope.get(name)).clone(),
            _ => self.scope.get(name),
        }
    }

    fn select(&self, name: &str, field: &str) -> Option<Option<Value>> {
        self.scope.select(name, field)
    }
}
