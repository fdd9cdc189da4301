//! The names that an expression can see from one place in a run.

use std::collections::BTreeMap;

use flowstate_cel::{Map, Scope, Value};

use super::state::{Active, ActiveId, Block, BlockId, Record, Role, State};
use crate::Plan;
use crate::catalog::VALUE_ROOTS;
use crate::plan::{Name, Reads, Work};

/// The names in scope at one place in a run. It borrows the run, and copies nothing until asked.
#[derive(Clone, Copy)]
pub struct StepScope<'a> {
    plan: &'a Plan,
    state: &'a State,
    block: BlockId,
    active: Option<ActiveId>,
    /// Names that one expression has to itself, such as `now`.
    extra: &'a [(&'a str, Value)],
    /// A step's own outputs, which its `undo` sees before they are recorded.
    own: Option<(&'a Name, &'a Map)>,
}

impl<'a> StepScope<'a> {
    pub(super) fn of_block(plan: &'a Plan, state: &'a State, block: BlockId) -> Self {
        Self { plan, state, block, active: None, extra: &[], own: None }
    }

    pub(super) fn of_step(plan: &'a Plan, state: &'a State, active: ActiveId) -> Self {
        Self { active: Some(active), ..Self::of_block(plan, state, state.actives[active].block) }
    }

    pub(super) fn with(self, extra: &'a [(&'a str, Value)]) -> Self {
        Self { extra, ..self }
    }

    pub(super) fn with_own(self, id: &'a Name, outputs: &'a Map) -> Self {
        Self { own: Some((id, outputs)), ..self }
    }

    /// The names that are read without a root: step vars, items and loop states.
    pub fn bindings(&self) -> Map {
        let mut bindings = BTreeMap::new();
        for (block, active) in self.levels() {
            let vars = active.into_iter().flat_map(|active| active.vars.iter());
            let vars = vars.filter_map(|(name, value)| Some((name.as_str()?, value)));
            for (name, value) in vars.chain(self.binding(block)) {
                bindings.entry(name).or_insert_with(|| value.clone());
            }
        }
        bindings.into_iter().collect()
    }

    /// Copies out every name.
    pub(super) fn whole(&self) -> Map {
        let mut names = self.bindings();
        for (root, value) in VALUE_ROOTS.into_iter().filter_map(|root| Some((root, self.get(root)?))) {
            names.insert(root, value);
        }
        names
    }

    /// Copies only the names in `reads` out of the scope.
    pub(super) fn capture(&self, reads: &Reads) -> Map {
        let steps = if reads.every_step {
            Some(self.steps())
        } else if reads.steps.is_empty() {
            None
        } else {
            Some(reads.steps.keys().filter_map(|id| Some((id.as_str(), self.step(id)?))).collect())
        };
        let names = reads.names.iter().filter_map(|name| Some((name.as_str(), self.get(name)?)));
        names.chain(steps.map(|steps| ("steps", steps.into()))).collect()
    }

    /// The blocks that can be seen from here, innermost first. A callee sees nothing of its caller's.
    fn levels(&self) -> impl Iterator<Item = (&'a Block, Option<&'a Active>)> + use<'a> {
        let mut left_workflow = false;
        self.state.ancestry(self.block, self.active).take_while(move |(block, _)| {
            !std::mem::replace(&mut left_workflow, matches!(block.role, Role::Workflow { .. }))
        })
    }

    fn step(&self, id: &str) -> Option<Value> {
        let own = self.own.filter(|(own, _)| own.as_ref() == id).map(|(_, outputs)| outputs);
        let recorded = || {
            self.levels()
                .find_map(|(block, active)| block.records.get(id).filter(|record| sees(active, record)))
                .map(|record| &record.outputs)
        };
        own.or_else(recorded).map(|outputs| outputs.clone().into())
    }

    fn steps(&self) -> Map {
        let mut steps = BTreeMap::from_iter(self.own);
        for (block, active) in self.levels() {
            for (id, record) in block.records.iter().filter(|(_, record)| sees(active, record)) {
                steps.entry(id).or_insert(&record.outputs);
            }
        }
        steps.into_iter().map(|(id, outputs)| (id.clone(), outputs.clone().into())).collect()
    }

    fn inputs_and_vars(&self) -> Option<(&'a Map, &'a Map)> {
        self.levels().find_map(|(block, _)| match &block.role {
            Role::Workflow { inputs, vars } => Some((inputs, vars)),
            _ => None,
        })
    }

    fn bare(&self, name: &str) -> Option<&Value> {
        let extra = self.extra.iter().find(|(extra, _)| *extra == name).map(|(_, value)| value);
        extra.or_else(|| {
            self.levels().find_map(|(block, active)| {
                let var = active.and_then(|active| active.vars.field(name));
                var.or_else(|| self.binding(block).filter(|(bound, _)| *bound == name).map(|(_, value)| value))
            })
        })
    }

    /// The item or loop state that `block` runs with.
    fn binding(&self, block: &'a Block) -> Option<(&'a str, &'a Value)> {
        let Role::Iteration { binding: Some(value), .. } = &block.role else { return None };
        match &self.plan[self.plan[block.list].owner?].work {
            Work::ForEach(each) => Some((&each.binding, value)),
            Work::Loop(looping) => Some((&looping.state.as_ref()?.binding, value)),
            _ => None,
        }
    }
}

fn sees(active: Option<&Active>, record: &Record) -> bool {
    active.is_none_or(|active| record.order < active.horizon)
}

impl Scope for StepScope<'_> {
    fn get(&self, name: &str) -> Option<Value> {
        match name {
            "steps" => Some(self.steps().into()),
            "inputs" => self.inputs_and_vars().map(|(inputs, _)| inputs.clone().into()),
            "vars" => self.inputs_and_vars().map(|(_, vars)| vars.clone().into()),
            "run" => Some(self.state.origin.to_value(self.plan, self.state.started_at.unwrap_or(self.state.now))),
            "trigger" => Some(self.state.origin.trigger.to_value(self.plan)),
            _ => self.bare(name).cloned(),
        }
    }

    fn select(&self, name: &str, field: &str) -> Option<Option<Value>> {
        (name == "steps").then(|| self.step(field))
    }
}
