//! Signed lengths of time, and how they are written.

use std::fmt;

use super::text::{Quoted, fraction};
use crate::EvalError;
use crate::error::brief;

/// A signed length of time, in nanoseconds, up to about 292 years either way.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Duration(i64);

impl Duration {
    /// No time at all.
    pub const ZERO: Self = Self(0);

    pub(crate) const MILLISECOND: i128 = 1_000_000;
    pub(crate) const SECOND: i128 = 1_000 * Self::MILLISECOND;
    pub(crate) const MINUTE: i128 = 60 * Self::SECOND;
    pub(crate) const HOUR: i128 = 60 * Self::MINUTE;
    pub(crate) const DAY: i128 = 24 * Self::HOUR;

    /// The duration of so many nanoseconds, if that is in range.
    pub fn from_nanos(nanos: i128) -> Option<Self> {
        nanos.try_into().ok().map(Self)
    }

    /// The length in nanoseconds.
    pub fn as_nanos(self) -> i128 {
        self.0.into()
    }

    /// The same length as the standard library's type, unless it is negative.
    pub fn to_std(self) -> Option<std::time::Duration> {
        self.0.try_into().ok().map(std::time::Duration::from_nanos)
    }

    /// Reads what CEL's `duration()` takes, which has no days.
    pub(crate) fn parse_cel(text: &str) -> Result<Self, EvalError> {
        parse(text, &UNITS[1..], "h, m, s, ms, us or ns, as in \"1h30m\"; for days, write days(n)")
    }
}

/// Writes seconds, as CEL's `string()` does: `5400s`, `0.25s`.
impl fmt::Display for Duration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let sign = if self.0 < 0 { "-" } else { "" };
        let nanos = self.0.unsigned_abs();
        let second = Self::SECOND as u64;
        write!(f, "{sign}{}{}s", nanos / second, fraction(nanos % second, 9))
    }
}

const UNITS: [(&str, i128); 9] = [
    ("d", Duration::DAY),
    ("h", Duration::HOUR),
    ("m", Duration::MINUTE),
    ("s", Duration::SECOND),
    ("ms", Duration::MILLISECOND),
    ("us", 1_000),
    ("\u{b5}s", 1_000),
    ("\u{3bc}s", 1_000),
    ("ns", 1),
];

/// Reads a duration as Flowfiles and flags write it: `90s`, `1h30m`, `-1.5h`, `2d`.
pub fn parse_duration(text: &str) -> Result<Duration, EvalError> {
    parse(text, &UNITS, "d, h, m, s, ms, us or ns, as in \"30s\" or \"1h30m\"")
}

fn parse(text: &str, units: &[(&str, i128)], advice: &str) -> Result<Duration, EvalError> {
    let invalid = |why: &str| EvalError::new(format!("invalid duration {}: {why}", brief(Quoted(text))));
    let magnitude = total_nanos(text.strip_prefix(['-', '+']).unwrap_or(text), units)
        .ok_or_else(|| invalid(&format!("write numbers, each followed by one of the units {advice}")))?;
    Duration::from_nanos(if text.starts_with('-') { -magnitude } else { magnitude })
        .ok_or_else(|| invalid("the longest is about 292 years"))
}

/// Sums the terms of an unsigned duration, saturating.
fn total_nanos(mut rest: &str, units: &[(&str, i128)]) -> Option<i128> {
    if rest == "0" {
        return Some(0);
    }
    let is_numeric = |c: char| c.is_ascii_digit() || c == '.';
    let mut total: i128 = 0;
    loop {
        let (number, tail) = rest.split_at(rest.find(|c| !is_numeric(c))?);
        let (unit, tail) = tail.split_at(tail.find(is_numeric).unwrap_or(tail.len()));
        let (_, unit) = units.iter().find(|(name, _)| *name == unit)?;
        total = total.saturating_add(scale(number, *unit)?);
        if tail.is_empty() {
            return Some(total);
        }
        rest = tail;
    }
}

/// Multiplies a decimal number by `unit`, dropping what is left of a nanosecond.
fn scale(number: &str, unit: i128) -> Option<i128> {
    let (whole, part) = number.split_once('.').unwrap_or((number, ""));
    if part.contains('.') || (whole.is_empty() && part.is_empty()) {
        return None;
    }
    let digit = |byte: u8| i128::from(byte - b'0');
    let whole = whole.bytes().fold(0_i128, |sum, byte| sum.saturating_mul(10).saturating_add(digit(byte)));
    let part = part.bytes().rev().fold(0, |carry, byte| (carry + digit(byte) * unit) / 10);
    Some(whole.saturating_mul(unit).saturating_add(part))
}

/// Writes a length of time for people: `1h30m`, `2m`, `1.5s`, `250ms`.
pub fn format_duration(length: std::time::Duration) -> String {
    let seconds = length.as_secs();
    let nanos = u64::from(length.subsec_nanos());
    if seconds == 0 {
        return match nanos {
            0 => "0s".to_owned(),
            1..1_000 => format!("{nanos}ns"),
            1_000..1_000_000 => format!("{}{}us", nanos / 1_000, fraction(nanos % 1_000, 3)),
            _ => format!("{}{}ms", nanos / 1_000_000, fraction(nanos % 1_000_000, 6)),
        };
    }
    let mut text = String::new();
    for (count, unit) in [(seconds / 3_600, 'h'), (seconds / 60 % 60, 'm')] {
        if count > 0 {
            text += &format!("{count}{unit}");
        }
    }
    if !seconds.is_multiple_of(60) || nanos > 0 {
        text += &format!("{}{}s", seconds % 60, fraction(nanos, 9));
    }
    text
}
