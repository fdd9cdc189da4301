//! A cadence as plain calendars and intervals, for a scheduler that reads cron lines in its own way, as Temporal does.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;
use std::time::Duration;

use croner::{CronComponent, CronPattern};
use flowstate_api::pb::schedule_trigger::Calendar;
use flowstate_api::pb::schedule_trigger::calendar::Range;

use crate::cadence::Rhythm;
use crate::cron::WEEK;
use crate::transitions::Corrections;
use crate::{Cadence, ScheduleError};

/// The times of a cadence, without its `start_at` and `end_at`.
#[derive(Debug, Default)]
pub struct PlainSchedule {
    /// Each has every field but perhaps `year`. A day must match both of its day fields.
    pub calendars: Vec<Calendar>,
    /// The IANA name of the calendars' zone. It is empty for UTC, which lines of several zones are converted to.
    pub time_zone: String,
    /// The intervals.
    pub intervals: Vec<Interval>,
    /// Single firings, in Unix seconds: those that daylight saving would skip or repeat.
    pub single_times: Vec<i64>,
}

/// Multiples of `every` since the Unix epoch, moved on by `offset`. Both are whole seconds.
#[derive(Debug)]
pub struct Interval {
    /// The length.
    pub every: Duration,
    /// Less than `every`.
    pub offset: Duration,
}

/// One possible length of a month: an example year and month, and the number of days.
type Length = (i32, u32, u32);

const LONG: Length = (2001, 1, 31);
const LENGTHS: [Length; 4] = [LONG, (2001, 4, 30), (2004, 2, 29), (2001, 2, 28)];

impl Cadence {
    /// A length that no gap between two of its times exceeds, if it fires every day or at an interval.
    pub fn longest_gap(&self) -> Option<Duration> {
        let gap = |rhythm: &Rhythm| match rhythm {
            Rhythm::Every { interval, .. } => Some(Duration::from_nanos_u128(interval.unsigned_abs())),
            Rhythm::WallClock(clock) => longest_daily_gap(&clock.cron.pattern),
        };
        self.rhythms().iter().filter_map(gap).min()
    }

    /// The same times within `years`, with `L`, `W` and `#` worked out. Clock changes are allowed for within `span`, in
    /// Unix seconds.
    pub fn plain(
        &self,
        years: RangeInclusive<i32>,
        span: &std::ops::Range<i64>,
    ) -> Result<PlainSchedule, ScheduleError> {
        let zones = BTreeSet::from_iter(self.rhythms().iter().filter_map(|rhythm| match rhythm {
            Rhythm::WallClock(clock) => Some(clock.zone.iana_name().unwrap_or("UTC")),
            Rhythm::Every { .. } => None,
        }));
        let mut plain = PlainSchedule::default();
        for rhythm in self.rhythms() {
            match rhythm {
                Rhythm::Every { interval, offset } => plain.intervals.extend(whole_seconds(*interval, *offset)?),
                Rhythm::WallClock(clock) if zones.len() > 1 => {
                    plain.calendars.extend(crate::utc::calendars(clock, &years))
                }
                Rhythm::WallClock(clock) => {
                    plain.time_zone = clock.zone.iana_name().unwrap_or("UTC").into();
                    let corrections = Corrections::of(clock, span);
                    for calendar in calendars(&clock.cron.pattern, &years) {
                        plain.calendars.extend(without_hours(calendar, &corrections, &years));
                    }
                    plain.single_times.extend(corrections.single);
                }
            }
        }
        Ok(plain)
    }
}

fn longest_daily_gap(pattern: &CronPattern) -> Option<Duration> {
    let is_every_day = (1..=31)
        .all(|day| WEEK.iter().all(|&weekday| pattern.day_match(2001, 1, day, weekday).unwrap_or(false)))
        && values(&pattern.months).count() == 12
        && (2000..=2100).all(|year| pattern.year_match(year).unwrap_or(false));
    let minutes =
        values(&pattern.hours).flat_map(|hour| values(&pattern.minutes).map(move |minute| hour * 60 + minute));
    let mut times =
        Vec::from_iter(minutes.flat_map(|minute| values(&pattern.seconds).map(move |second| minute * 60 + second)));
    times.push(times.first().filter(|_| is_every_day)? + 86_400);
    let gap = times.windows(2).map(|pair| pair[1] - pair[0]).max()?;
    let daylight_saving = if values(&pattern.hours).count() == 24 { 0 } else { 3600 };
    Some(Duration::from_secs((gap + daylight_saving).unsigned_abs().into()))
}

/// Intervals that fire at the first whole second at or after each time. `1.5s` becomes `3s` with the offsets 0 and 2.
fn whole_seconds(interval: i128, offset: i128) -> Result<Vec<Interval>, ScheduleError> {
    const SECOND: i128 = 1_000_000_000;
    // An interval of whole milliseconds repeats within this many.
    let count = (1..=1000).find(|count| count * interval % SECOND == 0).ok_or(ScheduleError::FractionalInterval)?;
    let every = count * interval / SECOND;
    let offsets = (0..count).map(|nth| (offset + nth * interval + SECOND - 1).div_euclid(SECOND).rem_euclid(every));
    let length = |seconds: i128| Duration::from_secs(seconds as u64);
    Ok(offsets.map(|offset| Interval { every: length(every), offset: length(offset) }).collect())
}

