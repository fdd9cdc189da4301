//! The arithmetic and logical operators.

use super::mixed::Operator;
use super::{mismatch, table, time};
use crate::Value::{self, Bool, Bytes, Double, Duration, Int, List, String, Timestamp, Uint};
use crate::eval::Outcome;
use crate::value::Number;
use crate::{Budget, EvalError};

/// The overloads of `+ - * /` for numbers of two types.
const MIXED: [&str; 4] = [
    "(N, double) -> double for N in int uint",
    "(double, N) -> double for N in int uint",
    "(int, uint) -> dyn",
    "(uint, int) -> dyn",
];

table! {
    "standard" {
        "_+_" [
            "(N, N) -> N for N in int uint double string bytes duration",
            "(list(T), list(T)) -> list(T)",
            "(timestamp, duration) -> timestamp",
            "(duration, timestamp) -> timestamp",
            MIXED[0], MIXED[1], MIXED[2], MIXED[3],
        ] => Strict(add),
        "_-_" [
            "(N, N) -> N for N in int uint double duration",
            "(timestamp, duration) -> timestamp",
            "(timestamp, timestamp) -> duration",
            MIXED[0], MIXED[1], MIXED[2], MIXED[3],
        ] => Strict(subtract),
        "_*_" ["(N, N) -> N for N in int uint double", MIXED[0], MIXED[1], MIXED[2], MIXED[3]] => Strict(multiply),
        "_/_" ["(N, N) -> N for N in int uint double", MIXED[0], MIXED[1], MIXED[2], MIXED[3]] => Strict(divide),
        "_%_" ["(N, N) -> N for N in int uint", MIXED[2], MIXED[3]] => Strict(remainder),
        "-_" ["(N) -> N for N in int double"] => Strict(negate),
        "!_" ["(bool) -> bool"] => Strict(not),
        "_&&_" ["(bool, bool) -> bool"] => Lazy,
        "_||_" ["(bool, bool) -> bool"] => Lazy,
        "_?_:_" ["(bool, T, T) -> T"] => Lazy,
        "@not_strictly_false" ["(bool) -> bool"] => Lazy,
    }
}

pub(super) fn checked(result: Option<impl Into<Value>>) -> Outcome {
    result.map(Into::into).ok_or_else(EvalError::overflow)
}

pub(super) fn add(args: &[Value], budget: &mut Budget) -> Outcome {
    match args {
        [Int(a), Int(b)] => checked(a.checked_add(*b)),
        [Uint(a), Uint(b)] => checked(a.checked_add(*b)),
        [Double(a), Double(b)] => Ok(Double(a + b)),
        [String(a), String(b)] => budget.text(a.len() + b.len()).map(|()| [&**a, b].concat().into()),
        [Bytes(a), Bytes(b)] => budget.text(a.len() + b.len()).map(|()| Bytes([&**a, b].concat().into())),
        [List(a), List(b)] => budget.elements(a.len() + b.len()).map(|()| [&**a, b].concat().into()),
        [Duration(a), Duration(b)] => time::duration(a.as_nanos() + b.as_nanos()),
        [Timestamp(t), Duration(d)] | [Duration(d), Timestamp(t)] => time::timestamp(t.unix_nanos() + d.as_nanos()),
        _ => Operator::Add.apply(args),
    }
}

fn subtract(args: &[Value], _: &mut Budget) -> Outcome {
    match args {
        [Int(a), Int(b)] => checked(a.checked_sub(*b)),
        [Uint(a), Uint(b)] => checked(a.checked_sub(*b)),
        [Double(a), Double(b)] => Ok(Double(a - b)),
        [Duration(a), Duration(b)] => time::duration(a.as_nanos() - b.as_nanos()),
        [Timestamp(a), Timestamp(b)] => time::duration(a.unix_nanos() - b.unix_nanos()),
        [Timestamp(t), Duration(d)] => time::timestamp(t.unix_nanos() - d.as_nanos()),
        _ => Operator::Subtract.apply(args),
    }
}

fn multiply(args: &[Value], _: &mut Budget) -> Outcome {
    match args {
        [Int(a), Int(b)] => checked(a.checked_mul(*b)),
        [Uint(a), Uint(b)] => checked(a.checked_mul(*b)),
        [Double(a), Double(b)] => Ok(Double(a * b)),
        _ => Operator::Multiply.apply(args),
    }
}

fn divide(args: &[Value], _: &mut Budget) -> Outcome {
    match args {
        [Int(_), Int(0)] | [Uint(_), Uint(0)] => Err(EvalError::new("division by zero")),
        [Int(a), Int(b)] => checked(a.checked_div(*b)),
        [Uint(a), Uint(b)] => Ok(Uint(a / b)),
        [Double(a), Double(b)] => Ok(Double(a / b)),
        _ => Operator::Divide.apply(args),
    }
}

fn remainder(args: &[Value], _: &mut Budget) -> Outcome {
    match args {
        [Int(_) | Uint(_), Int(0) | Uint(0)] => Err(EvalError::new("modulus by zero")),
        [Int(a), Int(b)] => checked(a.checked_rem(*b)),
        [Uint(a), Uint(b)] => Ok(Uint(a % b)),
        [Int(a), Uint(b)] => checked(Number::integer(i128::from(*a) % i128::from(*b))),
        [Uint(a), Int(b)] => checked(Number::integer(i128::from(*a) % i128::from(*b))),
        _ => mismatch(),
    }
}

fn negate(args: &[Value], _: &mut Budget) -> Outcome {
    match args {
        [Int(n)] => checked(n.checked_neg()),
        [Double(n)] => Ok(Double(-n)),
        _ => mismatch(),
    }
}

fn not(args: &[Value], _: &mut Budget) -> Outcome {
    let [Bool(truth)] = args else { return mismatch() };
    Ok(Bool(!truth))
}
