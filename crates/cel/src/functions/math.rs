//! The math library.

use std::cmp::Ordering;

use super::arithmetic::checked;
use super::compare::order;
use super::{mismatch, table};
use crate::Value::{self, Double, Int, List, Uint};
use crate::eval::Outcome;
use crate::value::Number;
use crate::{Budget, EvalError};

const EXTREME: [&str; 6] = [
    "(N) -> N for N in int uint double",
    "(N, N) -> N for N in int uint double",
    "(list(N)) -> N for N in int uint double",
    "(int, N) -> dyn for N in uint double",
    "(uint, N) -> dyn for N in int double",
    "(double, N) -> dyn for N in int uint",
];

table! {
    "math" {
        "math.@min" EXTREME => Strict(|args, budget| extreme(args, budget, Ordering::Less)),
        "math.@max" EXTREME => Strict(|args, budget| extreme(args, budget, Ordering::Greater)),
        "math.abs" ["(N) -> N for N in int uint double"] => Strict(abs),
        "math.sign" ["(N) -> N for N in int uint double"] => Strict(sign),
        "math.sqrt" ["(N) -> double for N in int uint double"] => Strict(sqrt),
        "math.ceil" ["(double) -> double"] => Strict(|args, _| of_double(args, f64::ceil)),
        "math.floor" ["(double) -> double"] => Strict(|args, _| of_double(args, f64::floor)),
        "math.round" ["(double) -> double"] => Strict(|args, _| of_double(args, f64::round)),
        "math.trunc" ["(double) -> double"] => Strict(|args, _| of_double(args, f64::trunc)),
        "math.isNaN" ["(double) -> bool"] => Strict(|args, _| of_double(args, f64::is_nan)),
        "math.isInf" ["(double) -> bool"] => Strict(|args, _| of_double(args, f64::is_infinite)),
        "math.isFinite" ["(double) -> bool"] => Strict(|args, _| of_double(args, f64::is_finite)),
        "math.bitAnd" ["(N, N) -> N for N in int uint"] => Strict(|args, _| bitwise(args, |a, b| a & b)),
        "math.bitOr" ["(N, N) -> N for N in int uint"] => Strict(|args, _| bitwise(args, |a, b| a | b)),
        "math.bitXor" ["(N, N) -> N for N in int uint"] => Strict(|args, _| bitwise(args, |a, b| a ^ b)),
        "math.bitNot" ["(N) -> N for N in int uint"] => Strict(bit_not),
        "math.bitShiftLeft" ["(N, int) -> N for N in int uint"] => Strict(|args, _| shift(args, u64::unbounded_shl)),
        "math.bitShiftRight" ["(N, int) -> N for N in int uint"] => Strict(|args, _| shift(args, u64::unbounded_shr)),
    }
}

/// The least or the greatest number, as `direction` says. The first wins a tie.
fn extreme(args: &[Value], budget: &mut Budget, direction: Ordering) -> Outcome {
    let numbers = if let [List(list)] = args { list } else { args };
    budget.work(numbers.len() as u64)?;
    let mut best = numbers.first().ok_or_else(|| EvalError::new("an empty list has no least or greatest number"))?;
    for number in numbers {
        Number::of(number).ok_or_else(EvalError::mismatch)?;
        if numbers.len() > 1 && order(number, best)? == direction {
            best = number;
        }
    }
    Ok(best.clone())
}

fn abs(args: &[Value], _: &mut Budget) -> Outcome {
    match args {
        [Int(n)] => checked(n.checked_abs()),
        [Uint(n)] => Ok(Uint(*n)),
        _ => of_double(args, f64::abs),
    }
}

fn sign(args: &[Value], _: &mut Budget) -> Outcome {
    match args {
        [Int(n)] => Ok(Int(n.signum())),
        [Uint(n)] => Ok(Uint(1.min(*n))),
        _ => of_double(args, |n| if n == 0.0 { 0.0 } else { n.signum() }),
    }
}

fn sqrt(args: &[Value], _: &mut Budget) -> Outcome {
    let [value] = args else { return mismatch() };
    Number::of(value).map_or_else(mismatch, |n| Ok(Double(n.to_f64().sqrt())))
}

fn of_double<T: Into<Value>>(args: &[Value], apply: fn(f64) -> T) -> Outcome {
    let [Double(n)] = args else { return mismatch() };
    Ok(apply(*n).into())
}

fn bitwise(args: &[Value], apply: fn(u64, u64) -> u64) -> Outcome {
    match args {
        [Int(a), Int(b)] => Ok(Int(apply(a.cast_unsigned(), b.cast_unsigned()).cast_signed())),
        [Uint(a), Uint(b)] => Ok(Uint(apply(*a, *b))),
        _ => mismatch(),
    }
}

fn bit_not(args: &[Value], _: &mut Budget) -> Outcome {
    match args {
        [Int(n)] => Ok(Int(!n)),
        [Uint(n)] => Ok(Uint(!n)),
        _ => mismatch(),
    }
}

fn shift(args: &[Value], apply: fn(u64, u32) -> u64) -> Outcome {
    let places = |count: &i64| u32::try_from(*count).unwrap_or(u32::MAX);
    match args {
        [Int(_) | Uint(_), Int(count @ ..0)] => {
            Err(EvalError::new(format!("cannot shift by a negative offset: {count}")))
        }
        [Int(n), Int(count)] => Ok(Int(apply(n.cast_unsigned(), places(count)).cast_signed())),
        [Uint(n), Int(count)] => Ok(Uint(apply(*n, places(count)))),
        _ => mismatch(),
    }
}
