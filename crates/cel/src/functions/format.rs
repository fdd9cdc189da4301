//! `"%s and %.2f".format([a, b])`.

use super::mismatch;
use super::output::Output;
use crate::eval::{Charged, Outcome};
use crate::value::{DoubleText, Number};
use crate::{Budget, EvalError, Map, Value};

const DEFAULT_PRECISION: usize = 6;
const MAX_PRECISION: usize = 100;
/// The work of turning one scalar into text.
const SCALAR_WORK: u64 = 16;

/// A piece of a format string.
pub(crate) enum Piece<'a> {
    Text(&'a str),
    Clause(Clause),
}

/// `%d`, `%.2f` and their like.
#[derive(Clone, Copy)]
pub(crate) struct Clause {
    verb: char,
    precision: usize,
}

impl Clause {
    /// Whether the clause wants an integer, and so takes a whole double as one.
    pub(crate) fn takes_whole_doubles(self) -> bool {
        matches!(self.verb, 'b' | 'o' | 'x' | 'X')
    }

    /// Why a value of the named type cannot fill the clause, if it cannot.
    pub(crate) fn refusal(self, type_name: &str) -> Option<String> {
        let accepted: &[&str] = match self.verb {
            'd' | 'f' | 'e' => &["int", "uint", "double"],
            'b' => &["int", "uint", "bool"],
            'o' => &["int", "uint"],
            'x' | 'X' => &["int", "uint", "string", "bytes"],
            _ => return None,
        };
        (!accepted.contains(&type_name))
            .then(|| format!("`%{}` takes {}, not {type_name}; `%s` takes any value", self.verb, accepted.join(" or ")))
    }
}

/// The pieces of a format string, up to its first fault.
pub(crate) fn pieces(mut rest: &str) -> impl Iterator<Item = Result<Piece<'_>, EvalError>> {
    std::iter::from_fn(move || {
        let next = match rest.find('%') {
            _ if rest.is_empty() => return None,
            Some(0) => clause(&rest[1..]),
            end => Ok(rest.split_at(end.unwrap_or(rest.len()))).map(|(text, tail)| (Piece::Text(text), tail)),
        };
        rest = next.as_ref().map_or("", |(_, tail)| tail);
        Some(next.map(|(piece, _)| piece))
    })
}

/// Reads what follows a `%`.
fn clause(text: &str) -> Result<(Piece<'_>, &str), EvalError> {
    if let Some(tail) = text.strip_prefix('%') {
        return Ok((Piece::Text("%"), tail));
    }
    let (precision, text) = match text.strip_prefix('.') {
        None => (DEFAULT_PRECISION, text),
        Some(text) => {
            let tail = text.trim_start_matches(|c: char| c.is_ascii_digit());
            let precision = text[..text.len() - tail.len()].parse().ok().filter(|digits| *digits <= MAX_PRECISION);
            (precision.ok_or_else(|| format!("a precision is a number up to {MAX_PRECISION}, as in `%.2f`"))?, tail)
        }
    };
    match text.chars().next() {
        Some(verb @ ('s' | 'd' | 'f' | 'e' | 'b' | 'o' | 'x' | 'X')) => {
            Ok((Piece::Clause(Clause { verb, precision }), &text[1..]))
        }
        other => Err(format!(
            "unknown clause `%{}`; there are %s, %d, %f, %e, %b, %o, %x, %X and %%, without widths or flags",
            other.iter().flat_map(|verb| verb.escape_debug()).collect::<String>()
        )
        .into()),
    }
}

fn fault(message: impl std::fmt::Display) -> EvalError {
    EvalError::new(format!("format: {message}"))
}

pub(super) fn format(args: &[Value], budget: &mut Budget) -> Outcome {
    let [Value::String(template), Value::List(values)] = args else { return mismatch() };
    budget.scan(template.len())?;
    let mut output = Output::default();
    let mut unused = values.iter();
    for piece in pieces(template) {
        match piece.map_err(fault)? {
            Piece::Text(text) => output.push(text, budget)?,
            Piece::Clause(clause) => {
                let too_few = || fault(format!("the string has more clauses than the list's {} values", values.len()));
                write_clause(clause, unused.next().ok_or_else(too_few)?, &mut output, budget)?;
            }
        }
    }
    output.finish(budget)
}

