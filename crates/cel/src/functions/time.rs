//! Making timestamps and durations, and taking them apart.

use std::sync::LazyLock;

use jiff::civil::DateTime;
use jiff::tz::{Offset, TimeZone, TimeZoneDatabase};

use super::{mismatch, table};
use crate::Value::{self, Int, String as Text};
use crate::error::brief;
use crate::eval::Outcome;
use crate::value::Quoted;
use crate::{Budget, Duration, EvalError, Timestamp};

/// The functions that make a duration from a count, longest unit first.
pub const DURATION_UNITS: &[&str] = &["weeks", "days", "hours", "minutes", "seconds"];

const OF_DATE: [&str; 2] = ["timestamp.() -> int", "timestamp.(string) -> int"];
const OF_CLOCK: [&str; 3] = ["timestamp.() -> int", "timestamp.(string) -> int", "duration.() -> int"];

table! {
    "standard" {
        "timestamp" ["(N) -> timestamp for N in string int timestamp"] => Strict(to_timestamp),
        "duration" ["(N) -> duration for N in string duration"] => Strict(to_duration),
        "getFullYear" OF_DATE => Strict(|args, budget| date_part(args, budget, |at| at.year)),
        "getMonth" OF_DATE => Strict(|args, budget| date_part(args, budget, |at| i16::from(at.civil.month() - 1))),
        "getDate" OF_DATE => Strict(|args, budget| date_part(args, budget, |at| at.civil.day().into())),
        "getDayOfMonth" OF_DATE => Strict(|args, budget| date_part(args, budget, |at| i16::from(at.civil.day() - 1))),
        "getDayOfWeek" OF_DATE => Strict(
            |args, budget| date_part(args, budget, |at| at.civil.weekday().to_sunday_zero_offset().into())
        ),
        "getDayOfYear" OF_DATE => Strict(|args, budget| date_part(args, budget, |at| at.civil.day_of_year() - 1)),
        "getHours" OF_CLOCK => Strict(|args, budget| clock_part(args, budget, Duration::HOUR, |at| at.civil.hour().into())),
        "getMinutes" OF_CLOCK => Strict(
            |args, budget| clock_part(args, budget, Duration::MINUTE, |at| at.civil.minute().into())
        ),
        "getSeconds" OF_CLOCK => Strict(
            |args, budget| clock_part(args, budget, Duration::SECOND, |at| at.civil.second().into())
        ),
        "getMilliseconds" OF_CLOCK => Strict(
            |args, budget| clock_part(args, budget, Duration::MILLISECOND, |at| at.civil.millisecond())
        ),
    }
    "flowstate" {
        "weeks" ["(int) -> duration"] => Strict(|args, _| counted(args, 7 * Duration::DAY)),
        "days" ["(int) -> duration"] => Strict(|args, _| counted(args, Duration::DAY)),
        "hours" ["(int) -> duration"] => Strict(|args, _| counted(args, Duration::HOUR)),
        "minutes" ["(int) -> duration"] => Strict(|args, _| counted(args, Duration::MINUTE)),
        "seconds" ["(int) -> duration"] => Strict(|args, _| counted(args, Duration::SECOND)),
    }
}

/// Built in, so that an answer does not depend on the machine's own database, or on its having one.
static ZONES: LazyLock<TimeZoneDatabase> = LazyLock::new(TimeZoneDatabase::bundled);
const ZONE_WORK: u64 = 64;

pub(super) fn timestamp(unix_nanos: i128) -> Outcome {
    let out_of_range = || EvalError::new("timestamp overflow: the years run from 1 to 9999");
    Timestamp::from_unix_nanos(unix_nanos).map(Value::from).ok_or_else(out_of_range)
}

pub(super) fn duration(nanos: i128) -> Outcome {
    let out_of_range = || EvalError::new("integer overflow: the longest duration is about 292 years");
    Duration::from_nanos(nanos).map(Value::from).ok_or_else(out_of_range)
}

