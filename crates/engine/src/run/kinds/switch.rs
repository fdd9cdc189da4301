//! `switch`: runs the first arm whose literal equals a value.

use flowstate_cel::{Map, Value};

use super::Begun;
use crate::plan::Switch;
use crate::run::Stepper;
use crate::run::state::{ActiveId, BlockId, Outcome, Progress, Role};
use crate::{Choice, TraceKind};

impl Stepper<'_> {
    pub(super) fn begin_switch(&mut self, id: ActiveId, switch: &Switch) -> Begun {
        let value = self.evaluate(&switch.value, &self.scope(id)).map_err(|f| f.within("evaluating switch value"))?;
        let matched = switch.cases.iter().enumerate().find_map(|(case, (literals, body))| {
            let literal = literals.iter().position(|literal| matches(&value, literal))?;
            Some((Choice::Case { case, literal }, literals[literal].clone(), Some((Some(case as u32), *body))))
        });
        let (choice, case, arm) = matched.unwrap_or(match switch.default {
            Some(body) => (Choice::Default, Value::Null, Some((None, body))),
            None => (Choice::Nothing, Value::Null, None),
        });
        self.trace_step(id, || TraceKind::Chose(choice));
        let outputs = Map::from_iter([("case", case), ("value", value)]);
        let Some((index, body)) = arm else { return Ok(Some(outputs)) };
        self.hold(id, outputs.measure());
        self.state.actives[id].progress = Progress::Switch(outputs);
        self.open_block(id, body, Role::Arm(index));
        Ok(None)
    }

    pub(in crate::run) fn close_arm(&mut self, id: ActiveId, arm: BlockId) {
        let arm = self.take_block(arm);
        let active = &self.state.actives[id];
        let Progress::Switch(outputs) = &active.progress else { unreachable!("an arm belongs to a switch") };
        let outcome = Outcome { outputs: outputs.clone(), failure: arm.failure };
        self.merge(active.block, arm.records);
        self.finish(id, outcome);
    }
}

fn matches(value: &Value, literal: &Value) -> bool {
    !matches!(value, Value::Null | Value::List(_) | Value::Map(_)) && value.equals(literal)
}
