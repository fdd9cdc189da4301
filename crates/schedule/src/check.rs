//! What a new schedule must pass, whether it came as Flowfile text or in a compiled workflow.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;
use std::time::Duration;

use flowstate_api::{pb, time};
use flowstate_cel::{Timestamp, format_duration};
use jiff::civil::Date;
use jiff::tz::TimeZone;

use crate::cadence::{Rhythm, interval_nanos, zone};
use crate::cron::{self, Line};
use crate::{Cadence, Fault, Part, ScheduleError, ambiguity, calendar};

/// The most cron lines, and the most calendars.
const MAX_ENTRIES: usize = 32;
pub(crate) const MAX_LINE_BYTES: usize = 256;
const CATCHUP_WINDOW: RangeInclusive<Duration> = Duration::from_mins(1)..=Duration::from_hours(30 * 24);

impl Cadence {
    /// Checks a new schedule, and gives all that is wrong with it. The cadence's [trigger](Self::trigger) is the one to
    /// store. No clock is read, so a schedule whose times have all passed is valid here.
    pub fn checked(written: &pb::ScheduleTrigger) -> Result<Self, Vec<Fault>> {
        if written.cron.len().max(written.calendars.len()) > MAX_ENTRIES {
            return Err(vec![Fault { part: Part::Whole, error: ScheduleError::TooMany(MAX_ENTRIES) }]);
        }
        let start = written.start_at.as_option().and_then(time::from_timestamp);
        let mut faults = Vec::new();
        let mut resolved_cron = Vec::new();
        for (index, line) in written.cron.iter().enumerate() {
            match resolve_line(line, start) {
                Ok(resolved) => resolved_cron.push(resolved),
                Err(error) => faults.push(Fault { part: Part::Cron(index), error: error.in_cron(line) }),
            }
        }
        if let Some(every) = written.every.as_option() {
            match resolve_interval(time::from_duration(every).unwrap_or_default(), start) {
                Ok(resolved) => resolved_cron.push(resolved),
                Err(error) => faults.push(Fault { part: Part::Whole, error }),
            }
        }
        for (index, calendar) in written.calendars.iter().enumerate() {
            let mut errors = calendar::range_errors(calendar);
            if errors.is_empty() {
                errors.extend(calendar::as_cron(calendar).and_then(|line| check_fires(&line)).err());
            }
            faults.extend(errors.into_iter().map(|error| Fault { part: Part::Calendar(index), error }));
        }
        faults.extend(setting_faults(written));
        if !faults.is_empty() {
            return Err(faults);
        }
        let cadence = Self::new(&pb::ScheduleTrigger { resolved_cron, ..written.clone() });
        let cadence = cadence.map_err(|error| vec![Fault { part: Part::Whole, error }])?;
        match cadence.next_after(Timestamp::UNIX_EPOCH) {
            Some(_) => Ok(cadence),
            None => Err(vec![Fault { part: Part::Whole, error: ScheduleError::NoTimeInWindow }]),
        }
    }
}

fn setting_faults(written: &pb::ScheduleTrigger) -> Vec<Fault> {
    let mut faults = Vec::new();
    let mut report = |part, error| faults.push(Fault { part, error });
    let has_clock_times = !written.cron.is_empty() || !written.calendars.is_empty();
    if !has_clock_times && written.every.is_unset() {
        report(Part::Whole, ScheduleError::Empty);
    } else if !written.time_zone.is_empty() && !has_clock_times {
        report(Part::TimeZone, ScheduleError::UnusedZone);
    } else if !written.time_zone.is_empty()
        && let Err(error) = zone(&written.time_zone)
    {
        report(Part::TimeZone, error);
    }
    let window = written.catchup_window.as_option().map(|window| time::from_duration(window).unwrap_or_default());
    if window.is_some_and(|window| !CATCHUP_WINDOW.contains(&window)) {
        report(Part::CatchupWindow, ScheduleError::CatchupWindow);
    }
    let [start, end] = [&written.start_at, &written.end_at].map(|at| at.as_option().and_then(time::from_timestamp));
    if start.zip(end).is_some_and(|(start, end)| start >= end) {
        report(Part::EndAt, ScheduleError::EndsBeforeStart);
    }
    faults
}

/// The line as `resolved_cron` has it.
fn resolve_line(text: &str, start: Option<Timestamp>) -> Result<String, ScheduleError> {
    if text.len() > MAX_LINE_BYTES {
        return Err(ScheduleError::LongLine(MAX_LINE_BYTES));
    }
    let line = Line::split(text);
    line.zone.map(zone).transpose()?;
    let fields = match line.fields[..] {
        [word, every] if word.eq_ignore_ascii_case("@every") => {
            if every.contains('/') {
                return Rhythm::of_line(text, &TimeZone::UTC).map(|_| format!("@every {every}"));
            }
            let nanos = u128::try_from(interval_nanos(every)?).unwrap_or_default();
            return resolve_interval(Duration::from_nanos_u128(nanos), start);
        }
        [word] if word.starts_with('@') && cron::parse(word).is_ok() => word.to_owned(),
        [word, ..] if word.starts_with('@') => return Err(ScheduleError::UnknownShorthand),
        _ if !(5..=7).contains(&line.fields.len()) => return Err(ScheduleError::FieldCount(line.fields.len())),
        _ => ambiguity::check(&line).and_then(|()| cron::seven_fields(&line.fields))?,
    };
    check_fires(&fields)?;
    Ok(line.with(&fields))
}

/// `@every` with the offset that makes it count from `start`, or from the next whole second after that.
fn resolve_interval(interval: Duration, start: Option<Timestamp>) -> Result<String, ScheduleError> {
    const NANOS_PER_SECOND: i128 = 1_000_000_000;
    let nanos = interval.as_nanos().cast_signed();
    Rhythm::every(nanos, 0)?;
    let first = start.map_or(0, |start| -(-start.unix_nanos()).div_euclid(NANOS_PER_SECOND) * NANOS_PER_SECOND);
    let offset = Duration::from_nanos_u128(first.rem_euclid(nanos).unsigned_abs());
    if offset.is_zero() {
        return Ok(format!("@every {}", format_duration(interval)));
    }
    Ok(format!("@every {}/{}", format_duration(interval), format_duration(offset)))
}

/// Refuses a line that no date from 1970 on matches. Asking for its next time would search every year up to 5000.
fn check_fires(fields: &str) -> Result<(), ScheduleError> {
    let pattern = cron::parse(fields)?.pattern;
    let new_years = pattern.years.values().into_iter().filter(|&year| year >= 1970);
    // Years of one length that start on the same weekday have the same dates.
    let mut seen = BTreeSet::new();
    let mut dates = new_years
        .filter_map(|year| Date::new(year.cast_signed(), 1, 1).ok())
        .filter(|first| seen.insert((first.in_leap_year(), first.weekday().to_sunday_zero_offset())))
        .flat_map(|first| {
            std::iter::successors(Some(first), |day| day.tomorrow().ok()).take(first.days_in_year() as usize)
        });
    let matches = |date: Date| {
        let month = date.month() as u32;
        let day = date.day() as u32;
        let weekday = cron::WEEK[date.weekday().to_sunday_zero_offset() as usize];
        pattern.month_match(month).unwrap_or(false)
            && pattern.day_match(date.year().into(), month, day, weekday).unwrap_or(false)
    };
    if dates.any(matches) { Ok(()) } else { Err(ScheduleError::NoSuchDate) }
}
