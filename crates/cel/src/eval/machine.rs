//! Runs a lowered tree.

use std::collections::BTreeMap;
use std::mem;
use std::sync::Arc;

use super::access::{Access, Wanted};
use super::node::{Fold, LIST_LITERAL_UNITS, MAP_LITERAL_UNITS, Member, Node, Slot};
use super::{Budget, Outcome, Scope};
use crate::error::brief;
use crate::functions::regex::{CompiledOnce, PatternFn, Patterns};
use crate::functions::{self, Callee, StrictFn, maps, mixed, nestable};
use crate::syntax::operators as op;
use crate::{EvalError, Key, Map, Value};

/// The work charged for a branch or a loop iteration. Neither costs any units.
const CONTROL_WORK: u64 = 2;

pub(super) struct Machine<'a> {
    scope: &'a dyn Scope,
    budget: &'a mut Budget,
    /// An accumulator may hold an error, which a later element can still absorb.
    slots: Vec<Outcome>,
    patterns: Patterns,
    /// The entries of each map that a fold is building, innermost last. Inserting into a `Map` would take linear time.
    building: Vec<(Slot, BTreeMap<Key, Value>)>,
}

impl<'a> Machine<'a> {
    pub(super) fn new(scope: &'a dyn Scope, budget: &'a mut Budget, slots: usize) -> Self {
        Self { scope, budget, slots: vec![Ok(Value::Null); slots], patterns: Patterns::default(), building: Vec::new() }
    }

    pub(super) fn eval(&mut self, node: &Node) -> Outcome {
        match node {
            Node::Const(value, units) => self.budget.units(*units).map(|()| value.clone()),
            Node::Fail(error) => self.budget.units(1).and(Err(error.clone())),
            Node::Local(slot) => self.budget.units(1).and_then(|()| self.slots[*slot].clone()),
            Node::Global(name) => self.global(name),
            Node::Select { operand, field, access } => self.select(operand, field, *access),
            Node::Index { operands, access } => self.index(operands, *access),
            Node::Logic { operands, decisive } => self.logic(operands, *decisive),
            Node::Conditional(operands) => self.conditional(operands),
            Node::NotStrictlyFalse(operand) => self.not_strictly_false(operand),
            Node::OrElse { operands, unwraps } => self.or_else(operands, *unwraps),
            Node::Call { callee, body, args } => self.call(*callee, *body, args),
            Node::Match { callee, body, args, literal } => self.matching(*callee, *body, args, literal.as_ref()),
            Node::List(members) => self.list(members),
            Node::Map(entries) => self.map(entries),
            Node::Fold(fold) => self.fold(fold),
            Node::Append { accumulator, element } => self.append(*accumulator, element),
            Node::Insert { accumulator, args } => self.insert(*accumulator, args),
        }
    }

    /// Evaluates a node whose error may still be ignored, as in `error || true`. Only running out of budget returns the
    /// outer `Err`.
    #[inline]
    fn attempt(&mut self, node: &Node) -> Result<Outcome, EvalError> {
        match self.eval(node) {
            Err(error) if error.is_over_budget() => Err(error),
            outcome => Ok(outcome),
        }
    }

    fn all(&mut self, nodes: &[Node]) -> Result<Vec<Value>, EvalError> {
        self.budget.work(nodes.len() as u64)?;
        nodes.iter().map(|node| self.eval(node)).collect()
    }

    fn global(&mut self, name: &str) -> Outcome {
        self.budget.units(1)?;
        let value = self.scope.get(name).or_else(|| functions::is_type_name(name).then(|| Value::Type(name.into())));
        value
            .inspect(|value| self.budget.note_input(value.measure()))
            .ok_or_else(|| EvalError::new(format!("no such attribute(s): {}", brief(name))))
    }

    fn select(&mut self, operand: &Node, field: &str, access: Access) -> Outcome {
        let wanted = Wanted::Field(field);
        self.budget.scan(field.len())?;
        if let Some(found) = self.select_from_scope(operand, field) {
            self.budget.units(2)?;
            return access.conclude(found, wanted);
        }
        if let Node::Local(slot) = operand {
            self.budget.units(2)?;
            return access.apply(self.slots[*slot].as_ref().map_err(Clone::clone)?, wanted);
        }
        self.budget.units(1)?;
        access.apply(&self.eval(operand)?, wanted)
    }

