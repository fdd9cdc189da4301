//! The lists library.

use std::cmp::Ordering;

use super::compare::order;
use super::sets::ValueSet;
use super::{mismatch, strings, table};
use crate::Value::{self, Int, List};
use crate::eval::{Charged, Outcome};
use crate::value::Number;
use crate::{Budget, EvalError, Measure};

/// A `lists.range` of up to this many counts as an input, for which the budget grows.
const MAX_INPUT_RANGE: usize = 1_000_000;

table! {
    "lists" {
        "distinct" ["list(T).() -> list(T)"] => Strict(distinct),
        "flatten" ["list(list(T)).() -> list(T)", "list(dyn).(int) -> list(dyn)"] => Strict(flatten),
        "reverse" ["list(T).() -> list(T)"] => Strict(reverse),
        "slice" ["list(T).(int, int) -> list(T)"] => Strict(slice),
        "sort" ["list(N).() -> list(N) for N in int uint double string bytes bool timestamp duration"] => Strict(sort),
        "@sortByAssociatedKeys" [
            "list(T).(list(N)) -> list(T) for N in int uint double string bytes bool timestamp duration",
        ] => Strict(sort_by_keys),
        "lists.range" ["(int) -> list(int)"] => Strict(range),
        "sum" ["list(T).() -> dyn"] => Strict(sum),
        "@reduceInput" ["list(T).() -> list(T)"] => Strict(|args, _| match args {
            [list @ List(_)] => Ok(list.clone()),
            _ => mismatch(),
        }),
    }
    "flowstate" {
        "@groupByKeys" ["list(T).(list(K)) -> map(K, list(T))"] => Strict(group_by_keys),
    }
}

fn distinct(args: &[Value], budget: &mut Budget) -> Outcome {
    let [List(list)] = args else { return mismatch() };
    let mut seen = ValueSet::default();
    let mut kept = Vec::new();
    for element in list {
        if seen.insert(element, budget)? {
            budget.elements(1)?;
            kept.push(element.clone());
        }
    }
    Ok(kept.into())
}

fn flatten(args: &[Value], budget: &mut Budget) -> Outcome {
    let (list, depth) = match args {
        [List(list)] => (list, 1),
        [List(_), Int(..0)] => {
            return Err(EvalError::new("flatten: the depth must not be negative"));
        }
        [List(list), Int(depth)] => (list, *depth),
        _ => return mismatch(),
    };
    let mut flat = Vec::new();
    flatten_into(&mut flat, list, depth, budget)?;
    Ok(flat.into())
}

fn flatten_into(flat: &mut Vec<Value>, list: &[Value], depth: i64, budget: &mut Budget) -> Charged {
    budget.work(list.len() as u64)?;
    list.iter().try_for_each(|element| match element {
        List(inner) if depth > 0 => flatten_into(flat, inner, depth - 1, budget),
        _ => budget.elements(1).map(|()| flat.push(element.clone())),
    })
}

pub(super) fn reverse(args: &[Value], budget: &mut Budget) -> Outcome {
    match args {
        [List(list)] => budget.elements(list.len()).map(|()| List(list.iter().rev().cloned().collect())),
        _ => strings::rewrite(args, budget, |text| text.chars().rev().collect()),
    }
}

fn slice(args: &[Value], budget: &mut Budget) -> Outcome {
    let [List(list), Int(start), Int(end)] = args else { return mismatch() };
    let range = usize::try_from(*start).ok().zip(usize::try_from(*end).ok());
    let part = range.and_then(|(start, end)| list.get(start..end)).ok_or_else(|| {
        EvalError::new(format!("cannot slice({start}, {end}): it needs 0 <= start <= end <= {}, the size", list.len()))
    })?;
    budget.elements(part.len())?;
    Ok(part.to_vec().into())
}

fn sort(args: &[Value], budget: &mut Budget) -> Outcome {
    let [List(list)] = args else { return mismatch() };
    sorted(list, list, budget)
}

/// Starts from the first element, so that it suits whatever `+` does.
fn sum(args: &[Value], budget: &mut Budget) -> Outcome {
    let [List(list)] = args else { return mismatch() };
    let Some((first, rest)) = list.split_first() else { return Ok(Int(0)) };
    budget.work(list.len() as u64)?;
    rest.iter().try_fold(first.clone(), |total, next| {
        let operands = [total, next.clone()];
        super::arithmetic::add(&operands, budget)
            .map_err(|error| super::Callee::global("_+_").explain(error, &operands))
    })
}

fn group_by_keys(args: &[Value], budget: &mut Budget) -> Outcome {
    let [List(list), List(keys)] = args else { return mismatch() };
    budget.elements(list.len())?;
    let mut groups = std::collections::BTreeMap::<_, Vec<_>>::new();
    for (element, key) in list.iter().zip(keys.iter()) {
        groups.entry(super::maps::key(key, budget)?).or_default().push(element.clone());
    }
    budget.members(groups.len() * 2)?;
    let groups = groups.into_iter().map(|(key, group)| Ok((key, super::nestable(List(group.into_iter().collect()))?)));
    groups.collect::<Result<_, EvalError>>().map(Value::Map)
}

fn sort_by_keys(args: &[Value], budget: &mut Budget) -> Outcome {
    match args {
        [List(list), List(keys)] if list.len() == keys.len() => sorted(list, keys, budget),
        _ => mismatch(),
    }
}

/// Sorts `list`, stably, by the key at the same index.
fn sorted(list: &[Value], keys: &[Value], budget: &mut Budget) -> Outcome {
    budget.elements(list.len())?;
    let rounds = keys.len().max(1).ilog2() + 1;
    for key in keys {
        let first = keys[0].type_name();
        let this = key.type_name();
        if first != this && Number::of(&keys[0]).and(Number::of(key)).is_none() {
            return Err(EvalError::new(format!("cannot sort {first} and {this} together: convert them to one type")));
        }
        (0..rounds).try_for_each(|_| budget.walk(key))?;
        order(key, key).map_err(|error| match error.is_mismatch() {
            true => EvalError::new(format!("cannot sort by {this}, which has no order: use `sortBy(x, key)`")),
            false => error,
        })?;
    }
    let mut pairs: Vec<_> = keys.iter().zip(list).collect();
    pairs.sort_by(|a, b| order(a.0, b.0).unwrap_or(Ordering::Equal));
    Ok(List(pairs.into_iter().map(|(_, element)| element.clone()).collect()))
}

fn range(args: &[Value], budget: &mut Budget) -> Outcome {
    let [Int(count)] = args else { return mismatch() };
    let negative = |_| EvalError::new(format!("lists.range: the size must not be negative, and is {count}"));
    let length = usize::try_from(*count).map_err(negative)?;
    if length <= MAX_INPUT_RANGE {
        budget.note_input(Measure { values: length as u64, ..Measure::default() });
    }
    budget.elements(length)?;
    Ok(List((0..*count).map(Int).collect()))
}
