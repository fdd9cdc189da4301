//! Indexing, and building maps a key at a time.

use super::{mismatch, nestable, table};
use crate::error::brief;
use crate::eval::{Charged, Outcome};
use crate::{Budget, EvalError, Key, Map, Value};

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
    match args {
        [key, value] => insert_new(&mut map, key, value, budget)?,
        [Value::Map(more)] => {
            more.iter().try_for_each(|(key, value)| insert_new(&mut map, &key.to_value(), value, budget))?
        }
        _ => return mismatch(),
    }
    Ok(map.into())
}

fn insert_new(map: &mut Map, new_key: &Value, value: &Value, budget: &mut Budget) -> Charged {
    let new_key = key(new_key, budget)?;
    if map.get_by_value(&new_key).is_some() {
        return Err(EvalError::new(format!("insert failed: key {} already exists", brief(&new_key))));
    }
    let goes_last = map.iter().next_back().is_none_or(|(last, _)| *last < new_key);
    budget.members(2)?;
    budget.work(if goes_last { 0 } else { (map.len() / SHIFTS_PER_WORK) as u64 })?;
    map.insert(new_key, nestable(value.clone())?);
    Ok(())
}