/// Whether a day matches depends on its number, its weekday and its month's length. So there is a calendar for each
/// set of weekdays that share their days, and for each length of month where that matters.
fn calendars(pattern: &CronPattern, within: &RangeInclusive<i32>) -> Vec<Calendar> {
    let days = |(year, month, length): Length, weekday| {
        let matching = (1..=length).filter(|&day| pattern.day_match(year, month, day, weekday).unwrap_or(false));
        Vec::from_iter(matching.map(u32::cast_signed))
    };
    let is_like_long = |length: Length, weekday| {
        days(LONG, weekday).into_iter().filter(|day| day.cast_unsigned() <= length.2).eq(days(length, weekday))
    };
    let length_matters = !LENGTHS.iter().all(|&length| WEEK.iter().all(|&weekday| is_like_long(length, weekday)));
    let mut calendars = Vec::new();
    for &length in if length_matters { &LENGTHS[..] } else { &LENGTHS[..1] } {
        let fits = |year: i32, month: i32| {
            let first = jiff::civil::Date::new(year as i16, month as i8, 1);
            !length_matters || first.is_ok_and(|first| i32::from(first.days_in_month()) == length.2.cast_signed())
        };
        let months = Vec::from_iter(values(&pattern.months).filter(|&month| fits(length.0, month)));
        let Some(&month) = months.first() else { continue };
        let years = Vec::from_iter(values(&pattern.years).filter(|year| within.contains(year) && fits(*year, month)));
        let mut weekdays_by_days = BTreeMap::<_, Vec<_>>::new();
        for (number, weekday) in (0..).zip(WEEK) {
            weekdays_by_days.entry(days(length, weekday)).or_default().push(number);
        }
        for (days, weekdays) in weekdays_by_days.into_iter().filter(|(days, _)| !days.is_empty() && !years.is_empty()) {
            calendars.push(Calendar {
                second: ranges(values(&pattern.seconds)),
                minute: ranges(values(&pattern.minutes)),
                hour: ranges(values(&pattern.hours)),
                day_of_month: ranges(days),
                month: ranges(months.iter().copied()),
                day_of_week: ranges(weekdays),
                year: if years.len() == within.clone().count() { Vec::new() } else { ranges(years.iter().copied()) },
                comment: String::new(),
            });
        }
    }
    calendars
}

/// Calendars that match what `calendar` does, but for the omitted hours.
fn without_hours(calendar: Calendar, corrections: &Corrections, within: &RangeInclusive<i32>) -> Vec<Calendar> {
    let all = |field: &[Range]| Vec::from_iter(field.iter().flat_map(|range| range.start..=range.end));
    let years = if calendar.year.is_empty() { within.clone().collect() } else { all(&calendar.year) };
    let has_omissions = |month: &i32| corrections.omitted.keys().any(|(_, omitted)| omitted == month);
    let (odd_months, plain_months): (Vec<_>, Vec<_>) = all(&calendar.month).into_iter().partition(has_omissions);
    let mut calendars = vec![Calendar { month: ranges(plain_months), ..calendar.clone() }];
    for month in odd_months {
        let mut years_by_omission = BTreeMap::<_, Vec<_>>::new();
        for &year in &years {
            years_by_omission.entry(corrections.omitted.get(&(year, month))).or_default().push(year);
        }
        for (omission, years) in years_by_omission {
            let whole = Calendar { month: ranges([month]), year: ranges(years), ..calendar.clone() };
            let Some((day, hours)) = omission else {
                calendars.push(whole);
                continue;
            };
            let (that_day, other_days): (Vec<_>, Vec<_>) =
                all(&whole.day_of_month).into_iter().partition(|it| it == day);
            let other_hours = all(&whole.hour).into_iter().filter(|hour| !hours.contains(hour));
            calendars.push(Calendar { day_of_month: ranges(that_day), hour: ranges(other_hours), ..whole.clone() });
            calendars.push(Calendar { day_of_month: ranges(other_days), ..whole });
        }
    }
    calendars.retain(|it| !(it.month.is_empty() || it.day_of_month.is_empty() || it.hour.is_empty()));
    calendars
}

pub(crate) fn values(component: &CronComponent) -> impl Iterator<Item = i32> {
    component.values().into_iter().map(i32::from)
}

/// Rising `values`, with each unbroken run as one range.
pub(crate) fn ranges<V: IntoIterator<Item = i32>>(values: V) -> Vec<Range> {
    let values = Vec::from_iter(values);
    let runs = values.chunk_by(|value, next| value + 1 == *next);
    runs.map(|run| Range { start: run[0], end: run[run.len() - 1], step: 1 }).collect()
}
