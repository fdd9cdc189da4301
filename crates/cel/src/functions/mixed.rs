//! Arithmetic on numbers of two types, and whole doubles where a function wants ints.

use super::arithmetic::checked;
use super::{StrictFn, mismatch};
use crate::eval::Outcome;
use crate::value::Number;
use crate::{Budget, EvalError, Value};

/// One of `+ - * /`.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
}

impl Operator {
    /// An int with a uint gives an int, or a uint if the result is too large for an int. An integer with a double gives
    /// a double, unless that would round the integer operand or a whole-number result.
    pub(super) fn apply(self, args: &[Value]) -> Outcome {
        let [left, right] = args else { return mismatch() };
        let (Some(a), Some(b)) = (Number::of(left), Number::of(right)) else { return mismatch() };
        if let (Number::Whole(a), Number::Whole(b)) = (a, b) {
            if self == Self::Divide && b == 0 {
                return Err(EvalError::new("division by zero"));
            }
            return checked(self.on_integers(a, b).and_then(Number::integer));
        }
        let exact = a.to_whole().zip(b.to_whole()).and_then(|(a, b)| self.on_integers(a, b));
        // Past 64 bits no integer could hold the result either, and it is an ordinary double.
        let rounds_result =
            self != Self::Divide && exact.is_some_and(|n| Number::integer(n).is_some() && !Number::fits_double(n));
        match (left.as_double(), right.as_double()) {
            (Some(a), Some(b)) if !rounds_result => Ok(Value::Double(self.on_doubles(a, b))),
            _ => Err(EvalError::new(
                "an integer with a double gives a double, which would lose digits here; \
                 convert the double with int() to keep them, or the integer with double() to round",
            )),
        }
    }

    fn on_integers(self, a: i128, b: i128) -> Option<i128> {
        match self {
            Self::Add => a.checked_add(b),
            Self::Subtract => a.checked_sub(b),
            Self::Multiply => a.checked_mul(b),
            Self::Divide => a.checked_div(b),
        }
    }

    fn on_doubles(self, a: f64, b: f64) -> f64 {
        match self {
            Self::Add => a + b,
            Self::Subtract => a - b,
            Self::Multiply => a * b,
            Self::Divide => a / b,
        }
    }
}

/// Calls `body`. If no overload takes `args`, calls it again with each whole double as an integer.
#[inline]
pub(crate) fn call(body: StrictFn, args: &[Value], budget: &mut Budget) -> Outcome {
    match body(args, budget) {
        Err(error) if error.is_mismatch() => body(&with_integers(args), budget),
        outcome => outcome,
    }
}

/// `args`, with each whole double as an integer.
pub(crate) fn with_integers(args: &[Value]) -> Vec<Value> {
    args.iter().map(|arg| arg.to_integer().unwrap_or_else(|| arg.clone())).collect()
}