    #[inline]
    fn select_from_scope(&mut self, operand: &Node, field: &str) -> Option<Option<Value>> {
        let Node::Global(name) = operand else { return None };
        Some(self.scope.select(name, field)?.inspect(|value| self.budget.note_input(value.measure())))
    }

    fn index(&mut self, [operand, index]: &[Node; 2], access: Access) -> Outcome {
        self.budget.units(1)?;
        let index = self.eval(index)?;
        if let Value::String(field) = &index {
            self.budget.scan(field.len())?;
            if let Some(found) = self.select_from_scope(operand, field) {
                self.budget.units(1)?;
                return access.conclude(found, Wanted::Field(field));
            }
        }
        access.apply(&self.eval(operand)?, Wanted::Index(&index))
    }

    fn logic(&mut self, [left, right]: &[Node; 2], decisive: bool) -> Outcome {
        self.budget.work(CONTROL_WORK)?;
        let is_decisive = |outcome: &Outcome| matches!(outcome, Ok(Value::Bool(truth)) if *truth == decisive);
        let left = self.attempt(left)?;
        if is_decisive(&left) {
            return left;
        }
        let right = self.attempt(right)?;
        if is_decisive(&right) {
            return right;
        }
        match [left?, right?] {
            [Value::Bool(_), Value::Bool(_)] => Ok(Value::Bool(!decisive)),
            operands => Err(Callee::global(if decisive { op::OR } else { op::AND }).no_overload(&operands)),
        }
    }

    fn conditional(&mut self, [condition, yes, no]: &[Node; 3]) -> Outcome {
        self.budget.work(CONTROL_WORK)?;
        match self.eval(condition)? {
            Value::Bool(truth) => self.eval(if truth { yes } else { no }),
            other => {
                Err(EvalError::new(format!("no such overload: a condition must be a bool, not {}", other.type_name())))
            }
        }
    }

    fn not_strictly_false(&mut self, operand: &Node) -> Outcome {
        self.budget.units(1)?;
        Ok(Value::Bool(!matches!(self.attempt(operand)?, Ok(Value::Bool(false)))))
    }

    fn or_else(&mut self, [optional, fallback]: &[Node; 2], unwraps: bool) -> Outcome {
        self.budget.work(CONTROL_WORK)?;
        match self.eval(optional)? {
            Value::Optional(None) => self.eval(fallback),
            Value::Optional(Some(inner)) if unwraps => Ok(Arc::unwrap_or_clone(inner)),
            present @ Value::Optional(_) => Ok(present),
            other => Err(EvalError::new(format!(
                "no such overload: {}.{}(…); it needs an optional, such as `m.?key`",
                other.type_name(),
                if unwraps { "orValue" } else { "or" }
            ))),
        }
    }

    fn call(&mut self, callee: Callee, body: StrictFn, args: &[Node]) -> Outcome {
        self.budget.units(1)?;
        let invoke = |args: &[Value], budget: &mut Budget| {
            mixed::call(body, args, budget).map_err(|error| callee.explain(error, args))
        };
        match args {
            [only] => invoke(&[self.eval(only)?], self.budget),
            [first, second] => invoke(&[self.eval(first)?, self.eval(second)?], self.budget),
            _ => invoke(&self.all(args)?, self.budget),
        }
    }

    fn matching(&mut self, callee: Callee, body: PatternFn, args: &[Node], literal: Option<&CompiledOnce>) -> Outcome {
        self.budget.units(1)?;
        let args = self.all(args)?;
        let [Value::String(text), Value::String(source), rest @ ..] = &args[..] else {
            return Err(callee.no_overload(&args));
        };
        let pattern = self.patterns.compile(source, literal, self.budget)?;
        body(text, pattern, &mixed::with_integers(rest), self.budget).map_err(|error| callee.explain(error, &args))
    }

    /// A member's value, or nothing for an optional member that is absent.
    fn member(&mut self, member: &Member) -> Result<Option<Value>, EvalError> {
        match self.eval(&member.node)? {
            value if !member.is_optional => nestable(value).map(Some),
            Value::Optional(inner) => Ok(inner.map(Arc::unwrap_or_clone)),
            other => Err(EvalError::new(format!("a member marked `?` must be an optional, not {}", other.type_name()))),
        }
    }