fn counted(args: &[Value], unit: i128) -> Outcome {
    let [Int(count)] = args else { return mismatch() };
    duration(i128::from(*count) * unit)
}

fn to_timestamp(args: &[Value], budget: &mut Budget) -> Outcome {
    match args {
        [Text(text)] => budget.work(text.len() as u64).and_then(|()| text.parse().map(Value::Timestamp)),
        [Int(seconds)] => timestamp(i128::from(*seconds) * Duration::SECOND),
        [instant @ Value::Timestamp(_)] => Ok(instant.clone()),
        _ => mismatch(),
    }
}

fn to_duration(args: &[Value], budget: &mut Budget) -> Outcome {
    match args {
        [Text(text)] => budget.work(text.len() as u64).and_then(|()| Duration::parse_cel(text).map(Value::from)),
        [length @ Value::Duration(_)] => Ok(length.clone()),
        _ => mismatch(),
    }
}

/// What a clock and a calendar show.
struct Local {
    /// The local date and time. Only its year may be shifted: see `new`.
    civil: DateTime,
    year: i16,
}

impl Local {
    /// jiff's range ends before the end of 9999. So a late instant is moved back by one 400-year Gregorian cycle, where
    /// dates, weekdays and zone rules are the same.
    fn new(instant: Timestamp, zone: &TimeZone) -> Option<Self> {
        const CYCLE_YEARS: i16 = 400;
        const CYCLE: i128 = 146_097 * Duration::DAY;
        let cycles = i16::from(instant.unix_nanos() + CYCLE > Timestamp::MAX.unix_nanos());
        let nanos = instant.unix_nanos() - i128::from(cycles) * CYCLE;
        let civil = zone.to_datetime(jiff::Timestamp::from_nanosecond(nanos).ok()?);
        Some(Self { civil, year: civil.year() + cycles * CYCLE_YEARS })
    }
}

fn date_part(args: &[Value], budget: &mut Budget, part: fn(&Local) -> i16) -> Outcome {
    let (instant, zone) = match args {
        [Value::Timestamp(instant)] => (instant, TimeZone::UTC),
        [Value::Timestamp(instant), Text(name)] => {
            budget.work(ZONE_WORK + name.len() as u64)?;
            (instant, zone(name)?)
        }
        _ => return mismatch(),
    };
    let local = Local::new(*instant, &zone).ok_or_else(EvalError::overflow)?;
    Ok(Int(part(&local).into()))
}

fn clock_part(args: &[Value], budget: &mut Budget, unit: i128, part: fn(&Local) -> i16) -> Outcome {
    match args {
        [Value::Duration(length)] => Ok(Int((length.as_nanos() / unit) as i64)),
        _ => date_part(args, budget, part),
    }
}

fn zone(name: &str) -> Result<TimeZone, EvalError> {
    let zone = match name.split_once(':') {
        Some((hours, minutes)) => fixed_zone(hours, minutes),
        None if name.is_empty() => Some(TimeZone::UTC),
        None if name.starts_with(['+', '-']) && name.len() == 5 => {
            name.split_at_checked(3).and_then(|(hours, minutes)| fixed_zone(hours, minutes))
        }
        None => ZONES.get(name).ok().filter(|zone| !zone.is_unknown()),
    };
    zone.ok_or_else(|| {
        let name = brief(Quoted(name));
        EvalError::new(format!("unknown time zone {name}: write a name such as \"Europe/Oslo\", or \"+01:00\""))
    })
}

fn fixed_zone(hours: &str, minutes: &str) -> Option<TimeZone> {
    let sign = if hours.starts_with('-') { -1 } else { 1 };
    let hours = hours.parse::<i8>().ok()?;
    let minutes = minutes.parse::<u8>().ok().filter(|minutes| *minutes < 60)?;
    let offset = Offset::from_seconds(i32::from(hours) * 3_600 + sign * i32::from(minutes) * 60).ok()?;
    Some(TimeZone::fixed(offset))
}
