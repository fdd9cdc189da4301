//! The optional library.

use super::{mismatch, nestable, table};
use crate::Value::{self, Bool, List, Optional};
use crate::eval::Outcome;
use crate::value::Number;
use crate::{Budget, Duration, EvalError, Timestamp};

table! {
    "optional" {
        "optional.of" ["(T) -> optional(T)"] => Strict(|args, _| of(args, |_| true)),
        "optional.ofNonZeroValue" ["(T) -> optional(T)"] => Strict(|args, _| of(args, |value| !is_zero(value))),
        "optional.none" ["() -> optional(dyn)"] => Strict(none),
        "optional.unwrap" ["(list(optional(T))) -> list(T)"] => Strict(unwrap),
        "unwrapOpt" ["list(optional(T)).() -> list(T)"] => Strict(unwrap),
        "first" ["list(T).() -> optional(T)"] => Strict(|args, _| end(args, <[Value]>::first)),
        "last" ["list(T).() -> optional(T)"] => Strict(|args, _| end(args, <[Value]>::last)),
        "hasValue" ["optional(T).() -> bool"] => Strict(has_value),
        "value" ["optional(T).() -> T"] => Strict(value),
        "or" ["optional(T).(optional(T)) -> optional(T)"] => Lazy,
        "orValue" ["optional(T).(T) -> T"] => Lazy,
        "_[?_]" [
            "(list(T), int) -> optional(T)",
            "(map(K, V), K) -> optional(V)",
            "(optional(list(T)), int) -> optional(T)",
            "(optional(map(K, V)), K) -> optional(V)",
        ] => Lazy,
        "_?._" ["(map(K, V), string) -> optional(V)", "(optional(map(K, V)), string) -> optional(V)"] => Lazy,
    }
}

fn of(args: &[Value], keep: fn(&Value) -> bool) -> Outcome {
    let [value] = args else { return mismatch() };
    Ok(Value::optional(keep(value).then(|| nestable(value.clone())).transpose()?))
}

fn is_zero(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Bool(truth) => !truth,
        Value::String(text) => text.is_empty(),
        Value::Bytes(bytes) => bytes.is_empty(),
        List(list) => list.is_empty(),
        Value::Map(map) => map.is_empty(),
        Value::Timestamp(instant) => *instant == Timestamp::MIN,
        Value::Duration(length) => *length == Duration::ZERO,
        _ => Number::of(value) == Some(Number::Whole(0)),
    }
}

fn none(args: &[Value], _: &mut Budget) -> Outcome {
    if args.is_empty() { Ok(Optional(None)) } else { mismatch() }
}

fn unwrap(args: &[Value], budget: &mut Budget) -> Outcome {
    let [List(list)] = args else { return mismatch() };
    budget.elements(list.len())?;
    let present = list.iter().filter_map(|element| match element {
        Optional(inner) => inner.as_deref().cloned().map(Ok),
        other => Some(Err(EvalError::new(format!("only optionals can be unwrapped, not {}", other.type_name())))),
    });
    present.collect::<Result<_, _>>().map(List)
}

fn end(args: &[Value], pick: fn(&[Value]) -> Option<&Value>) -> Outcome {
    let [List(list)] = args else { return mismatch() };
    Ok(Value::optional(pick(list).cloned()))
}

fn has_value(args: &[Value], _: &mut Budget) -> Outcome {
    let [Optional(inner)] = args else { return mismatch() };
    Ok(Bool(inner.is_some()))
}

fn value(args: &[Value], _: &mut Budget) -> Outcome {
    let [Optional(inner)] = args else { return mismatch() };
    inner.as_deref().cloned().ok_or_else(|| EvalError::new("optional.none() dereference"))
}