    fn list(&mut self, members: &[Member]) -> Outcome {
        self.budget.units(LIST_LITERAL_UNITS)?;
        self.budget.members(members.len())?;
        let mut elements = Vec::with_capacity(members.len());
        for member in members {
            elements.extend(self.member(member)?);
        }
        Ok(elements.into())
    }

    fn map(&mut self, entries: &[(Node, Member)]) -> Outcome {
        self.budget.units(MAP_LITERAL_UNITS)?;
        self.budget.members(entries.len() * 2)?;
        let mut pairs = Vec::with_capacity(entries.len());
        for (key, member) in entries {
            let key = maps::key(&self.eval(key)?, self.budget)?;
            pairs.extend(self.member(member)?.map(|value| (key, value)));
        }
        Ok(Map::from_written(pairs).into())
    }

    fn fold(&mut self, fold: &Fold) -> Outcome {
        let range = self.eval(&fold.range)?;
        self.slots[fold.accumulator] = self.attempt(&fold.init)?;
        if fold.builds_map {
            self.building.push((fold.accumulator, BTreeMap::new()));
        }
        let repeated = match &range {
            Value::List(list) if fold.has_two_variables => {
                self.repeat(fold, (0..).map(Value::Int).zip(list.iter().map(Some)))
            }
            Value::List(list) => self.repeat(fold, list.iter().map(|element| (element.clone(), None))),
            Value::Map(map) => self
                .repeat(fold, map.iter().map(|(key, value)| (key.to_value(), fold.has_two_variables.then_some(value)))),
            other => Err(EvalError::new(format!(
                "no such overload: only a list or a map can be iterated, not {}",
                other.type_name()
            ))),
        };
        if fold.builds_map
            && let Some((_, entries)) = self.building.pop()
            && let Ok(map) = &mut self.slots[fold.accumulator]
        {
            *map = Value::Map(entries.into_iter().collect());
        }
        repeated?;
        self.eval(&fold.result)
    }

    fn repeat<'v>(&mut self, fold: &Fold, items: impl Iterator<Item = (Value, Option<&'v Value>)>) -> super::Charged {
        for (first, second) in items {
            self.budget.work(CONTROL_WORK)?;
            self.slots[fold.accumulator + 1] = Ok(first);
            if let Some(second) = second {
                self.slots[fold.accumulator + 2] = Ok(second.clone());
            }
            if matches!(self.attempt(&fold.condition)?, Ok(Value::Bool(false))) {
                break;
            }
            self.slots[fold.accumulator] = self.attempt(&fold.step)?;
        }
        Ok(())
    }

    fn append(&mut self, accumulator: Slot, element: &Node) -> Outcome {
        // What `accumulator + [element]` costs: a name, a literal and a call.
        self.budget.units(LIST_LITERAL_UNITS + 2)?;
        self.slots[accumulator].as_ref().map_err(Clone::clone)?;
        let element = nestable(self.eval(element)?)?;
        self.budget.text(element.as_str().map_or(0, str::len))?;
        match self.take(accumulator)? {
            Value::List(mut list) => {
                self.budget.elements(if list.is_shared() { list.len() } else { 0 })?;
                self.budget.make(1)?;
                list.push(element);
                Ok(list.into())
            }
            other => Err(Callee::global(op::ADD).no_overload(&[other, vec![element].into()])),
        }
    }

    fn insert(&mut self, accumulator: Slot, args: &[Node]) -> Outcome {
        self.budget.units(2)?;
        self.slots[accumulator].as_ref().map_err(Clone::clone)?;
        let args = self.all(args)?;
        let map = self.take(accumulator)?;
        let inserted = match self.building.last_mut().filter(|(slot, _)| *slot == accumulator) {
            Some((_, entries)) => maps::gather(entries, &args, self.budget).map(|()| map),
            None => maps::insert(map, &args, self.budget),
        };
        inserted.map_err(|error| Callee::global(op::MAP_INSERT).explain(error, &args))
    }

    fn take(&mut self, slot: Slot) -> Outcome {
        mem::replace(&mut self.slots[slot], Ok(Value::Null))
    }
}
