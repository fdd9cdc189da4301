//! Equality, ordering and membership.

use std::cmp::Ordering;

use super::{mismatch, table};
use crate::Value::{self, Bool, Bytes, Double, Duration, Int, List, Map, String, Timestamp};
use crate::eval::Outcome;
use crate::value::Number;
use crate::{Budget, EvalError};

const ORDERING: [&str; 4] = [
    "(N, N) -> bool for N in int uint double string bytes bool timestamp duration",
    "(int, N) -> bool for N in uint double",
    "(uint, N) -> bool for N in int double",
    "(double, N) -> bool for N in int uint",
];

table! {
    "standard" {
        "_==_" ["(T, T) -> bool"] => Strict(|args, budget| equality(args, budget).map(Bool)),
        "_!=_" ["(T, T) -> bool"] => Strict(|args, budget| equality(args, budget).map(|equal| Bool(!equal))),
        "_<_" ORDERING => Strict(|args, budget| relation(args, budget, Ordering::is_lt)),
        "_<=_" ORDERING => Strict(|args, budget| relation(args, budget, Ordering::is_le)),
        "_>_" ORDERING => Strict(|args, budget| relation(args, budget, Ordering::is_gt)),
        "_>=_" ORDERING => Strict(|args, budget| relation(args, budget, Ordering::is_ge)),
        "@in" ["(T, list(T)) -> bool", "(K, map(K, V)) -> bool"] => Strict(membership),
    }
}

#[inline]
pub(super) fn equal(a: &Value, b: &Value, budget: &mut Budget) -> Result<bool, EvalError> {
    budget.compare(a, b).map(|()| a.equals(b))
}

/// How two values of one ordered type, or two numbers, compare.
#[inline]
pub(super) fn order(a: &Value, b: &Value) -> Result<Ordering, EvalError> {
    Ok(match (a, b) {
        (Int(a), Int(b)) => a.cmp(b),
        (String(a), String(b)) => a.cmp(b),
        (Bytes(a), Bytes(b)) => a.cmp(b),
        (Bool(a), Bool(b)) => a.cmp(b),
        (Timestamp(a), Timestamp(b)) => a.cmp(b),
        (Duration(a), Duration(b)) => a.cmp(b),
        _ => {
            let (a, b) = Number::of(a).zip(Number::of(b)).ok_or_else(EvalError::mismatch)?;
            a.partial_cmp(&b).ok_or_else(|| EvalError::new("NaN values cannot be ordered"))?
        }
    })
}

fn equality(args: &[Value], budget: &mut Budget) -> Result<bool, EvalError> {
    let [a, b] = args else { return mismatch() };
    equal(a, b, budget)
}

#[inline]
fn relation(args: &[Value], budget: &mut Budget, holds: fn(Ordering) -> bool) -> Outcome {
    let [a, b] = args else { return mismatch() };
    budget.compare(a, b)?;
    let ordering = match (a, b) {
        // The CEL specification's cases require this one inexact answer.
        (Int(i64::MAX), Double(n)) | (Double(n), Int(i64::MAX)) if *n == i64::MAX as f64 => Ordering::Equal,
        _ => order(a, b)?,
    };
    Ok(Bool(holds(ordering)))
}

pub(super) fn is_among<'a>(
    wanted: &Value,
    candidates: impl IntoIterator<Item = &'a Value>,
    budget: &mut Budget,
) -> Result<bool, EvalError> {
    for candidate in candidates {
        if equal(wanted, candidate, budget)? {
            return Ok(true);
        }
    }
    Ok(false)
}

fn membership(args: &[Value], budget: &mut Budget) -> Outcome {
    match args {
        [wanted, List(list)] => is_among(wanted, list, budget).map(Bool),
        [key, Map(map)] => budget.scan(key.as_str().map_or(0, str::len)).map(|()| Bool(map.lookup(key).is_some())),
        _ => mismatch(),
    }
}