fn write_clause(clause: Clause, value: &Value, output: &mut Output, budget: &mut Budget) -> Charged {
    let integer = value.to_integer();
    let value = integer.as_ref().filter(|_| clause.takes_whole_doubles()).unwrap_or(value);
    if let Some(refusal) = clause.refusal(value.type_name()) {
        return Err(fault(refusal));
    }
    budget.work(SCALAR_WORK)?;
    let Clause { verb, precision } = clause;
    let text = match (verb, value, Number::of(value)) {
        (_, Value::Double(n), _) if !n.is_finite() => return write_value(value, output, budget),
        ('f', _, Some(Number::Whole(n))) if precision == 0 => n.to_string(),
        ('f', _, Some(Number::Whole(n))) => format!("{n}.{}", "0".repeat(precision)),
        ('f', _, Some(n)) => format!("{:.precision$}", n.to_f64()),
        ('e', _, Some(n)) => DoubleText::widen_exponent(&format!("{:.precision$e}", n.to_f64())),
        ('b' | 'o' | 'x' | 'X', _, Some(Number::Whole(n))) => in_radix(verb, n),
        ('b', Value::Bool(truth), _) => u8::from(*truth).to_string(),
        ('x' | 'X', Value::String(text), _) => {
            return write_hex(verb, text.as_bytes(), output, budget);
        }
        ('x' | 'X', Value::Bytes(bytes), _) => return write_hex(verb, bytes, output, budget),
        _ => return write_value(value, output, budget),
    };
    output.push(&text, budget)
}

fn in_radix(verb: char, n: i128) -> String {
    let sign = if n < 0 { "-" } else { "" };
    let n = n.unsigned_abs();
    match verb {
        'b' => format!("{sign}{n:b}"),
        'o' => format!("{sign}{n:o}"),
        'x' => format!("{sign}{n:x}"),
        _ => format!("{sign}{n:X}"),
    }
}

fn write_hex(verb: char, bytes: &[u8], output: &mut Output, budget: &mut Budget) -> Charged {
    let digits = if verb == 'x' { "0123456789abcdef" } else { "0123456789ABCDEF" };
    let mut nibbles = bytes.iter().flat_map(|byte| [byte >> 4, byte & 0xf]).map(usize::from);
    nibbles.try_for_each(|nibble| output.push(&digits[nibble..=nibble], budget))
}

/// Writes a value as `%s` does.
fn write_value(value: &Value, output: &mut Output, budget: &mut Budget) -> Charged {
    budget.work(SCALAR_WORK)?;
    match value {
        Value::Null => output.push("null", budget),
        Value::String(text) | Value::Type(text) => output.push(text, budget),
        Value::Bytes(bytes) => output.push(&String::from_utf8_lossy(bytes), budget),
        Value::Double(f64::INFINITY) => output.push("Infinity", budget),
        Value::Double(f64::NEG_INFINITY) => output.push("-Infinity", budget),
        Value::List(list) => {
            output.push("[", budget)?;
            for (at, element) in list.iter().enumerate() {
                output.push(if at == 0 { "" } else { ", " }, budget)?;
                write_value(element, output, budget)?;
            }
            output.push("]", budget)
        }
        Value::Map(map) => write_map(map, output, budget),
        Value::Optional(_) => Err(fault("`%s` takes no optional; unwrap it with `.orValue(fallback)`")),
        _ => output.push(&value.to_text()?, budget),
    }
}

/// Keys go in the order of their text, whatever their types.
fn write_map(map: &Map, output: &mut Output, budget: &mut Budget) -> Charged {
    budget.values(map.len())?;
    map.iter().try_for_each(|(key, _)| budget.scan(key.as_str().map_or(0, str::len)))?;
    let text_of = |key: &'_ crate::Key| match key {
        crate::Key::String(text) => text.clone(),
        other => other.to_string().into(),
    };
    let mut entries: Vec<_> = map.iter().map(|(key, value)| (text_of(key), value)).collect();
    entries.sort_by(|a, b| a.0.cmp(&b.0));
    output.push("{", budget)?;
    for (at, (key, value)) in entries.into_iter().enumerate() {
        [if at == 0 { "" } else { ", " }, &key, ": "].into_iter().try_for_each(|piece| output.push(piece, budget))?;
        write_value(value, output, budget)?;
    }
    output.push("}", budget)
}
