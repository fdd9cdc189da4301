//! Conversions between types.

use super::arithmetic::checked;
use super::{mismatch, new_text, table};
use crate::Value::{self, Bool, Bytes, Double, Int, String, Timestamp, Type, Uint};
use crate::error::brief;
use crate::eval::Outcome;
use crate::value::{Number, Quoted};
use crate::{Budget, EvalError};

table! {
    "standard" {
        "int" ["(N) -> int for N in int uint double string timestamp duration"] => Strict(int),
        "uint" ["(N) -> uint for N in int uint double string"] => Strict(uint),
        "double" ["(N) -> double for N in int uint double string"] => Strict(double),
        "string" ["(N) -> string for N in int uint double string bytes bool timestamp duration"] => Strict(string),
        "bytes" ["(N) -> bytes for N in string bytes"] => Strict(bytes),
        "bool" ["(N) -> bool for N in bool string"] => Strict(bool),
        "dyn" ["(T) -> dyn"] => Strict(|args, _| if let [value] = args { Ok(value.clone()) } else { mismatch() }),
        "type" ["(T) -> type"] => Strict(type_of),
    }
}

fn unreadable(text: &str, wanted: &str) -> EvalError {
    EvalError::new(format!("type conversion error from 'string' to '{wanted}': {}", brief(Quoted(text))))
}

fn read<T: std::str::FromStr>(text: &str, wanted: &str, budget: &mut Budget) -> Result<T, EvalError> {
    budget.work(text.len() as u64)?;
    text.parse().map_err(|_| unreadable(text, wanted))
}

fn int(args: &[Value], budget: &mut Budget) -> Outcome {
    match args {
        [Int(n)] => Ok(Int(*n)),
        [Uint(n)] => checked(i64::try_from(*n).ok()),
        // Both ends are out of range, as the CEL specification's cases require.
        [Double(n)] => checked((n.abs() < i64::MAX as f64).then_some(*n as i64)),
        [String(text)] => read(text, "int", budget).map(Int),
        [Timestamp(instant)] => Ok(Int(instant.unix_seconds())),
        [Value::Duration(length)] => Ok(Int(length.as_nanos() as i64)),
        _ => mismatch(),
    }
}

fn uint(args: &[Value], budget: &mut Budget) -> Outcome {
    match args {
        [Int(n)] => checked(u64::try_from(*n).ok()),
        [Uint(n)] => Ok(Uint(*n)),
        [Double(n)] => checked((0.0..u64::MAX as f64).contains(n).then_some(*n as u64)),
        [String(text)] => read(text, "uint", budget).map(Uint),
        _ => mismatch(),
    }
}

fn double(args: &[Value], budget: &mut Budget) -> Outcome {
    match args {
        [String(text)] => match read::<f64>(text, "double", budget)? {
            n if n.is_infinite() && text.contains(|c: char| c.is_ascii_digit()) => Err(unreadable(text, "double")),
            n => Ok(Double(n)),
        },
        [value] => Number::of(value).map_or_else(mismatch, |n| Ok(Double(n.to_f64()))),
        _ => mismatch(),
    }
}

fn string(args: &[Value], budget: &mut Budget) -> Outcome {
    match args {
        [text @ String(_)] => Ok(text.clone()),
        [value @ Bytes(bytes)] => budget.text(bytes.len()).and_then(|()| Ok(value.to_text()?.into())),
        [value] => new_text(&value.to_text()?, budget),
        _ => mismatch(),
    }
}

fn bytes(args: &[Value], budget: &mut Budget) -> Outcome {
    match args {
        [bytes @ Bytes(_)] => Ok(bytes.clone()),
        [String(text)] => budget.text(text.len()).map(|()| Bytes(text.clone().into())),
        _ => mismatch(),
    }
}

fn bool(args: &[Value], _: &mut Budget) -> Outcome {
    match args {
        [Bool(truth)] => Ok(Bool(*truth)),
        [String(text)] => match &**text {
            "true" | "True" | "TRUE" | "t" | "T" | "1" => Ok(Bool(true)),
            "false" | "False" | "FALSE" | "f" | "F" | "0" => Ok(Bool(false)),
            _ => Err(unreadable(text, "bool")),
        },
        _ => mismatch(),
    }
}

fn type_of(args: &[Value], _: &mut Budget) -> Outcome {
    let [value] = args else { return mismatch() };
    Ok(Type(value.type_name().into()))
}
