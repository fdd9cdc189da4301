//! The times at which daylight saving makes a cron line fire otherwise than its wall-clock fields say.
//!
//! A plain calendar matches a repeated time twice, and a skipped time never. A line with a fixed time of day fires once for
//! each. So its plain form leaves the repeated hours out, and lists their firings and those of the gaps one by one.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use jiff::civil::DateTime;
use jiff::{SignedDuration, Timestamp};

use crate::cadence::WallClock;

const HOUR: SignedDuration = SignedDuration::from_hours(1);

/// What a line's plain calendars need, to fire as it does.
#[derive(Default)]
pub(crate) struct Corrections {
    /// The hours to leave out, by year and month: the day, and its hours.
    pub(crate) omitted: BTreeMap<(i32, i32), (i32, BTreeSet<i32>)>,
    /// The firings to add, in Unix seconds.
    pub(crate) single: Vec<i64>,
}

impl Corrections {
    /// For the clock changes within `span`, in Unix seconds.
    pub(crate) fn of(clock: &WallClock, span: &Range<i64>) -> Self {
        let mut corrections = Self::default();
        let Ok(start) = Timestamp::from_second(span.start) else { return corrections };
        for change in clock.zone.following(start).take_while(|change| change.timestamp().as_second() < span.end) {
            let at = change.timestamp();
            let before = clock.zone.to_offset(at - SignedDuration::from_secs(1));
            let repeated = before.duration_since(change.offset());
            if repeated.is_positive() {
                corrections.mend_repeat(clock, at, repeated);
            } else if times(clock, at..at + SignedDuration::from_secs(1)).next().is_some()
                && !matches_time_of_day(clock, clock.zone.to_datetime(at))
            {
                corrections.single.push(at.as_second());
            }
        }
        corrections
    }

    fn mend_repeat(&mut self, clock: &WallClock, at: Timestamp, repeated: SignedDuration) {
        if times(clock, at..at + repeated).next().is_some() {
            return;
        }
        let hour_of = |time: Timestamp| {
            let wall = clock.zone.to_datetime(time);
            (wall.date(), wall.hour())
        };
        let hours = BTreeSet::from_iter(times(clock, at - repeated..at).map(hour_of));
        for (date, hour) in &hours {
            let month = (date.year().into(), date.month().into());
            self.omitted.entry(month).or_insert((date.day().into(), BTreeSet::new())).1.insert((*hour).into());
        }
        // Where half an hour repeats, the other half of an omitted hour is listed too.
        let near = times(clock, at - repeated - HOUR..at + repeated + HOUR);
        self.single.extend(near.filter(|&time| hours.contains(&hour_of(time))).map(|time| time.as_second()));
    }
}

/// The line's firings within `span`.
fn times(clock: &WallClock, span: Range<Timestamp>) -> impl Iterator<Item = Timestamp> {
    let next = |after: i128| clock.next_after(after).and_then(|nanos| Timestamp::from_nanosecond(nanos).ok());
    let all = std::iter::successors(next(span.start.as_nanosecond() - 1), move |time| next(time.as_nanosecond()));
    all.take_while(move |time| *time < span.end)
}

fn matches_time_of_day(clock: &WallClock, wall: DateTime) -> bool {
    let pattern = &clock.cron.pattern;
    [(&pattern.hours, wall.hour()), (&pattern.minutes, wall.minute()), (&pattern.seconds, wall.second())]
        .into_iter()
        .all(|(field, value)| field.values().into_iter().any(|allowed| i32::from(allowed) == i32::from(value)))
}
