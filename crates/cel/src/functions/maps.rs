//! Indexing, and building maps a key at a time.

use std::collections::BTreeMap;

use super::{mismatch, nestable, table};
use crate::error::brief;
use crate::eval::{Charged, Outcome};
use crate::{Budget, EvalError, Key, Value};

table! {
    "standard" {
        "_[_]" [
            "(list(T), int) -> T",
            "(map(K, V), K) -> V",
            "(optional(list(T)), int) -> optional(T)",
            "(optional(map(K, V)), K) -> optional(V)",
        ] => Lazy,
    }
    "comprehensions" {
        "cel.@mapInsert" ["(map(K, V), K, V) -> map(K, V)", "(map(K, V), map(K, V)) -> map(K, V)"] => Strict(
            |args, budget| args.split_first().map_or_else(mismatch, |(map, rest)| insert(map.clone(), rest, budget))
        ),
    }
}

/// How many entries an insertion can shift for 1 work.
const SHIFTS_PER_WORK: usize = 16;

/// A value as a key, having paid for comparing it with others.
pub(crate) fn key(value: &Value, budget: &mut Budget) -> Result<Key, EvalError> {
    budget.scan(value.as_str().map_or(0, str::len) * 4)?;
    Key::from_value(value).ok_or_else(|| {
        EvalError::new(format!(
            "unsupported key type {}: a key is a string, a whole number or a bool",
            value.type_name()
        ))
    })
}

/// Adds a key and a value, or the entries of another map; in place if nothing shares `map`.
pub(crate) fn insert(map: Value, args: &[Value], budget: &mut Budget) -> Outcome {
    let Value::Map(mut map) = map else { return mismatch() };
    budget.members(if map.is_shared() { map.len() * 2 } else { 0 })?;
    for_each_entry(args, |new_key, value| {
        let new_key = new_entry_key(new_key, |key| map.get(key).is_some(), budget)?;
        let goes_last = map.iter().next_back().is_none_or(|(last, _)| *last < new_key);
        budget.work(if goes_last { 0 } else { (map.len() / SHIFTS_PER_WORK) as u64 })?;
        nestable(value.clone()).map(|value| map.insert(new_key, value))
    })?;
    Ok(map.into())
}

/// As [`insert`], into the entries of a map that is still being built.
pub(crate) fn gather(entries: &mut BTreeMap<Key, Value>, args: &[Value], budget: &mut Budget) -> Charged {
    for_each_entry(args, |new_key, value| {
        let new_key = new_entry_key(new_key, |key| entries.contains_key(key), budget)?;
        budget.work(entries.len().max(1).ilog2().into())?;
        nestable(value.clone()).map(|value| drop(entries.insert(new_key, value)))
    })
}

fn for_each_entry(args: &[Value], mut add: impl FnMut(&Value, &Value) -> Charged) -> Charged {
    match args {
        [key, value] => add(key, value),
        [Value::Map(more)] => more.iter().try_for_each(|(key, value)| add(&key.to_value(), value)),
        _ => mismatch(),
    }
}

fn new_entry_key(new_key: &Value, is_taken: impl Fn(&Key) -> bool, budget: &mut Budget) -> Result<Key, EvalError> {
    let new_key = key(new_key, budget)?;
    if is_taken(&new_key) || new_key.twin().is_some_and(|twin| is_taken(&twin)) {
        return Err(EvalError::new(format!("insert failed: key {} already exists", brief(&new_key))));
    }
    budget.members(2).map(|()| new_key)
}
