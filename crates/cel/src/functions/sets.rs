//! The sets library, which treats lists as sets under CEL's `==`.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use super::compare::is_among;
use super::{mismatch, table};
use crate::Value::{self, Bool, List};
use crate::eval::Outcome;
use crate::value::Number;
use crate::{Budget, EvalError};

table! {
    "sets" {
        "sets.contains" ["(list(T), list(T)) -> bool"] => Strict(contains),
        "sets.equivalent" ["(list(T), list(T)) -> bool"] => Strict(equivalent),
        "sets.intersects" ["(list(T), list(T)) -> bool"] => Strict(intersects),
    }
}

/// Hashing a value and finding its bucket costs as much as reading the value this many times.
const HASH_READINGS: usize = 4;

/// A hash set of values, with a hash that agrees with CEL's `==`. It is never iterated, so the `HashMap`'s order
/// affects no result.
#[derive(Default)]
pub(super) struct ValueSet<'a>(HashMap<u64, Vec<&'a Value>>);

impl<'a> ValueSet<'a> {
    /// Whether the value is new to the set.
    pub(super) fn insert(&mut self, value: &'a Value, budget: &mut Budget) -> Result<bool, EvalError> {
        budget.values(1)?;
        let bucket = self.0.entry(paid_hash(value, budget)?).or_default();
        let is_new = !is_among(value, bucket.iter().copied(), budget)?;
        bucket.extend(is_new.then_some(value));
        Ok(is_new)
    }

    fn contains(&self, value: &Value, budget: &mut Budget) -> Result<bool, EvalError> {
        is_among(value, self.0.get(&paid_hash(value, budget)?).into_iter().flatten().copied(), budget)
    }
}

fn paid_hash(value: &Value, budget: &mut Budget) -> Result<u64, EvalError> {
    (0..HASH_READINGS).try_for_each(|_| budget.walk(value))?;
    Ok(hash(value))
}

fn hash(value: &Value) -> u64 {
    let mut hasher = DefaultHasher::new();
    match value {
        Value::String(text) | Value::Type(text) => text.hash(&mut hasher),
        Value::Bytes(bytes) => bytes.hash(&mut hasher),
        Value::Timestamp(instant) => instant.hash(&mut hasher),
        Value::Duration(length) => length.hash(&mut hasher),
        Value::Optional(inner) => inner.as_deref().map(hash).hash(&mut hasher),
        Bool(truth) => truth.hash(&mut hasher),
        List(list) => list.iter().for_each(|element| hasher.write_u64(hash(element))),
        // Equal maps may order their int and uint keys differently, so the entries are summed.
        Value::Map(map) => {
            let entries = map.iter().map(|(key, value)| hash(&key.to_value()).wrapping_mul(hash(value) | 1));
            hasher.write_u64(entries.fold(0, u64::wrapping_add));
        }
        // Large integers that are close round to the same double, so hash the integer too. Adding zero turns -0.0 into 0.0.
        _ => Number::of(value).map(|n| (n.to_whole(), (n.to_f64() + 0.0).to_bits())).hash(&mut hasher),
    }
    hasher.finish()
}

/// Whether some of `candidates` is in `list` (for `wanted` true) or is missing from it (for false).
fn any_with_presence(
    list: &[Value],
    candidates: &[Value],
    wanted: bool,
    budget: &mut Budget,
) -> Result<bool, EvalError> {
    /// For so few candidates, searching the list is cheaper than hashing it.
    const SEARCH_UP_TO: usize = 8;
    let mut set = ValueSet::default();
    let is_hashed = candidates.len() > SEARCH_UP_TO;
    if is_hashed {
        list.iter().try_for_each(|element| set.insert(element, budget).map(drop))?;
    }
    for candidate in candidates {
        let is_present = if is_hashed { set.contains(candidate, budget)? } else { is_among(candidate, list, budget)? };
        if is_present == wanted {
            return Ok(true);
        }
    }
    Ok(false)
}

fn contains(args: &[Value], budget: &mut Budget) -> Outcome {
    let [List(list), List(part)] = args else { return mismatch() };
    Ok(Bool(!any_with_presence(list, part, false, budget)?))
}

fn equivalent(args: &[Value], budget: &mut Budget) -> Outcome {
    let [List(a), List(b)] = args else { return mismatch() };
    Ok(Bool(!any_with_presence(a, b, false, budget)? && !any_with_presence(b, a, false, budget)?))
}

fn intersects(args: &[Value], budget: &mut Budget) -> Outcome {
    let [List(a), List(b)] = args else { return mismatch() };
    any_with_presence(a, b, true, budget).map(Bool)
}
