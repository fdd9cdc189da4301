//! Writes values as text: as CEL literals, and as `string()` converts them.

use std::fmt::{self, Display, Formatter, Write};

use super::Value;
use super::number::EXPONENT_FROM;
use crate::EvalError;

impl Value {
    /// What CEL's `string()` gives for this value.
    pub fn to_text(&self) -> Result<String, EvalError> {
        Ok(match self {
            Self::Bool(truth) => truth.to_string(),
            Self::Int(n) => n.to_string(),
            Self::Uint(n) => n.to_string(),
            Self::Double(n) => DoubleText(*n).to_string(),
            Self::String(text) => text.as_ref().to_owned(),
            Self::Bytes(bytes) => str::from_utf8(bytes)
                .map_err(|_| EvalError::new("invalid UTF-8 in bytes, cannot convert to string"))?
                .to_owned(),
            Self::Timestamp(instant) => instant.to_string(),
            Self::Duration(length) => length.to_string(),
            Self::Null | Self::List(_) | Self::Map(_) | Self::Type(_) | Self::Optional(_) => {
                return Err(EvalError::new(format!("no such overload: string({})", self.type_name())));
            }
        })
    }
}

/// Writes CEL source that evaluates to the value.
impl Display for Value {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Null => f.write_str("null"),
            Self::Bool(truth) => write!(f, "{truth}"),
            Self::Int(n) => write!(f, "{n}"),
            Self::Uint(n) => write!(f, "{n}u"),
            Self::Double(n) if n.is_finite() => write!(f, "{n:?}"),
            Self::Double(n) => write!(f, "double(\"{}\")", DoubleText(*n)),
            Self::String(text) => write!(f, "{}", Quoted(text)),
            Self::Bytes(bytes) => write!(f, "b\"{}\"", bytes.escape_ascii()),
            Self::List(list) => {
                f.write_char('[')?;
                for (at, element) in list.iter().enumerate() {
                    write!(f, "{}{element}", if at == 0 { "" } else { ", " })?;
                }
                f.write_char(']')
            }
            Self::Map(map) => {
                f.write_char('{')?;
                for (at, (key, value)) in map.iter().enumerate() {
                    write!(f, "{}{}: {value}", if at == 0 { "" } else { ", " }, key.to_value())?;
                }
                f.write_char('}')
            }
            Self::Timestamp(instant) => write!(f, "timestamp(\"{instant}\")"),
            Self::Duration(length) => write!(f, "duration(\"{length}\")"),
            Self::Type(name) => f.write_str(name),
            Self::Optional(None) => f.write_str("optional.none()"),
            Self::Optional(Some(inner)) => write!(f, "optional.of({inner})"),
        }
    }
}

/// Text as a CEL string literal, with every control character escaped.
pub(crate) struct Quoted<'a>(pub &'a str);

impl Display for Quoted<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_char('"')?;
        for c in self.0.chars() {
            match c {
                '"' | '\\' => write!(f, "\\{c}"),
                '\n' => f.write_str("\\n"),
                '\r' => f.write_str("\\r"),
                '\t' => f.write_str("\\t"),
                _ if c.is_control() => write!(f, "\\u{:04x}", u32::from(c)),
                _ => f.write_char(c),
            }?;
        }
        f.write_char('"')
    }
}

/// A double as JSON writes it. Only one below 1e-18 or from 1e21 on has an exponent, so no id or amount does.
pub(crate) struct DoubleText(pub f64);

impl Display for DoubleText {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self.0 {
            f64::INFINITY => f.write_str("+Inf"),
            f64::NEG_INFINITY => f.write_str("-Inf"),
            // Matches -0.0 too.
            0.0 => f.write_char('0'),
            // Write every digit of a large whole number. The shortest form would replace its last digits with zeros.
            n if n.fract() == 0.0 && n.abs() < EXPONENT_FROM => write!(f, "{n:.0}"),
            n if n.is_nan() || (1e-18..EXPONENT_FROM).contains(&n.abs()) => write!(f, "{n}"),
            n => f.write_str(&Self::widen_exponent(&format!("{n:e}"))),
        }
    }
}

impl DoubleText {
    /// Turns Rust's `2.5e6` into `2.5e+06`.
    pub(crate) fn widen_exponent(scientific: &str) -> String {
        let (digits, exponent) = scientific.split_once('e').unwrap_or((scientific, "0"));
        let (sign, exponent) = exponent.strip_prefix('-').map_or(('+', exponent), |rest| ('-', rest));
        format!("{digits}e{sign}{exponent:0>2}")
    }
}

/// The digits of `part / 10^places` after the point, with the point; nothing for zero.
pub(super) fn fraction(part: u64, places: usize) -> String {
    format!(".{part:0places$}").trim_end_matches('0').trim_end_matches('.').to_owned()
}
