//! A cron line of any zone as plain calendars in UTC, for a scheduler that allows a schedule only one zone.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::RangeInclusive;

use flowstate_api::pb::schedule_trigger::Calendar;
use jiff::civil::{Date, date};
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};

use crate::cadence::WallClock;
use crate::cron::WEEK;
use crate::export::{ranges, values};

const DAY: SignedDuration = SignedDuration::from_hours(24);
/// A clock change moves no firing further than this.
const REACH: SignedDuration = SignedDuration::from_hours(3);

/// Times of day: each of the seconds, in each of the minutes, in each of the hours.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Times {
    seconds: Vec<i32>,
    minutes: Vec<i32>,
    hours: Vec<i32>,
}

/// The line's firings within `years`, by today's rules for its zone.
pub(crate) fn calendars(clock: &WallClock, years: &RangeInclusive<i32>) -> Vec<Calendar> {
    let mut known = HashMap::new();
    let mut days = BTreeMap::<Times, BTreeMap<Date, Vec<i32>>>::new();
    let all = date(*years.start() as i16, 1, 1).series(jiff::Span::new().days(1));
    for day in all.take_while(|day| years.contains(&day.year().into())) {
        let Ok(start) = TimeZone::UTC.to_timestamp(day.into()) else { break };
        for times in known.entry(circumstances(clock, start)).or_insert_with(|| times_of_day(clock, start)) {
            days.entry(times.clone()).or_default().entry(day.first_of_month()).or_default().push(day.day().into());
        }
    }
    days.into_iter().flat_map(|(times, days)| merged(&times, days)).collect()
}

/// All that decides the firings of the UTC day from `start`: which local days match, the offset, and any change of it.
fn circumstances(clock: &WallClock, start: Timestamp) -> ([bool; 3], i32, Option<(SignedDuration, i32)>) {
    let pattern = &clock.cron.pattern;
    let matches = |at: Timestamp| {
        let day = clock.zone.to_datetime(at).date();
        let weekday = WEEK[day.weekday().to_sunday_zero_offset() as usize];
        values(&pattern.months).any(|month| month == i32::from(day.month()))
            && pattern.year_match(day.year().into()).unwrap_or(false)
            && pattern.day_match(day.year().into(), day.month() as u32, day.day() as u32, weekday).unwrap_or(false)
    };
    let change = clock.zone.following(start - REACH).next().filter(|it| it.timestamp() < start + DAY + REACH);
    (
        [start - REACH, start + DAY / 2, start + DAY + REACH].map(matches),
        clock.zone.to_offset(start - REACH).seconds(),
        change.map(|change| (change.timestamp().duration_since(start), change.offset().seconds())),
    )
}

fn times_of_day(clock: &WallClock, start: Timestamp) -> Vec<Times> {
    let usual_seconds = Vec::from_iter(values(&clock.cron.pattern.seconds));
    let mut minutes = BTreeMap::<_, Vec<i32>>::new();
    let mut after = start.as_nanosecond() - 1;
    while let Some(next) = clock.next_after(after).filter(|&next| next < (start + DAY).as_nanosecond()) {
        let second = ((next - start.as_nanosecond()) / 1_000_000_000) as i32;
        // A time that daylight saving skips fires as the gap ends, whatever its second.
        let seconds = if usual_seconds.contains(&(second % 60)) { usual_seconds.clone() } else { vec![second % 60] };
        minutes.entry((seconds, second / 3600)).or_default().push(second / 60 % 60);
        after = next + i128::from(59 - second % 60) * 1_000_000_000;
    }
    let mut hours = BTreeMap::<_, Vec<i32>>::new();
    for ((seconds, hour), minutes) in minutes {
        hours.entry((seconds, minutes)).or_default().push(hour);
    }
    hours.into_iter().map(|((seconds, minutes), hours)| Times { seconds, minutes, hours }).collect()
}

/// One calendar for all the months and years that have the same days.
fn merged(times: &Times, days_by_month: BTreeMap<Date, Vec<i32>>) -> Vec<Calendar> {
    let mut years = BTreeMap::<_, BTreeSet<i32>>::new();
    for (month, days) in days_by_month {
        let days = if days.len() == month.days_in_month() as usize { Vec::from_iter(1..=31) } else { days };
        years.entry((days, i32::from(month.month()))).or_default().insert(month.year().into());
    }
    let mut months = BTreeMap::<_, Vec<i32>>::new();
    for ((days, month), years) in years {
        months.entry((days, years)).or_default().push(month);
    }
    let calendar = |((days, years), months)| Calendar {
        second: ranges(times.seconds.clone()),
        minute: ranges(times.minutes.clone()),
        hour: ranges(times.hours.clone()),
        day_of_month: ranges::<Vec<i32>>(days),
        month: ranges::<Vec<i32>>(months),
        day_of_week: ranges(0..=6),
        year: ranges::<BTreeSet<i32>>(years),
        comment: String::new(),
    };
    months.into_iter().map(calendar).collect()
}
