//! Instants from year 1 to year 9999, and their RFC 3339 form.

use std::fmt;
use std::str::FromStr;
use std::time::SystemTime;

use jiff::SignedDuration;
use jiff::civil::{DateTime, datetime};

use super::Duration;
use super::text::{Quoted, fraction};
use crate::EvalError;
use crate::error::brief;

/// An instant, to the nanosecond, in the years 1 to 9999.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Timestamp {
    seconds: i64,
    nanos: u32,
}

// jiff's own instants stop a day short of CEL's range, so its civil times stand in for them.
const CIVIL_EPOCH: DateTime = datetime(1970, 1, 1, 0, 0, 0, 0);

impl Timestamp {
    /// 1970-01-01T00:00:00Z.
    pub const UNIX_EPOCH: Self = Self { seconds: 0, nanos: 0 };
    /// The start of the year 1.
    pub const MIN: Self = Self { seconds: -62_135_596_800, nanos: 0 };
    /// The last nanosecond of the year 9999.
    pub const MAX: Self = Self { seconds: 253_402_300_799, nanos: 999_999_999 };

    /// The instant so many nanoseconds after the Unix epoch, if that is in range.
    pub fn from_unix_nanos(nanos: i128) -> Option<Self> {
        (Self::MIN.unix_nanos()..=Self::MAX.unix_nanos()).contains(&nanos).then(|| Self::clamped(nanos))
    }

    fn clamped(nanos: i128) -> Self {
        let nanos = nanos.clamp(Self::MIN.unix_nanos(), Self::MAX.unix_nanos());
        Self { seconds: nanos.div_euclid(Duration::SECOND) as i64, nanos: nanos.rem_euclid(Duration::SECOND) as u32 }
    }

    /// Nanoseconds since the Unix epoch.
    pub fn unix_nanos(self) -> i128 {
        i128::from(self.seconds) * Duration::SECOND + i128::from(self.nanos)
    }

    /// Whole seconds since the Unix epoch, rounded down.
    pub fn unix_seconds(self) -> i64 {
        self.seconds
    }

    /// The instant `length` later, or [`Timestamp::MAX`].
    pub fn saturating_add(self, length: std::time::Duration) -> Self {
        Self::clamped(self.unix_nanos() + length.as_nanos() as i128)
    }

    /// How long after `earlier` this is; zero if it is not after.
    pub fn since(self, earlier: Self) -> std::time::Duration {
        let nanos = (self.unix_nanos() - earlier.unix_nanos()).max(0);
        std::time::Duration::new((nanos / Duration::SECOND) as u64, (nanos % Duration::SECOND) as u32)
    }

    /// The date and time in UTC.
    pub(crate) fn civil(self) -> DateTime {
        CIVIL_EPOCH.saturating_add(SignedDuration::new(self.seconds, self.nanos as i32))
    }
}

impl From<SystemTime> for Timestamp {
    fn from(time: SystemTime) -> Self {
        Self::clamped(match time.duration_since(SystemTime::UNIX_EPOCH) {
            Ok(after) => after.as_nanos() as i128,
            Err(before) => -(before.duration().as_nanos() as i128),
        })
    }
}

impl FromStr for Timestamp {
    type Err = EvalError;

    fn from_str(text: &str) -> Result<Self, EvalError> {
        let invalid = |why| EvalError::new(format!("invalid timestamp {}: {why}", brief(Quoted(text))));
        let nanos = rfc3339_nanos(text).ok_or_else(|| invalid("write RFC 3339, as in \"2026-01-31T09:00:00Z\""))?;
        Self::from_unix_nanos(nanos).ok_or_else(|| invalid("the years run from 1 to 9999"))
    }
}

/// RFC 3339, and the offsets `+0200` and `+02` of ISO 8601. jiff's parser would also take a time with no offset.
fn rfc3339_nanos(text: &str) -> Option<i128> {
    let (clock, rest) = text.split_at_checked(19)?;
    let [year, month, day, hour, minute, second] = numbers(&clock.replacen([' ', 't'], "T", 1), "####-##-##T##:##:##")?;
    let civil = DateTime::new(year, month as i8, day as i8, hour as i8, minute as i8, second as i8, 0).ok()?;

    let (part, zone) = rest.split_at(rest.find(['Z', 'z', '+', '-'])?);
    let nanos = match part.strip_prefix(['.', ',']) {
        None if part.is_empty() => 0,
        Some(digits) if !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit()) => {
            format!("{digits:0<9.9}").parse().ok()?
        }
        _ => return None,
    };
    let offset = if matches!(zone, "Z" | "z") { 0 } else { offset_seconds(zone)? };
    Some(civil.duration_since(CIVIL_EPOCH).as_nanos() + nanos - offset * Duration::SECOND)
}

fn offset_seconds(zone: &str) -> Option<i128> {
    let digits = zone.strip_prefix(['+', '-'])?;
    let [hours, minutes] = match digits.len() {
        2 => numbers(digits, "##")?,
        4 => numbers(digits, "####").map(|[both]| [both / 100, both % 100])?,
        _ => numbers(digits, "##:##")?,
    }
    .map(i128::from);
    let sign = if zone.starts_with('-') { -1 } else { 1 };
    (hours < 24 && minutes < 60).then_some(sign * (hours * 60 + minutes) * 60)
}

/// The runs of digits in `text`, if it has the shape of `pattern`, where `#` is a digit.
fn numbers<const N: usize>(text: &str, pattern: &str) -> Option<[i16; N]> {
    if text.len() != pattern.len() {
        return None;
    }
    let mut numbers = [0; N];
    let mut at = 0;
    for (byte, wanted) in text.bytes().zip(pattern.bytes()) {
        match wanted {
            b'#' if byte.is_ascii_digit() => numbers[at] = numbers[at] * 10 + i16::from(byte - b'0'),
            b'#' => return None,
            _ if byte == wanted => at += 1,
            _ => return None,
        }
    }
    Some(numbers)
}

/// Writes RFC 3339 in UTC, without trailing zeros in the fraction.
impl fmt::Display for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.0}{}Z", self.civil(), fraction(self.nanos.into(), 9))
    }
}
