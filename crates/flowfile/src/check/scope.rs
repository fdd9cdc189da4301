//! The names in scope, and the outputs of each step among them.

use std::collections::{BTreeMap, BTreeSet};

use flowstate_cel::{ExprKind, Type};
use flowstate_engine::Catalog;

use super::typing::closed;
use crate::syntax::{SHAPING_INPUT, Slots, Step, Task, Work};
use crate::unit::Unit;

/// So few names are quicker to search than to index.
const MAX_UNINDEXED: usize = 16;

/// Names that come into scope and leave it in stack order. A later one hides an earlier one.
pub(super) struct Stack<'a, T> {
    /// Each with the index of the entry that it hides.
    entries: Vec<(&'a str, T, Option<usize>)>,
    latest: BTreeMap<&'a str, usize>,
}

impl<T> Default for Stack<'_, T> {
    fn default() -> Self {
        Self { entries: Vec::new(), latest: BTreeMap::new() }
    }
}

impl<'a, T> Stack<'a, T> {
    pub(super) fn len(&self) -> usize {
        self.entries.len()
    }

    pub(super) fn push(&mut self, name: &'a str, value: T) {
        let hidden = self.latest.insert(name, self.entries.len());
        self.entries.push((name, value, hidden));
    }

    /// Takes all but the first `len` entries out of scope.
    pub(super) fn split_off(&mut self, len: usize) -> Vec<T> {
        for (name, _, hidden) in self.entries[len..].iter().rev() {
            match hidden {
                Some(index) => self.latest.insert(name, *index),
                None => self.latest.remove(name),
            };
        }
        self.entries.drain(len..).map(|(_, value, _)| value).collect()
    }

    pub(super) fn get(&self, name: &str) -> Option<&T> {
        self.find(name).map(|(_, value)| value)
    }

    /// The entry, and how many came before it.
    pub(super) fn find(&self, name: &str) -> Option<(usize, &T)> {
        self.latest.get(name).map(|index| (*index, &self.entries[*index].1))
    }

    pub(super) fn names(&self) -> impl Iterator<Item = &'a str> + Clone {
        self.latest.keys().copied()
    }
}

/// The type of each output of a step.
pub(super) type OutputTypes<'a> = BTreeMap<&'a str, Type>;

pub(super) struct VisibleStep<'a> {
    /// The type of `steps.ID`.
    pub(super) ty: Type,
    pub(super) step: &'a Step<'a>,
    /// `None` if they are not known before it runs.
    pub(super) outputs: Option<Outputs<'a>>,
    /// How many steps hold it.
    pub(super) depth: usize,
}

impl<'a> VisibleStep<'a> {
    pub(super) fn new(
        step: &'a Step<'a>,
        depth: usize,
        catalog: &'a Catalog,
        types: Option<OutputTypes<'a>>,
        failure: &Type,
    ) -> Self {
        let mut outputs = match &step.work.value {
            _ if step.is_damaged => None,
            Work::Task(task) => task_outputs(task, catalog),
            Work::Value(_) => Some(vec!["value"]),
            Work::Switch(_) => Some(vec!["value", "case"]),
            Work::Loop(repeat) if repeat.binding.is_some() => Some(vec!["results", "state"]),
            Work::ForEach(_) | Work::Loop(_) => Some(vec!["results"]),
            Work::Parallel(_) | Work::Call(_) | Work::Fail(_) => Some(Vec::new()),
            Work::Gate(gate) if !gate.outputs.is_empty() => Some(names(&gate.outputs)),
            Work::Sleep(_) | Work::WaitUntil(_) | Work::Gate(_) | Work::Unreadable => None,
        };
        if step.tolerates.is_some() {
            outputs.iter_mut().for_each(|outputs| outputs.extend(["error", "failure"]));
        }
        let outputs = outputs.map(|own| {
            let index = if own.len() > MAX_UNINDEXED { own.iter().copied().collect() } else { BTreeSet::new() };
            Outputs { own, index, callee: step.call().map(|call| &*call.callee) }
        });
        let of_failure = step.tolerates.iter().flat_map(|_| [("error", Type::String), ("failure", failure.clone())]);
        let ty = types.map_or(Type::Dyn, |types| {
            // An output of its own may be called `error`.
            let of_failure = Vec::from_iter(
                of_failure.map(|(name, ty)| (name, if types.contains_key(name) { Type::Dyn } else { ty })),
            );
            closed(&format!("the step `{}`", step.id()), types.into_iter().chain(of_failure))
        });
        Self { step, outputs, depth, ty }
    }

    /// Its type in an entry of `results`, where a failed step also has its item.
    pub(super) fn in_results(&self) -> Type {
        match &self.ty {
            Type::Record(record) if self.step.tolerates.is_some() => closed(
                record.name(),
                record.fields().iter().map(|(name, ty)| (name.as_str(), ty.clone())).chain([("item", Type::Dyn)]),
            ),
            ty => ty.clone(),
        }
    }
}

/// The names of a step's outputs.
pub(super) struct Outputs<'a> {
    own: Vec<&'a str>,
    /// The same, if they are many.
    index: BTreeSet<&'a str>,
    callee: Option<&'a Unit>,
}

impl<'a> Outputs<'a> {
    pub(super) fn contains(&self, name: &str) -> bool {
        let is_own = if self.index.is_empty() { self.own.contains(&name) } else { self.index.contains(name) };
        is_own || self.callee.is_some_and(|callee| callee.output_names.contains(name))
    }

    /// In written order.
    pub(super) fn iter(&self) -> impl Iterator<Item = &'a str> + Clone {
        let declared = self.callee.into_iter().flat_map(|callee| &callee.workflow.declared_outputs);
        declared.map(|output| &*output.name).chain(self.own.iter().copied())
    }
}

fn names<'a>(slots: &Slots<'a>) -> Vec<&'a str> {
    slots.iter().map(|slot| slot.name).collect()
}

pub(super) fn task_outputs<'a>(task: &'a Task<'a>, catalog: &'a Catalog) -> Option<Vec<&'a str>> {
    if let Some(shape) = &task.shape {
        return Some(names(shape));
    }
    let schema = catalog.task(task.name)?;
    let shapes = schema.shapes_outputs || task.is_shaped;
    let Some(computed) = task.inputs.iter().find(|input| shapes && input.name == SHAPING_INPUT) else {
        return Some(schema.outputs.as_ref()?.iter().map(|output| &*output.name).collect());
    };
    match &computed.value.whole()?.ast.root.kind {
        // An empty map keeps the task's own outputs.
        ExprKind::Map { entries } if !entries.is_empty() => {
            entries.iter().map(|entry| entry.key.as_const()?.as_str()).collect()
        }
        _ => None,
    }
}
